import fnmatch
from pathlib import Path

import pytest

# What `make sanitize` leaves out.
_NOT_SANITIZED = (
    # These spend their time in tools or in NVIDIA's package, and helpers/stress reaches the same C.
    "test_compare_*",
    "test_dependant*",
    "test_releases.py*",
    "test_frozen.py*",
    "test_docs*",
    "test_generator.py*",
    "test_install.py*",
    "test_layers.py*",
    "test_stub*",
    "test_introspection.py::test_help_*",
)


def pytest_addoption(parser):
    parser.addoption("--sanitized", action="store_true", help="leave out the tests that sanitizers have no use for")


def pytest_collection_modifyitems(config, items):
    patterns = _NOT_SANITIZED if config.getoption("sanitized") else ()
    left_out = [item for item in items if any(fnmatch.fnmatch(item.nodeid, f"tests/*/{name}") for name in patterns)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_terminal_summary(terminalreporter, config):
    if not any("gpu" in Path(argument).parts for argument in config.args):
        terminalreporter.write_line("Not run: tests/gpu, which needs a process of its own. `make test` runs both.")


@pytest.fixture(scope="session", autouse=True)
def culean_is_under_test():
    import cuda.bindings

    assert "/culean/site/" in cuda.bindings.__path__[0]


@pytest.fixture(autouse=True)
def fake_driver():
    """Before any test, since the real NVRTC and nvJitLink load a real driver where there is one."""
    import fake

    return fake.load("driver")
