"""`python -m bench.chart FIGURES.json CHART.svg` draws what `--json` has kept of the sweep or the batch_gpu suite."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib import pyplot

from .turns import Row

STEPS = {
    "Kernel": "Kernel, 32 calls",
    "C loop": "C, 32 calls of cuLaunchKernel",
    "Batch": "Batch, every node changed",
    "torch's graph and two copies": "torch's graph, two inputs copied",
    "replay, two Slots": "Batch.replay, two Slots",
}


def sweep(axes: Any, results: dict[str, Row]) -> None:
    """How the functions' speed-ups are spread in each module."""
    ratios = defaultdict(list)
    for label, row in results.items():
        function, way = label.split()
        if way == "position":
            ratios[function.rpartition(".")[0]].append(row["reference"] / row["culean"])
    names = [f"{module} ({len(values)})" for module, values in ratios.items()]
    axes.boxplot(list(ratios.values()), tick_labels=names, orientation="horizontal", whis=(0, 100))
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("speed against cuda-bindings, on the fake libraries: least, quartiles and most")


def batch_gpu(axes: Any, results: dict[str, Row]) -> None:
    for shift, head in (-0.2, "until finished, us"), (0.2, "host, us"):
        times = [results[f"32: {name}"][head] for name in STEPS]
        bars = axes.barh([at + shift for at in range(len(STEPS))], times, 0.4, label=head.removesuffix(", us"))
        axes.bar_label(bars, fmt="{:.1f}", padding=3)
    axes.set_yticks(range(len(STEPS)), STEPS.values())
    axes.margins(x=0.1)
    axes.set_xlabel("microseconds for a step of 32 empty kernels")
    axes.legend(loc="lower right")


pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "culean"})
figures = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
draw = sweep if "sweep" in figures else batch_gpu
figure, axes = pyplot.subplots(figsize=(8, 4 if draw is sweep else 3), layout="constrained")
draw(axes, figures[draw.__name__])
axes.invert_yaxis()
figure.savefig(sys.argv[2], metadata={"Date": None})
