"""The processes behind the programs_gpu suite. Each prints one JSON value."""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import culean
from cuda.bindings import driver, nvrtc

HEADER = "constexpr int THREADS = 128;\n"
SOURCE = """#include <cub/block/block_reduce.cuh>\n#include "own.cuh"\n""" + "".join(
    f"""extern "C" __global__ void sum{number}(const float *x, float *y) {{
    y[blockIdx.x] = cub::BlockReduce<float, THREADS>().Sum(x[threadIdx.x] * {number});
}}\n"""
    for number in range(1, 10)
)
ADD = 'extern "C" __global__ void add(const float *x, float *y) { y[threadIdx.x] += x[threadIdx.x]; }'


def _starters(folder: Path, includes: list[str]) -> dict[str, Callable[[], Callable[[], object]]]:
    """Each does its imports, and returns the step from a file to a kernel that is ready to launch."""
    path = folder / "kernels.cu"

    def ours() -> Callable[[], object]:
        compile = culean.compile
        return lambda: compile(path).kernel("sum1")

    def core() -> Callable[[], object]:
        package, utils = importlib.import_module("cuda.core"), importlib.import_module("cuda.core.utils")
        cache_class, key_of = utils.FileStreamProgramCache, utils.make_program_cache_key

        def start() -> object:
            # It does not look at headers, so that its caller has to.
            source, header, cache = path.read_text(), (folder / "own.cuh").read_bytes(), cache_class(folder / "core")
            options = package.ProgramOptions(arch=f"sm_{package.Device().arch}", include_path=[str(folder), *includes])
            key = key_of(code=source, code_type="c++", options=options, target_type="cubin", extra_digest=header)
            if (code := cache.get(key)) is None:
                cache[key] = code = bytes(package.Program(source, "c++", options).compile("cubin").code)
            kernel = package.ObjectCode.from_cubin(code).get_kernel("sum1")
            # The others have loaded the code into the context by now. It would do so at the first launch.
            return driver.cuKernelGetFunction(int(kernel.handle))[0] and sys.exit("the code did not load")

        return start

    def cupy() -> Callable[[], object]:
        module = importlib.import_module("cupy").RawModule
        return lambda: module(code=path.read_text(), options=(f"-I{folder}",)).get_function("sum1")

    return {"culean": ours, "cuda.core": core, "CuPy": cupy}


def start(name: str, folder: str, *includes: str) -> float:
    step = _starters(Path(folder), list(includes))[name]()
    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    before = time.perf_counter()
    step()
    return (time.perf_counter() - before) * 1e3


def first_compile(folder: str, rounds: str, *includes: str) -> dict[str, float]:
    options = [f"--include-path={item}".encode() for item in (folder, *includes)]

    def bare(source: str) -> None:
        program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])[1]
        if nvrtc.nvrtcCompileProgram(program, len(options) + 1, [b"-arch=sm_90", *options])[0]:
            sys.exit("NVRTC has failed")

    def ours(source: str) -> None:
        culean.compile(source, arch="sm_90", file=f"{folder}/kernels.cu")

    results: dict[str, float] = {}
    for label, source in ("with CUB", SOURCE), ("one small kernel", ADD):
        times: dict[str, list[float]] = {"culean": [], "NVRTC": []}
        for turn in range(int(rounds) * (10 if source is ADD else 1)):
            for name, function in ("culean", ours), ("NVRTC", bare):
                before = time.perf_counter()
                function(f"{source}\n__global__ void unique() {{ __nanosleep({time.time_ns() % 10**9 + turn}); }}")
                times[name].append((time.perf_counter() - before) * 1e3)
        results |= {f"{label}: {name}": statistics.median(samples) for name, samples in times.items()}
    return results


def compiled(rounds: str) -> dict[str, float]:
    """Eight pairs of a torch operation and a kernel, in microseconds until finished."""
    torch, triton_add = importlib.import_module("torch"), importlib.import_module("bench.triton_add").add
    add, x = culean.compile(ADD).kernel("add"), torch.randn(256, device="cuda")

    def with_ours(x: Any) -> Any:
        for _ in range(8):
            add(1, 256, x, y := x.sin())
            x = y
        return x

    def with_triton(x: Any) -> Any:
        for _ in range(8):
            triton_add[(1,)](x, y := x.sin())
            x = y
        return x

    steps = {"culean": torch.compile(with_ours, fullgraph=True), "Triton": torch.compile(with_triton, fullgraph=True)}
    torch.testing.assert_close(*(step(x) for step in steps.values()))
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(int(rounds)):
        for name, step in steps.items():
            before = time.perf_counter()
            for _ in range(50):
                step(x)
            torch.cuda.synchronize()
            times[name].append((time.perf_counter() - before) * 1e6 / 50)
    return {name: statistics.median(samples) for name, samples in times.items()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
