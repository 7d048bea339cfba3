"""Every name in NVIDIA's migration guide exists in _v2.driver and _v2.nvrtc, and means what its legacy name does."""

import importlib
import inspect
from pathlib import Path

import pytest
from support import python

LINES = (Path(__file__).parents[1] / "helpers/data/v2_names.txt").read_text(encoding="utf-8").splitlines()
ROWS = [line.split() for line in LINES if line[0] != "#"]
RENAMED_MEMBERS = {"IF_": "IF"}


def modules(name):
    return importlib.import_module(f"cuda.bindings.{name}"), importlib.import_module(f"cuda.bindings._v2.{name}")


def rows_of(kind):
    return [(*modules(module), *names) for module, found, *names in ROWS if found == kind]


def test_every_function_exists():
    rows = rows_of("function")
    assert len(rows) > 540
    assert [name for _, new, _, name in rows if not inspect.isbuiltin(getattr(new, name, None))] == []


def test_every_class_is_as_large_as_its_legacy_class():
    rows = rows_of("class")
    assert len(rows) > 85
    sizes = {name: (len(bytes(getattr(new, name)())), old.sizeof(getattr(old, was))) for old, new, was, name in rows}
    # The guide pairs version 3 with the name that cuda.h gives to version 2.
    assert sizes.pop("KernelNodeParams_v3")[0] == 72
    assert {name: pair for name, pair in sizes.items() if pair[0] != pair[1]} == {}


def test_every_member_exists():
    missing, count = [], 0
    for module, kind, _, name, *_ in ROWS:
        if kind == "class":
            cls = getattr(modules(module)[1], name)
        elif kind == "member":
            count += 1
            missing += [] if hasattr(cls(), name) else [(cls, name)]
    assert count > 250
    assert missing == []


def test_every_enum_member_is_a_legacy_name_less_its_prefix():
    rows = rows_of("enum")
    assert len(rows) > 130
    for old, new, was, name, prefix in rows:
        members = getattr(new, name).__members__
        values = {prefix + RENAMED_MEMBERS.get(label, label): int(member) for label, member in members.items()}
        if was == "-":
            assert values == {label: getattr(old, label) for label in values}
        else:
            assert values == {label: int(member) for label, member in getattr(old, was).__members__.items()}
        assert values


@pytest.mark.parametrize("module", ["driver", "nvrtc"])
def test_import_loads_neither_numpy_nor_a_library(module):
    code = f"""
        import sys
        from cuda.bindings._v2 import {module}
        maps = open("/proc/self/maps").read()
        print("numpy" in sys.modules, "libcuda.so" in maps, "libnvrtc.so" in maps)
    """
    assert python(code).stdout.split() == ["False"] * 3
