"""These tests need a GPU, and a process in which no fake has taken the driver's place."""

import pytest
from cuda.bindings import driver
from support import ok


def why_no_gpu():
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError as error:
        return str(error).splitlines()[0]
    if status:
        return f"cuInit returned {status!r}"
    return "" if ok(driver.cuDriverGetVersion()) >= 12000 else "a fake has taken the driver's place"


@pytest.fixture
def fake_driver():
    """Takes the place of the fixture that loads the fake for all other tests."""


@pytest.fixture(scope="session")
def device():
    if reason := why_no_gpu():
        pytest.skip(f"no GPU: {reason}")
    return ok(driver.cuDeviceGet(0))


@pytest.fixture(scope="session")
def primary_context(device):
    return ok(driver.cuDevicePrimaryCtxRetain(device))


@pytest.fixture(autouse=True)
def context(primary_context):
    ok(driver.cuCtxSetCurrent(primary_context))
    return primary_context


@pytest.fixture(scope="session")
def architecture(device):
    return "sm_{}{}".format(*ok(driver.cuDeviceComputeCapability(device)))


@pytest.fixture
def stream():
    created = ok(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
    yield created
    ok(driver.cuStreamDestroy(created))


def zeroed(size):
    pointer = ok(driver.cuMemAlloc(size))
    ok(driver.cuMemsetD8(pointer, 0, size))
    ok(driver.cuCtxSynchronize())
    return pointer


@pytest.fixture
def out():
    pointer = zeroed(4096)
    yield pointer
    ok(driver.cuMemFree(pointer))


@pytest.fixture
def memory():
    """The address of one MiB."""
    address = int(zeroed(1 << 20))
    yield address
    ok(driver.cuMemFree(address))
