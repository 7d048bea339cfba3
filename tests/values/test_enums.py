import copy
import ctypes
import functools
import pickle

import pytest
from cuda.bindings import driver
from cuda.bindings._internal._fast_enum import FastEnum, FastEnumMetaclass

Result = driver.CUresult


def test_a_member_is_an_int_with_a_name_a_value_and_its_own_doc():
    member = Result.CUDA_ERROR_NOT_READY
    assert (member, member.name, member.value, type(member.value)) == (600, "CUDA_ERROR_NOT_READY", 600, int)
    assert repr(member) == str(member) == f"{member}" == "<CUresult.CUDA_ERROR_NOT_READY: 600>"
    assert len({member.__doc__, Result.CUDA_SUCCESS.__doc__, Result.__doc__, None}) == 4


def test_members_are_found_by_value_and_by_name():
    assert Result(600) is Result(value=600) is Result["CUDA_ERROR_NOT_READY"] is Result.CUDA_ERROR_NOT_READY
    assert (600 in Result, 12345 in Result, "x" in Result, [] in Result) == (True, False, False, False)
    with pytest.raises(ValueError, match="12345 is not a valid CUresult"):
        Result(12345)
    with pytest.raises(KeyError):
        Result["x"]


def test_aliases_share_the_first_member_and_are_listed_once():
    kind = driver.CUmemLocationType
    assert kind.CU_MEM_LOCATION_TYPE_NONE is kind.CU_MEM_LOCATION_TYPE_INVALID
    assert kind(0).name == "CU_MEM_LOCATION_TYPE_INVALID"
    assert len(kind) == len(list(kind)) == len(kind.__members__) - 1


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_copies_and_pickles_are_the_same_object(protocol):
    member = driver.CUshared_carveout.CU_SHAREDMEM_CARVEOUT_DEFAULT
    assert pickle.loads(pickle.dumps(member, protocol)) is copy.deepcopy(member) is member


def test_classes_work_in_annotations_match_and_dispatch():
    assert isinstance(Result(1), Result | driver.CUlimit)
    match Result(2):
        case Result.CUDA_ERROR_OUT_OF_MEMORY:
            pass
        case other:
            pytest.fail(repr(other))
    describe = functools.singledispatch(lambda _: "other")
    describe.register(FastEnum, lambda _: "member")
    describe.register(FastEnumMetaclass, lambda _: "class")
    assert list(map(describe, (Result(0), Result, 0))) == ["member", "class", "other"]


def test_a_class_body_makes_members_of_values_and_pairs():
    class Colour(FastEnum):
        """Colours."""

        RED = 1
        BLUE = (2**64 - 1, "Like the sky.")
        CRIMSON = Result(1)

        def shout(self):
            return self.name + "!"

    assert [(item.name, item.value) for item in Colour] == [("RED", 1), ("BLUE", 2**64 - 1)]
    assert Colour.CRIMSON is Colour(1)
    assert (Colour.BLUE.__doc__, Colour.__doc__, Colour.RED.shout()) == ("Like the sky.", "Colours.", "RED!")


def test_a_member_beyond_64_bits_is_refused():
    with pytest.raises(OverflowError):
        FastEnumMetaclass("Wide", (FastEnum,), {"A": 2**200})


def test_values_from_a_newer_driver_come_back_as_numbers(fake_driver):
    location = driver.CUmemLocation()
    ctypes.c_int.from_address(location.getPtr()).value = 99
    assert location.type == 99
    assert "type : 99" in repr(location)
    with fake_driver.answering(lambda call: 4242):
        assert driver.cuCtxGetCurrent() == (4242, None)
    with fake_driver.answering(lambda call: call.write("captureStatus", 77)):
        assert driver.cuStreamIsCapturing(0) == (0, 77)
