import copy
import ctypes
import pickle

import numpy as np
import pytest
from cuda.bindings import driver, nvrtc
from cuda.bindings._internal._types import Handle
from support import ok

CLASSES = [
    cls
    for module in (driver, nvrtc)
    for cls in vars(module).values()
    if isinstance(cls, type) and issubclass(cls, Handle)
]


class Tagged(driver.CUstream):
    def __init__(self, value):
        super().__init__(value)
        self.tag = "new"


def test_every_class_compares_hashes_and_pickles_by_value():
    assert len(CLASSES) > 55
    for cls in CLASSES:
        assert cls(5) == cls(init_value=5) != cls(6)
        assert cls(5) != 5
        assert len({cls(5), cls(5)}) == 1
        assert cls(0)
        for twin in (copy.copy(cls(5)), copy.deepcopy(cls(5)), pickle.loads(pickle.dumps(cls(5)))):
            assert (type(twin), int(twin), [0, 0, 0, 0, 0, "x"][twin]) == (cls, 5, "x")


def test_repr_is_hexadecimal_for_pointers_only():
    handles = driver.CUstream(255), driver.CUdeviceptr(2**64 - 1), driver.CUdevice(-1)
    assert list(map(repr, handles)) == ["<CUstream 0xff>", f"<CUdeviceptr {2**64 - 1}>", "<CUdevice -1>"]


def test_writes_through_get_ptr_change_that_handle_alone(fake_driver):
    first, second = ok(driver.cuCtxGetCurrent()), ok(driver.cuCtxGetCurrent())
    ctypes.c_uint64.from_address(first.getPtr()).value = 77
    assert (int(first), int(second), int(ok(driver.cuCtxGetCurrent()))) == (77, 1, 1)


def test_a_result_that_is_kept_never_changes(fake_driver):
    results = []
    for value in range(1, 4):
        with fake_driver.answering(lambda call, value=value: call.write("count", value)):
            results.append(driver.cuDeviceGetCount())
            assert hash(driver.cuDeviceGetCount()) == hash((0, value))
    assert results == [(0, 1), (0, 2), (0, 3)]


def test_a_view_follows_outside_memory():
    cell = ctypes.c_int(-3)
    view = driver.CUdevice(_ptr=ctypes.addressof(cell))
    assert (int(view), view.getPtr()) == (-3, ctypes.addressof(cell))
    cell.value = 4
    assert int(view) == 4


def test_a_subclass_is_accepted_and_keeps_its_attributes(fake_driver):
    stream = Tagged(9)
    stream.tag = "mine"
    twin = pickle.loads(pickle.dumps(stream))
    assert (type(twin), twin.tag, twin) == (Tagged, "mine", driver.CUstream(9))
    with fake_driver.answering() as calls:
        driver.cuStreamQuery(twin)
    assert calls[0]["hStream"] == 9


@pytest.mark.parametrize(
    ("given", "received"),
    [(None, 0), (7, 7), (np.uint64(2**63), 2**63), (driver.cuuint64_t(3), 3), (driver.CUevent_flags(2), 2)],
)
def test_a_handle_parameter_takes_plain_values(fake_driver, given, received):
    with fake_driver.answering() as calls:
        driver.cuStreamQuery(given)
    assert calls[0]["hStream"] == received


@pytest.mark.parametrize(
    ("function", "parameter", "given"),
    [
        (driver.cuStreamQuery, "hStream", driver.CUevent(1)),
        (driver.cuMemFree, "dptr", driver.CUdevice(1)),
        (driver.cuMemAlloc, "bytesize", driver.CUstream(1)),
        (driver.cuMemFree, "dptr", np.array([1])),
        (driver.cuStreamQuery, "hStream", "1"),
        (nvrtc.nvrtcGetPTXSize, "prog", driver.CUdevice(1)),
    ],
)
def test_an_unrelated_class_is_refused(function, parameter, given):
    with pytest.raises(TypeError, match=rf"{function.__name__}\(\) argument '{parameter}': "):
        function(given)


def test_families_mix(fake_driver):
    with fake_driver.answering() as calls:
        driver.cuFuncLoad(driver.CUkernel(4))
        driver.cuCtxSetCurrent(driver.CUgreenCtx(5))
        driver.cuMemFree(driver.CUdeviceptr_v2(6))
        driver.cuMemAlloc(driver.CUdeviceptr(7))
    assert [call[len(call.parameters) - 1] for call in calls] == [4, 5, 6, 7]


def test_sizes_take_floats_and_objects_with_int(fake_driver):
    class Size:
        def __int__(self):
            return 12

    with fake_driver.answering() as calls:
        for size in (1e6, 4.9, np.float32(8), Size()):
            driver.cuMemAlloc(size)
    assert [call["bytesize"] for call in calls] == [10**6, 4, 8, 12]


@pytest.mark.parametrize(
    "value", [-1, 2**32, 2**64, -(2**64), 10**5000, driver.cuuint64_t(2**40), float("inf")], ids=range(7)
)
def test_an_integer_that_does_not_fit_is_refused(value):
    with pytest.raises(OverflowError, match=r"cuInit\(\) argument 'Flags'"):
        driver.cuInit(value)


def test_an_exception_from_the_callers_code_is_left_as_it_is():
    class Broken:
        def __index__(self):
            raise KeyError("mine")

    with pytest.raises(KeyError) as caught:
        driver.cuInit(Broken())
    assert (caught.value.args, caught.value.__notes__) == (("mine",), ["in cuInit() argument 'Flags'"])
