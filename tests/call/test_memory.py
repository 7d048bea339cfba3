"""A failed allocation is a MemoryError, nothing grows with use, and cycles are collected."""

import gc
import importlib
import sys
import weakref

import pytest
from compare import run
from cuda.bindings import cufile, driver, nvml
from served import MAJOR
from stress import allocator, memory
from stubs import generated_modules
from support import python

from generator.parse.rules import libraries

repeats_imports = pytest.mark.skipif(
    sys.version_info >= (3, 14), reason="PyType_Ready fails for good once it has failed"
)


def test_the_audit_finds_planted_faults():
    faults = run("culean", memory.planted_faults)
    assert faults[0].startswith("hiding gave <class 'KeyError'>")
    assert {"hoarding leaks memory", "holding leaks references"} <= set(faults)


@pytest.mark.parametrize("library", libraries())
def test_no_call_or_member_leaks_or_hides_a_failed_allocation(library):
    summary = run("culean", memory.every_action, library)
    assert summary["faults"] == []
    assert summary["calls"] > ({12: 800_000, 13: 900_000}[MAJOR] if library == "driver" else 3000)
    assert summary["failures"] > 100


@pytest.mark.parametrize("scenario", [memory.every_launch, memory.every_batch])
def test_no_launch_hides_a_failed_allocation(scenario):
    summary = run("culean", scenario)
    assert summary["faults"] == []
    assert summary["failures"] > 100


def test_no_relay_hides_a_failed_allocation():
    summary = run("culean", memory.host_functions_on_an_old_driver)
    assert summary["faults"] == []
    assert summary["failures"] > 10


@repeats_imports
@pytest.mark.parametrize("name", [*generated_modules(), "cydriver"])
def test_an_import_that_runs_out_of_memory_says_so_and_can_be_repeated(name):
    outcomes, names = run("culean", allocator.starved_import, f"cuda.bindings.{name}")
    assert outcomes == {MemoryError, None}
    assert set(names) >= set(vars(importlib.import_module(f"cuda.bindings.{name}"))) - {"__builtins__"}


@repeats_imports
def test_the_engine_survives_an_import_that_runs_out_of_memory():
    python("""
        import atexit, sys  # Python's own import machinery does not survive it
        from served import MAJOR
        from stress.allocator import starved_import
        assert "culean._engine" not in sys.modules
        assert starved_import(f"culean._cuda{MAJOR}")[0] == {MemoryError, None}
        from cuda.bindings import driver
        assert driver.CUDA_MEMCPY2D(srcMemoryType=1).srcMemoryType.name == "CU_MEMORYTYPE_HOST"
    """)


def test_a_callback_never_stays_with_the_data_of_its_replacement():
    python("""
        import copy
        from cuda.bindings import driver
        from stress.allocator import allocations
        first, failures = driver.CUDA_HOST_NODE_PARAMS(fn=print, userData=7), 0
        for position in range(20):
            node = copy.copy(first)
            failures += allocations().fail_at(position, setattr, (node, "fn", 0x1234))[1] is MemoryError
            assert bytes(node) == bytes(first) or memoryview(node).cast("Q").tolist() == [0x1234, 7], position
        assert failures
    """)


class Data(bytearray):
    pass


def through_user_data(data):
    data.struct = driver.CUDA_HOST_NODE_PARAMS(fn=print, userData=data)


def through_a_callback(data):
    node = driver.CUgraphNodeParams()
    node.host.fn = lambda _: (node, data)


def through_a_buffer(data):
    data.struct = driver.CUDA_MEMCPY2D(srcHost=data)


def through_a_view(data):
    data.view = driver.CUgraphNodeParams().memcpy.copyParams
    data.view.dstHost = data


def through_kernel_arguments(data):
    data.getPtr = lambda: 8
    data.struct = driver.CUDA_KERNEL_NODE_PARAMS(kernelParams=([data], [None]))


def through_an_item_of_a_list(data):
    item = driver.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS()
    item.params.nvSciSync.fence = data
    data.struct = driver.CUDA_EXT_SEM_SIGNAL_NODE_PARAMS(paramsArray=[item])
    data.item = data.struct.paramsArray[0]


def through_a_subclass(data):
    struct = type("Mine", (driver.CUDA_MEMCPY2D,), {})()
    struct.data, data.struct = data, struct


def through_an_owner(data):
    data.struct = nvml.Memory.from_ptr(8, owner=data)


def through_a_column(data):
    data.structs = cufile.IOParams(2)
    data.structs[1].u.batch.dev_ptr_base = data
    assert len(data.structs.opcode) == 2


@pytest.mark.parametrize("tie", [value for name, value in globals().copy().items() if name.startswith("through_")])
def test_a_cycle_is_collected(tie):
    data = Data(64)
    watched = weakref.ref(data)
    tie(data)
    del data
    assert watched() is not None
    gc.collect()
    assert watched() is None


def test_a_handle_in_a_list_keeps_its_memory_and_nothing_that_the_list_points_at():
    """The collector cannot see through a handle, so a cycle through one would stay."""
    data, item = Data(64), driver.CUlaunchAttribute()
    item.value.accessPolicyWindow.base_ptr = data
    config = driver.CUlaunchConfig(attrs=[item])
    watched, address = weakref.ref(data), config.attrs[0].value.accessPolicyWindow.base_ptr
    data.handle = handle = config.attrs[0].value.programmaticEvent.event
    del data, item, config
    assert (watched(), int(handle)) == (None, address)
