"""Batch on a GPU: the driver's graphs, torch's streams and allocator, and captures."""

import functools
from concurrent.futures import ThreadPoolExecutor

import batch_support
import culean
import pytest
from culean import Batch, Slot
from support import python

torch = pytest.importorskip("torch")

SOURCE = """
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
__global__ void __launch_bounds__(64) bounded(int *x) { ++*x; }
__global__ void tell(int *x) {
    extern __shared__ volatile char room[];
    unsigned shared, cluster;
    asm("mov.u32 %0, %%dynamic_smem_size; mov.u32 %1, %%cluster_nctarank;" : "=r"(shared), "=r"(cluster));
    if (shared) room[shared - 1] = 1;
    if (!blockIdx.x) x[0] = shared, x[1] = cluster, x[2] = gridDim.x;
}
__global__ void dependent(int *x, int n) {
    asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
    int before = *(volatile int *)x;
    __nanosleep(20000);
    *x = 3 * before + n;
}
"""


@functools.cache
def kernel(name):
    return culean.compile(SOURCE).kernel(name)


def zeros(size=1):
    return torch.zeros(size, dtype=torch.int32, device="cuda")


def delay():
    torch.cuda._sleep(30_000_000)


@pytest.fixture(autouse=True)
def default_stream_after(context):
    yield
    torch.cuda.synchronize()
    torch.cuda.set_stream(torch.cuda.default_stream())


class TorchWorld:
    def __init__(self):
        self.kernels = [
            culean.compile(batch_support.SOURCE).kernel(name, batch_support.SIGNATURE)
            for name in batch_support.NAMES[:3]
        ]
        self.streams = [torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
        self.fill, self.copy = torch.Tensor.fill_, torch.Tensor.copy_

    def array(self, value):
        return torch.full((batch_support.LENGTH,), value, dtype=torch.int32, device="cuda")

    def use_stream(self, number):
        """The GPU falls behind, so that nodes are set while earlier submissions wait."""
        self.streams[number].wait_stream(torch.cuda.current_stream())
        torch.cuda.set_stream(self.streams[number])
        torch.cuda._sleep(3_000_000)

    def read(self, array):
        return array.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_random_steps_give_what_plain_launches_give(seed):
    expected = batch_support.random_steps(TorchWorld(), seed, 300)
    assert batch_support.random_steps(TorchWorld(), seed, 300, Batch()) == expected


def test_the_driver_takes_the_graphs_with_each_option():
    options = [{}, {"shared": 100_000}, {"cluster": 16}, {"cooperative": True}, {"programmatic": True}]
    code = f"""if True:
        import culean
        from cuda.bindings import driver
        add, batch, n = culean.compile({SOURCE!r}).kernel("add"), culean.Batch(), culean.Slot(0)
        x = driver.cuMemAlloc(4096)[1]
        for options in {options}:
            batch.clear()
            with batch:
                for value in 0, n, 0:
                    add(16, 1, x, value, stream=batch, **options)
            for n.value in 1, 2:
                batch.replay()
        assert not driver.cuCtxSynchronize()[0]
    """
    assert python(code, CULEAN_TRACE="1").stderr.count("as a graph of 3 nodes, 1 of them set") == 5


def test_shared_memory_clusters_and_grids_follow_their_slots():
    batch, x, shared, cluster, grid = Batch(), Slot(zeros(3)), Slot(0), Slot(None), Slot(1)
    with batch:
        for _ in range(3):
            kernel("tell")(grid, 1, x, stream=batch, shared=shared, cluster=cluster)
    results = []
    for shared.value, cluster.value, grid.value in [(0, None, 1), (200_000, None, 7), (64, 2, 4), (64, 16, 32)] * 3:
        x.value = zeros(3)
        batch.replay()
        results.append(x.value)
    assert torch.stack(results).tolist() == [[0, 1, 1], [200_000, 1, 7], [64, 2, 4], [64, 16, 32]] * 3


def test_programmatic_launches_keep_their_order():
    batch, x, n, expected = Batch(), zeros(), Slot(0), 0
    for n.value in range(4):
        with batch:
            for _ in range(4):
                kernel("dependent")(1, 1, x, n, stream=batch, programmatic=True)
                expected = 3 * expected + n.value
    assert x.item() == expected


def test_a_cooperative_launch_synchronizes_its_grid():
    source = """#include <cooperative_groups.h>
        __global__ void turn(int *x, int n) {
            int next = x[(blockIdx.x + 1) % gridDim.x];
            cooperative_groups::this_grid().sync();
            x[blockIdx.x] = next + n;
        }"""
    turn, batch, x, grid = culean.compile(source).kernel("turn"), Batch(), torch.arange(64).int().cuda(), Slot(64)
    for n in range(4):
        with batch:
            for _ in range(3):
                turn(grid, 1, x, n, stream=batch, cooperative=True)
    assert x.tolist() == [(i + 12) % 64 + 18 for i in range(64)]
    grid.value = 10**6
    for _ in range(3):
        with pytest.raises(culean.CudaError, match=r"launch 1, turn.*at most"):
            batch.replay()


@pytest.mark.parametrize(("grid", "block", "words"), [(1, 128, "__launch_bounds__"), ((1, 70_000), 1, "grid")])
def test_a_node_that_breaks_a_limit_is_named(grid, block, words):
    batch, x, slots = Batch(), zeros(), (Slot(1), Slot(1))
    with batch:
        for shape in (1, 1), (1, 1), slots:
            kernel("bounded")(*shape, x, stream=batch)
    batch.replay()
    slots[0].value, slots[1].value = grid, block
    with pytest.raises(culean.CudaError, match=f"launch 3, bounded.*{words}"):
        batch.replay()
    assert x.item() == 8


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float32", "int64", "complex128"])
def test_fills_and_copies_touch_exactly_their_arrays(dtype):
    batch, source = Batch(), torch.arange(9_000_100, device="cuda").remainder(251).to(getattr(torch, dtype))
    for start, other, size in [
        (0, 0, 1),
        (1, 0, 7),
        (4, 8, 1001),
        (3, 3, 16),
        (16, 32, 4099),
        (1, 2, 0),
        (0, 0, 9_000_001),
    ]:
        found, expected = torch.ones(2, 3, size + 40, dtype=source.dtype, device="cuda")
        with batch:
            batch.fill(found[0, start : start + size], 77)
            batch.copy(found[1, start : start + size], source[other : other + size])
            batch.copy(found[2], found[0])
        expected[0::2, start : start + size], expected[1, start : start + size] = 77, source[other : other + size]
        assert torch.equal(found, expected)


def test_temporaries_outlive_a_submission_on_a_given_stream():
    batch, results = Batch(side := torch.cuda.Stream()), zeros(8 * 64).view(8, 64)
    torch.cuda.synchronize()
    for n, row in enumerate(results):
        temporary = zeros(64) + n
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            delay()
        with batch:
            for _ in range(2):
                kernel("add")(1, 64, temporary, 1, stream=batch)
            batch.copy(row, temporary)
    side.synchronize()
    assert results.tolist() == [[n + 2] * 64 for n in range(8)]


def test_it_joins_torchs_capture_and_may_die_during_one():
    batch, other, x, graph = Batch(), Batch(torch.cuda.current_stream()), zeros(), torch.cuda.CUDAGraph()
    for each in batch, other:
        with each:
            for n in 1, 2, 3:
                kernel("add")(1, 1, x, n, stream=each)
        each.replay()
    with torch.cuda.graph(graph):
        batch.replay()
        other.clear()
    graph.replay()
    graph.replay()
    assert x.item() == 36


def test_autograd_and_replaced_memory_are_seen():
    batch, x = Batch(), torch.ones(4, device="cuda", requires_grad=True)
    y = x.exp()
    with batch:
        for _ in range(3):
            batch.fill(y, 2.0)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.sum().backward()
    y.data = torch.zeros(1000, device="cuda")
    batch.replay()
    assert y.tolist() == [2] * 1000
    y.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="launch 1, fill"):
        batch.replay()


