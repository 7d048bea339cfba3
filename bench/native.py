"""Compiles a suite's C loops and floors into an extension module."""

import importlib.util
import re
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from culean import _switch

from generator.parse.toolkits import Toolkit, compiler

from . import Operation, Suite

_LOOP = """
static PyObject *loop_{index}(PyObject *self, PyObject *count) {{
    for (long remaining = PyLong_AsLong(count); remaining > 0; remaining--) {{ {c}; }}
    Py_RETURN_NONE;
}}"""
_FLOOR = """
static PyObject *floor_{index}(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {{
    PyThreadState *thread = PyEval_SaveThread();
    {c};
    PyEval_RestoreThread(thread);
    return {floor};
}}"""
_MODULE = """
static PyMethodDef methods[] = {{{methods} {{0}}}};
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "native", NULL, -1, methods}};
PyMODINIT_FUNC PyInit_native(void) {{ return PyModule_Create(&definition); }}
"""


def _source(suite: Suite, operations: Sequence[Operation]) -> str:
    parts, methods = ["#include <Python.h>", suite.c_prelude], ""
    for index, operation in enumerate(operations):
        if operation.c:
            parts.append(_LOOP.format(index=index, c=operation.c))
            methods += f'{{"loop_{index}", loop_{index}, METH_O}}, '
        if operation.floor:
            parts.append(_FLOOR.format(index=index, c=operation.c, floor=operation.floor))
            methods += f'{{"floor_{index}", (PyCFunction)floor_{index}, METH_FASTCALL | METH_KEYWORDS}}, '
    return "\n".join([*parts, _MODULE.format(methods=methods)])


def load(suite: Suite, operations: Sequence[Operation], values: dict[str, object], links: Sequence[str]) -> ModuleType:
    source = re.sub(
        r"\$(\w+)", lambda found: f"((uintptr_t){eval(f'int({found[1]})', values)}ull)", _source(suite, operations)
    )
    return compile_module(source, [*links, *suite.c_links])


def compile_module(source: str, links: Sequence[str] = ()) -> ModuleType:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "native.so")
        toolkit = Toolkit(_switch.settle())
        # The libraries that are built once have only the newest headers.
        folders = [sysconfig.get_paths()["include"], *toolkit.include_folders, *Toolkit().include_folders]
        command = [*compiler(), "-O2", "-w", "-fno-plt", "-shared", "-fPIC", *(f"-I{item}" for item in folders)]
        command += ["-xc", "-", "-xnone", "-o", str(path), f"-L{toolkit.root / 'lib'}", *links]
        subprocess.run(command, input=source, text=True, check=True)
        spec = importlib.util.spec_from_file_location("native", path)
        assert spec
        return importlib.util.module_from_spec(spec)
