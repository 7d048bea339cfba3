"""culean.compile with the real NVRTC and the fake driver."""

import copy
import gc
import pickle
import re

import culean
import pytest
from launch_support import modelled
from support import python

SOURCE = """
#include <cuda_fp16.h>
extern "C" __global__ void work(__half *x) { int unused; }
template <class T> __global__ void scale(T *x) { *x *= FACTOR; }
"""


@pytest.fixture
def model(fake_driver):
    with modelled(fake_driver) as model:
        model.sizes = [8]
        yield model
        gc.collect()


def architecture_of(cubin):
    """It is a byte of the ELF header's flags: the first up to ABI version 7, and then the second."""
    return cubin[48 + (cubin[8] > 7)]


def test_kernels_are_found_by_name_and_own_the_code(model):
    program = culean.compile(SOURCE, options=["-DFACTOR=2"], names=["scale<float>"], keep=False)
    assert architecture_of(program.cubin) == 90
    assert '"unused" was declared but never referenced' in program.log
    kernels = [program.kernel("work", "*f16"), program.kernel("scale<float>", "*f32")]
    with pytest.raises(LookupError, match=r"names=\['scale<int>'\]"):
        program.kernel("scale<int>", "*i32")
    del program
    gc.collect()
    assert list(model.loaded.values()) == [b"\x7fELF"]
    kernels.clear()
    assert not model.loaded


def test_by_default_code_stays_loaded_once(model):
    for factor in (3, 4, 3):
        culean.compile(SOURCE, options=[f"-DFACTOR={factor}"], names=["scale<float>"]).kernel("work", "*f16")
    gc.collect()
    assert len(model.loaded) == 2
    assert [call.name for call in model.calls].count("cuLibraryLoadData") == 2


@pytest.mark.parametrize(
    ("declaration", "statement", "copies"),
    [
        ("__device__ int n;", "*x = ++n;", 2),
        ("static __device__ char n = 3;", "*x = ++n;", 2),
        ("__constant__ int n[4];", "*x = n[1];", 2),
        ("__managed__ int n;", "*x = ++n;", 2),
        ("", "static int n; *x = ++n;", 2),
        ("namespace cuda { __device__ int n; }", "*x = ++cuda::n;", 2),
        ("#include <cuda/std/array>\n__device__ cuda::std::array<int, 2> n;", "*x = ++n[0];", 2),
        ("", 'printf("%f", sin((double)*x)); assert(*x);', 1),
        ("", "__shared__ int n[2]; n[*x] = 1; *x = n[1];", 1),
        ("#include <cooperative_groups.h>\n#include <cub/block/block_reduce.cuh>", "*x = 1;", 1),
    ],
)
def test_programs_share_their_code_only_if_it_has_no_variables(model, declaration, statement, copies):
    program = culean.compile(f'{declaration}\nextern "C" __global__ void work(int *x) {{ {statement} }}')
    for each in (program, copy.copy(program), program):
        each.kernel("work", "*i32")
    assert len(model.loaded) == copies


def test_with_an_architecture_it_needs_no_driver(model):
    assert culean.compile("__global__ void f() {}", options=["-arch=sm_80"]).cubin
    assert not [call.name for call in model.calls if call.name.startswith(("cuLibrary", "cuCtx"))]


def test_messages_name_a_template_as_it_was_written(model):
    program = culean.compile(SOURCE, options=["-DFACTOR=5"], names=["scale<float>"])
    kernel = program.kernel("scale<float>", "*f32")
    assert (kernel.name, repr(kernel)) == ("scale<float>", "<Kernel scale<float>(*f32)>")
    with pytest.raises(TypeError, match=r"kernel\('scale<float>'\): it has 1 parameters"):
        program.kernel("scale<float>", "")
    model.failing["cuLaunchKernelEx"] = 1
    with pytest.raises(culean.CudaError, match=r"^scale<float>\(\): block: "):
        kernel(1, 2048, None)
    model.failing["cuLaunchKernelEx"] = 209
    with pytest.raises(culean.CudaError, match="not compiled for device 1, which is sm_90"):
        kernel(1, 1, None)


def test_the_error_holds_the_log(model):
    with pytest.raises(culean.CompileError, match=r'mine\.cu\(2\): error: identifier "missing"') as caught:
        culean.compile("// é\n__global__ void f() { missing; }", file="mine.cu")
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (twin.status, twin.log) == (6, caught.value.log)
    assert twin.log in str(twin)


def test_an_architecture_among_the_options_wins(model):
    assert architecture_of(culean.compile("__global__ void f() {}", options=["-arch=sm_80"]).cubin) == 80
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
            model.sizes = [8]
            source = "// \\u00e9\\n#include <cuda_fp16.h>\\ntemplate <class T> __global__ void scale(T *x) {}"
            program = culean.compile(source, names=["scale<float>"])
            print(*(type(program.kernel(name)).__name__ for name in ("scale<float>", "_Z5scaleIfEvPT_")))
    """
    assert python(code, side="reference").stdout == "Kernel Kernel\n"


def test_the_doctor_finds_the_compiler():
    assert re.search(r"\n  nvrtc +1[23]\.\d+ .*nvrtc", python("import culean.__main__ as doctor; doctor.main()").stdout)
