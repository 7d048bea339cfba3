"""Unusual uses of the classes."""


import pytest
from cuda.bindings import driver


def test_a_class_cannot_be_two_structs():
    with pytest.raises(TypeError, match="out conflict"):
        type("Both", (driver.CUuuid, driver.CUipcMemHandle), {})


def test_a_subclass_cannot_become_that_of_a_larger_struct():
    small, large = (type("Mine", (base,), {}) for base in (driver.CUuuid, driver.CUipcMemHandle))
    with pytest.raises(TypeError, match="layout differs"):
        small().__class__ = large
