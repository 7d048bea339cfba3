"""What an import loads, how functions present themselves, and the errors for what is missing."""

import functools
import inspect
import pickle

import pytest
from cuda.bindings import driver
from support import python

MODULES = "driver nvrtc runtime _v2.driver _v2.nvrtc _v2.runtime nvml cufile nvjitlink nvvm nvfatbin cudla".split()


def test_imports_load_no_numpy_no_pathfinder_and_no_cuda_library():
    done = python(f"""
        import sys
        for name in {MODULES}:
            __import__("cuda.bindings." + name)
        print(*sys.modules)
        print(*(line.split("/")[-1] for line in open("/proc/self/maps")))
    """)
    loaded = done.stdout.split()
    assert "cuda.bindings.nvfatbin" in loaded
    assert [
        name for name in loaded if name.startswith(("numpy", "cuda.pathfinder", "libcuda", "libnv", "libcufile"))
    ] == []


def test_functions_are_builtins_with_signatures_that_pickle_by_name():
    function = driver.cuGraphGetNodes
    assert str(inspect.signature(function)) == "(hGraph, numNodes=0)"
    assert functools.wraps(function)(lambda: None).__name__ == "cuGraphGetNodes"
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((), {}, "missing required argument 'hGraph'"),
        ((0, 0, 0), {}, "takes at most 2 positional arguments"),
        ((0,), {"hGraph": 0}, "got multiple values for argument 'hGraph'"),
        ((0,), {"count": 0}, "got an unexpected keyword argument 'count'"),
    ],
)
def test_wrong_arguments_are_named(arguments, keywords, message):
    with pytest.raises(TypeError, match=rf"cuGraphGetNodes\(\) {message}"):
        driver.cuGraphGetNodes(*arguments, **keywords)


def test_a_missing_driver_says_what_was_looked_for():
    if python("import ctypes; ctypes.CDLL('libcuda.so.1')", check=False).returncode == 0:
        pytest.skip("a driver is installed")
    error = python("from cuda.bindings import driver; driver.cuInit(0)", check=False).stderr
    assert "DynamicLibNotFoundError" in error
    assert "libcuda.so.1" in error
    assert "NVIDIA's GPU driver" in error


def test_a_missing_library_names_its_extra():
    code = """
        import cuda.pathfinder
        from cuda.bindings import nvrtc
        def missing(name):
            raise cuda.pathfinder.DynamicLibNotFoundError("libnvrtc.so.13 is nowhere")
        cuda.pathfinder.load_nvidia_dynamic_lib = missing
        nvrtc.nvrtcVersion()
    """
    error = python(code, check=False).stderr
    assert "pip install 'culean[nvrtc]'" in error
    assert "libnvrtc.so.13 is nowhere" in error


def test_a_function_newer_than_the_driver_names_both_versions():
    code = """
        import fake
        from cuda.bindings import driver
        stand_in = fake.load("driver")
        stand_in.set_version(13000)
        with stand_in.answering(lambda call: call.write("driverVersion", 13000)):
            driver.cuLaunchHostFunc_v2(0, 0, 0, 0)
    """
    last = python(code, check=False).stderr.splitlines()[-1]
    assert last.startswith("cuda.bindings._internal.utils.FunctionNotFoundError: function cuLaunchHostFunc_v2")
    assert "13.2" in last
    assert "13.0" in last


@pytest.mark.parametrize(("setting", "abi"), [("", "v4000"), ("0", "v4000"), ("1", "v7000_ptsz")])
def test_the_per_thread_setting_picks_the_abi(setting, abi):
    code = """
        import fake
        from cuda.bindings import driver
        with fake.load("driver").answering(lambda call: print(call.symbol)):
            driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, None, None)
    """
    assert python(code, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=setting).stdout.split() == [
        f"PFN_cuLaunchKernel_{abi}"
    ]
