"""The process behind the launch_gpu suite: each launcher sends an empty kernel to one stream, and they take turns."""

import ctypes
import functools
import importlib
import json
import os
import random
import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import culean
from cuda.bindings import driver
from culean import _switch

from generator.parse.toolkits import Toolkit

from . import Operation, Suite, native

# More launches than this in a row would wait for room in the stream's queue.
BURST, UNROLL = 400, 10
SOURCE = f"""
extern "C" __global__ void four(float *, float *, float *, float *) {{}}
extern "C" __global__ void counted(const float *, const float *, const float *, float *, int) {{}}
extern "C" __global__ void sixteen({", ".join(["float *, int, float, long long"] * 4)}) {{}}
"""
# It checks nothing about the tensors, and takes torch's current stream from tvm-ffi.
TVM_SOURCE = """
#include <tvm/ffi/extra/cuda/cubin_launcher.h>
using namespace tvm::ffi;
static CubinKernel *kernel;
void load(Bytes cubin) { kernel = new CubinKernel((new CubinModule(cubin))->GetKernel("four")); }
void launch(TensorView a, TensorView b, TensorView c, TensorView d) {
    void *pointers[] = {a.data_ptr(), b.data_ptr(), c.data_ptr(), d.data_ptr()};
    void *arguments[] = {pointers, pointers + 1, pointers + 2, pointers + 3};
    auto stream = static_cast<CUstream>(TVMFFIEnvGetStream(a.device().device_type, a.device().device_id));
    TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(kernel->Launch(arguments, tvm::ffi::dim3(1), tvm::ffi::dim3(1), stream));
}
"""
C_PRELUDE = """#include <cuda.h>
static void launch(uintptr_t function, uintptr_t stream, void **arguments) {
    if (cuLaunchKernel((CUfunction)function, 1, 1, 1, 1, 1, 1, 0, (CUstream)stream, arguments, NULL)) abort();
}"""
C_FOUR = "uintptr_t p = $address; launch($four_function, $stream, (void *[]){&p, &p, &p, &p})"
C_SIXTEEN = (
    "uintptr_t p = $address; int i = 1000; float f = 2.5; long long l = 1ll << 40;"
    f"launch($sixteen_function, $stream, (void *[]){{{'&p, &i, &f, &l, ' * 4}}})"
)
POINTERS = "a.data_ptr(), b.data_ptr(), c.data_ptr(), d.data_ptr()"
SIXTEEN = "address, 1000, 2.5, 1 << 40, " * 4
BINDINGS = "driver.cuLaunchKernel({}_handle, 1, 1, 1, 1, 1, 1, 0, {}, (({}), {}_types), 0)"

# Each task's C loop, by its position in the compiled module, and its statements.
TASKS = {
    "4 torch tensors": (
        0,
        {
            "culean.Kernel": "four(1, 1, a, b, c, d)",
            "culean.Kernel, all four written": "four_written(1, 1, a, b, c, d)",
            "culean.Kernel, inferred types and four lengths": "counted(1, 1, a, b, c, d, 32)",
            "culean.Kernel, the same without lengths": "uncounted(1, 1, a, b, c, d, 32)",
            "culean.Kernel, made from a handle": "four_bound(1, 1, a, b, c, d)",
            "culean.Kernel, addresses and the libraries' stream": "four(1, 1, address, address, address, address)",
            "culean.Kernel, on a given stream": "four(1, 1, a, b, c, d, stream=stream)",
            "tvm-ffi": "tvm_launch(a, b, c, d)",
            "cuda.core, addresses and a given stream": "core.launch(core_stream, config, core_four, *addresses)",
            "cuda.core, data_ptr() and a given stream": f"core.launch(core_stream, config, core_four, {POINTERS})",
            "Triton, compiled": "triton_four(a, b, c, d)",
            "cuda-bindings": BINDINGS.format("four", "torch.cuda.current_stream().cuda_stream", POINTERS, "four"),
        },
    ),
    "4 CuPy arrays": (0, {"culean.Kernel": "four(1, 1, e, f, g, h)", "RawKernel": "raw((1,), (1,), (e, f, g, h))"}),
    "4 CuPy matrices": (0, {"culean.Kernel": "four(1, 1, i, j, k, m)", "RawKernel": "raw((1,), (1,), (i, j, k, m))"}),
    "4 JAX arrays": (0, {"culean.Kernel": "four_read(1, 1, n, o, p, q, stream=stream)"}),
    "4 Numba arrays": (0, {"culean.Kernel": "four(1, 1, r, s, t, u)"}),
    "4 page-locked NumPy arrays": (0, {"culean.Kernel": "four(1, 1, v, w, x, y, stream=stream)"}),
    "16 scalars and addresses": (
        1,
        {
            "floor": f"compiled.floor_1(1, 1, {SIXTEEN} stream=stream)",
            "culean.Kernel": f"sixteen(1, 1, {SIXTEEN} stream=stream)",
            "cuda-bindings": BINDINGS.format("sixteen", "stream", SIXTEEN, "sixteen"),
        },
    ),
}


# Triton would take annotations for its own types.
def empty(a, b, c, d):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    pass


def build_tvm_launcher(cubin: bytes) -> Any:
    module = importlib.import_module("tvm_ffi.cpp").load_inline(
        "culean_bench",
        cpp_sources=TVM_SOURCE,
        functions=["load", "launch"],
        extra_cflags=["-DTVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API=1"],
        extra_include_paths=list(map(str, Toolkit(_switch.settle()).include_folders)),
    )
    module.load(cubin)
    return module.launch


