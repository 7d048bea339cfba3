"""Values have the types that the stubs give them. stubtest compares names and signatures, and sees none of this."""

import compare
import pytest
from stubs import generated_modules
from stubs.values import call_everything, has_type, load, readings, refused_assignments

from generator.parse.rules import Rules, libraries

MODULES = [(library, module) for library in libraries() for module in Rules(library).modules]


@pytest.mark.parametrize(("library", "name"), MODULES)
def test_functions_take_and_give_what_the_stubs_say(library, name):
    count, succeeded, wrong = compare.run("culean", call_everything, library, name)
    assert wrong == []
    # cudla refuses the example of a mode, and is asked to give up two handles that are the same number.
    assert succeeded > 0.9 * count or (name, succeeded) == ("cudla", 12)


@pytest.mark.parametrize("name", generated_modules())
def test_members_read_as_the_stubs_say(name):
    wrong = [
        (where, value) for where, value, annotation in readings(name) if not has_type(value, annotation, load(name))
    ]
    assert wrong == []


def test_members_take_what_the_stubs_say():
    counts, refused = zip(*map(refused_assignments, generated_modules()), strict=True)
    assert [error for errors in refused for error in errors] == []
    assert sum(counts) > 2000


def test_the_comparison_sees_members_and_tells_types_apart():
    found = {where: (value, annotation) for where, value, annotation in readings("driver")}
    stream, annotation = found["CUlaunchConfig_st.hStream"]
    assert has_type(stream, annotation, load("driver"))
    assert not has_type(int(stream), annotation, load("driver"))