def test_cupy_and_pinned_arrays_are_ordered_with_torchs():
    cupy, batch, pinned = pytest.importorskip("cupy"), Batch(), torch.zeros(4, dtype=torch.int32).pin_memory()
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x, y = zeros(4), cupy.zeros(4, "i4")
        for n in range(1, 4):
            delay()
            x.fill_(n)
            with batch:
                batch.copy(y, x)
                kernel("add")(1, 4, y, 10, stream=batch)
                batch.copy(pinned, y)
            assert pinned.tolist() == y.tolist() == [n + 10] * 4


def test_each_thread_has_its_own():
    add, arrays = kernel("add"), [zeros() for _ in range(4)]

    def work(x):
        batch = Batch()
        for n in range(200):
            with batch:
                for _ in range(5):
                    add(1, 1, x, n, stream=batch)
        return x.item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, arrays)) == [5 * sum(range(200))] * 4


@pytest.mark.parametrize("is_primary", [True, False])
def test_it_outlives_its_context(is_primary):
    code = f"""if True:
        import culean
        from cuda.bindings import driver
        from support import from_device, ok
        add, batch, x = culean.compile({SOURCE!r}).kernel("add"), culean.Batch(0), culean.Slot()
        for turn in range(3):
            if {is_primary}:
                ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(0))))
            else:
                context = ok(driver.cuCtxCreate(*[None] * (driver.CUDA_VERSION >= 13000), 0, 0))
            x.value = ok(driver.cuMemAlloc(4))
            ok(driver.cuMemsetD32(x.value, 0, 1))
            for n in range(8):
                with batch:
                    for _ in range(3):
                        add(1, 1, x, n, stream=batch)
            assert from_device(x.value, "i4") == [84]
            ok(driver.cuDevicePrimaryCtxReset(0) if {is_primary} else driver.cuCtxDestroy(context))
        print("done")
    """
    assert python(code).stdout == "done\n"
