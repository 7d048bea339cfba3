"""Kernel and compile on a GPU, with no array library."""

import ctypes
import gc
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import culean
import numpy as np
import pytest
from cuda.bindings import driver, runtime
from served import NONE_IN_13
from support import from_device, ok

SOURCE = r"""
#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Pair { char a; double b; };
struct Large { int items[2000]; };
extern "C" __global__ void mix(double *out, signed char a, __half b, __int128 c, __nv_bfloat16 d, bool e, double2 f,
                               unsigned short g, Pair h, float2 i, Large j) {
    double values[] = {(double)a, __half2float(b), (double)(long long)(c >> 64), (double)(long long)c,
                       __bfloat162float(d), (double)e, f.x, f.y, (double)g, (double)h.a, h.b, i.x, i.y,
                       (double)j.items[1999]};
    for (int k = 0; k < 14; k++)
        out[k] = values[k];
}
template <class T> __global__ void add(T *out, int index, T amount) { atomicAdd(out + index, amount); }
extern "C" __global__ void last_shared(int *out, int count) {
    extern __shared__ volatile int shared[];
    shared[count - 1] = count;
    *out = shared[count - 1];
}
extern "C" __global__ void is_cooperative(int *out) {
    unsigned high, low;  // the address of the grid's barrier, which only a cooperative launch has
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    *out = high || low;
}
extern "C" __global__ void __launch_bounds__(128) bounded() {}
extern "C" __global__ void hungry(volatile float *x) {
    float held[150];
    _Pragma("unroll") for (int k = 0; k < 150; k++) held[k] = x[k];
    _Pragma("unroll") for (int k = 0; k < 150; k++) x[k] = held[149 - k];
}
#if __CUDA_ARCH__ >= 900
extern "C" __global__ void cluster_size(int *out) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*out)); }
extern "C" __global__ void __cluster_dims__(2, 1, 1) paired() {}
extern "C" __global__ void watch(volatile int *out) {
    asm volatile("griddepcontrol.launch_dependents;");
    for (long long start = clock64(); !out[1] && clock64() - start < 200000000;) {}
    out[0] = out[1];
}
struct __align__(64) Map { char bytes[128]; };
extern "C" __global__ void store_tile(char padding, const __grid_constant__ Map map) {
    __shared__ __align__(128) int tile[4];
    for (int k = 0; k < 4; k++)
        tile[k] = k + 1;
    asm volatile("fence.proxy.async; cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%2}], [%1];"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                 :: "l"(&map), "r"((unsigned)__cvta_generic_to_shared(tile)), "r"(4) : "memory");
}
#endif
"""
ADD = "add<int>", "*i32, i32, i32"


@pytest.fixture(scope="module")
def program(primary_context):
    ok(driver.cuCtxSetCurrent(primary_context))
    return culean.compile(SOURCE, names=["add<int>"], options=["--device-int128"])


@pytest.fixture
def hopper(architecture):
    if architecture not in ("sm_90", "sm_100"):
        pytest.skip("needs a data-centre GPU from Hopper on")


def read(memory, count=1, dtype="i4"):
    return from_device(memory, dtype, count)


def test_every_kind_of_value_arrives(program, out):
    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_byte), ("b", ctypes.c_double))

    mix = program.kernel("mix", "*f64, i8, f16, i128, bf16, bool, c128, u16, struct, c64, struct")
    mix(
        1,
        1,
        out,
        -3,
        0.5,
        (-7 << 64) + 9,
        -1.25,
        True,
        2 + 3j,
        65535,
        Pair(4, 5.5),
        6 - 7j,
        np.arange(2000, dtype="i4"),
    )
    assert read(out, 14, "f8") == [-3, 0.5, -7, 9, -1.25, 1, 2, 3, 65535, 4, 5.5, 6, -7, 1999]


