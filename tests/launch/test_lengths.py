"""Lengths, alignments and small element types in a signature."""

import contextlib

import pytest
from culean._launch import parse_signature
from culean._types import parsed, text_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from launch_support import (
    ADDRESS,
    Buffer,
    Capsule,
    Cupy,
    Exchange,
    FlaggedCupy,
    Interface,
    Torch,
    install_libraries,
    modelled,
)

repeatable = settings(
    max_examples=300, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def model(fake_driver, monkeypatch):
    install_libraries(monkeypatch)
    with modelled(fake_driver) as created:
        yield created


@pytest.mark.parametrize("cls", [Exchange, Torch, Cupy, FlaggedCupy, Interface, Capsule])
def test_an_array_that_is_too_short_is_refused(model, cls):
    kernel = model.kernel("x: const *f32[rows * (n + 1)], *void[2*n], n: i32, rows: u8", 8, 8, 4, 1)
    kernel(1, 1, cls(shape=(2, 6)), cls("f2", (5,)), 5, 2)
    assert model.launches[-1].numbers == [ADDRESS, ADDRESS, 5, 2]
    message = r"work\(\): argument 1 \(x: const \*f32\[rows \* \(n \+ 1\)\]\): expected at least 12 elements, got 11"
    with pytest.raises(ValueError, match=message):
        kernel(1, 1, cls(shape=(11,)), None, 5, 2)
    with pytest.raises(ValueError, match=r"argument 2 .* at least 10 bytes, got 8"):
        kernel(1, 1, None, cls("f2", (2, 2)), 5, 2)
    with pytest.raises(ValueError, match="its length needs n, which is -1"):
        kernel(1, 1, cls(), None, -1, 0)
    assert len(model.launches) == 1


def test_a_buffer_has_as_many_elements_as_fit_and_an_address_is_taken_on_trust(model):
    kernel = model.kernel("*f64[n], n: u64")
    for argument, count in (Buffer("i1", (17,)), 2), (ADDRESS, 2**60), (None, 5), (Exchange("f8", (0,)), 0):
        kernel(1, 1, argument, count)
    for argument, count in (Buffer("i1", (23,)), 3), (Exchange("f8"), 2**63), (Exchange("f8", (3, 0)), 1):
        with pytest.raises(ValueError, match="expected at least"):
            kernel(1, 1, argument, count)


@pytest.mark.parametrize(
    ("name", "element", "count"), [("f4e2m1", (17, 4, 2), 8), ("f4e2m1", (17, 4, 1), 4), ("f8e8m0", (14, 8, 1), 4)]
)
def test_small_floats_are_counted_by_value(model, name, element, count):
    kernel = model.kernel(f"*{name}[n], n: u64")
    kernel(1, 1, Exchange("u1", element=element), count)
    with pytest.raises(ValueError, match=f"got {count}$"):
        kernel(1, 1, Exchange("u1", element=element), count + 1)
    with pytest.raises(TypeError, match=f"array of {name}, got one of u8"):
        kernel(1, 1, Exchange("u1"), 0)


def test_four_bit_floats_that_have_a_byte_each_are_not_packed_ones(model):
    with pytest.raises(TypeError, match="another type"):
        model.kernel("*f4e2m1")(1, 1, Capsule("u1", element=(17, 4, 1), flags=4))


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("*f32[m], n: i32", "one integer parameter, got 'm'"),
        ("*f32[n], n: f32", "one integer parameter, got 'n'"),
        ("*f32[n], n: i32, n: i32", "one integer parameter, got 'n'"),
        ("*f32[], i32", "one integer parameter, got ']'"),
        ("*f32[n - 1], n: i32", "'\\*' or '\\]', got '-'"),
        ("*f32[(2], i32", "or '\\)', got '\\]'"),
        ("*f32[2", "'\\]', got the end"),
        ("f32[2]", "a comma, got '\\['"),
        ("*f32 aligned 12", "a power of two, got '12'"),
        (f"*f32[{'(' * 100_000}]", "at most 63"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_length_says_what_is_wrong(signature, message):
    with pytest.raises(ValueError, match=f"parameter 1 of the signature: .*{message}"):
        parse_signature(signature)


expressions = st.recursive(
    st.sampled_from("abc") | st.integers(0, 10**12).map(str),
    lambda inner: st.builds(str.format, st.sampled_from(["{}+{}", "{} * {}", "({}+ {})", "( {})"]), inner, inner),
    max_leaves=8,
).filter(lambda text: len(text) < 63)


@repeatable
@given(expressions, st.integers(0, 255), st.integers(0, 2**31 - 1), st.integers(0, 2**64 - 1))
def test_a_length_is_what_python_makes_of_it(model, expression, a, b, c):
    kernel, needed = model.kernel(f"a: u8, *u8[{expression}], b: i32, c: u64", 1, 8, 4, 8), eval(expression, locals())
    if needed < 2**59:
        kernel(1, 1, a, Exchange("u1", (needed,)), b, c)
    if needed:
        with pytest.raises(ValueError, match="expected at least"):
            kernel(1, 1, a, Exchange("u1", (min(needed - 1, 2**59),)), b, c)


TOKENS = (
    "x n : , * + ( ) [ ] const strided aligned f32 i32 u64 void struct f4e2m1 0 16 99999999999999999999 é \0".split()
)
starts = st.sampled_from(["", "n: i32, x: const *f32", "n: u8, *void[", "*f16[2 * "])


@settings(repeatable, max_examples=5000)
@given(starts, st.lists(st.sampled_from(TOKENS), max_size=8).map(" ".join) | st.text(max_size=8))
def test_any_text_is_refused_or_parses_as_its_own_spelling_does(start, rest):
    parameters = []
    with contextlib.suppress(ValueError):
        parameters = parsed(start + rest)
    assert parsed(text_of(parameters)) == parameters
