"""Programs on a GPU: their variables, their copies, and contexts that come and go."""

import copy
import pickle

import culean
import pytest
from cuda.bindings import driver
from served import NONE_IN_13
from support import from_device, ok, python

from tests.launch.test_headers import EVERY_HEADER

SOURCE = """
__device__ int calls;
extern "C" __global__ void count(int *out) { *out = ++calls; }
extern "C" __global__ void put(int *out, int value) {
    extern __shared__ volatile int shared[];
    shared[20000] = value;
    *out = shared[20000];
}"""


def test_each_program_and_each_copy_has_its_own_variables(out):
    program = culean.compile(SOURCE)
    first = program.kernel("count", "*i32")
    sharing = [first, copy.copy(first), program.kernel("count", "*i32")]
    apart = [each.kernel("count", "*i32") for each in (culean.compile(SOURCE), copy.copy(program))]
    for index, kernel in enumerate([*sharing, *apart, copy.deepcopy(first), pickle.loads(pickle.dumps(first))]):
        kernel(1, 1, int(out) + 4 * index)
    assert from_device(out, "i4", 7) == [1, 2, 3, 1, 1, 1, 1]


def test_code_without_variables_is_loaded_once():
    assert len({culean.compile(EVERY_HEADER).kernel("f", "*f16, *bf16, *f8e4m3, *f32").function for _ in "ab"}) == 1


def test_a_kernel_runs_in_each_new_context_with_its_raised_limit(device):
    put = None
    for value in range(4):
        doomed = ok(driver.cuCtxCreate(*NONE_IN_13, 0, device))
        put = put or culean.compile(SOURCE).kernel("put", "*i32, i32")
        memory, stream = ok(driver.cuMemAlloc(8)), ok(driver.cuStreamCreate(0))
        put(1, 1, memory, value, shared=90_000)
        ok(driver.cuCtxPopCurrent())
        put(1, 1, int(memory) + 4, -value, shared=90_000, stream=stream)
        ok(driver.cuCtxPushCurrent(doomed))
        assert from_device(memory, "i4", 2) == [value, -value]
        ok(driver.cuCtxDestroy(doomed))


def test_each_context_has_its_own_variables_and_reaches_the_devices_memory():
    code = f"""
        import culean
        from cuda.bindings import driver
        from support import from_device, ok
        count = culean.compile({SOURCE!r}).kernel("count", "*i32")
        memory = int(ok(driver.cuMemAlloc(12)))
        count(1, 1, memory)
        ok(driver.cuCtxCreate(*{NONE_IN_13}, 0, 0))
        count(1, 1, memory + 4)
        ok(driver.cuCtxSynchronize())
        ok(driver.cuCtxPopCurrent())
        count(1, 1, memory + 8)
        print(from_device(memory, "i4", 3))
    """
    assert python(code).stdout == "[1, 1, 2]\n"


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_a_side_stream_of_torch_alone_with_its_other_allocators(allocator):
    pytest.importorskip("torch")
    code = f"""
        import culean, sys, threading, torch
        count = culean.compile({SOURCE!r}).kernel("count", "*i32")
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.zeros(3, dtype=torch.int32, device="cuda")
            torch.cuda._sleep(400_000_000)
            x.fill_(9)
            count(1, 1, x.data_ptr())
            count(1, 1, x[1:])
            print(x.tolist())
        worker = threading.Thread(target=count, args=(1, 1, x[2:]))
        worker.start()
        worker.join()
        print(x.tolist(), "cupy" in sys.modules)
    """
    assert python(code, PYTORCH_CUDA_ALLOC_CONF=allocator).stdout == "[1, 2, 9]\n[1, 2, 3] False\n"


def test_a_kernel_outlives_a_reset_of_the_device():
    code = f"""
        import culean
        from cuda.bindings import runtime
        from support import from_device, ok
        put = culean.compile({SOURCE!r}).kernel("put", "*i32, i32")
        for value in range(3):
            memory = ok(runtime.cudaMalloc(4))
            put(1, 1, memory, value, shared=90_000)
            print(*from_device(memory, "i4"))
            ok(runtime.cudaDeviceReset())
    """
    assert python(code).stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("keep", [True, False])
def test_a_pickled_kernel_runs_in_another_process_until_its_very_end(keep):
    pytest.importorskip("torch")
    data = pickle.dumps(culean.compile(SOURCE, keep=keep).kernel("count", "*i32"))
    code = f"""
        import atexit, os, pickle
        count = pickle.loads({data!r})
        import torch
        class Last:
            def show(self, count=count, x=torch.zeros(1, dtype=torch.int32, device="cuda"), write=os.write):
                count(1, 1, x)
                count(1, 1, x.data_ptr())
                write(1, b"%d " % x.item())
            __del__ = show
        last = Last()
        last.show()
        atexit.register(last.show)
    """
    done = python(code)
    assert (done.stdout, done.stderr) == ("2 4 6 ", "")
