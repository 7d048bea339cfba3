"""The parts of the batch_gpu suite. Unless a part says otherwise, a step is empty kernels on four torch tensors."""

import contextlib
import ctypes
import functools
import importlib
import itertools
import os
import random
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import culean

from . import Operation, Suite, launchers, native
from .turns import Row

torch = importlib.import_module("torch")
torch.cuda.set_stream(torch.cuda.Stream())
Step = Callable[[], object]

_program = culean.compile(launchers.SOURCE)
KERNELS = [_program.kernel("four", "const *f32, " * 3 + "*f32") for _ in range(2)]
TENSORS = [torch.empty(1024, device="cuda") for _ in range(5)]


def _time(steps: dict[str, Step], burst: int, rounds: int) -> dict[str, Row]:
    """Microseconds for one of `burst` steps in a row, which must fit in the stream's queue."""
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in steps}
    for turn in range(2 + rounds):
        for name in random.Random(turn).sample(list(steps), len(steps)):
            step, start = steps[name], time.perf_counter()
            for _ in range(burst):
                step()
            host = time.perf_counter()
            torch.cuda.synchronize()
            samples[name].append((host - start, time.perf_counter() - start))
    heads = "host, us", "until finished, us"
    return {
        name: {head: statistics.median(pair[at] for pair in pairs[2:]) * 1e6 / burst for at, head in enumerate(heads)}
        for name, pairs in samples.items()
    }


def _launches(sequences: Iterator[Sequence[culean.Kernel]], batch: culean.Batch | None, grids: int = 1) -> Step:
    """Every launch has another tensor than in the step before, and with several `grids` another grid."""
    a, b, c, *outputs = TENSORS
    changing = zip(sequences, itertools.cycle(outputs), itertools.cycle(range(1, 1 + grids)))

    def plain() -> None:
        kernels, d, grid = next(changing)
        for kernel in kernels:
            kernel(grid, 1, a, b, c, d)

    def collected() -> None:
        kernels, d, grid = next(changing)
        with batch:  # type: ignore[union-attr]
            for kernel in kernels:
                kernel(grid, 1, a, b, c, d, stream=batch)

    return collected if batch else plain


def _both(
    sequences: Callable[[], Iterator[Sequence[culean.Kernel]]], label: str = "", grids: int = 1
) -> dict[str, Step]:
    return {
        f"{label}{name}": _launches(sequences(), batch, grids)
        for name, batch in (("Kernel", None), ("Batch", culean.Batch()))
    }


def _same(count: int) -> Callable[[], Iterator[Sequence[culean.Kernel]]]:
    return functools.partial(itertools.repeat, KERNELS[:1] * count)


def _replays(count: int, is_everywhere: bool) -> Step:
    a, b, c, d, e = TENSORS
    batch, first, last, pairs = culean.Batch(), culean.Slot(a), culean.Slot(d), itertools.cycle([(b, e), (a, d)])
    with batch:
        for at in range(count):
            KERNELS[0](1, 1, a if at else first, b, c, last if is_everywhere or at == count - 1 else d, stream=batch)

    def step() -> None:
        first.value, last.value = next(pairs)
        batch.replay()

    return step


def _captured(work: Step) -> Any:
    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        work()
    return graph


def _torch_graph(count: int) -> Step:
    graph, (a, b, c, d, _) = _captured(_launches(_same(count)(), None)), TENSORS
    return lambda: (a.copy_(c), b.copy_(d), graph.replay())


