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
