"""Calls and struct operations of `nvjitlink`, `nvvm`, `nvfatbin`, `cufile` and `utils`, on the fake libraries."""

from culean import _switch

from bench import Operation, Suite

NONE = "Py_NewRef(Py_None)"
SIZE = "PyLong_FromSize_t(size)"
IS_13 = _switch.settle() == 13
# CUDA 12's cuFile lacks these.
LATER_SETUP = "vectors, stats = cufile.IOVec(4), cufile.StatsLevel1()"
LATER = [
    Operation(
        "cufile.writev(handle, vectors, 0)",
        c="size_t size = cuFileWritev((void *)$handle, (void *)memory, 4, 0, 0)",
        floor=SIZE,
    ),
    Operation("cufile.get_stats_l1(stats)", c="cuFileGetStatsL1((void *)memory)", floor=NONE),
    Operation("vectors[1].len = 4096"),
    Operation("stats.read_ops.ok"),
]

SUITE = Suite(
    fakes=["nvjitlink", "nvvm", "nvfatbin", "cufile"],
    c_prelude="#define NVJITLINK_NO_INLINE\n"
    + "".join(f"#include <{name}.h>\n" for name in ("nvJitLink", "nvvm", "nvFatbin", "cufile"))
    + 'static char memory[4096]; static const char *options[] = {"-arch=sm_90", "-lto", "-O3"};',
    setup="""
import ctypes
from cuda.bindings import cufile, driver, nvfatbin, nvjitlink, nvvm, utils
handle, pointer, stream = 0x55AA00001000, 0x7F0000000000, driver.CUstream(0x55AA00002000)
options, code, output, ptx = ["-arch=sm_90", "-lto", "-O3"], b"\\0" * 1024, bytearray(1024), nvjitlink.InputType.PTX
descr, params, events, number = cufile.Descr(), cufile.IOParams(8), cufile.IOEvents(8), ctypes.c_uint64(8)
cell, params_address, events_address, event = ctypes.addressof(number), params.ptr, events.ptr, events[0]
"""
    + LATER_SETUP * IS_13,
    operations=[
        Operation("nvjitlink.version()"),
        Operation("nvjitlink.create(3, options)"),
        Operation(
            "nvjitlink.add_data(handle, ptx, code, 1024, 'kernel')",
            c='nvJitLinkAddData((void *)$handle, 2, memory, 1024, "kernel")',
            floor=NONE,
        ),
        Operation("nvjitlink.complete(handle)", c="nvJitLinkComplete((void *)$handle)", floor=NONE),
        Operation(
            "nvjitlink.get_linked_cubin_size(handle)",
            c="size_t size; nvJitLinkGetLinkedCubinSize((void *)$handle, &size)",
            floor=SIZE,
        ),
        Operation(
            "nvjitlink.get_linked_cubin(handle, output)",
            c="nvJitLinkGetLinkedCubin((void *)$handle, memory)",
            floor=NONE,
        ),
        Operation("nvvm.destroy_program(nvvm.create_program())"),
        Operation(
            "nvvm.add_module_to_program(handle, code, 1024, 'kernel')",
            c='nvvmAddModuleToProgram((void *)$handle, memory, 1024, "kernel")',
            floor=NONE,
        ),
        Operation("nvvm.compile_program(handle, 3, options)"),
        Operation(
            "nvvm.get_program_log_size(handle)",
            c="size_t size; nvvmGetProgramLogSize((void *)$handle, &size)",
            floor=SIZE,
        ),
        Operation(
            "nvfatbin.add_cubin(handle, code, 1024, '90', 'kernel')",
            c='nvFatbinAddCubin((void *)$handle, memory, 1024, "90", "kernel")',
            floor=NONE,
        ),
        Operation("nvfatbin.size(handle)", c="size_t size; nvFatbinSize((void *)$handle, &size)", floor=SIZE),
        Operation(
            "cufile.read(handle, pointer, 4096, 0, 0)",
            c="size_t size = cuFileRead((void *)$handle, (void *)$pointer, 4096, 0, 0)",
            floor=SIZE,
        ),
        Operation(
            "cufile.read_async(handle, pointer, cell, cell, cell, cell, 0)",
            c="void *p = memory; cuFileReadAsync((void *)$handle, (void *)$pointer, p, p, p, p, 0)",
            floor=NONE,
        ),
        Operation(
            "cufile.buf_register(pointer, 4096, 0)", c="cuFileBufRegister((void *)$pointer, 4096, 0)", floor=NONE
        ),
        Operation(
            "cufile.batch_io_submit(handle, 8, params_address, 0)",
            c="cuFileBatchIOSubmit((void *)$handle, 8, (void *)memory, 0)",
            floor=NONE,
        ),
        Operation(
            "cufile.batch_io_get_status(handle, 1, cell, events_address, 0)",
            c="cuFileBatchIOGetStatus((void *)$handle, 1, (void *)memory, (void *)memory, 0)",
            floor=NONE,
        ),
        Operation("cufile.get_parameter_size_t(1)", c="size_t size; cuFileGetParameterSizeT(1, &size)", floor=SIZE),
        Operation("cufile.get_parameter_string(0, 256)"),
        Operation("cufile.Descr()"),
        Operation("cufile.IOParams(8)"),
        Operation("descr.handle.fd = 3"),
        Operation("params[3].u.batch.size_ = 4096"),
        Operation("event.status"),
        Operation("events.ret"),
        Operation("utils.get_cuda_native_handle(stream)"),
        *LATER * IS_13,
    ],
)
