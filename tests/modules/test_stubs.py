"""The type information: that it is there, that it is true, and that mypy and pyright find and accept it."""

import ast
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import culean
import pytest
from compare import environment
from environments import only_culean
from releases import folder_of
from stubs import FOLDER, functions_in, generated_modules

HERE = Path(__file__).parents[1] / "helpers/stubs"
PROGRAMS = [*sorted(HERE.glob("*_program.py")), *sorted((HERE.parent.parent / "examples").glob("*.py"))]
# Structs with views are larger than their base, but no two struct classes can be combined in any case.
STUBTEST = ["--concise", "--ignore-disjoint-bases", "--ignore-unused-allowlist", "--allowlist", HERE / "allowlist.txt"]


def check(folder, *command, first=""):
    """Runs in an empty folder, so that the checker has only what is installed to go by."""
    # Otherwise pyright's launcher asks PyPI whether there is a newer release.
    settings = environment(PYRIGHT_PYTHON_IGNORE_WARNINGS="1")
    settings["PYTHONPATH"] = first
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def mypy(folder, python, *files, first=""):
    check(folder, "mypy", "--strict", "--python-executable", python, *files, first=first)


def pyright(folder, python, *files, first=""):
    (folder / "pyrightconfig.json").write_text('{"reportUnnecessaryTypeIgnoreComment": true}')
    check(folder, "pyright", "--pythonpath", python, *files, first=first)


def copied(files, folder):
    for file in files:
        (folder / file.name).write_bytes(file.read_bytes())
    return [file.name for file in files]


def test_every_module_has_a_stub_in_a_package_marked_as_typed():
    stubs = [f"{module.replace('.', '/')}.pyi" for module in generated_modules()]
    assert {"driver.pyi", "nvrtc.pyi"} < set(stubs)
    assert [name for name in ("py.typed", *stubs) if not (FOLDER / name).exists()] == []
    assert Path(culean.__file__).with_name("py.typed").exists()


def test_the_stubs_agree_with_the_modules(tmp_path):
    check(tmp_path, "mypy.stubtest", *STUBTEST, "cuda.bindings", "culean._engine", "culean._launch")


def test_only_the_data_of_a_callback_in_a_struct_has_no_precise_type():
    imprecise = set()
    for module in generated_modules():
        for owner, function in functions_in(module):
            names = {getattr(node, "attr", getattr(node, "id", "")) for node in ast.walk(function)}
            arguments = [item for item in ast.walk(function.args) if isinstance(item, ast.arg)]
            is_bare = not function.returns or not all(
                item.annotation or item.arg in ("self", "cls") for item in arguments
            )
            if is_bare or names & {"Any", "_Any", "Unknown"}:
                imprecise.add(f"{module}.{owner or ''}.{function.name}")
            elif "UserData" in names:
                imprecise.add(function.name)
    assert imprecise == {"fn", "callbackFunc", "callback_func", "userData", "user_data", "__init__"}


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_ordinary_programs_pass_and_mistakes_are_found_beside_nvidias_wheel(checker, tmp_path):
    assert (Path(sysconfig.get_path("platlib")) / "cuda/bindings/__init__.py").exists()
    checker(tmp_path, sys.executable, *copied(PROGRAMS, tmp_path))


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_the_stubs_are_found_without_nvidias_wheel_or_numpy(checker, tmp_path):
    (tmp_path / "program.py").write_text(
        "from typing import assert_type\n"
        "from cuda.bindings import nvrtc\n"
        "assert_type(nvrtc.nvrtcVersion(), tuple[nvrtc.nvrtcResult, int, int])\n"
        "nvrtc.nvrtcGetErrorString('0')  # type: ignore[arg-type]\n"
    )
    checker(tmp_path, only_culean(tmp_path / "venv").executable, "program.py")


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_a_checker_that_is_given_the_folder_has_cuda_12s_stubs(checker, tmp_path):
    (tmp_path / "program.py").write_text(
        "from cuda.bindings import driver, nvml, utils\n"
        "from cuda.bindings._v2 import nvrtc\n"
        "print(driver.cuCtxCreate(0, 0), utils.get_ptx_ver(''), nvrtc.version())\n"
        "print(nvml.device_get_platform_info(0).rack_guid)\n"
        "driver.cuCtxCreate(None, 0, 0)  # type: ignore\n"
    )
    checker(tmp_path, sys.executable, "program.py", first=str(Path(culean.__file__).with_name("site12")))


def test_cuda_12s_stubs_agree_with_its_modules(tmp_path):
    first = os.pathsep.join(map(str, [Path(culean.__file__).with_name("site12"), folder_of("12.9.11")]))
    check(tmp_path, "mypy.stubtest", *STUBTEST, *(f"cuda.bindings.{name}" for name in generated_modules()), first=first)
