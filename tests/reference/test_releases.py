"""Beside each release that culean stands in for, it has that release's version, metadata and names."""

import functools
import importlib
import pickle
import re

import pytest
from compare import both, run, surface
from culean._engine import FastEnumMetaclass
from releases import AVAILABLE, folder_of
from support import python

beside = pytest.mark.parametrize("release", [*AVAILABLE, "installed"])

# What may differ, as patterns over `module name [name]`. docs/switching.md lists these.
MAY_DIFFER = [
    r"_internal\.runtime __pyx_capi__ _cudaGraphicsEGLRegisterImage",  # spelt as in cyruntime
    r"\S+ \w+ \w*(_MAX|Max|COUNT|Count|NUM_OPTIONS|MAX_TARGET_TYPES)",  # counts that grow with the headers
    r"driver (cuDevSmResourceSplitByCount|CUDA_EGL_INFINITE_TIMEOUT)",  # since corrected, as are these keywords:
    r"(nvml|cufile) \w*(_by_index\w*|p2p_status|thermal_settings|get_resolution|topology_gpu_set|bar_size_in_kb)",
]
MAY_BE_MISSING = [
    r"(driver|runtime|nvrtc|nvml|cufile|nvvm|nvjitlink|nvfatbin|cudla|_v2\.\w+) __pyx_capi__ \w+",
    r"\S+ \w+ __(pyx_vtable|reduce_cython|setstate_cython|release_buffer|weakref)__",  # Cython's own, and slots
    r"\S+ \w+ (type )?__(firstlineno|static_attributes)__",  # what Python notes about a class statement
    r"(driver|runtime|nvrtc) \w+ __setstate__",  # it raises there
    # Its generator's helpers
    r"\S+ (_Helper\w+|_InputVoidPtrPtrHelper|_dict_\w+|_FastEnum|_IntEnum|_driver|cudaBindings\w+Global)",
    r"(nvml|cufile|_v2\.driver) \w+ _(?!data$)[a-z]\w+",  # its caches
    r"(nvml|_v2\.driver) _py_anon_pod\w+",  # inner structs, which are reached through their parents
    r"_internal\.runtime __pyx_capi__ (get\w+EglFrame|_getLocalRuntimeVersion)",  # helpers that no header has
    r"(utils|_version)\S* (_\w+|TYPE_CHECKING|envvar_bool)",  # variables of its Python code
    r"\S+ (annotations|Optional|List|Tuple|Callable|Iterator|Sequence)",  # what it has imported
]


def settings_of(release):
    if release == "installed":
        return {}
    assert folder_of(release).is_dir(), "python tests/helpers/releases.py installs it"
    return {"first": folder_of(release)}


def matches(patterns, key):
    """An entry for a class also covers its attributes."""
    return any(re.fullmatch(pattern, " ".join(part)) for pattern in patterns for part in (key, key[:2]))


@functools.cache
def modules_of(release):
    return run("reference", surface.modules, **settings_of(release))


@beside
def test_it_has_the_releases_version_and_metadata(release):
    ours, theirs = both(surface.identity, **settings_of(release))
    assert ours == theirs
    assert release in (ours["versions"][0], "installed")


@beside
def test_it_has_every_module_class_function_and_member(release):
    # The examples' and the tests' helpers need packages that are not installed.
    modules = [name for name in modules_of(release) if "_helpers." not in name]
    ours, theirs = both(surface.names, modules, **settings_of(release))
    assert len(theirs) > 20_000
    assert [key for key in theirs if key not in ours and not matches(MAY_BE_MISSING, key)] == []
    changed = {key: (ours[key], value) for key, value in theirs.items() if ours.get(key, value) != value}
    assert {key: pair for key, pair in changed.items() if not matches(MAY_DIFFER, key)} == {}


@beside
def test_only_modules_that_culean_lacks_are_the_releases_own(release):
    code = f"""
        import importlib
        for name in {modules_of(release)}:
            if "_helpers." not in name and "/culean/site/" not in importlib.import_module(name).__file__:
                print(name)
    """
    theirs = python(code, **settings_of(release)).stdout.split()
    assert [name for name in theirs if not re.search(r"_helpers|\._bindings|runtime_ptds|_lib\.", name)] == []


@beside
def test_reserved_members_are_there_where_the_release_has_them(release):
    ours, theirs = both(surface.reserved_members, **settings_of(release))
    assert bool(ours) == bool(theirs) == (release in ("12.9.4", "12.9.6", "12.9.10") or "13" < release < "13.4")
    # NVIDIA's package reads this one from a cell outside the struct, and writes it there.
    keys = [key for key in theirs if not key[0].startswith("CUcheckpointRestoreArgs") or key[1] != "reserved1"]
    for key in keys:
        # A struct that has grown has more bytes at its end.
        (value, written, (name, data)), (their_value, their_written, (_, their_data)) = ours[key], theirs[key]
        assert (value, written, data[: len(their_data)]) == (their_value, their_written, their_data), (name, key)


@pytest.mark.parametrize("release", [version for version in AVAILABLE if version < "13.4" and "12.9.1" not in version])
def test_an_ipc_handle_travels_by_its_reserved_member(release):
    code = """
        import pickle
        from cuda.bindings import driver
        sent = driver.CUipcMemHandle.from_buffer(bytes(range(192, 256)))
        for form in bytes, list, bytearray, tuple:
            received = driver.CUipcMemHandle()
            received.reserved = pickle.loads(pickle.dumps(form(sent.reserved)))
            assert received.reserved == bytes(received) == bytes(range(192, 256))
        assert "reserved : b'" in repr(received)
    """
    python(code, **settings_of(release))


@beside
def test_what_the_release_has_pickled_opens(release):
    make = """
        import pickle, sys
        from cuda.bindings import cufile, driver, nvvm
        events = cufile.IOEvents(3)
        events.ret = [4, 5, 6]
        values = driver.CUresult(2), nvvm.nvvmError(4), events, cufile.Descr()
        print(*(pickle.dumps(values, protocol).hex() for protocol in range(6)))
    """
    stored = python(make, "reference", **settings_of(release)).stdout
    code = f"""
        import pickle
        from cuda.bindings import cufile, driver, nvvm
        for protocol, text in enumerate({stored!r}.split()):
            status, error, events, descr = pickle.loads(bytes.fromhex(text))
            assert (type(status), status, status.name) == (driver.CUresult, 2, "CUDA_ERROR_OUT_OF_MEMORY")
            assert protocol < 2 or status is driver.CUresult(2)
            assert (type(error), error.status) == (nvvm.nvvmError, 4)
            assert (type(events), events.ret.tolist(), len(descr)) == (cufile.IOEvents, [4, 5, 6], 1)
    """
    python(code)
    python(code, **settings_of(release))


@pytest.mark.parametrize("release", [version for version in AVAILABLE if version > "13"])
def test_every_enum_member_that_is_pickled_beside_the_newest_release_opens_beside_an_earlier_one(release, tmp_path):
    modules = map(importlib.import_module, [f"cuda.bindings.{name}" for name in ("driver", "runtime", "nvrtc", "nvml")])
    members = [
        item
        for module in modules
        for cls in vars(module).values()
        if isinstance(cls, FastEnumMetaclass)
        for item in cls
    ]
    (path := tmp_path / "members").write_bytes(pickle.dumps(members))
    code = f"import pickle; print(*map(int, pickle.load(open({str(path)!r}, 'rb'))))"
    assert len(members) > 2000
    assert python(code, **settings_of(release)).stdout.split() == [str(int(item)) for item in members]