def other_arrays(stream: int) -> dict[str, Any]:
    """Four of each further library that is installed."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    makers: list[tuple[str, str, str, Callable[[Any], Any]]] = [
        ("JAX", "nopq", "jax.numpy", lambda jnp: jnp.zeros(1024).block_until_ready()),
        (
            "Numba",
            "rstu",
            "numba.cuda",
            lambda cuda: cuda.device_array(1024, "f4", stream=cuda.external_stream(stream)),
        ),
        ("page-locked NumPy", "vwxy", "cupyx", lambda cupyx: cupyx.empty_pinned(1024, "f4")),
    ]
    arrays: dict[str, Any] = {}
    for label, names, module, make in makers:
        try:
            arrays |= {name: make(importlib.import_module(module)) for name in names}
        except ImportError as error:
            print(f"{label} is left out: {error}", file=sys.stderr)
            del TASKS[f"4 {label} arrays"]
    return arrays


def set_up() -> dict[str, Any]:
    torch, triton, cupy, core = map(importlib.import_module, ("torch", "triton", "cupy", "cuda.core"))
    ctypes.CDLL("libcuda.so.1", os.RTLD_GLOBAL)  # for the C loop and tvm-ffi's module
    core.Device().set_current()
    core_stream = core.Device().create_stream()
    stream = int(core_stream.handle)
    torch.cuda.set_stream(torch.cuda.ExternalStream(stream))
    cupy_stream = cupy.cuda.Stream.from_external(core_stream)
    cupy_stream.use()
    tensors, program = [torch.empty(1024, device="cuda") for _ in range(4)], culean.compile(SOURCE)
    names = {
        **dict(zip("abcdefgh", [*tensors, *(cupy.empty(1024, "f4") for _ in range(4))], strict=True)),
        **{name: cupy.empty((32, 32), "f4") for name in "ijkm"},
        **other_arrays(stream),
        "torch": torch,
        "core": core,
        "driver": driver,
        "stream": stream,
        "core_stream": core_stream,
        "cupy_stream": cupy_stream,
        "address": tensors[0].data_ptr(),
        "addresses": [tensor.data_ptr() for tensor in tensors],
        "config": core.LaunchConfig(grid=1, block=1),
        "core_four": core.ObjectCode.from_cubin(program.cubin).get_kernel("four"),
        "raw": cupy.RawKernel(SOURCE, "four"),
        "triton_four": triton.jit(empty)[(1,)](*tensors, num_warps=1)[(1, 1, 1)],
        "four_types": (ctypes.c_void_p,) * 4,
        "sixteen_types": (ctypes.c_void_p, ctypes.c_int, ctypes.c_float, ctypes.c_longlong) * 4,
    }
    for name, signature in (("four", "const *f32, " * 3 + "*f32"), ("sixteen", "*f32, i32, f32, i64, " * 4)):
        kernel = names[name] = program.kernel(name, signature)
        names |= {f"{name}_function": kernel.function, f"{name}_handle": driver.CUfunction(kernel.function)}
    try:
        names["tvm_launch"] = build_tvm_launcher(program.cubin)
    except (ImportError, RuntimeError, OSError) as error:
        print(f"tvm-ffi is left out, since its launcher could not be built: {error}", file=sys.stderr)
        del TASKS["4 torch tensors"][1]["tvm-ffi"]
    names["uncounted"] = program.kernel("counted")
    names["counted"] = program.kernel("counted", "*f32[n], *f32[n * n], *f32[2 * n + 1], *f32[n], n: i32")
    names["four_read"] = program.kernel("four", "const *f32, " * 4)
    names["four_written"] = program.kernel("four", "*f32, " * 4)
    names["four_bound"] = culean.Kernel(names["four_function"], names["four"].signature)
    return names


def timer(statement: str, names: dict[str, Any]) -> Callable[[], float]:
    answer = eval(statement, names)
    if isinstance(answer, tuple) and answer[0]:
        sys.exit(f"{statement} failed: {answer}")
    return functools.partial(timeit.Timer("\n".join([statement] * UNROLL), globals=names).timeit, BURST // UNROLL)


def main(pattern: str, rounds: str, core: str) -> None:
    names = set_up()
    loops = [Operation("", c=C_FOUR), Operation("", c=C_SIXTEEN, floor="Py_NewRef(Py_None)")]
    compiled = names["compiled"] = native.load(Suite("", loops, c_prelude=C_PRELUDE), loops, names, [])
    timers: dict[tuple[str, str], Callable[[], float]] = {}
    for task, (index, statements) in TASKS.items():
        if pattern in task:
            loop = functools.partial(getattr(compiled, f"loop_{index}"), BURST)
            timers[task, "C loop"] = functools.partial(timeit.Timer(loop).timeit, 1)
            timers |= {(task, name): timer(statement, names) for name, statement in statements.items()}
    os.sched_setaffinity(0, {int(core)})
    samples: dict[tuple[str, str], list[float]] = {key: [] for key in timers}
    # In a new order each round, since a launcher's time depends a little on which one ran before it.
    for turn in range(1 + int(rounds)):
        for key in random.Random(turn).sample(list(timers), len(timers)):
            samples[key].append(timers[key]() * 1e9 / BURST)
            names["core_stream"].sync()
    results: dict[str, dict[str, float]] = {}
    for (task, name), times in samples.items():
        results.setdefault(task, {})[name] = statistics.median(times[1:])
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
