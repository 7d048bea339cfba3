"""One layer's decode step in bf16, from kernels whose types come from their source, plain, compiled and batched."""

from pathlib import Path
from typing import Any

import culean
import torch  # type: ignore[import-not-found, unused-ignore]

HEADS, THREADS, TOKENS = 4, 128, 16
WIDTH = HEADS * THREADS

PROJECTIONS = [f"layer::project<layer::Finish::{finish}>" for finish in ("store", "add", "silu")]
program = culean.compile(Path(__file__).with_suffix(".cu"), names=PROJECTIONS)
norm, attend = program.kernel("layer::norm"), program.kernel("layer::attend")
project, project_and_add, project_with_silu = map(program.kernel, PROJECTIONS)

torch.manual_seed(0)
torch.set_default_device("cuda")
gain = (1 + torch.randn(WIDTH) / 10).bfloat16()
into, out_of, up, down = (
    (torch.randn(rows * WIDTH, columns * WIDTH) / (columns * WIDTH) ** 0.5).bfloat16()
    for rows, columns in ((3, 1), (1, 1), (4, 1), (1, 4))
)


def run_layer(x: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, position: Any, stream: Any = None) -> None:
    y, qkv, hidden = torch.empty_like(x), x.new_empty(3 * WIDTH), x.new_empty(4 * WIDTH)
    norm(1, THREADS, x, gain, y, WIDTH, stream=stream)
    project(3 * WIDTH, THREADS, into, y, qkv, WIDTH, stream=stream)
    attend(HEADS, THREADS, qkv, keys, values, y, position, stream=stream)
    project_and_add(WIDTH, THREADS, out_of, y, x, WIDTH, stream=stream)
    norm(1, THREADS, x, gain, y, WIDTH, stream=stream)
    project_with_silu(4 * WIDTH, THREADS, up, y, hidden, WIDTH, stream=stream)
    project_and_add(WIDTH, THREADS, down, hidden, x, 4 * WIDTH, stream=stream)


def step(token: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, position: int) -> torch.Tensor:
    run_layer(x := token.clone(), keys, values, position)
    return x


batch = culean.Batch()


def batched_step(token: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, position: int) -> torch.Tensor:
    """The Python code runs each time, and its launches go out as one graph."""
    with batch:
        run_layer(x := token.clone(), keys, values, position, batch)
    return x


class ReplayedStep:
    """The Python code runs once. Later steps change three Slots."""

    def __init__(self) -> None:
        self.batch, self.slots = culean.Batch(), [culean.Slot[Any]() for _ in range(3)]

    def __call__(self, token: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, position: int) -> torch.Tensor:
        source, result, place = self.slots
        source.value, result.value, place.value = token, torch.empty_like(token), position
        if position:
            self.batch.replay()
        else:
            with self.batch:
                self.batch.copy(x := torch.empty_like(token), source)
                run_layer(x, keys, values, place, self.batch)
                self.batch.copy(result, x)
        return result.value


def with_torch(tokens: torch.Tensor) -> torch.Tensor:
    """All tokens at once, in float32."""
    functions, x = torch.nn.functional, tokens.float()
    qkv = functions.rms_norm(x, [WIDTH], gain.float(), 1e-6) @ into.float().T
    mixed = functions.scaled_dot_product_attention(*qkv.view(-1, 3, HEADS, THREADS).permute(1, 2, 0, 3), is_causal=True)
    x = x + mixed.transpose(0, 1).flatten(1) @ out_of.float().T
    return x + functions.silu(functions.rms_norm(x, [WIDTH], gain.float(), 1e-6) @ up.float().T) @ down.float().T


def main() -> None:
    print("norm:", norm.signature)
    tokens = torch.randn(TOKENS, WIDTH).bfloat16()
    compiled_step = torch.compile(step, fullgraph=True)
    ways = {"plain": step, "compiled": compiled_step, "batched": batched_step, "replayed": ReplayedStep()}
    for way, function in ways.items():
        keys, values = torch.zeros_like(tokens), torch.zeros_like(tokens)
        results = [function(token, keys, values, position) for position, token in enumerate(tokens)]
        torch.testing.assert_close(torch.stack(results).float(), with_torch(tokens), atol=0.05, rtol=0.02)
        print(f"The {way} step agrees with torch over {TOKENS} tokens.")


if __name__ == "__main__":
    main()
