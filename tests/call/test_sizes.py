"""Large inputs give right results in memory that grows with them, and absurd counts are refused at once."""

import contextlib
import ctypes
import struct
import tracemalloc

import fake
import launch_support
import numpy as np
import pytest
from cuda.bindings import driver, runtime
from cuda.bindings._v2 import driver as raising_driver
from cuda.bindings._v2 import runtime as raising_runtime
from support import ok, python

NODES, COPIES, ARGUMENTS = 100_000, 10_000, 4096
BASE = 0x7F00_0000_0000


@contextlib.contextmanager
def memory_within(most):
    """Python's allocators, which are the engine's, hand out no more than this at any time."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] <= most
    finally:
        tracemalloc.stop()


def words(address, count):
    return np.frombuffer(ctypes.string_at(address, 8 * count), np.uint64)


@pytest.mark.parametrize(
    ("library", "get_nodes", "add_node"),
    [
        ("driver", lambda: ok(driver.cuGraphGetNodes(1, NODES))[0], driver.cuGraphAddEmptyNode),
        ("driver", lambda: raising_driver.graph_get_nodes(1), raising_driver.graph_add_empty_node),
        ("runtime", lambda: ok(runtime.cudaGraphGetNodes(1, NODES))[0], runtime.cudaGraphAddEmptyNode),
        ("runtime", lambda: raising_runtime.graph_get_nodes(1), raising_runtime.graph_add_empty_node),
    ],
)
def test_100_000_nodes_come_out_and_go_back_in(library, get_nodes, add_node):
    handles, seen = BASE + 64 * np.arange(NODES, dtype=np.uint64), []

    def answer(call):
        if "AddEmptyNode" in call.name:
            seen.append(np.array_equal(words(call[2], call[3]), handles))
        else:
            if call[1]:
                ctypes.memmove(call[1], handles.ctypes.data, handles.nbytes)
            call.write(2, NODES)

    with fake.load(library).answering(answer), memory_within(120 * NODES):
        nodes = get_nodes()
        add_node(1, nodes, NODES)
    assert list(map(int, nodes)) == handles.tolist()
    assert seen == [True]


@pytest.mark.parametrize(
    ("library", "copy"),
    [
        ("driver", lambda *lists: ok(driver.cuMemcpyBatchAsync(*lists, COPIES, [], [], 0, 0))),
        ("driver", lambda *lists: raising_driver.memcpy_batch_async(*lists, [], [], 0)),
        ("runtime", lambda *lists: ok(runtime.cudaMemcpyBatchAsync(*lists, COPIES, [], [], 0, 0))),
        ("runtime", lambda *lists: raising_runtime.memcpy_batch_async(*lists, [], [], 0)),
    ],
)
def test_10_000_batched_copies_arrive(library, copy):
    lists, seen = [[start + i for i in range(COPIES)] for start in (BASE, 2 * BASE, 1)], []
    with (
        fake.load(library).answering(lambda call: seen.extend(words(call[i], call[3]) for i in range(3))),
        memory_within(120 * COPIES),
    ):
        copy(*lists)
    assert [item.tolist() for item in seen] == lists


def test_10_000_structs_with_pointers_keep_their_buffers(fake_driver):
    items = [driver.CUmemDecompressParams(src=struct.pack("q", i), srcNumBytes=8) for i in range(COPIES)]
    size, seen = driver.sizeof(driver.CUmemDecompressParams), []
    offset = fake_driver.numbers["offsetof(struct CUmemDecompressParams_st, src)"]

    def answer(call):
        pointers = words(call[0], call[1] * size // 8)[offset // 8 :: size // 8]
        seen.extend(ctypes.c_long.from_address(pointer).value for pointer in pointers.tolist())

    with fake_driver.answering(answer), memory_within(500 * COPIES):
        ok(driver.cuMemBatchDecompressAsync(items, COPIES, 0, 0))
    assert seen == list(range(COPIES))


@pytest.mark.parametrize(
    ("library", "position", "launch"),
    [
        ("driver", 9, lambda given: ok(driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, given, None))),
        ("driver", 9, lambda given: raising_driver.launch_kernel(1, 1, 1, 1, 1, 1, 1, 0, 0, given, 0)),
        ("runtime", 3, lambda given: ok(runtime.cudaLaunchKernel(1, 1, 1, given, 0, 0))),
        ("runtime", 3, lambda given: raising_runtime.launch_kernel(1, 1, 1, given, 0, 0)),
    ],
)
def test_4096_kernel_arguments_arrive(library, position, launch):
    values, types = list(range(ARGUMENTS)), [ctypes.c_int, ctypes.c_double] * (ARGUMENTS // 2)
    seen = []

    def answer(call):
        *pointers, end = words(call[position], ARGUMENTS + 1).tolist()
        seen.extend([*(kind.from_address(at).value for kind, at in zip(types, pointers, strict=True)), end])

    with fake.load(library).answering(answer), memory_within(250 * ARGUMENTS):
        launch((values, types))
    assert seen == [*values, 0]


def test_a_kernel_takes_4096_arguments(fake_driver):
    with launch_support.modelled(fake_driver) as model:
        kernel = model.kernel(", ".join(["u64", "*f32"] * (ARGUMENTS // 2)))
        values = [8 * i for i in range(ARGUMENTS)]
        kernel(1, 1, *values)
    assert model.launches[0].numbers == values
    assert kernel.signature.count(",") == ARGUMENTS - 1


def test_a_source_of_100_mb_compiles_and_is_copied_only_if_it_lacks_a_nul():
    code = """
        import tracemalloc
        from cuda.bindings import nvrtc
        from cuda.bindings._v2 import nvrtc as raising
        nvrtc.nvrtcVersion()
        source = ("//" + "x" * 997 + "\\n") * 100_000 + 'extern "C" __global__ void last() {}'
        def copies(create, text):
            tracemalloc.start()
            program = create(text)
            print(round(tracemalloc.get_traced_memory()[1] / 1e8))
            tracemalloc.stop()
            return program
        for text in (source, source.encode()):
            nvrtc.nvrtcDestroyProgram(copies(lambda text: nvrtc.nvrtcCreateProgram(text, None, 0, [], [])[1], text))
        raising.destroy_program(copies(lambda text: raising.create_program(text, "big.cu"), bytearray(source, "ascii")))
        program = copies(lambda text: raising.create_program(text, "big.cu"), source)
        raising.compile_program(program)
        print(b".entry last" in raising.get_ptx(program))
    """
    assert python(code).stdout.split() == ["0", "0", "1", "0", "True"]


UNDER_A_CAP = """
    import fake, resource
    from cuda.bindings import cufile, driver, nvml, runtime
    from cuda.bindings._v2 import driver as raising
    stand_ins = [fake.load(name) for name in ("driver", "runtime", "cufile")]
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30),) * 2)
    def peak():  # ru_maxrss starts at the parent's
        with open("/proc/self/status") as file:
            return int(file.read().split("VmHWM:")[1].split()[0])
    before = peak()
    with stand_ins[0].answering() as first, stand_ins[1].answering() as second, stand_ins[2].answering() as third:
        for text in {}:
            try:
                eval(text)
                print("accepted")
            except (ValueError, OverflowError, MemoryError) as error:
                print(f"{{type(error).__name__}}: {{error}}")
    assert not first + second + third
    assert peak() - before < 20_000