def sizes(rounds: int) -> dict[str, Row]:
    ctypes.CDLL("libcuda.so.1", os.RTLD_GLOBAL)
    names = {"address": TENSORS[0].data_ptr(), "four_function": KERNELS[0].function}
    names["stream"], loops = torch.cuda.current_stream().cuda_stream, [Operation("", c=launchers.C_FOUR)]
    c_loop = native.load(Suite("", loops, c_prelude=launchers.C_PRELUDE), loops, dict(names), []).loop_0
    results: dict[str, Row] = {}
    for count in 2, 4, 32, 128:
        steps: dict[str, Step] = {"C loop": functools.partial(c_loop, count), **_both(_same(count))}
        steps |= {"replay, a Slot in every node": _replays(count, True), "replay, two Slots": _replays(count, False)}
        steps |= {"torch's graph and two copies": _torch_graph(count), **_both(_same(count), "new grids, ", 7)}
        if count == 32:
            steps |= _both(lambda: map(_sequence, itertools.count()), "never the same, ")
        results |= {f"{count}: {name}": row for name, row in _time(steps, 50, rounds).items()}
    return results


def _sequence(number: int, count: int = 32) -> list[culean.Kernel]:
    return [KERNELS[bit == "1"] for bit in f"{number:0{count}b}"]


@contextlib.contextmanager
def _busy_thread() -> Iterator[None]:
    def spin() -> None:
        while not done.is_set():
            pass

    done = threading.Event()
    threading.Thread(target=spin).start()
    try:
        yield
    finally:
        done.set()


def busy(rounds: int) -> dict[str, Row]:
    with _busy_thread():
        return _time(_both(_same(32), "32 beside a busy thread: "), 2, min(rounds, 3))


def long(rounds: int) -> dict[str, Row]:
    steps = {name: step for count in (1000, 10_000) for name, step in _both(_same(count), f"{count}: ").items()}
    return _time(steps, 1, min(rounds, 7))


def memory(_: int) -> dict[str, Row]:
    """100,000 steps of ten kernels, each one of 1,000 sequences."""
    sequences = [_sequence(number, 10) for number in range(1000)]
    step, results = _launches(iter(random.Random(0).choices(sequences, k=100_000)), culean.Batch()), {}
    for part in range(1, 6):
        start = time.perf_counter()
        for _ in range(20_000):
            step()
        torch.cuda.synchronize()
        spent, (free, total) = time.perf_counter() - start, torch.cuda.mem_get_info()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        sizes = {"host, MiB": pages * os.sysconf("SC_PAGE_SIZE") / 2**20, "device, MiB": (total - free) / 2**20}
        results[f"after {20_000 * part:,} steps"] = {"a step, us": spent * 1e6 / 20_000, **sizes}
    return results


def decode(rounds: int) -> dict[str, Row]:
    """The example's layer. Only torch's graph stays at one position, since it cannot change it."""
    example = importlib.import_module("examples.decode_step")
    tokens = torch.randn(example.TOKENS, example.WIDTH, device="cuda").bfloat16()
    torch.set_default_device(None)  # which would send each of torch's calls through Python
    ways = {"Kernel": example.step, "Batch": example.batched_step, "replay": example.ReplayedStep()}
    with contextlib.suppress(ImportError):
        ways["Triton"] = importlib.import_module("bench.triton_decode").step
    keys, values, static = torch.zeros_like(tokens), torch.zeros_like(tokens), tokens[0].clone()
    outputs: list[Any] = []
    graph = _captured(lambda: outputs.append(example.step(static, keys, values, example.TOKENS // 2)))

    def stepping(way: Any) -> Step:
        inputs = itertools.cycle([(token, keys, values, position) for position, token in enumerate(tokens)])
        results = torch.stack([way(*next(inputs)) for _ in tokens]).float()
        torch.testing.assert_close(results, example.with_torch(tokens), atol=0.05, rtol=0.02)
        return lambda: way(*next(inputs))

    steps, token = {name: stepping(way) for name, way in ways.items()}, tokens[1]
    steps["torch's graph, a copy in and out"] = lambda: (static.copy_(token), graph.replay(), outputs[-1].clone())
    return {f"decode: {name}": row for name, row in _time(steps, 3 * example.TOKENS, rounds).items()}


PARTS = {"kernels in a step": sizes, "threads": busy, "long steps": long, "memory": memory, "the decode step": decode}
