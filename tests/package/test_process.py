"""Life in a real process: finalizers at exit, preloaded shims, settings, and the toolkit's stub driver."""

import os

import pytest
from served import CUDART
from support import python, shared_library

FINALIZER = """
    import ctypes, sys, cuda.bindings, fake, numpy
    from ctypes import c_int
    from cuda.bindings import driver, nvjitlink, nvml, nvrtc, nvvm, runtime
    from cuda.bindings._internal.utils import FunctionNotFoundError
    from cuda.bindings._v2 import driver as raising
    fake.load("driver").set_version(13000), fake.load("nvml")

    def raises(error, function, *arguments):
        try:
            function(*arguments)
        except error:
            return True

    class Owner:
        def __del__(self):
            print(sys.is_finalizing(), {})

    owner = Owner()
"""


@pytest.mark.parametrize(
    ("call", "printed"),
    [
        ("driver.cuMemFree(0)[0].name", "CUDA_SUCCESS"),
        ("runtime.cudaGetErrorName(2)[1]", "b'cudaErrorMemoryAllocation'"),
        ("runtime.getLocalRuntimeVersion()[1] // 1000", "13"),
        ("cuda.bindings.utils.get_cuda_native_handle(driver.CUstream(8))", "8"),
        ("nvrtc.nvrtcVersion()[1], nvjitlink.version()[0], nvvm.version()[0]", "13 13 2"),
        ("driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, ((c_int(1),), (c_int,)), 0)[0].name", "CUDA_SUCCESS"),
        ("driver.cuLaunchHostFunc(0, print, 0)[0].name", "CUDA_SUCCESS"),
        ("nvml.FieldValue(2).field_id.tolist()", "[0, 0]"),
        ("raises(FunctionNotFoundError, raising.launch_host_func_v2, 0, 0, 0, 0)", "True"),
    ],
)
def test_a_finalizer_at_exit_can_make_the_first_call(call, printed):
    done = python(FINALIZER.format(call))
    assert (done.stdout, done.stderr) == (f"True {printed}\n", "")


def preloading(path, source):
    return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {shared_library(path, source)}"}


def test_a_preloaded_shim_gets_its_functions_except_the_drivers_and_the_runtimes(tmp_path):
    source = """
        int nvrtcVersion(int *major, int *minor) { *major = *minor = 77; return 0; }
        int nvvmVersion(int *major, int *minor) { *major = *minor = 78; return 0; }
        int nvmlDeviceGetCount_v2(unsigned *count) { *count = 79; return 0; }
        int cuDriverGetVersion(int *version) { *version = 80; return 0; }
        int cudaRuntimeGetVersion(int *version) { *version = 81; return 0; }
    """
    code = """
        import fake
        from cuda.bindings import driver, nvml, nvrtc, nvvm, runtime
        fake.load("driver")
        print(nvrtc.nvrtcVersion()[1], nvvm.version()[0], nvml.device_get_count_v2(), nvvm.ir_version()[0])
        print(driver.cuDriverGetVersion()[1], runtime.cudaRuntimeGetVersion()[1], end=" ")
        print(runtime.getLocalRuntimeVersion()[1] // 1000)
    """
    assert python(code, **preloading(tmp_path / "shim.so", source)).stdout == "77 78 79 2\n1 13050 13\n"


@pytest.mark.parametrize(
    ("text", "is_on"),
    [("1", True), (" Yes", True), ("0x2", True), ("offer", True), (" 00 ", False), ("OFF ", False), (" ", False)],
)
def test_the_per_thread_setting_is_read_as_utils_reads_one(text, is_on):
    code = """
        import fake
        from cuda.bindings import driver, utils
        with fake.load("driver").answering(lambda call: print(call.symbol.endswith("ptsz"))):
            driver.cuStreamQuery(0)
        print(utils.envvar_bool("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"))
    """
    assert python(code, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=text).stdout.split() == [str(is_on)] * 2


@pytest.mark.parametrize(
    "call",
    ["cudaGetErrorString(1)", "cudaGetErrorName(1)", "cudaRuntimeGetVersion()", "cudaCreateChannelDesc(8, 0, 0, 0, 0)"],
)
def test_a_first_call_that_may_start_the_driver_releases_the_gil(tmp_path, call):
    source = """
        int PyGILState_Check(void), held = -1;
        static int note(void) { held = PyGILState_Check(); return 0; }
        static const char *note_text(void) { note(); return ""; }
        void *cl_runtime_archive_find(const char *name) { return name[4] == 'G' ? (void *)note_text : (void *)note; }
    """
    archive = shared_library(tmp_path / CUDART, source)
    code = f"""
        import ctypes
        held = ctypes.c_int.in_dll(ctypes.CDLL({archive!r}), "held")
        from cuda.bindings import runtime
        for _ in range(2):
            runtime.{call}
            print(held.value)
    """
    assert python(code).stdout.split() == ["0", "1"]


def test_the_toolkits_stub_driver_is_named_as_such(tmp_path):
    stub = shared_library(tmp_path / "libcuda.so.1", "int cuGetProcAddress_v2(void) { return 34; }")
    error = python(
        "from cuda.bindings import driver; driver.cuInit(0)", check=False, LD_LIBRARY_PATH=str(tmp_path)
    ).stderr
    assert "FunctionNotFoundError: function cuInit is not found" in error
    assert "the toolkit's stub" in error
    assert stub in error
