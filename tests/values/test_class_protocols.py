"""The less common ways to make and use structs, enums, dtypes and callbacks."""

import ctypes

import fake
import numpy as np
import pytest
from cuda.bindings import driver, nvml, runtime
from support import ok


def test_a_class_cannot_be_two_structs():
    with pytest.raises(TypeError, match="out conflict"):
        type("Both", (driver.CUuuid, driver.CUipcMemHandle), {})


def test_a_subclass_cannot_become_that_of_a_larger_struct():
    small, large = (type("Mine", (base,), {}) for base in (driver.CUuuid, driver.CUipcMemHandle))
    with pytest.raises(TypeError, match="layout differs"):
        small().__class__ = large


def test_subclasses_take_keywords():
    assert type("Mine", (driver.CUmemLocation,), {})(id=3).id == 3
    assert int(type("Mine", (driver.CUstream,), {})(init_value=5)) == 5
    assert len(type("Mine", (nvml.FieldValue,), {})(size=4)) == 4


def test_an_address_by_keyword_makes_a_view():
    owner = driver.CUmemLocation()
    driver.CUmemLocation(_ptr=owner.getPtr(), id=9)
    assert owner.id == 9
    with pytest.raises(TypeError, match="takes one address"):
        driver.CUmemLocation(owner.getPtr(), _ptr=owner.getPtr())


@pytest.mark.parametrize("name", ["Height", "srcHost", "srcDevice"])
def test_a_member_cannot_be_deleted(name):
    with pytest.raises(AttributeError, match=f"{name}: a member cannot be deleted"):
        delattr(driver.CUDA_MEMCPY2D(), name)


@pytest.mark.parametrize("name", ["fn", "userData"])
def test_half_of_a_callback_cannot_be_deleted(name):
    with pytest.raises(AttributeError, match="cannot be deleted"):
        delattr(driver.CUDA_HOST_NODE_PARAMS(fn=print), name)


def test_new_data_is_refused_beside_a_callback_that_was_copied_as_bytes():
    original = driver.CUDA_HOST_NODE_PARAMS(fn=print)
    with pytest.raises(ValueError, match="assign 'fn' again"):
        driver.CUDA_HOST_NODE_PARAMS.from_buffer(original).userData = 1


@pytest.mark.parametrize(
    ("arguments", "error"),
    [((0,), ValueError), (("8",), TypeError), ((8, 2**62), OverflowError), ((8, -1), OverflowError)],
)
def test_from_ptr_refuses_what_cannot_be_memory(arguments, error):
    with pytest.raises(error, match=r"FieldValue\.from_ptr"):
        nvml.FieldValue.from_ptr(*arguments)


def test_from_data_shares_the_array():
    data = np.zeros(3, nvml.field_value_dtype)
    values = nvml.FieldValue.from_data(data)
    values[1].field_id = 7
    assert data["field_id"].tolist() == [0, 7, 0]
    assert int(values[1]) == data.ctypes.data + data.itemsize
    assert int(values) == data.ctypes.data


def test_raising_structs_are_equal_by_their_bytes():
    assert nvml.Memory(total=1) == nvml.Memory(total=1)
    assert nvml.Memory(total=1) != nvml.Memory(total=2)
    assert nvml.FieldValue(0) == nvml.FieldValue(0) != nvml.FieldValue(1)


def test_an_array_of_structs_keeps_its_shape():
    values = nvml.FieldValue(4)
    with pytest.raises(ValueError, match="cannot have a step"):
        values[::2]
    with pytest.raises(TypeError, match="fixed length"):
        del values[0]
    with pytest.raises(ValueError, match="expected 2 structs, got 3"):
        values[:2] = nvml.FieldValue(3)


def test_a_dtype_answers_as_numpys_own():
    lazy = nvml.memory_dtype
    real = np.dtype(lazy)
    assert (lazy == real, hash(lazy), repr(lazy), lazy["total"]) == (True, hash(real), repr(real), np.dtype("u8"))


def test_a_subclass_of_an_enum_looks_members_up():
    class Colour(type(driver.CUresult(0)).__base__):
        RED = 1, "Warm."
        label = "no member"

    assert (Colour(1), Colour.RED.__doc__, list(Colour), repr(Colour)) == (1, "Warm.", [1], "<enum 'Colour'>")
    with pytest.raises(OverflowError):
        type(Colour)("Huge", Colour.__bases__, {"TOO_LARGE": 2**64})


def test_both_lists_of_a_batch_are_set_together():
    batch = driver.CUDA_MEMCPY_BATCH_NODE_PARAMS_V1()
    batch.set_dsts_srcs([1, 2], srcs=[3, 4])
    assert (batch.count, list(map(int, batch.dsts + batch.srcs))) == (2, [1, 2, 3, 4])
    with pytest.raises(ValueError, match="got 1 and 2"):
        batch.set_dsts_srcs([1], [3, 4])


def test_a_callback_gets_a_copy_of_the_struct_that_it_is_pointed_at(fake_driver):
    seen, info = [], driver.CUasyncNotificationInfo()
    info.info.overBudget.bytesOverBudget = 12

    def notify(call):
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)(call["callbackFunc"])
        for address in (info.getPtr(), None):
            function(address, call["userData"], 1)

    with fake_driver.answering(notify):
        ok(driver.cuDeviceRegisterAsyncNotification(0, lambda given, *_: seen.append(given), None))
    info.info.overBudget.bytesOverBudget = 0
    assert (seen[0].info.overBudget.bytesOverBudget, seen[1]) == (12, None)


@pytest.mark.parametrize("function", [lambda *_: 0, 0x1234], ids=["callable", "address"])
def test_the_callback_data_of_a_recapture_outlasts_the_call(fake_driver, function):
    data = runtime.cudaGraphRecaptureCallbackData(callbackFunc=function, userData=7)
    expected = bytes(memoryview(data))
    with fake.load("runtime").answering() as calls:
        ok(runtime.cudaStreamBeginRecaptureToGraph(1, 0, 2, data))
        ok(runtime.cudaStreamBeginRecaptureToGraph(1, 0, 2, runtime.cudaGraphRecaptureCallbackData(userData=8)))
    del data
    assert ctypes.string_at(calls[0]["callbackData"], len(expected)) == expected
