"""Read by the type checkers and never run. Each `type: ignore` marks a mistake that they must find."""

from typing import assert_type

import numpy
from cuda.bindings import cufile, nvjitlink, nvml, nvvm, utils
from cuda.bindings._v2 import driver, nvrtc


def linking(ptx: bytes) -> None:
    handle = nvjitlink.create(1, ["-arch=sm_80"])
    assert_type(handle, int)
    try:
        nvjitlink.add_data(handle, nvjitlink.InputType.PTX, ptx, len(ptx), "name")
    except nvjitlink.nvJitLinkError as error:
        assert_type(error.status, int)
    nvjitlink.get_linked_cubin(handle, bytearray(nvjitlink.get_linked_cubin_size(handle)))
    assert_type(nvvm.version(), tuple[int, int])
    assert_type(nvvm.get_error_string(0), str)
    nvjitlink.destroy(1.5)  # type: ignore[arg-type]


def arrays_of_structs() -> None:
    events = cufile.IOEvents(4)
    assert_type(events[0].ret, int)
    assert_type([event.ret for event in events[1:]], list[int])
    assert_type(cufile.IOEvents().ret, int)
    events.ret = [1, 2, 3, 4]
    descriptor = cufile.Descr(type=cufile.FileHandleType.OPAQUE_FD)
    descriptor.handle.fd = 3
    assert_type(cufile.handle_register(descriptor.ptr), int)
    cufile.IOEvents.from_data(numpy.zeros(4, cufile.io_events_dtype))
    events.ret.bit_length()  # type: ignore[union-attr]


def compiling_and_launching(source: str) -> None:
    program = nvrtc.create_program(source, "name.cu")
    nvrtc.compile_program(program, ["-arch=sm_80"])
    assert_type(nvrtc.get_cubin(program), bytes)
    assert_type(utils.get_ptx_ver("text"), str)
    try:
        pointer = driver.mem_alloc_v2(16)
    except driver.OutOfMemoryError as error:
        assert_type(error.status, int)
        return
    assert_type(pointer, int)
    assert_type(driver.pointer_get_attribute(driver.PointerAttribute.IS_MANAGED, pointer), bool)


def monitoring() -> None:
    device = nvml.device_get_handle_by_index_v2(0)
    assert_type(nvml.device_get_name(device), str)
    assert_type(nvml.device_get_memory_info_v2(device).free, int)
    assert_type([process.pid for process in nvml.device_get_compute_running_processes_v3(device)], list[int])
    fields = nvml.device_get_field_values(device, [nvml.FieldId.DEV_POWER_INSTANT, (1, 0)])
    nvml.check_status(fields[0].nvml_return)
    print(fields[0].value.ui_val[0])
    nvml.device_get_name("GPU 0")  # type: ignore[arg-type]
