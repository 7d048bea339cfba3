"""Runs the examples, and the code in the pages on kernels, as a user would."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from compare import environment
from cuda.bindings import driver
from support import GPU_PAGES, ok, python

ROOT = Path(__file__).parents[2]


def run(name, *arguments, before=(sys.executable,), **settings):
    command = [*before, ROOT / "examples" / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment(**settings))
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_torch_kernel():
    pytest.importorskip("torch")
    agreed, on_cpu, half, transposed = run("torch_kernel.py").splitlines()
    assert agreed == "The kernel agrees with torch."
    assert "in host memory" in on_cpu
    assert "got one of f16" in half
    assert "contiguous" in transposed


def test_decode_step():
    pytest.importorskip("torch")
    signature, *verdicts = run("decode_step.py").splitlines()
    assert signature == "norm: const *bf16, const *bf16, *bf16, i32"
    ways = "plain", "compiled", "batched", "replayed"
    assert verdicts == [f"The {way} step agrees with torch over 16 tokens." for way in ways]


def test_graph_replay():
    assert run("graph_replay.py") == "10 replays of 100 launches: each total is 49500.\n"


def test_nvml_monitor(device):
    name = ok(driver.cuDeviceGetName(100, device)).partition(b"\0")[0].decode()
    output = run("nvml_monitor.py", "--samples=2", "--seconds=0.01")
    readings = re.findall(rf"^\d+ {re.escape(name)}: load .*, memory (\d+) of (\d+) MiB, temperature", output, re.M)
    assert len(readings) >= 2
    used, total = map(int, readings[0])
    assert used <= total == pytest.approx(ok(driver.cuDeviceTotalMem(device)) >> 20, rel=0.1)


def test_mpi_shared_memory():
    pytest.importorskip("mpi4py")
    mpirun = shutil.which("mpirun") or pytest.skip("no mpirun")
    # Open MPI refuses root, which is the usual user of a container, and more ranks than cores.
    allowed = ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"]
    before = mpirun, "-n", "3", sys.executable, "-m", "mpi4py"
    output = run("mpi_shared_memory.py", before=before, **dict.fromkeys(allowed, "1"))
    assert output == "3 ranks wrote [1, 2, 3] into rank 0's memory.\n"


@pytest.mark.parametrize("page", GPU_PAGES, ids=lambda page: page.name)
def test_the_code_in_a_page(page):
    pytest.importorskip("cupy")
    pytest.importorskip("torch")
    code = "".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S))
    assert python(code).stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", code) != []
