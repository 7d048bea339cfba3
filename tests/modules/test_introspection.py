"""help() and inspect.signature on every function, class and method."""

import importlib
import inspect
import pydoc

import pytest
from stubs import generated_modules


def callables_of(module):
    classes = {base for value in vars(module).values() if isinstance(value, type) for base in value.__mro__}
    yield from (value for name, value in vars(module).items() if name[0] != "_" and callable(value))
    for cls in classes:
        if cls.__module__.startswith(("cuda.", "culean")):
            yield from (getattr(cls, name) for name, value in vars(cls).items() if inspect.isroutine(value))


@pytest.mark.parametrize("name", generated_modules())
def test_everything_callable_has_a_signature(name):
    missing = []
    for value in filter(callable, callables_of(importlib.import_module(f"cuda.bindings.{name}"))):
        try:
            inspect.signature(value)
        except ValueError:
            missing.append(value)
    assert missing == []


@pytest.mark.parametrize("name", generated_modules())
def test_help_shows_every_function_and_class(name):
    module = importlib.import_module(f"cuda.bindings.{name}")
    text = pydoc.render_doc(module, renderer=pydoc.plaintext)
    own = [value for key, value in vars(module).items() if key[0] != "_" and callable(value)]
    own = [value for value in own if value.__module__ == module.__name__]
    assert own
    assert [value for value in own if f" {value.__name__}(" not in text] == []


def test_classes_show_how_they_are_called():
    from cuda.bindings import cufile, driver, nvvm

    assert str(inspect.signature(driver.CUstream)) == "(init_value=0, _ptr=0)"
    assert str(inspect.signature(driver.CUlaunchConfig)) == "(_ptr=0, **members)"
    assert str(inspect.signature(driver.CUresult)) == "(value)"
    assert str(inspect.signature(nvvm.nvvmError)) == "(status)"
    assert str(inspect.signature(driver.CUuuid.from_buffer)) == "(buffer)"
    assert str(inspect.signature(cufile.cuFileError)) == "(status, cu_err=None)"
