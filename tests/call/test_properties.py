"""Every function, member and enum, given right and wrong values, on fakes that touch all that they are told to."""

import pytest
from compare import run
from stress import calls, members

from generator.parse.rules import libraries

EXAMPLES = 3


@pytest.mark.parametrize("library", libraries())
def test_every_function_makes_the_right_call_or_refuses(library):
    assert run("culean", calls.every_function, library, EXAMPLES) == []


@pytest.mark.parametrize("library", libraries())
def test_every_class_stores_what_it_is_given_or_refuses(library):
    assert run("culean", members.every_class, library, EXAMPLES) == []