def test_the_signature_is_checked_against_the_real_kernel(program):
    with pytest.raises(TypeError, match=r"has 3 parameters \(.*\), but the signature has 2"):
        program.kernel("add<int>", "*i32, i32")
    with pytest.raises(TypeError, match="parameter 2 is 'i32', but the signature has 'i64'"):
        program.kernel("add<int>", "*i32, i64, i32")
    with pytest.raises(LookupError):
        program.kernel("absent", "")


def test_takes_functions_and_kernels_as_handles_and_ints(program, out):
    module = ok(driver.cuModuleLoadData(program.cubin))
    library = ok(driver.cuLibraryLoadData(program.cubin, [], [], 0, [], [], 0))
    handles = (
        ok(driver.cuModuleGetFunction(module, b"last_shared")),
        ok(driver.cuLibraryGetKernel(library, b"last_shared")),
    )
    for count, handle in enumerate([*handles, *map(int, handles)], 1):
        culean.Kernel(handle, "*i32, i32")(1, 1, out, count, shared=16)
        assert read(out) == [count]
    ok(driver.cuLibraryUnload(library))
    ok(driver.cuModuleUnload(module))


def test_a_kernel_may_be_dropped_while_it_runs(out):
    source = "__global__ void late(int *out) { for (long long t = clock64(); clock64() - t < 1e8;) {} *out = 5; }"
    culean.compile(source, names=["late"], keep=False).kernel("late", "*i32")(1, 1, out)
    gc.collect()
    assert read(out) == [5]


def test_a_graph_outlives_its_kernel_and_its_capture_survives_an_unloading(out, stream):
    source = 'extern "C" __global__ void count(int *out) { ++*out; }'
    passing = culean.compile(source, keep=False).kernel("count", "*i32")
    ok(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    culean.compile(source).kernel("count", "*i32")(1, 1, out, stream=stream)
    del passing
    gc.collect()
    graph = ok(driver.cuStreamEndCapture(stream))
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    for _ in range(3):
        ok(driver.cuGraphLaunch(executable, stream))
    assert read(out) == [3]
    ok(driver.cuGraphExecDestroy(executable))
    ok(driver.cuGraphDestroy(graph))


def test_more_than_48_kilobytes_of_shared_memory(program, out):
    kernel = program.kernel("last_shared", "*i32, i32")
    kernel(1, 1, out, 15000, shared=60000)
    assert read(out) == [15000]
    with pytest.raises(ValueError, match="the device has"):
        kernel(1, 1, out, 1, shared=1 << 20)


@pytest.mark.parametrize(
    ("name", "grid", "block", "keywords", "words"),
    [
        ("add<int>", 1, 2048, {}, "block: the device takes at most 1024 threads, got 2048"),
        ("add<int>", 1, (1, 1, 65), {}, "block: the device takes 1 to 64 along z, got (1, 1, 65)"),
        ("add<int>", 1, 0, {}, "block: the device takes 1 to 1024 along x, got (0, 1, 1)"),
        ("add<int>", (1, 65536), 1, {}, "grid: the device takes 1 to 65535 along y, got (1, 65536, 1)"),
        ("add<int>", 100_000, 32, {"cooperative": True}, "of these blocks at once, as a cooperative launch needs"),
        ("add<int>", 3, 1, {"cluster": 2}, "grid: expected a multiple of the cluster (2, 1, 1), got (3, 1, 1)"),
        ("add<int>", 32, 1, {"cluster": 32}, "cluster: the device takes at most 16 of these blocks, got 32"),
        ("bounded", 1, 256, {}, "block: the kernel's __launch_bounds__ allow at most 128 threads, got 256"),
        ("hungry", 1, 1024, {}, "registers for each thread"),
        ("paired", 3, 1, {}, "grid: expected a multiple of the cluster (2, 1, 1), got (3, 1, 1)"),
        ("paired", 4, 1, {"cluster": 4}, "cluster: the kernel's __cluster_dims__ are (2, 1, 1), got (4, 1, 1)"),
    ],
)
def test_a_refused_launch_names_the_kernel_and_the_limit(hopper, program, out, name, grid, block, keywords, words):
    signature, arguments = {"add<int>": (ADD[1], (out, 0, 1)), "hungry": ("*f32", (out,))}.get(name, ("", ()))
    with pytest.raises(culean.CudaError, match=rf"^{name}\(\): .*{re.escape(words)}"):
        program.kernel(name, signature)(grid, block, *arguments, **keywords)


@pytest.mark.parametrize("cooperative", [False, True])
def test_cooperative_launch(program, out, cooperative):
    program.kernel("is_cooperative", "*i32")(2, 1, out, cooperative=cooperative)
    assert read(out) == [cooperative]


@pytest.mark.parametrize(("cluster", "size"), [(None, 1), ((2, 2), 4), (16, 16)])
def test_cluster_launch(hopper, program, out, cluster, size):
    program.kernel("cluster_size", "*i32")((16, 2), 1, out, cluster=cluster)
    assert read(out) == [size]


@pytest.mark.parametrize("programmatic", [False, True])
def test_a_programmatic_launch_overlaps_the_kernel_ahead(hopper, program, out, stream, programmatic):
    watch, add = program.kernel("watch", "*i32"), program.kernel(*ADD)
    watch(1, 1, out, stream=stream)
    add(1, 1, out, 1, 1, stream=stream, programmatic=programmatic)
    assert read(out, 2) == [programmatic, 1]


def test_a_tensor_map_by_value(hopper, program, out):
    int32 = driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_INT32
    tensor_map = ok(driver.cuTensorMapEncodeTiled(int32, 1, out, [64], [0], [4], [1], 0, 0, 0, 0))
    program.kernel("store_tile", "i8, tensormap")(1, 1, 0, tensor_map)
    assert read(out, 9) == [0, 0, 0, 0, 1, 2, 3, 4, 0]


def test_sixteen_threads_with_no_context_share_a_kernel(program, out, stream):
    add, start = program.kernel(*ADD), threading.Barrier(16)

    def work(thread):
        start.wait()
        for _ in range(200):
            add(1, 1, out, thread, thread + 1, stream=stream if thread % 2 else None)
        return int(ok(driver.cuCtxGetCurrent()))

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(work, range(16))) == {0}
    assert read(out, 16) == list(range(200, 3201, 200))


