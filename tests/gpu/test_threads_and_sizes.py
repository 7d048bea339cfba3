"""Many threads, large inputs and untidy text, on the real driver."""

import codecs
import ctypes
import os

import culean
import numpy as np
import pytest
from cuda.bindings import driver
from cuda.bindings._v2 import driver as raising
from support import from_device, ok, python
from toolchain import PTX


def test_calls_that_fail_on_two_threads_do_not_deadlock_a_log_callback():
    code = """
        import faulthandler, threading, time
        from cuda.bindings import driver
        faulthandler.dump_traceback_later(12, exit=True)
        driver.cuInit(0)
        seen = set()
        driver.cuLogsRegisterCallback(lambda *_: time.sleep(0.001) or seen.add(threading.get_ident()), None)
        other = threading.Thread(target=lambda: [driver.cuMemFree(1) for _ in range(50)])
        other.start()
        for _ in range(50):
            assert driver.cuDeviceGetAttribute(1, 999)[0] == driver.CUresult.CUDA_ERROR_INVALID_DEVICE
        other.join()
        print(len(seen))
    """
    assert python(code).stdout == "2\n"


def test_a_child_that_is_forked_after_the_imports_can_start_cuda():
    code = """
        import os
        from cuda.bindings import driver, nvml, runtime
        if not os.fork():
            print(int(runtime.cudaFree(0)[0]), int(driver.cuCtxSynchronize()[0]))
        else:
            assert os.wait()[1] == 0
    """
    assert python(code).stdout == "0 0\n"


def test_a_graph_of_100_000_nodes_reads_back():
    graph = ok(driver.cuGraphCreate(0))
    nodes = [ok(driver.cuGraphAddEmptyNode(graph, [], 0)) for _ in range(100_000)]
    found, count = ok(driver.cuGraphGetNodes(graph, len(nodes)))
    assert (count, set(found)) == (100_000, set(nodes))
    assert set(raising.graph_get_nodes(int(graph))) == set(map(int, nodes))
    ok(driver.cuGraphDestroy(graph))


def test_10_000_batched_copies_reverse_an_array(memory, stream):
    count, target = 10_000, memory + (1 << 19)
    ok(driver.cuMemcpyHtoD(memory, np.arange(count, dtype=np.int32), 4 * count))
    ok(driver.cuCtxSynchronize())
    sources, targets = [memory + 4 * i for i in range(count)], [target + 4 * i for i in reversed(range(count))]
    order = driver.CUmemcpyAttributes(srcAccessOrder=driver.CUmemcpySrcAccessOrder.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)
    ok(driver.cuMemcpyBatchAsync(targets, sources, [4] * count, count, [order], [0], 1, stream))
    assert from_device(target, "i4", count) == list(reversed(range(count)))


def test_4096_arguments_arrive(memory):
    count = 4095
    parameters = ", ".join(f"int a{i}" for i in range(count))
    source = f'extern "C" __global__ void f(int *out, {parameters}) {{ out[0] = a1; out[1] = a2047; out[2] = a4094; }}'
    kernel = culean.compile(source).kernel("f", "*i32" + ", i32" * count)
    kernel(1, 1, memory, *range(count))
    arguments = (memory + 12, *range(1, count + 1)), (ctypes.c_void_p,) + (ctypes.c_int,) * count
    ok(driver.cuLaunchKernel(kernel.function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, None))
    assert from_device(memory, "i4", 6) == [1, 2047, 4094, 2, 2048, 4095]


@pytest.mark.parametrize("text", [codecs.BOM_UTF8 + PTX, PTX.replace(b"\n", b"\r\n"), PTX.decode(), bytearray(PTX)])
def test_ptx_loads_as_editors_save_it(text):
    for module in (ok(driver.cuModuleLoadData(text)), raising.module_load_data(text)):
        assert int(ok(driver.cuModuleGetFunction(module, "nothing")))
    library = ok(driver.cuLibraryLoadData(text, [], [], 0, [], [], 0))
    assert int(ok(driver.cuLibraryGetKernel(library, "nothing")))
    state = ok(driver.cuLinkCreate(0, [], []))
    size = len(text.encode() if isinstance(text, str) else text)
    ok(driver.cuLinkAddData(state, driver.CUjitInputType.CU_JIT_INPUT_PTX, text, size, "é", 0, [], []))
    assert ok(driver.cuLinkComplete(state))[1] > 0
    ok(driver.cuLinkDestroy(state))


@pytest.mark.parametrize("name", ["a b.ptx", "ядро é.ptx", os.fsdecode(b"caf\xe9.ptx")])
def test_files_load_under_any_name(tmp_path, name):
    (tmp_path / name).write_bytes(PTX.replace(b"\n", b"\r\n"))
    assert int(ok(driver.cuModuleGetFunction(ok(driver.cuModuleLoad(tmp_path / name)), "nothing")))
    library = raising.library_load_from_file(str(tmp_path / name), [], [], 0, [], [], 0)
    assert raising.library_get_kernel(library, "nothing")
