import fnmatch
import gc
import os
from pathlib import Path

import pytest
from served import IS_WINDOWS, MAJOR

# What `make sanitize` leaves out.
_NOT_SANITIZED = (
    # These spend their time in tools or in NVIDIA's package, and helpers/stress reaches the same C.
    "test_compare_*",
    "test_dependant*",
    "test_releases.py*",
    "test_frozen.py*",
    "test_cache.py*",
    "test_headers.py*",
    "test_docs*",
    "test_generator.py*",
    "test_install.py*",
    "test_layers.py*",
    "test_stub*",
    "test_introspection.py::test_help_*",
)
# What runs beside CUDA 12 as well. The rest is about the engine, which both versions share, in the words of CUDA 13.
_AT_CUDA_12 = """
    compare_libraries compare_nvml compare_runtime compare_sequences compare_status dependants
    capsules docstrings stub_types trace callbacks graph_callbacks memory properties sizes threads
    batch cache compile headers lengths link load types variables launch launch_arrays launch_torch program nvrtc
""".split()
# Of what `make test-aarch64` and `make test-windows` run, what they leave out.
_NOT_EMULATED = ("*::test_cuda_core_reads*", "*::test_the_package_works_from_a_folder*")  # need other environments
_NOT_ON_WINDOWS = (
    # Windows on x86-64 has neither library.
    "*cufile*",
    "*::test_a_queued_transfer_must_fit*",
    "*::test_a_table_of_file_operations*",
    "test_c*udla.py::*passes_and_returns*",
    "test_cudla.py*",
    "*::test_a_library_loads_at_the_first_call*",
    # These use /proc, fork, locales, ELF's linking, a 64-bit long or Linux's names for things.
    "*::test_a_forked_child*",
    "*::test_an_unsigned_long_in_a_union*",
    "*::test_no_call_keeps_the_gil_once*",
    "*::test_only_attributes_that_ask_the_device*",
    "test_compare_sequences.py*",
    "*::test_process_names_are_handled*",
    "*::test_import_loads_no_library*",
    "*::test_a_foreign_file_is_named*",
    "*::test_every_header_compiles_with_no_toolkit*",
    "*::test_the_layout_is_that_of_numpys_header",
    # There NVIDIA's compilers read a name in the system's code page, and a header with a byte order mark.
    "*::test_headers_and_name_expressions_work",
    "*::test_a_header_is_found_in_a_folder_of_any_name*",
    "*::test_a_mark_in_a_header*",
    "*log_*is_not_utf_8*",
    "*::test_a_file_is_linked_by_a_path_in_any_script",
    "*::test_a_source_file_is_named_in_what_is_wrong*",
)


def pytest_addoption(parser):
    parser.addoption("--sanitized", action="store_true", help="leave out the tests that sanitizers have no use for")
    parser.addoption("--emulated", action="store_true", help="leave out the tests that cannot run under emulation")


def pytest_ignore_collect(collection_path):
    if MAJOR == 12 and collection_path.is_file() and collection_path.parent.name != "gpu":
        return collection_path.stem.removeprefix("test_") not in _AT_CUDA_12
    return (IS_WINDOWS and collection_path.name == "test_cufile.py") or None


def pytest_collection_modifyitems(config, items):
    patterns = _NOT_SANITIZED if config.getoption("sanitized") else ()
    patterns += _NOT_EMULATED * config.getoption("emulated") + _NOT_ON_WINDOWS * IS_WINDOWS
    left_out = [item for item in items if any(fnmatch.fnmatch(item.nodeid, f"tests/*/{name}") for name in patterns)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    """Many tests run the collector, which would walk all that pytest has loaded each time."""
    gc.collect()
    gc.freeze()


def pytest_terminal_summary(terminalreporter, config):
    if not any("gpu" in Path(argument).parts for argument in config.args):
        terminalreporter.write_line("Not run: tests/gpu, which needs a process of its own. `make test` runs both.")


@pytest.fixture(scope="session", autouse=True)
def culean_is_under_test():
    import cuda.bindings

    assert "/culean/site/" in Path(cuda.bindings.__path__[0]).as_posix()


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Workers share it, and with it the headers that NVRTC unpacks."""
    with pytest.MonkeyPatch.context() as patch:
        base = tmp_path_factory.getbasetemp()
        patch.setenv(
            "LOCALAPPDATA" if IS_WINDOWS else "XDG_CACHE_HOME",
            str(base.parent if "PYTEST_XDIST_WORKER" in os.environ else base),
        )
        patch.delenv("CULEAN_CACHE", raising=False)
        yield


@pytest.fixture(autouse=True)
def fake_driver():
    """Before any test, since the real NVRTC and nvJitLink load a real driver where there is one."""
    import fake

    return fake.load("driver")
