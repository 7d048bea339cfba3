"""What passes between CUDA 12 and 13, and what is the same in both."""

import importlib
import inspect
import pickle
import re

import pytest
from compare import describe, members_of, run
from releases import AVAILABLE, folder_of
from support import python

MODULES = ["driver", "runtime", "nvrtc", "cufile", "_v2.driver", "_v2.runtime", "_v2.nvrtc"]
DIRECTIONS = [("12.9.11", "13.4.4"), ("13.4.4", "12.9.11"), ("12.9.4", "13.4.4")]
RENAMED_BY_CUDA = {"MultiGrid", "CooperativeMultiDeviceLaunch"}


def classes():
    for name in MODULES:
        for key, cls in vars(importlib.import_module(f"cuda.bindings.{name}")).items():
            if isinstance(cls, type) and key == cls.__name__:
                yield (name, key), cls


def leaves(struct, path=()):
    for name in members_of(type(struct)):
        value = getattr(struct, name) if name not in ("ptr", "_data", "_oversize") and "reserved" not in name else None
        if hasattr(value, "from_buffer"):
            yield from leaves(value, (*path, name))
        elif value is not None:
            yield (*path, name), int(value) if isinstance(value, int) else repr(describe(value))


def store():
    """Each enum's members, and each struct that can be pickled, filled with bytes that tell their places."""
    found = {}
    for key, cls in classes():
        if hasattr(cls, "__members__"):
            found[key] = pickle.dumps(list(cls)), list(map(int, cls))
        elif hasattr(cls, "from_buffer"):
            struct = cls.from_buffer(bytes(index % 101 + 1 for index in range(len(bytes(cls())))))
            try:
                found[key] = pickle.dumps(struct), dict(leaves(struct))
            except TypeError as error:
                found[key] = None if "pointer members" in str(error) else error
    return {key: pair for key, pair in found.items() if pair}


def load(stored):
    found = {}
    for key, cls in classes():
        if key in stored:
            value = pickle.loads(stored[key][0])
            if isinstance(value, list):
                assert [type(item) is cls for item in value] == [item in list(cls) for item in value]
            found[key] = list(map(int, value)) if isinstance(value, list) else dict(leaves(value))
    return found


@pytest.mark.parametrize(("writer", "reader"), [pair for pair in DIRECTIONS if set(pair) <= set(AVAILABLE)])
def test_a_pickle_opens_at_the_other_version_with_every_member_that_both_have(writer, reader):
    stored = run("culean", store, first=folder_of(writer))
    opened = run("culean", load, stored, first=folder_of(reader))
    assert len(opened) > 450
    assert len(opened["runtime", "cudaDeviceProp"]) > 80
    for key, value in opened.items():
        written = stored[key][1]
        if isinstance(value, dict):
            value, written = ({name: side[name] for name in value.keys() & written.keys()} for side in (value, written))
        assert value == written, key


def signatures():
    return {
        (name, key): str(inspect.signature(function))
        for name in MODULES[-3:]
        for key, function in vars(importlib.import_module(f"cuda.bindings.{name}")).items()
        if inspect.isbuiltin(function) and not key.startswith("_")
    }


def test_a_function_of_v2_takes_the_same_arguments_in_both():
    old, new = (run("culean", signatures, CULEAN_CUDA=major) for major in ("12", "13"))
    assert len(old.keys() & new.keys()) > 750
    assert {key: (old[key], new[key]) for key in old.keys() & new.keys() if old[key] != new[key]} == {}


def enum_members():
    return {
        (*key, int(member)): [name for name, other in cls.__members__.items() if other == member]
        for key, cls in classes()
        if key[0].startswith("_v2") and hasattr(cls, "__members__")
        for member in cls
    }


def test_an_enum_member_of_v2_has_the_same_name_in_both():
    old, new = (run("culean", enum_members, CULEAN_CUDA=major) for major in ("12", "13"))
    renamed = {old[key][0] for key in old.keys() & new.keys() if not set(old[key]) & set(new[key])}
    assert len(old.keys() & new.keys()) > 1800
    assert {name for name in renamed if not re.search("(?i)max$|num_?options|count$", name)} == RENAMED_BY_CUDA


def test_the_toolkits_libraries_are_those_of_the_served_version():
    code = """
        from cuda.bindings import cufile, nvfatbin, nvjitlink, nvrtc, nvvm, runtime
        print(nvrtc.nvrtcVersion()[1], nvjitlink.version()[0], nvfatbin.version()[0], end=" ")
        print(runtime.cudaRuntimeGetVersion()[1] // 1000, runtime.getLocalRuntimeVersion()[1] // 1000)
        nvvm.version(), cufile.get_version()
        files = {line.split()[-1] for line in open("/proc/self/maps") if "/libnvvm" in line or "/libcufile." in line}
        print(*("/cu13/" in file for file in files))
    """
    assert python(code, CULEAN_CUDA="12").stdout == "12 12 12 12 12\nFalse False\n"
    assert python(code, CULEAN_CUDA="13").stdout == "13 13 13 13 13\nTrue True\n"


@pytest.mark.parametrize("release", [version for version in AVAILABLE if version < "13"])
def test_nvidias_old_module_names_work_on_top_of_ours(release):
    code = """
        import fake
        from cuda import ccuda, ccudart, cnvrtc, cuda, cudart, nvrtc
        from cuda.bindings import cydriver, driver, runtime
        assert "/culean/site/" in driver.__file__
        assert (cuda.cuCtxCreate, cudart.cudaMalloc) == (driver.cuCtxCreate, runtime.cudaMalloc)
        assert ccuda.__pyx_capi__["cuInit"] is cydriver.__pyx_capi__["cuInit"]
        with fake.load("driver").answering(lambda call: call.write("pctx", 0x500 + call["dev"])):
            print(int(cuda.cuCtxCreate(0, 3)[1]), nvrtc.nvrtcVersion()[1])
    """
    assert python(code, first=folder_of(release)).stdout == f"{0x503} 12\n"
