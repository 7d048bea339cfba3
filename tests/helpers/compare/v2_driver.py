"""What the calls of _v2.driver and _v2.nvrtc need that no C type suggests."""

import ctypes

from .raising import Address
from .status import ITEMS, TEXT


def fill_setting(call, name):
    call.write(name, b"\1\0\0\0"[: call.numbers("size")[0]])


def fill_descriptor(call, name):
    call.write(name, b"\7\0\0\0")


def fill_luid(call, name):
    call.write(name, b"ab\0cdefg")


def point_at_text(call, name):
    call.write(name, ctypes.addressof(TEXT))


EDGES = {"from", "to", "dependencies", "dependentNodes", "edgeData"}
LISTS = {
    **dict.fromkeys(("graph_get_edges", "graph_get_edges_v2"), EDGES),
    **{f"graph_node_get_depend{name}{suffix}": EDGES for name in ("encies", "ent_nodes") for suffix in ("", "_v2")},
    **{f"stream_get_capture_info_v{number}": {"dependencies_out", "edgeData_out"} for number in (2, 3)},
    **dict.fromkeys(("dev_sm_resource_split", "dev_sm_resource_split_by_count"), ("result",)),
    **dict.fromkeys(("pointer_get_attributes", "mem_range_get_attributes"), ("data",)),
    "graph_get_nodes": {"nodes"},
    "graph_get_root_nodes": {"rootNodes"},
    "module_enumerate_functions": {"functions"},
    "library_enumerate_kernels": {"kernels"},
    "gl_get_devices_v2": {"pCudaDevices"},
    "device_get_clique_info": {"cliqueInfo"},
    "device_get_host_atomic_capabilities": {"capabilities"},
    "tex_ref_get_border_color": {"pBorderColor"},
    "link_complete": {"cubinOut": point_at_text},
    "coredump_get_attribute": {"value": fill_setting},
    "coredump_get_attribute_global": {"value": fill_setting},
    "mem_get_handle_for_address_range": {"handle": fill_descriptor},
    "device_get_luid": {"luid": fill_luid},
    "get_supported_archs": {"supportedArchs"},
}
C_NAMES = {
    "graph_instantiate": "cuGraphInstantiateWithFlags",
    "graph_get_edges": "cuGraphGetEdges_v2",
    "graph_node_get_dependencies": "cuGraphNodeGetDependencies_v2",
    "graph_node_get_dependent_nodes": "cuGraphNodeGetDependentNodes_v2",
    "memcpy_batch_async": "cuMemcpyBatchAsync_v2",
    "stream_get_capture_info_v2": "cuStreamGetCaptureInfo_v3",
}


def each(enum, parameter, **fixed):
    return [{parameter: member, **fixed} for member in enum if member.name != "MAX"]


def driver_arguments(cu):
    import numpy

    def row(*numbers, dtype="u8"):
        return numpy.array(numbers, dtype)

    core, pointers, ranges = cu.CoredumpSettings, list(cu.PointerAttribute), list(cu.MemRangeAttribute)
    dumps = [{"attrib": core.ENABLE_ON_EXCEPTION, "value": True}, {"attrib": core.FILE, "value": b"core.%p"}]
    attributes = numpy.zeros(2, cu.mem_cpy_attributes_v1_dtype)
    attributes["src_access_order"] = 1, 3
    batch = {"dsts": row(1, 2, 3), "srcs": row(4, 5, 6), "sizes": row(7, 8, 9)}
    packed = ((5, 2.5), (ctypes.c_int, ctypes.c_float))
    special = {
        "pointer_get_attribute": each(pointers, "attribute"),
        "pointer_get_attributes": [{"attributes": pointers[start : start + ITEMS]} for start in range(0, 21, ITEMS)],
        "pointer_set_attribute": [
            {"attribute": cu.PointerAttribute.SYNC_MEMOPS, "value": value}
            for value in (Address.of(b"\1\0\0\0"), bytearray(b"\1\0\0\0"))
        ],
        "mem_range_get_attribute": each(ranges, "attribute", data_size=4),
        "mem_range_get_attributes": [{"attributes": ranges[:ITEMS], "data_sizes": [4, 4, 12]}],
        "mem_pool_get_attribute": each(cu.MemPoolAttribute, "attr"),
        "device_get_graph_mem_attribute": each(cu.GraphMemAttribute, "attr"),
        "mem_export_to_shareable_handle": each(cu.MemAllocationHandleType, "handle_type"),
        "mem_pool_export_to_shareable_handle": each(cu.MemAllocationHandleType, "handle_type"),
        "logical_endpoint_export": [{"handle_type": cu.LogicalEndpointIpcHandleType.FABRIC}],
        "device_get_nv_sci_sync_attributes": [{"nv_sci_sync_attr_list": 77}],
        "device_get_host_atomic_capabilities": [{"operations": row(1, 2, 4, dtype="i4")}],
        "memcpy_batch_async": [
            {**batch, "attrs": attributes, "attrs_idxs": row(0, 2)},
            {**batch, "attrs": None, "attrs_idxs": None},
        ],
        "logs_dump_to_file": [{"iterator": 7}, {"iterator": None}],
        "mem_get_location_info": [{"size": 64, "summary_granularity": 64}],
        "user_object_create": [{"ptr": 77}],
        "memcpy_batch_async_v2": [{"num_attrs": 1}],
        "memcpy_3d_batch_async_v2": [{"num_ops": 1}],
        "mem_batch_decompress_async": [{"count": 1}],
        "launch_cooperative_kernel_multi_device": [{"num_devices": 1}],
    }
    for suffix in ("", "_global"):
        special |= {f"coredump_get_attribute{suffix}": each(core, "attrib"), f"coredump_set_attribute{suffix}": dumps}
    for name in ("launch_kernel", "launch_kernel_ex", "launch_cooperative_kernel"):
        special[name] = [{"kernel_params": value} for value in (None, Address.of(bytes(8)), packed)]
    for name in ("signal", "wait"):
        special[f"{name}_external_semaphores_async"] = [{"num_ext_sems": 1}]
    for name in ("prefetch", "discard_and_prefetch"):
        special[f"mem_{name}_batch_async"] = [{"num_prefetch_locs": 1}]
    return special


def nvrtc_arguments(nvrtc):
    return {
        "create_program": [{}, {"headers": None, "include_names": None}],
        "compile_program": [{}, {"options": None}],
        **{name: [{"name_expression": "f<int>"}] for name in ("add_name_expression", "get_lowered_name")},
        **{f"{name}_bundled_headers": [{"install_path": "folder"}] for name in ("install", "remove")},
        "destroy_program": [{"prog": 0}],
    }
