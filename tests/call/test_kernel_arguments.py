import ctypes
import struct

import numpy as np
import pytest
from cuda.bindings import driver


def launch(arguments):
    return driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, arguments, None)


@pytest.fixture
def received(fake_driver):
    def received(value, ctype, code="Q"):
        seen = []

        def look(call):
            first, end = call.numbers("kernelParams", 2)
            seen.append((*struct.unpack(code, ctypes.string_at(first, struct.calcsize(code))), end))

        with fake_driver.answering(look):
            launch(((value,), (ctype,)))
        ((number, end),) = seen
        assert end == 0
        return number

    return received


@pytest.mark.parametrize("code", "bBhHiIqQ")
def test_integers_fit_their_type_or_are_refused(received, code):
    bits = 8 * struct.calcsize(code)
    ctype = getattr(ctypes, f"c_{'u' * code.isupper()}int{bits}")
    least, most = -(2 ** (bits - 1)), 2 ** (bits - code.islower()) - 1
    assert received(most, ctype, code) == most
    assert received(least, ctype, code) == (least if code.islower() else least % 2**bits)
    for value in (least - 1, most + 1):
        with pytest.raises(OverflowError, match="argument 'kernelParams': value 0: "):
            launch(((value,), (ctype,)))


@pytest.mark.parametrize("code", "qQ")
def test_integers_around_each_digit_of_an_int_arrive_whole(received, code):
    ctype = ctypes.c_longlong if code == "q" else ctypes.c_ulonglong
    for value in (
        sign * 2**bits + step for sign in (1, -1) for bits in (0, 30, 60, 62, 63, 64, 90) for step in (-1, 0, 1)
    ):
        if -(2**63) <= value < 2 ** (64 - code.islower()):
            assert received(value, ctype) == value % 2**64
        else:
            with pytest.raises(OverflowError, match="does not fit"):
                launch(((value,), (ctype,)))


def test_a_ctypes_value_arrives_as_the_type_that_is_named(received):
    class Doubled(ctypes.c_int):
        value = 14

    for value in (
        ctypes.c_byte(-3),
        ctypes.c_ushort(65535),
        ctypes.c_int64(-(2**63)),
        ctypes.c_float(1.5),
        ctypes.c_double(0.1),
    ):
        assert received(value, type(value), value._type_.replace("l", "q")) == value.value
    assert received(ctypes.c_bool.from_buffer_copy(b"\x02"), ctypes.c_bool, "B") == 1
    assert received(ctypes.c_byte(-3), ctypes.c_int64, "q") == -3
    assert received(ctypes.c_float(1.5), ctypes.c_double, "d") == 1.5
    assert received(Doubled(7), ctypes.c_int, "i") == 14


def test_pointers_arrive_as_their_value(received):
    cell = ctypes.c_uint64(5)
    node = driver.CUDA_MEM_FREE_NODE_PARAMS(dptr=4096)
    for pointer in (4096, np.intp(4096), driver.CUdeviceptr(4096), ctypes.c_void_p(4096), node.dptr):
        assert received(pointer, ctypes.c_void_p) == 4096
    for null in (0, None, ctypes.c_void_p(0)):
        assert received(null, ctypes.c_void_p) == 0
    assert received(driver.CUdeviceptr(_ptr=ctypes.addressof(cell)), ctypes.c_void_p) == ctypes.addressof(cell)


def test_characters_and_numpy_scalars_arrive_by_value(received):
    assert received(b"a", ctypes.c_char, "B") == 97
    assert received("é", ctypes.c_wchar, "I") == 233
    assert received(np.float16(1.5), None, "e") == 1.5


@pytest.mark.parametrize(
    "arguments",
    [
        ((1,), ()),
        ((1,), (None,)),
        ((1,), (int,)),
        ((1.5,), (ctypes.c_int,)),
        (("1",), (ctypes.c_float,)),
        ((np.zeros(1, np.int64),), (ctypes.c_void_p,)),
        ((np.zeros(4),), (None,)),
        (),
        "x",
        (1, 2),
    ],
)
def test_what_has_no_meaning_is_refused(arguments):
    with pytest.raises(TypeError, match=r"cuLaunchKernel\(\) argument 'kernelParams'"):
        launch(arguments)


def test_packed_arguments_pass_untouched(fake_driver):
    pointers = np.array([1, 2], np.uint64)
    with fake_driver.answering() as calls:
        for arguments in (None, 0, pointers, pointers.ctypes.data):
            launch(arguments)
    assert [call["kernelParams"] for call in calls] == [0, 0, pointers.ctypes.data, pointers.ctypes.data]


def test_thousands_of_arguments_arrive_in_order(fake_driver):
    seen = []
    with fake_driver.answering(
        lambda call: seen.extend(ctypes.c_int.from_address(a).value for a in call.numbers("kernelParams", 4096))
    ):
        launch([range(4096), [ctypes.c_int] * 4096])
    assert seen == list(range(4096))
