"""A program that PyInstaller has frozen."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

PROGRAM = """
import cuda.bindings
from cuda.bindings import runtime
_, name = runtime.cudaGetErrorName(runtime.cudaError_t(2))
print("culean" in runtime.__file__, cuda.bindings.__version__, name.decode())
if "culean" in runtime.__file__:
    import culean
    print(culean.Kernel.__name__, culean.Program.__name__)
"""


LIBPYTHON = list(Path(sysconfig.get_config_var("LIBDIR")).glob("libpython*.so*"))


@pytest.mark.skipif(not LIBPYTHON, reason="PyInstaller needs a shared libpython")
def test_it_runs_on_either_package(tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    settings = {name: value for name, value in os.environ.items() if name != "CULEAN"}
    recipe = ["--collect-submodules=cuda.bindings", "--exclude-module=numpy", "--log-level=ERROR"]
    command = [sys.executable, "-m", "PyInstaller", *recipe, "app.py"]
    subprocess.run(command, cwd=tmp_path, env=settings | {"PYINSTALLER_CONFIG_DIR": str(tmp_path)}, check=True)

    def run(**more):
        return subprocess.check_output([tmp_path / "dist/app/app"], env=settings | more, text=True).split()

    assert run() == ["True", "13.5.1", "cudaErrorMemoryAllocation", "Kernel", "Program"]
    assert run(CULEAN="off")[:2] == ["False", "13.5.1"]
