"""The steps from source to fatbin through the real NVRTC, libNVVM, nvJitLink and nvFatbin."""

from cuda.bindings import nvfatbin, nvjitlink, nvrtc, nvvm
from support import ok

KERNEL = b"""
extern "C" __device__ int square(int);
extern "C" __device__ int add_seven(int);
extern "C" __global__ void fill(int *out) { out[threadIdx.x] = add_seven(square(threadIdx.x)); }
"""
SQUARE = b'extern "C" __device__ int square(int x) { return x * x; }'
ADD_SEVEN = b"""
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64\
-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define i32 @add_seven(i32 %x) {
  %sum = add i32 %x, 7
  ret i32 %sum
}
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""
PTX = b"// A kernel.\n.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry nothing() { ret; }\n"


def fetch(size, get, handle):
    output = bytearray(size(handle))
    get(handle, output)
    return bytes(output)


def ltoir_of_source(source, number):
    program = ok(nvrtc.nvrtcCreateProgram(source, b"test.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, 2, [f"-arch=compute_{number}".encode(), b"-dlto"]))
    ltoir = bytearray(ok(nvrtc.nvrtcGetLTOIRSize(program)))
    ok(nvrtc.nvrtcGetLTOIR(program, ltoir))
    ok(nvrtc.nvrtcDestroyProgram(program))
    return bytes(ltoir)


def compile_ir(source, *options):
    program = nvvm.create_program()
    try:
        nvvm.add_module_to_program(program, source, len(source), "test.ll")
        nvvm.verify_program(program, len(options), options)
        nvvm.compile_program(program, len(options), options)
        return fetch(nvvm.get_compiled_result_size, nvvm.get_compiled_result, program)
    finally:
        nvvm.destroy_program(program)


def link(kind, inputs, *options):
    linker = nvjitlink.create(len(options), options)
    try:
        for item in inputs:
            nvjitlink.add_data(linker, kind, item, len(item), "input")
        nvjitlink.complete(linker)
        return fetch(nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin, linker)
    finally:
        nvjitlink.destroy(linker)


def pack(add, code, *details):
    packer = nvfatbin.create(["-compress=false"], 1)
    try:
        add(packer, code, len(code), *details)
        return fetch(nvfatbin.size, nvfatbin.get, packer)
    finally:
        nvfatbin.destroy(packer)


def pipeline(number="80"):
    """The kernel `fill`, which writes i * i + 7 for each thread i, as a cubin and as a fatbin."""
    parts = [ltoir_of_source(source, number) for source in (KERNEL, SQUARE)]
    parts.append(compile_ir(ADD_SEVEN, f"-arch=compute_{number}", "-gen-lto"))
    cubin = link(nvjitlink.InputType.LTOIR, parts, f"-arch=sm_{number}", "-lto")
    return {"cubin": cubin, "fatbin": pack(nvfatbin.add_cubin, cubin, number, "fill")}
