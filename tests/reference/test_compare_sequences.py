"""Whatever NVIDIA's package accepts of structs, handles and enums gives the same value here, or is a listed refusal."""

import os
import re

import pytest
from compare import run, sequences
from compare.sequences import Raised, agree

# CULEAN_SEQUENCES=20000 looks further.
SEEDS = range(int(os.environ.get("CULEAN_SEQUENCES", "1500")))
# The refusals of docs/switching.md, and the lines that may meet each.
REFUSALS = [
    ("OverflowError", r"-1|\d{3}"),  # an integer that would wrap
    ("ValueError", r"\\x00"),  # text after a NUL
    ("TypeError", r"(CUstream|cudaStream_t|CUdevice|CUdeviceptr)\("),  # a handle of an unrelated class
    ("TypeError", r"(fn|Func) = -?[\d.]+$"),  # a float as a function
    ("TypeError", r"= numpy\.array\(\[([a-z][.\[]|type\()"),  # NumPy has made bytes of the structs
    ("TypeError", r"= \[None\]$"),  # the reference takes None's own memory for a struct
]


def first_difference(lines, ours, theirs):
    """A sequence ends where an assignment has not happened on both sides."""
    for number, (line, mine, reference) in enumerate(zip(lines, ours, theirs, strict=True)):
        is_refused = isinstance(mine, Raised) and any(mine == name and re.search(text, line) for name, text in REFUSALS)
        # Digits go into an array of characters as text. The reference has NumPy fill the array with their number.
        if re.search(r"= '\d+'$", lines[number - 1]) and re.fullmatch(r"\[\[(\d+)(, \1)+\]\]", str(reference)):
            return number, None
        if not is_refused and not agree(mine, reference):
            return number, (lines[: number + 1], mine, reference)
        if (is_refused or isinstance(reference, Raised)) and not line.startswith("x ="):
            return number, None
    return len(lines), None


def test_random_sequences_give_the_same_values():
    plans = run("reference", sequences.plan, SEEDS)
    ours = run("culean", sequences.play, {seed: lines for seed, (lines, _) in plans.items()})
    outcomes = {seed: first_difference(lines, ours[seed], theirs) for seed, (lines, theirs) in plans.items()}
    assert {seed: found for seed, (_, found) in outcomes.items() if found} == {}
    assert sum(compared for compared, _ in outcomes.values()) > 6 * len(SEEDS)


@pytest.mark.parametrize(("ours", "theirs"), [(1, 2), (Raised("TypeError"), None), ({"x": 0}, {"x": 1}), ([1], [1, 1])])
def test_a_difference_is_found(ours, theirs):
    assert first_difference(["x = a"], [ours], [theirs])[1]
