"""Inferred types, linked and prebuilt code, variables and torch's tracers, on a GPU."""

import ctypes
import pickle
import struct

import culean
import numpy
import pytest
import toolchain
from cuda.bindings import driver, nvfatbin
from cuda.bindings._v2 import nvrtc
from support import from_device, ok, python

from tests.launch.test_link import MAIN, OTHER

SOURCE = """
namespace ops {
__constant__ float table[4] = {1, 2, 3, 4};
__device__ int calls;
template <class T> __global__ void lookup(T *out, int index) { *out = table[index] + ++calls; }
template __global__ void lookup<float>(float *, int);
}
extern "C" __global__ void plain(int *out) { *out = 7; }
"""


def test_arguments_arrive_as_their_true_types(out):
    source = """
        #include <cuda_bf16.h>
        enum class Step : signed char {};
        struct Pair { short a; double b; };
        __global__ void f(float4 *out, __nv_bfloat16 a, Step b, Pair c, float2 d, bool e) {
            *out = {float(a), float(b), float(c.a + c.b), d.y + e};
        }"""
    culean.compile(source).kernel("f")(1, 1, out, 1.5, -3, struct.pack("hd", 4, 0.5), numpy.float32([0, 6]), True)
    assert from_device(out, "f4", 4) == [1.5, -3, 4.5, 7]


@pytest.mark.parametrize("options", [[], ["-dlto"]], ids=str)
def test_linked_sources_compute(out, options):
    ok(driver.cuMemsetD32(out, 21, 1))
    culean.compile(MAIN, options=options, link=[OTHER]).kernel("f")(1, 1, out, 0, stream=0)
    assert from_device(out, "i4") == [42]


@pytest.mark.parametrize("option", ["-rdc=true", "-dlto"])
def test_a_kernel_launches_another(out, option):
    source = "__global__ void b(int *x) { atomicAdd(x, 1); } __global__ void a(int *x) { b<<<2, 3>>>(x); }"
    culean.compile(source, options=[option]).kernel("a")(1, 5, out)
    assert from_device(out, "i4") == [30]


def test_hoppers_own_instructions_run(out, architecture):
    if architecture != "sm_90":
        pytest.skip("needs Hopper")
    source = """__global__ void f(int *x) {
        asm volatile("wgmma.fence.sync.aligned; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
        atomicAdd(x, 1);
    }"""
    culean.compile(source, arch="sm_90a").kernel("f")(1, 128, out)
    assert from_device(out, "i4") == [128]


@pytest.fixture(scope="module")
def files(architecture):
    cubin, program = culean.compile(SOURCE, arch=architecture).cubin, nvrtc.create_program(SOURCE, "a.cu")
    nvrtc.compile_program(program, [f"-arch={architecture.replace('sm', 'compute')}"])
    ptx, packer = nvrtc.get_ptx(program), nvfatbin.create(["-compress-all"], 1)
    nvfatbin.add_cubin(packer, cubin, len(cubin), architecture[3:], "a")
    compressed = toolchain.fetch(nvfatbin.size, nvfatbin.get, packer)
    fatbin = toolchain.pack(nvfatbin.add_cubin, cubin, architecture[3:], "a")
    return {"cubin": cubin, "ptx": ptx, "fatbin": fatbin, "compressed": compressed}


