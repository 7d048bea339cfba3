"""The least buffer that culean accepts, beside what the real toolkit libraries write. Nothing here comes from api/."""

import bisect
import contextlib
import functools

import numpy
import pytest
import toolchain
from cuda.bindings import nvfatbin, nvjitlink, nvrtc, nvvm
from support import ok

ROOM = 1 << 17


def compiled(*options):
    program = ok(nvrtc.nvrtcCreateProgram(b"__global__ void f() { int unused; }", b"test.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, len(options), options))
    return program


def linked(*options, fails=False):
    sources = [toolchain.KERNEL] if fails else [b"__global__ void f() {}"]
    linker = nvjitlink.create(2 + len(options), ["-arch=sm_80", "-lto", *options])
    for code in (toolchain.ltoir_of_source(source, 80) for source in sources):
        nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, code, len(code), "input")
    with pytest.raises(nvjitlink.nvJitLinkError) if fails else contextlib.nullcontext():
        nvjitlink.complete(linker)
    return linker


def translated(source):
    program = nvvm.create_program()
    nvvm.add_module_to_program(program, source, len(source), "test.ll")
    with contextlib.suppress(nvvm.nvvmError):
        nvvm.compile_program(program, 0, [])
    return program


def packed():
    packer = nvfatbin.create([], 0)
    nvfatbin.add_ptx(packer, toolchain.PTX, len(toolchain.PTX), "80", "nothing", "")
    return packer


OUTPUTS = {
    nvrtc.nvrtcGetProgramLog: lambda: compiled("-arch=sm_80"),
    nvrtc.nvrtcGetCUBIN: lambda: compiled("-arch=sm_80"),
    nvrtc.nvrtcGetPTX: lambda: compiled("-arch=compute_80"),
    nvrtc.nvrtcGetLTOIR: lambda: compiled("-arch=compute_80", "-dlto"),
    nvrtc.nvrtcGetOptiXIR: lambda: compiled("-arch=compute_80", "-optix-ir"),
    nvjitlink.get_linked_cubin: linked,
    nvjitlink.get_linked_ptx: lambda: linked("-ptx"),
    nvjitlink.get_info_log: lambda: linked("-time"),
    nvjitlink.get_error_log: lambda: linked(fails=True),
    nvvm.get_compiled_result: lambda: translated(toolchain.ADD_SEVEN),
    nvvm.get_program_log: lambda: translated(b"nonsense"),
    nvfatbin.get: packed,
}


def bytes_written(get):
    """Through a raw address, which nothing checks. Each byte differs from at least one of the two fillings."""
    ends = []
    for filling in (0x55, 0xAA):
        memory = numpy.full(ROOM, filling, numpy.uint8)
        get(memory.ctypes.data)
        ends.append(int((memory != filling).nonzero()[0].max()) + 1)
    return max(ends)


def accepts(get, size):
    memory = numpy.full(ROOM, 0x55, numpy.uint8)
    try:
        get(memory[:size])
    except ValueError:
        return False
    assert (memory[size:] == 0x55).all()
    return True


@pytest.mark.parametrize("function", OUTPUTS, ids=lambda function: function.__name__)
def test_the_least_buffer_is_what_the_library_writes(function):
    get = functools.partial(function, OUTPUTS[function]())
    least = bisect.bisect_left(range(ROOM), True, key=functools.partial(accepts, get))
    assert least == bytes_written(get) > 1
