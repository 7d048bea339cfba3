"""Copies between a program's variables and arrays, where and when a launch on the array would run."""

from typing import Any

from cuda.bindings import driver

from ._calls import call, utf8
from ._launch import work_on_array


def locate(library: driver.CUlibrary, symbol: str) -> tuple[int, int]:
    """Its address and size in the current context."""
    for find in driver.cuLibraryGetGlobal, driver.cuLibraryGetManaged:
        if (found := find(library, utf8(symbol)))[0] != driver.CUresult.CUDA_ERROR_NOT_FOUND:
            return int(call(find, library, utf8(symbol))), found[2]
    raise LookupError(f"the program has no variable {symbol!r}")


def _host_view(array: Any, is_written: bool) -> memoryview | None:
    """None for an array on the GPU. Some of those have a buffer too, which would be a copy or an error."""
    if hasattr(type(array), "__cuda_array_interface__"):
        return None
    try:
        view = memoryview(array)
    except TypeError:
        return None
    if not view.c_contiguous or (is_written and view.readonly) or "O" in view.format.split(":")[0]:
        raise ValueError(f"expected {'a writable' if is_written else 'an'} array of plain data, contiguous in C order")
    return view


def _copy_with_host(variable: int, host: memoryview, stream: int, reads: bool) -> None:
    if call(driver.cuStreamIsCapturing, stream):
        raise RuntimeError("the stream is being captured, and a copy with the host would wait: use an array on the GPU")
    if reads:
        call(driver.cuMemcpyDtoHAsync, host, variable, host.nbytes, stream)
    else:
        call(driver.cuMemcpyHtoDAsync, variable, host, host.nbytes, stream)
    call(driver.cuStreamSynchronize, stream)


def transfer(library: driver.CUlibrary, symbol: str, array: Any, stream: object, reads: bool) -> Any:
    """Reads or writes the variable. Returns the array, or for None new bytes."""
    host = None if array is None else _host_view(array, reads)

    def work(address: int, given: int, chosen: int) -> None:
        nonlocal array, host
        variable, size = locate(library, symbol)
        if array is None and reads:
            host = memoryview(array := bytearray(size))
        given = given if host is None else host.nbytes
        if given < 0:
            raise TypeError(f"expected an array, whose size can be checked, got {type(array).__name__}")
        if given != size:
            raise ValueError(f"the variable has {size} bytes, but the array has {given}")
        if host is None:
            call(driver.cuMemcpyAsync, *((address, variable) if reads else (variable, address)), size, chosen)
        else:
            _copy_with_host(variable, host, chosen, reads)

    work_on_array(array if host is None else None, reads, stream, work)
    return array
