"""Random functions of views, copies, torch's writes and launches, compiled and compared with their eager results."""

import math
import random

import torch
from torch_graphs import with_pointers

COPIES = ".clone()", " * 1", " + 0", " + 1", ".double().float()", ".new_zeros({shape})"
WRITES = "{}.mul_(3)", "{}[0] = 7", "add_bytes({}.view(torch.uint8))"


def source_of(chance):
    """No launch reads the memory that it writes through another argument."""
    shapes, owners, lines = {"x": (4, 8), "y": (4, 8)}, {"x": "x", "y": "y"}, []
    for number in range(chance.randint(5, 12)):
        old, new, kind = chance.choice(list(shapes)[chance.choice([0, -3]) :]), f"v{number}", chance.random()
        rows, *rest = shape = shapes[old]
        if kind < 0.25:
            lines.append(f"{new} = {old}{chance.choice(COPIES).format(shape=shape)}")
            shapes[new], owners[new] = shape, new
        elif kind < 0.55:
            at = chance.randrange(max(rows - 1, 1))
            views = {f"[{at}:]": (rows - at, *rest), ".detach()": shape, ".view(-1)": (math.prod(shape),)}
            view, shapes[new] = chance.choice([*views.items(), *[(f"[{at}]", tuple(rest))] * len(rest)])
            lines.append(f"{new} = {old}{view}")
            owners[new] = owners[old]
        elif kind < 0.65:
            lines.append(chance.choice(WRITES).format(old))
        else:
            others = [name for name in shapes if shapes[name] == shape and owners[name] != owners[old]]
            lines.append(f"add({old}, {chance.choice([None, *others])})")
    results = [name + chance.choice([" + 1", ".sum()", ".clone()"]) for name in chance.sample(list(shapes), 2)]
    return "\n    ".join(["def step(x, y):", *lines, "add(x, None)", "add(y, None)", f"return {', '.join(results)}"])


def random_programs(axpy, device, seeds):
    untyped = with_pointers(axpy, "*void")
    names = {"torch": torch, "add": lambda y, x: axpy(1, 32, 2.0, x, y, y.numel())}
    names["add_bytes"] = lambda y: untyped(1, 32, 2.0, None, y, 1)
    for seed in seeds:
        chance, results = random.Random(seed), []
        exec(source := source_of(chance), names)
        torch.compiler.reset()
        mode = chance.choice([torch.no_grad, torch.inference_mode])
        for step in names["step"], torch.compile(names["step"], fullgraph=True, dynamic=chance.random() < 0.3):
            xs, ys = (torch.arange(1.0, 129, device=device).view(4, 4, 8) * scale for scale in (1, -3))
            with mode():
                results.append(([step(xs[at], ys[at]) for at in (2, 0, 3, 3)], xs, ys))
        torch.testing.assert_close(*results, msg=lambda text, about=f"seed {seed}:\n{source}": f"{about}\n{text}")