@pytest.mark.parametrize("kind", ["cubin", "ptx", "fatbin", "compressed"])
def test_prebuilt_code_runs_with_the_types_of_its_symbols(files, kind, out):
    if kind == "ptx" and nvrtc.version() > divmod(ok(driver.cuDriverGetVersion()) // 10, 100):
        pytest.skip("the driver refuses PTX from a newer NVRTC")
    program = culean.load(files[kind])
    lookup = program.kernel("ops::lookup<float>")
    program.write("ops::table", numpy.float32([10, 20, 30, 40]))
    lookup(1, 1, out, 2)
    pickle.loads(pickle.dumps(lookup))(1, 1, int(out) + 4, 2)
    program.kernel("plain", "*i32")(1, 1, int(out) + 8)
    assert (lookup.signature, from_device(out, "f4", 2), from_device(out, "i4", 3)[2]) == ("*f32, i32", [31, 4], 7)
    assert program.read("ops::calls", ctypes.c_int()).value == 1
    with pytest.raises(LookupError, match="no variable 'absent'"):
        program.read("absent")


def test_code_that_only_the_driver_can_judge_is_an_exception(files):
    other = culean.compile(SOURCE, arch="sm_75").cubin
    for code in other, b".version 8.0\n.target sm_80\n.entry plain() { nonsense; }":
        with pytest.raises((culean.CudaError, ValueError)):
            culean.load(code).kernel("plain", "*i32")
    with pytest.raises(LookupError, match=r"no kernel 'plain'. It has \[\]"):  # the driver takes it for empty
        culean.load(files["compressed"][:90].ljust(9000)).kernel("plain", "*i32")


def test_variables_follow_a_tensors_stream_and_its_capture():
    torch = pytest.importorskip("torch")
    program = culean.compile(SOURCE + "__managed__ int shared = 5;")
    lookup, result = program.kernel("ops::lookup<float>"), torch.zeros(1, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        program.write("ops::table", table := torch.arange(4.0, device="cuda") * 100)
        lookup(1, 1, result, 3)
        assert (result.item(), program.read("ops::table", torch.empty_like(table)).tolist()) == (301, table.tolist())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        program.write("ops::table", table)
        lookup(1, 1, result, 1)
    table.fill_(8)
    graph.replay()
    assert (result.item(), program.read("shared")) == (10, struct.pack("i", 5))


def test_a_kernel_tells_what_it_uses(device):
    source = """__global__ void __launch_bounds__(512) f(int *x) {
        __shared__ int room[250];
        int spilled[64];
        for (int i = 0; i < 64; i++) spilled[x[i]] = room[i] = i;
        *x = spilled[room[*x]];
    }"""
    kernel, facts = culean.compile(source).kernel("f"), driver.CUdevice_attribute
    threads = ok(driver.cuDeviceGetAttribute(facts.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device))
    most = ok(driver.cuDeviceGetAttribute(facts.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device))
    assert (kernel.shared, kernel.local, kernel.max_threads) == (1000, 256, 512)
    assert kernel.occupancy(512) == min(threads // 512, 65536 // (512 * (-(-kernel.registers // 8) * 8)))
    assert kernel.occupancy(32, shared=most - 2000) == 1


def test_torchs_small_floats_and_cupys_lengths():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    source = """
        #include <cuda_fp4.h>
        __global__ void f(const __nv_fp4x2_e2m1 *x, const __nv_fp8_e8m0 *scale, float *y, int n) {
            for (int i = 0; i < n / 2; i++) y[i] = float2(x[i]).x * float(*scale);
        }"""
    kernel = culean.compile(source).kernel("f", "*f4e2m1[2 * n], *f8e8m0[1], *f32[n], n: i32")
    x, scale = (torch.tensor(items, dtype=torch.uint8, device="cuda") for items in ([2, 7, 0, 0], [129]))
    x, scale, y = x.view(torch.float4_e2m1fn_x2), scale.view(torch.float8_e8m0fnu), cupy.zeros((2, 2), "f4")
    kernel(1, 1, x, scale, y, 4)
    assert y.tolist() == [[4, 24], [0, 0]]
    with pytest.raises(ValueError, match="at least 10 elements, got 8"):
        kernel(1, 1, x, scale, y, 5)
    with pytest.raises(ValueError, match="at least 4 elements, got 2"):
        kernel(1, 1, x, scale, y[0], 4)


@pytest.mark.parametrize(
    "call",
    [
        "whole_graph(axpy, 'cuda')",
        "whole_graph(axpy, 'cuda', mode='reduce-overhead')",
        "[scenario(axpy, 'cuda') for scenario in SCENARIOS[1:3]]",
        "[scenario(axpy, 'cuda') for scenario in SCENARIOS[3:] if scenario is not inputs_that_are_views]",
        "inputs_that_are_views(axpy, 'cuda')",
        *(f"random_programs(axpy, 'cuda', range({first}, {first + 10}))" for first in range(0, 60, 10)),
    ],
)
def test_torchs_tracers_record_a_launch(call):
    pytest.importorskip("torch")
    python(f"""
        import culean
        from torch_graphs import *
        from torch_programs import random_programs
        axpy = culean.compile(SOURCE).kernel("axpy", SIGNATURE)
        {call}
        assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    """)
