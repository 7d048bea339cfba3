"""Kernel with real array libraries: their checks, and races against a slow producer or consumer on a side stream.

Each race is also run on a given stream, where Kernel orders nothing, and must then be lost.
"""

import contextlib
import ctypes
import io
import mmap
import os
import types
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import culean
import numpy as np
import pytest
from cuda.bindings import driver
from support import ok

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

SOURCE = """
extern "C" __global__ void spin(long long cycles) { for (long long t = clock64(); clock64() - t < cycles;) {} }
extern "C" __global__ void copy(float *out, const volatile float *in, long long cycles) {
    for (long long t = clock64(); clock64() - t < cycles;) {}
    *out = *in;
}
"""
SLOW = 400_000_000  # cycles: a fifth of a second


@pytest.fixture(scope="module")
def kernels(primary_context):
    ok(driver.cuCtxSetCurrent(primary_context))
    program = culean.compile(SOURCE)
    return types.SimpleNamespace(
        program=program, spin=program.kernel("spin", "i64"), copy=program.kernel("copy", "*f32, const *f32, i64")
    )


class Result:
    """One float, which as an array belongs to a stream of its own."""

    def __init__(self, stream):
        self.address = int(ok(driver.cuMemAlloc(4)))
        facts = {"shape": (1,), "typestr": "<f4", "version": 3}
        self.__cuda_array_interface__ = {**facts, "data": (self.address, False), "stream": int(stream)}

    def read(self):
        value = np.empty(1, "f4")
        ok(driver.cuCtxSynchronize())
        ok(driver.cuMemcpyDtoH(value, self.address, 4))
        return value[0]


