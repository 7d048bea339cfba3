"""culean.compile with the real NVRTC and the fake driver."""

import ctypes
import gc
import pickle

import culean
import pytest
from launch_support import KERNEL, modelled
from support import python

SOURCE = """
#include <cuda_fp16.h>
extern "C" __global__ void plain(__half *x) { int unused; }
template <class T> __global__ void scale(T *x) { *x *= FACTOR; }
"""


@pytest.fixture
def model(fake_driver):
    with modelled(fake_driver) as model:
        model.sizes, model.loaded = [8], {}

        def load(call):
            model.loaded[id(call)] = ctypes.string_at(call[1], 4)
            call.write(0, id(call))

        def unload(call):
            del model.loaded[call[0]]

        def find(call):
            return call.write(0, KERNEL) if ctypes.string_at(call[2]) in (b"plain", b"_Z5scaleIfEvPT_") else 500

        vars(model).update(cuLibraryLoadData=load, cuLibraryUnload=unload, cuLibraryGetKernel=find)
        vars(model).update(
            cuInit=lambda call: 0, cuDeviceGet=lambda call: 0, cuThreadExchangeStreamCaptureMode=lambda call: 0
        )
        yield model
        gc.collect()


def test_kernels_are_found_by_name_and_own_the_code(model):
    program = culean.compile(SOURCE, options=["-DFACTOR=2"], names=["scale<float>"], keep=False)
    assert b"sm_90" in program.cubin
    assert '"unused" was declared but never referenced' in program.log
    kernels = [program.kernel("plain", "*f16"), program.kernel("scale<float>", "*f32")]
    with pytest.raises(LookupError, match=r"names=\['scale<int>'\]"):
        program.kernel("scale<int>", "*i32")
    del program
    gc.collect()
    assert list(model.loaded.values()) == [b"\x7fELF"]
    kernels.clear()
    assert not model.loaded


def test_by_default_code_stays_loaded_once(model):
    for factor in (3, 4, 3):
        culean.compile(SOURCE, options=[f"-DFACTOR={factor}"], names=["scale<float>"]).kernel("plain", "*f16")
    gc.collect()
    assert len(model.loaded) == 2
    assert [call.name for call in model.calls].count("cuLibraryLoadData") == 2


def test_the_error_holds_the_log(model):
    with pytest.raises(culean.CompileError, match=r'mine\.cu\(2\): error: identifier "missing"') as caught:
        culean.compile("// é\n__global__ void f() { missing; }", file="mine.cu")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, copy.log) == (6, caught.value.log)
    assert copy.log in str(copy)


def test_an_architecture_among_the_options_wins(model):
    assert b"sm_80" in culean.compile("__global__ void f() {}", options=["-arch=sm_80"]).cubin
    with pytest.raises(ValueError, match="no CUBIN"):
        culean.compile("__global__ void f() {}", options=["-arch=compute_80"])


@pytest.mark.parametrize("keywords", [{"source": b""}, {"options": "-G"}, {"names": [b"f"]}])
def test_wrong_types_are_refused(keywords):
    with pytest.raises(TypeError, match=f"compile\\(\\): {next(iter(keywords))}: expected"):
        culean.compile(**{"source": "", **keywords})


def test_it_works_while_the_other_package_serves():
    code = """
        import culean, fake, launch_support
        with launch_support.modelled(fake.load("driver")) as model:
            succeed = dict.fromkeys(["cuInit", "cuLibraryLoadData"], lambda call: 0)
            vars(model).update(succeed, cuLibraryGetKernel=lambda call: call.write(0, launch_support.KERNEL))
            model.sizes = [8]
            program = culean.compile("// \\u00e9\\ntemplate <class T> __global__ void f(T *x) {}", names=["f<int>"])
            print(*(type(program.kernel(name, "*i32")).__name__ for name in ("f<int>", "plain")))
    """
    assert python(code, side="reference").stdout == "Kernel Kernel\n"
