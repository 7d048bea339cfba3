"""`python -m bench.chart FIGURES.json CHART.svg` draws how each function's speed-up in a sweep is spread."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib import pyplot

ratios = defaultdict(list)
for label, row in json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["sweep"].items():
    function, way = label.split()
    if way == "position":
        ratios[function.rpartition(".")[0]].append(row["reference"] / row["culean"])

pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "culean"})
figure, axes = pyplot.subplots(figsize=(8, 4), layout="constrained")
names = [f"{module} ({len(values)})" for module, values in ratios.items()]
axes.boxplot(list(ratios.values()), tick_labels=names, orientation="horizontal", whis=(0, 100))
axes.axvline(1, color="grey", linewidth=0.8)
axes.invert_yaxis()
axes.set_xscale("log", base=2)
axes.xaxis.set_major_formatter("{x:g}x")
axes.set_xlabel("speed against cuda-bindings, on the fake libraries: least, quartiles and most")
figure.savefig(sys.argv[2], metadata={"Date": None})