@pytest.fixture
def result():
    own = ok(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
    created = Result(own)
    yield created
    ok(driver.cuMemFree(created.address))
    ok(driver.cuStreamDestroy(own))


# Each library gives `write(value)`, which queues that on its side stream and returns the array and its address.


@contextlib.contextmanager
def torch_owner(stream):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
        array = torch.empty(1, device="cuda")
        yield lambda value: (array.fill_(value), array.data_ptr())


@contextlib.contextmanager
def cupy_owner(stream):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream.from_external(types.SimpleNamespace(__cuda_stream__=lambda: (0, stream))):
        array = cupy.empty(1, "f4")
        yield lambda value: (array.fill(value) or array, array.data.ptr)


@contextlib.contextmanager
def numba_owner(stream):
    cuda = pytest.importorskip("numba.cuda")
    side = cuda.external_stream(stream)
    array, sources = cuda.device_array(1, "f4", stream=side), [cuda.to_device(np.float32([i])) for i in range(10)]
    address = array.__cuda_array_interface__["data"][0]
    yield lambda value: (array.copy_to_device(sources[value], stream=side) or array, address)


@contextlib.contextmanager
def cuda_core_owner(stream):
    core = pytest.importorskip("cuda.core")
    core.Device().set_current()
    side = core.Stream.from_handle(stream)
    buffer = core.Device().allocate(4, stream=side)
    yield lambda value: (buffer.fill(np.float32(value).tobytes(), stream=side) or buffer, int(buffer.handle))
    buffer.close(side)


@pytest.fixture(params=[torch_owner, cupy_owner, numba_owner, cuda_core_owner])
def write(request, stream):
    with request.param(int(stream)) as function:
        function(1)
        ok(driver.cuCtxSynchronize())
        yield function
        ok(driver.cuCtxSynchronize())


ways = pytest.mark.parametrize("way", ["alone", "beside another stream's array", "unordered"])


def copy(kernels, way, result, array, address, cycles):
    destination = result.address if way == "alone" else result
    if way == "unordered":
        kernels.copy(1, 1, destination, address, cycles, stream=result.__cuda_array_interface__["stream"])
    else:
        kernels.copy(1, 1, destination, array, cycles)


@ways
def test_waits_for_a_slow_producer(kernels, stream, write, result, way):
    kernels.spin(1, 1, SLOW, stream=stream)
    copy(kernels, way, result, *write(7), 0)
    assert result.read() == (1 if way == "unordered" else 7)


@ways
def test_the_owners_next_work_waits_for_a_slow_kernel(kernels, write, result, way):
    written = write(7)
    ok(driver.cuCtxSynchronize())
    copy(kernels, way, result, *written, SLOW)
    write(9)
    assert result.read() == (9 if way == "unordered" else 7)


@pytest.mark.parametrize("owner", [torch_owner, cupy_owner])
def test_a_bare_address_is_ordered_with_each_library_on_both_sides(kernels, stream, result, owner):
    for name in ("torch", "cupy"):
        pytest.importorskip(name).cuda.Stream()
    with owner(int(stream)) as write:
        write(1)
        kernels.spin(1, 1, SLOW, stream=stream)
        kernels.copy(1, 1, result.address, write(7)[1], SLOW)
        write(9)
        assert result.read() == 7


@pytest.fixture(scope="module")
def jax():
    return pytest.importorskip("jax")


@pytest.fixture(scope="module")
def slow_jax_product(jax):
    """JAX works on streams of its own. This takes it some tenths of a second, and gives [value]."""

    @jax.jit
    def product(matrix, value):
        power = matrix
        for _ in range(12):
            power = jax.numpy.matmul(power, matrix, precision="highest")
        return power[:1].sum(axis=1) * power.max() * value

    identity = jax.numpy.eye(8192)
    product(identity, 0.0).block_until_ready()
    return lambda value: product(identity, float(value))


def jax_address(array):
    return array.__cuda_array_interface__["data"][0]


@ways
def test_waits_for_a_slow_jax_producer(kernels, slow_jax_product, result, way):
    value = 100 + len(way)  # which no earlier array has left in the memory
    array = slow_jax_product(value)
    assert not array.is_ready()
    copy(kernels, way, result, array, jax_address(array), 0)
    assert (result.read() == value) == (way != "unordered")
    assert array[0] == value


@ways
def test_jax_does_not_reuse_memory_that_a_slow_kernel_reads(kernels, jax, result, way):
    add_in_place = jax.jit(lambda array: array + 2, donate_argnums=0)
    array = add_in_place(jax.numpy.full(1, 5.0)).block_until_ready()
    copy(kernels, way, result, array, jax_address(array), SLOW)
    assert add_in_place(array)[0] == 9
    assert (result.read() == 7) == (way != "unordered")


def refused(kernels, array, error, words, signature="*f32"):
    with pytest.raises(error, match=words):
        kernels.program.kernel("spin", signature)(0, 1, array)


def accepted(kernels, array, signature):
    """The first four bytes that the kernel finds."""
    result = Result(0)
    culean.Kernel(kernels.copy.function, f"*f32, {signature}, i64")(1, 1, result.address, array, 0)
    found = result.read().tobytes()
    ok(driver.cuMemFree(result.address))
    return found


ONE_TWO_IN_BFLOAT = b"\x80\x3f\x00\x40"


def test_torch_tensors(kernels):
    torch = pytest.importorskip("torch")
    x = torch.arange(6.0, device="cuda")
    assert accepted(kernels, torch.nn.Parameter(x)[3:], "*f32") == np.float32(3).tobytes()
    assert accepted(kernels, x[1::2], "strided *f32") == np.float32(1).tobytes()
    assert accepted(kernels, x[1:3].bfloat16(), "*bf16") == ONE_TWO_IN_BFLOAT
    assert accepted(kernels, x.to(torch.float8_e4m3fn), "*f8e4m3") == b"\x00\x38\x40\x44"
    assert accepted(kernels, x.bool(), "*bool") == b"\0\1\1\1"
    kernels.copy(1, 1, x, x[5], 0, stream=torch.cuda.current_stream())
    assert x[0] == 5
    refused(kernels, x.cpu(), TypeError, "in host memory")
    refused(kernels, x.double(), TypeError, "got one of f64")
    refused(kernels, x.view(2, 3).T, ValueError, "contiguous")
    conjugate = torch.complex(x, x).conj()
    refused(kernels, conjugate, ValueError, "resolve_conj", "*c64")
    for view in (conjugate.imag, conjugate[:1].imag, conjugate[0].imag, conjugate.imag[:, None], torch._neg_view(x)):
        refused(kernels, view, ValueError, "resolve_neg", "strided *f32")


def test_cupy_arrays(kernels):
    cupy = pytest.importorskip("cupy")
    x = cupy.arange(6, dtype="f4")
    assert accepted(kernels, x.reshape(2, 3)[1:], "*f32") == np.float32(3).tobytes()
    assert accepted(kernels, x[::-1], "strided *f32") == np.float32(5).tobytes()
    kernels.copy(0, 1, x[:0], cupy.empty(0, "f4"), 0, stream=cupy.cuda.Stream())
    refused(kernels, x.get(), TypeError, "in host memory")
    refused(kernels, x.view("i4"), TypeError, "got one of i32")
    refused(kernels, x[::2], ValueError, "contiguous")


def test_jax_arrays(kernels, jax):
    x = jax.numpy.array([1.0, 2.0])
    assert accepted(kernels, x.astype("bfloat16"), "const *bf16") == ONE_TWO_IN_BFLOAT
    refused(kernels, x, ValueError, "read-only")
    refused(kernels, x.astype("bfloat16"), ValueError, "read-only", "*bf16")
    refused(kernels, jax.device_put(x, jax.devices("cpu")[0]), TypeError, "in host memory", "const *f32")


def test_numba_arrays(kernels):
    cuda = pytest.importorskip("numba.cuda")
    mapped, managed = cuda.mapped_array(1, "f4"), cuda.managed_array(1, "f4")
    mapped[0] = managed[0] = 3
    for array in (cuda.to_device(np.arange(6, dtype="f4"))[3:], mapped, managed):
        assert accepted(kernels, array, "*f32") == np.float32(3).tobytes()
    refused(kernels, cuda.device_array((2, 3), "f4", order="F"), ValueError, "contiguous")


def test_an_interface_over_host_memory_is_refused(kernels):
    array = np.ones(4, "f4")
    impostor = types.SimpleNamespace(__cuda_array_interface__=array.__array_interface__)
    refused(kernels, impostor, TypeError, "memory that CUDA does not know")


def test_a_capture_survives_the_refusal_to_order_with_another_stream(kernels, result):
    torch = pytest.importorskip("torch")
    graph, x = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
    with torch.cuda.graph(graph):
        x += 2
        with pytest.raises(RuntimeError, match="pass stream="):
            kernels.copy(1, 1, result, x, 0)
        kernels.copy(1, 1, result, x, 0, stream=torch.cuda.current_stream())
    graph.replay()
    graph.replay()
    assert result.read() == 4


def test_a_kernel_without_arrays_joins_the_capture_of_torch_beside_an_idle_cupy(kernels):
    torch, _ = pytest.importorskip("torch"), pytest.importorskip("cupy")
    graph, x = torch.cuda.CUDAGraph(), torch.zeros(2, device="cuda")
    unloaded = deepcopy(kernels.copy)
    with torch.cuda.graph(graph):
        x[1] += 2
        unloaded(1, 1, x.data_ptr(), x[1].data_ptr(), 0)
    graph.replay()
    graph.replay()
    assert x.tolist() == [4, 4]


def test_a_kernel_without_arrays_joins_the_capture_of_cupy_beside_an_idle_torch(kernels):
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    x = torch.arange(2.0, device="cuda")
    with cupy.cuda.Stream() as side:
        side.begin_capture()
        kernels.copy(1, 1, x.data_ptr(), x.data_ptr() + 4, 0)
        graph = side.end_capture()
    assert x.tolist() == [0, 1]
    graph.launch()
    assert x.tolist() == [1, 1]


def test_takes_a_torch_stream(kernels):
    torch = pytest.importorskip("torch")
    side, x = torch.Stream(), torch.arange(2.0, device="cuda")
    torch.cuda.synchronize()
    kernels.copy(1, 1, x, x[1], SLOW, stream=side)
    assert (side.query(), torch.cuda.current_stream().query()) == (False, True)
    side.synchronize()
    kernels.copy(1, 1, x[1], x, 0, stream=torch.accelerator.current_stream())
    assert x.tolist() == [1, 1]


def test_tensors_without_memory_are_refused_at_an_offset(kernels, tmp_path):
    torch = pytest.importorskip("torch")
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.distributed.tensor import DTensor, init_device_mesh

    view = torch.ones(4096, device="cuda")[1024:1032]
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", world_size=1, rank=0)
    try:
        spread = DTensor.from_local(view, init_device_mesh("cuda", (1,)))[4:]
        refused(kernels, spread, ValueError, "DTensor has elements but no memory")
        assert accepted(kernels, spread.to_local(), "*f32") == np.float32(1).tobytes()
    finally:
        torch.distributed.destroy_process_group()
    refused(kernels, FakeTensorMode().from_tensor(view), ValueError, "FakeTensor has elements but no memory")
    view.untyped_storage().resize_(4096)
    refused(kernels, view, ValueError, "shrunk to 4096")
    view.untyped_storage().resize_(0)
    refused(kernels, view, ValueError, "no memory")


def test_autograd_sees_writes_and_not_reads(kernels):
    torch = pytest.importorskip("torch")
    weight, x = torch.ones(1, device="cuda", requires_grad=True), torch.full((1,), 3.0, device="cuda")
    loss = (weight * x).sum()
    with torch.inference_mode():
        unversioned = torch.zeros(1, device="cuda")
    kernels.copy(1, 1, unversioned, x, 0)
    loss.backward(retain_graph=True)
    assert (weight.grad.item(), unversioned.item()) == (3, 3)
    kernels.copy(1, 1, x[:1], weight, 0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@contextlib.contextmanager
def host_array(kind):
    if kind == "torch":
        yield pytest.importorskip("torch").zeros(2).pin_memory()
    elif kind == "cupy":
        yield pytest.importorskip("cupyx").zeros_pinned(2, "f4")
    elif kind == "registered":
        array = np.frombuffer(mmap.mmap(-1, 4096), "f4")
        ok(driver.cuMemHostRegister(array.ctypes.data, 4096, 0))
        yield array
        ok(driver.cuMemHostUnregister(array.ctypes.data))
    else:
        address = int(ok(driver.cuMemAllocManaged(8, driver.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL)))
        yield np.ctypeslib.as_array((ctypes.c_float * 2).from_address(address))
        ok(driver.cuMemFree(address))


@pytest.mark.parametrize("kind", ["torch", "cupy", "registered", "managed"])
def test_the_host_finds_the_result_in_its_array_when_the_call_returns(kernels, kind):
    with host_array(kind) as array, ThreadPoolExecutor(1) as without_context:
        array[1] = 5
        kernels.copy(1, 1, array, array[1:], SLOW)
        assert array[0] == 5
        array[1] = 6
        without_context.submit(kernels.copy, 1, 1, array, array[1:], SLOW).result()
        assert array[0] == 6


def test_a_thread_without_a_context_launches_on_tensors(kernels):
    torch = pytest.importorskip("torch")
    x = torch.arange(3.0, device="cuda")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(kernels.copy, 1, 1, x, x[2], 0).result()
        pool.submit(kernels.copy, 1, 1, x.data_ptr() + 4, x.data_ptr(), 0).result()
    assert x.tolist() == [2, 2, 2]


def test_a_module_that_holds_a_kernel_is_copied_and_saved(kernels):
    torch = pytest.importorskip("torch")
    module, saved, x = torch.nn.Identity(), io.BytesIO(), torch.arange(3.0, device="cuda")
    module.kernel = kernels.copy
    torch.save(module, saved)
    saved.seek(0)
    for index, twin in enumerate([deepcopy(module), torch.load(saved, weights_only=False)]):
        twin.kernel(1, 1, x[index], x[2], 0)
    assert x.tolist() == [2, 2, 2]
