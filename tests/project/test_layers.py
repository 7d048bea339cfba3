"""The C code's folders include in one direction."""

import collections
import re

import pytest

from generator.parse.toolkits import ROOT

LAYERS = ["platform", "values", "structs", "call", "modules", "api", "launch", "bootstrap"]
FILES = [*(path for path in ROOT.glob("src/**/*.[ch]") if "include" not in path.parts[-3:]), *ROOT.glob("api/*/*.[ch]")]


def module_of(path):
    """A source and its header count as one."""
    return str(path.relative_to(ROOT).with_suffix("")).removeprefix("src/")


def includes():
    graph = collections.defaultdict(set)
    for path in FILES:
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            found = [ROOT / folder / name for folder in ("src", "api") if (ROOT / folder / name).exists()]
            assert found or name.endswith("_symbols.h"), f"{path} includes {name} without its folder"
            graph[module_of(path)].update(map(module_of, found))
    return graph


def upward(graph):
    rank = {module: LAYERS.index(module.split("/")[0]) for module in set(graph).union(*graph.values())}
    return [(module, other) for module in graph for other in graph[module] if rank[other] > rank[module]]


def long_cycles(graph):
    reached = {module: set(others) for module, others in graph.items()}
    for middle in reached:
        for others in reached.values():
            if middle in others:
                others |= reached[middle]
    cycles = {frozenset(other for other in reached[one] if one in reached.get(other, ())) for one in reached}
    return [sorted(cycle) for cycle in cycles if len(cycle) > 3]


@pytest.mark.parametrize("faults", [upward, long_cycles])
def test_no_include_goes_to_a_later_layer_or_round_more_than_three_modules(faults):
    graph = includes()
    assert faults(graph) == []
    graph["values/errors"].add("call/frame")
    assert faults(graph)


def test_no_folder_has_more_than_thirty_files():
    counts = collections.Counter(path.parent for path in FILES)
    assert {folder: count for folder, count in counts.items() if count > 30} == {}


def test_the_engine_knows_no_cuda_function_by_name():
    engine = [path for path in FILES if module_of(path).split("/")[0] in LAYERS[: LAYERS.index("api")]]
    assert len(engine) > 50
    assert [path for path in engine if re.search(r"\b(cu|cuda|nv[a-z]+)[A-Z]\w+\(", path.read_text())] == []
