"""Read by the type checkers and never run. Each `type: ignore` marks a mistake that they must find."""

from typing import assert_type

import numpy
from cuda.bindings import cufile, nvjitlink, nvvm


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
