import signal

import pytest
from culean.__main__ import mismatches
from support import python

RUN = "import runpy; runpy.run_module('culean', run_name='__main__')"


@pytest.mark.parametrize(
    ("side", "server"), [("culean", "culean (CULEAN=on)"), ("reference", "NVIDIA's cuda-bindings (CULEAN=off)")]
)
def test_it_names_the_package_and_the_libraries(side, server):
    report = python(RUN, side).stdout
    assert f"cuda.bindings is served by {server}" in report
    assert "NVIDIA's cuda-bindings: 13.5.1" in report
    (nvrtc,) = (line.split() for line in report.splitlines() if line.startswith("  nvrtc"))
    assert nvrtc[1] == "13.5"
    assert nvrtc[-1].endswith("libnvrtc.so.13")


def test_a_reader_that_stops_early_gets_no_traceback():
    done = python(f"import os; reader, writer = os.pipe(); os.dup2(writer, 1); os.close(reader); {RUN}", check=False)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, "")


def test_it_lists_devices_and_advises_on_an_old_driver():
    report = python(f"""
        import fake
        answers = {{
            "cuDriverGetVersion": lambda call: call.write(0, 12040),
            "cuDeviceGetCount": lambda call: call.write(0, 1),
            "cuDeviceGetName": lambda call: call.write(0, b"Fake GPU\\0"),
            "cuDeviceComputeCapability": lambda call: call.write(0, 9),
            "cuDeviceTotalMem": lambda call: call.write(0, 3 << 30),
        }}
        with fake.load("driver").answering(lambda call: answers.get(call.name, lambda call: None)(call)):
            {RUN}
    """).stdout
    assert "0: Fake GPU, sm_90, 3.0 GiB" in report
    assert "The driver has CUDA 12.4" in report


def test_mismatched_versions_each_get_their_advice():
    assert mismatches({"cuda": (13, 5), "nvrtc": (13, 5), "nvJitLink": (13, 5)}) == []
    functions, ptx, linker = mismatches({"cuda": (13, 0), "nvrtc": (13, 5), "nvJitLink": (13, 1)})
    assert "FunctionNotFoundError" in functions
    assert ptx.endswith("load CUBIN.")
    assert linker.endswith("upgrade nvidia-nvjitlink.")
