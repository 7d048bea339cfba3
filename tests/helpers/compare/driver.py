"""The arguments of the driver's and NVRTC's functions that no C type suggests."""

import ctypes
import re

import fake

from .status import ITEMS, functions_of, load, outcome


def each(enum, parameter, **fixed):
    return [{parameter: member, **fixed} for member in enum if not member.name.endswith("_MAX")]


def attribute_arguments(cu):
    pool, memory, core = cu.CUmemPool_attribute, cu.CUgraphMem_attribute, cu.CUcoredumpSettings
    ranges = list(cu.CUmem_range_attribute)
    pointers = list(cu.CUpointer_attribute)
    dumps = [
        {"attrib": core.CU_COREDUMP_ENABLE_ON_EXCEPTION, "value": True},
        {"attrib": core.CU_COREDUMP_FILE, "value": b"core.%p"},
    ]
    return {
        "cuPointerGetAttribute": each(pointers, "attribute"),
        "cuPointerGetAttributes": [{"attributes": pointers[start : start + ITEMS]} for start in range(0, 21, ITEMS)],
        "cuPointerSetAttribute": [{"attribute": cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "value": 1}],
        "cuMemRangeGetAttribute": each(ranges, "attribute", dataSize=4),
        "cuMemRangeGetAttributes": [{"attributes": ranges[:ITEMS], "dataSizes": [4, 4, 12]}],
        "cuMemPoolGetAttribute": each(pool, "attr"),
        "cuMemPoolSetAttribute": [
            {"attr": pool.CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, "value": 1},
            {"attr": pool.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, "value": cu.cuuint64_t(77)},
        ],
        "cuDeviceGetGraphMemAttribute": each(memory, "attr"),
        "cuDeviceSetGraphMemAttribute": each(memory, "attr", value=cu.cuuint64_t(9)),
        "cuCoredumpGetAttribute": each(core, "attrib"),
        "cuCoredumpGetAttributeGlobal": each(core, "attrib"),
        "cuCoredumpSetAttribute": dumps,
        "cuCoredumpSetAttributeGlobal": dumps,
        "cuMemExportToShareableHandle": each(cu.CUmemAllocationHandleType, "handleType"),
        "cuMemPoolExportToShareableHandle": each(cu.CUmemAllocationHandleType, "handleType"),
        "cuLogicalEndpointExport": each(getattr(cu, "CUlogicalEndpointIpcHandleType", ()), "handleType"),
    }


def driver_arguments(cu):
    jit = cu.CUjit_option
    keys = [jit.CU_JIT_MAX_REGISTERS, jit.CU_JIT_TARGET, jit.CU_JIT_LOG_VERBOSE]
    values = [40, cu.CUjit_target.CU_TARGET_COMPUTE_90, 1]
    library = {
        "jitOptions": keys,
        "jitOptionsValues": values,
        "libraryOptions": [cu.CUlibraryOption.CU_LIBRARY_BINARY_IS_PRESERVED],
        "libraryOptionValues": [1],
        "numLibraryOptions": 1,
    }
    data = [{"userData": 77}]
    special = {
        name: [{"options": keys, "optionValues": values}]
        for name in ("cuModuleLoadDataEx", "cuLinkCreate", "cuLinkAddData", "cuLinkAddFile")
    }
    special |= {name: [library] for name in ("cuLibraryLoadData", "cuLibraryLoadFromFile")}
    special |= {
        name: data
        for name in functions_of(cu)
        if "Callback" in name or "HostFunc" in name or "Notif" in name or "Recapture" in name
    }
    special |= {
        name: [{"count": 1}]
        for name in ("cuGraphicsMapResources", "cuGraphicsUnmapResources", "cuMemBatchDecompressAsync")
    }
    node = cu.CUgraphNodeParams()
    node.type, node.memset.dst, node.memset.width = cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_MEMSET, 4096, 16
    special |= {
        name: [{"nodeParams": node}]
        for name in functions_of(cu)
        if re.match("cuGraph(AddNode|(Exec)?NodeSetParams)", name)
    }
    return (
        special
        | attribute_arguments(cu)
        | {
            "cuUserObjectCreate": [{"ptr": 77}],
            "cuMemGetLocationInfo": [{"size": 64, "summaryGranularity": 64}],
            "cuLogsDumpToMemory": [{"buffer": b"1234567"}],
        }
    )


def nvrtc_arguments(nvrtc):
    getters = {
        "PTX": "ptx",
        "CUBIN": "cubin",
        "LTOIR": "LTOIR",
        "OptiXIR": "optixir",
        "TileIR": "TileIR",
        "ProgramLog": "log",
    }
    special = {f"nvrtcGet{name}": [{parameter: b"1234567"}] for name, parameter in getters.items()}
    # culean destroys any other program only once.
    special["nvrtcDestroyProgram"] = [{"prog": nvrtc.nvrtcProgram(0)}]
    return special | {"nvrtcSetFlowCallback": [{"payload": 77}]}


def requests(names):
    """What cuGetProcAddress is asked, once each of these functions has been called."""
    from .status import Values, arguments_for

    stand_in, cu = fake.load("driver"), load("driver")
    special = driver_arguments(cu)
    with stand_in.answering(lambda call: 1):
        for name, lists in names.items():
            function = getattr(cu, name)
            outcome(function, **arguments_for(Values(cu, stand_in), function, lists, special.get(name, [{}])[0])[0])
    return set(stand_in.requests())


def kernel_arguments():
    """The bytes that reach the driver for each form of kernel argument."""
    import numpy

    stand_in, cu = fake.load("driver"), load("driver")

    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_float))

    class Foreign:
        cell = ctypes.c_uint64(0x1122334455)

        def getPtr(self):
            return ctypes.addressof(self.cell)

    extent = cu.CUextent3D()
    extent.width, extent.depth = 5, 7
    cases = [(cu.CUdeviceptr(1 << 46), None, 8), (cu.CUstream(9), None, 8), (extent, None, 24), (Pair(1, 2), None, 8)]
    cases += [
        (Foreign(), None, 8),
        (cu.CUlimit(2), None, 4),
        (ctypes.c_void_p(64), None, 8),
        (1 << 47, ctypes.c_void_p, 8),
    ]
    cases += [
        (ctypes.c_float(1.5), ctypes.c_double, 8),
        (numpy.float32(2.5), ctypes.c_float, 4),
        (3, ctypes.c_double, 8),
    ]
    cases += [
        (True, ctypes.c_bool, 1),
        (2, ctypes.c_bool, 1),
        (0.1, ctypes.c_float, 4),
        (numpy.int64(-4), ctypes.c_longlong, 8),
    ]
    for name in ("byte", "ubyte", "short", "ushort", "int", "uint", "long", "ulong", "longlong", "ulonglong", "size_t"):
        ctype = getattr(ctypes, f"c_{name}")
        cases += [(value, ctype, ctypes.sizeof(ctype)) for value in (100, -1, ctype(7), numpy.int8(5))]
    found = {}
    for index, (value, ctype, size) in enumerate(cases):
        seen = []
        with stand_in.answering(
            lambda call, s=size, seen=seen: seen.append(ctypes.string_at(call.numbers("kernelParams")[0], s))
        ):
            result = outcome(cu.cuLaunchKernel, 1, 1, 1, 1, 1, 1, 1, 0, 0, ((value,), (ctype,)), 0)
        found[index, type(value).__name__, getattr(ctype, "__name__", None)] = result, seen
    return found
