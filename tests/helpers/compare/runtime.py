"""Puts both packages' runtime onto the fake, and gives the arguments that no C type suggests."""

import ctypes
import os

import fake

from generator.model.symbols import api_name
from generator.parse.ctype import Declaration, Named

from . import status
from .driver import each
from .status import ITEMS, functions_of


def use_fake():
    """NVIDIA's cudart is linked in, but its `runtime` takes each function from a capsule of `cyruntime` at import."""
    stand_in = fake.load("runtime")
    if os.environ.get("CULEAN") == "off":
        from cuda.bindings import cyruntime

        name_of, create = ctypes.pythonapi.PyCapsule_GetName, ctypes.pythonapi.PyCapsule_New
        name_of.argtypes, name_of.restype = [ctypes.py_object], ctypes.c_void_p
        create.argtypes, create.restype = [ctypes.c_void_p] * 3, ctypes.py_object
        symbols = {api_name(stand_in.header, symbol): symbol for symbol in stand_in.signatures}
        for name in cyruntime.__pyx_capi__.keys() & symbols.keys():
            address = ctypes.cast(getattr(stand_in.library, symbols[name]), ctypes.c_void_p)
            cyruntime.__pyx_capi__[name] = create(address, name_of(cyruntime.__pyx_capi__[name]), None)
    return stand_in


def runtime_arguments(rt):
    from cuda.bindings import driver

    pool, memory, ranges = rt.cudaMemPoolAttr, rt.cudaGraphMemAttributeType, list(rt.cudaMemRangeAttribute)
    jit = rt.cudaJitOption
    library = {
        "jitOptions": [jit.cudaJitMaxRegisters, jit.cudaJitCacheMode, jit.cudaJitLogVerbose],
        "jitOptionsValues": [40, rt.cudaJit_CacheMode.cudaJitCacheOptionCA, 1],
        "libraryOptions": [rt.cudaLibraryOption.cudaLibraryBinaryIsPreserved],
        "libraryOptionValues": [1],
        "numLibraryOptions": 1,
    }
    node = rt.cudaGraphNodeParams()
    node.type, node.memset.dst, node.memset.width = rt.cudaGraphNodeType.cudaGraphNodeTypeMemset, 4096, 16
    addresses = {name: [4096 * n + len(name) for n in (1, 2, 3)] for name in ("dsts", "srcs", "dptrs")}
    special = {name: [{"userData": 77, "func": 4096, **addresses}] for name in functions_of(rt)}
    special |= {
        name: [{"dst": 1 << 20, "src": 2 << 20, "devPtr": 1 << 20}] for name in functions_of(rt) if "2D" in name
    }
    special |= {
        f"cudaGraph{name}": [{"nodeParams": node}] for name in ("AddNode", "NodeSetParams", "ExecNodeSetParams")
    }
    return special | {
        "make_cudaPitchedPtr": [{"d": 4096}],
        "cudaLibraryLoadData": [library],
        "cudaLibraryLoadFromFile": [library],
        "cudaGraphicsMapResources": [{"count": 1}],
        "cudaGraphicsUnmapResources": [{"count": 1}],
        "cudaUserObjectCreate": [{"ptr": 77}],
        "cudaMemGetLocationInfo": [{"size": 64, "summaryGranularity": 64}],
        "cudaLogsDumpToMemory": [{"buffer": b"1234567"}],
        "cudaMemRangeGetAttribute": each(ranges, "attribute", dataSize=4),
        "cudaMemRangeGetAttributes": [{"attributes": ranges[:ITEMS], "dataSizes": [4, 4, 12]}],
        "cudaMemPoolGetAttribute": each(pool, "attr"),
        "cudaMemPoolSetAttribute": [
            {"attr": pool.cudaMemPoolReuseAllowOpportunistic, "value": 1},
            {"attr": pool.cudaMemPoolAttrReleaseThreshold, "value": driver.cuuint64_t(77)},
        ],
        "cudaDeviceGetGraphMemAttribute": each(memory, "attr"),
        "cudaDeviceSetGraphMemAttribute": each(memory, "attr", value=driver.cuuint64_t(9)),
        "cudaMemPoolExportToShareableHandle": each(rt.cudaMemAllocationHandleType, "handleType"),
    }


def every_call(plans):
    """Calls the functions that `plans` names."""
    use_fake()
    fake.load("driver")  # which keeps a recapture's callback data with its graph
    others = functions_of(status.load("runtime")).keys() - plans.keys()
    return status.every_call("runtime", "runtime", plans, runtime_arguments, others)


def every_member():
    """Most of the runtime's structs go by their tag, which status.every_member needs as a typedef."""
    header = fake.load("runtime").header
    for key, record in header.records.items():
        if record.tag:
            header.typedefs.setdefault(record.tag, Declaration(record.tag, Named(key)))
    return status.every_member("runtime", "runtime")


def counts_of_lists(plans):
    use_fake()
    fake.load("driver")
    return status.counts_of_lists("runtime", plans, runtime_arguments)