"""
REFUSALS = {
    "driver.cuGraphGetNodes(1, 2**40)": "ValueError: cuGraphGetNodes() output 'nodes': expected a count from 0 to",
    "driver.cuGraphGetNodes(1, 2**26)": "MemoryError: cuGraphGetNodes() output 'nodes': a count of 67108864 needs",
    "driver.cuGraphGetEdges(1, 2**26 - 1)": "MemoryError: cuGraphGetEdges() output 'from_': a count of 67108863",
    "driver.cuGraphGetNodes(1, 2**64)": "OverflowError: cuGraphGetNodes() argument 'numNodes'",
    "driver.cuModuleEnumerateFunctions(2**26, 1)": "MemoryError: cuModuleEnumerateFunctions() output 'functions'",
    "driver.cuDevSmResourceSplitByCount(2**26, None, 0, 1)": "MemoryError: cuDevSmResourceSplitByCount() output",
    "driver.cuDeviceGetName(2**31 - 1, 0)": "ValueError: cuDeviceGetName() output 'name': expected a count",
    "driver.cuMemRangeGetAttribute(2**40, 3, 1, 1)": "ValueError: cuMemRangeGetAttribute() output 'data'",
    "driver.cuGraphAddEmptyNode(1, [1], 2**40)": "ListTooShortError: cuGraphAddEmptyNode() argument 'dependencies'",
    "runtime.cudaGraphGetNodes(1, 2**40)": "ValueError: cudaGraphGetNodes() output 'nodes': expected a count",
    "runtime.cudaGraphGetRootNodes(1, 2**26)": "MemoryError: cudaGraphGetRootNodes() output 'pRootNodes'",
    "cufile.get_parameter_string(0, 2**31 - 1)": "ValueError: get_parameter_string() output 'desc_str'",
    "raising.GraphEdgeData(2**40)": "MemoryError: no memory for 1099511627776 of GraphEdgeData",
    "nvml.FieldValue(2**63)": "MemoryError: no memory for 9223372036854775808 of FieldValue",
}


def test_an_absurd_count_is_refused_before_the_call_and_without_using_memory():
    lines = python(UNDER_A_CAP.format(list(REFUSALS))).stdout.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, REFUSALS.values(), strict=True)] == list(REFUSALS.values())
