"""Read by the type checkers and never run. Each `type: ignore` marks a mistake that they must find."""

from typing import assert_type

from cuda.bindings import nvjitlink, nvvm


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