def test_one_made_from_a_handle_launches_in_its_own_context_when_another_is_current(program, out, device):
    add = culean.Kernel(program.kernel(*ADD).function, ADD[1])
    other = ok(driver.cuCtxCreate(*NONE_IN_13, 0, device))
    add(1, 1, out, 0, 3)
    assert ok(driver.cuCtxPopCurrent()) == other
    ok(driver.cuCtxDestroy(other))
    assert read(out) == [3]


@pytest.mark.parametrize("kind", ["cudaKernel_t", "cudaFunction_t", "int"])
def test_handles_of_the_other_dialects_launch(kind, stream):
    cubin = culean.compile('extern "C" __global__ void put(int *out, int value) { *out = value; }').cubin
    library = ok(runtime.cudaLibraryLoadData(cubin, [], [], 0, [], [], 0))
    handle = ok(runtime.cudaLibraryGetKernel(library, "put"))
    if kind != "cudaKernel_t":
        handle = getattr(runtime, kind, int)(int(ok(driver.cuKernelGetFunction(handle))))
    out, result = ok(runtime.cudaMalloc(4)), np.zeros(1, "i4")
    culean.Kernel(handle, "*i32, i32")(1, 1, out, 100 + len(kind), stream=runtime.cudaStream_t(int(stream)))
    ok(driver.cuStreamSynchronize(stream))
    ok(driver.cuMemcpyDtoH(result, out, 4))
    ok(runtime.cudaFree(out))
    ok(runtime.cudaLibraryUnload(library))
    assert result[0] == 100 + len(kind)
