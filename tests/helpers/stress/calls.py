"""The property of every function: whatever it is given, it makes the right call or raises a clean exception."""

import contextlib
import random
import reprlib
import warnings

from culean._engine import StatusError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from .arguments import Arguments
from .library import Library
from .surface import run_of, slots_of, surfaces
from .wild import CATALOGUE, MAKERS, PlantedError, number_of, view_of

# A buffer that is not contiguous is refused in its exporter's words.
CLEAN = (TypeError, ValueError, OverflowError, BufferError, PlantedError)
# These read or write through an address themselves, so any that they are given must be real.
_READS_ADDRESSES = ("array", "struct", "copies", "buffers", "option_values", "nvml_versioned")
_SHOWN = reprlib.Repr()
_SHOWN.maxlist = _SHOWN.maxdict = 20


def examples(count):
    """The same pairs of a random generator and makers of wild values on every run of the same sources."""
    drawn = []

    @settings(
        max_examples=count + 1, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.integers(0, 2**32), st.lists(MAKERS, min_size=30, max_size=30))
    def draw(seed, makers):
        drawn.append((random.Random(seed + len(drawn)), CATALOGUE + makers))

    draw()
    return drawn[1:]  # the first is all zeros


@contextlib.contextmanager
def about(*what):
    try:
        yield
    except BaseException as error:
        error.add_note(" ".join(item if isinstance(item, str) else _SHOWN.repr(item) for item in what))
        raise


def attempt(arguments, function, values, status=0):
    """Returns whether the call was accepted."""
    surface, library = arguments.surface, Library(arguments, function, values, status)
    with about(function.name, values), surface.fake.answering(library):
        try:
            result = getattr(surface.module, function.name)(*values.values())
        except CLEAN:
            if library.was_called:
                raise
            return False
        except StatusError as error:
            result = error
        repr(result)
        if library.was_called and function.returns == "status":
            found = result.status if isinstance(result, StatusError) else 0 if surface.is_raising else result[0]
            assert found == status
    return True


def is_false_promise(function, parameter, value):
    is_read = parameter.kind.key in _READS_ADDRESSES or (
        run_of(function) == "cl_driver_dump_logs" and parameter.kind.key
    )
    is_read = is_read or (
        parameter.kind.key and parameter.c_name in slots_of(function)[:1] and "callback" not in parameter.kind.key
    )
    is_read = is_read or any(
        f"*{parameter.c_name}" in item.length for item in function.parameters if parameter.kind.key == "buffer"
    )
    number = number_of(value) if view_of(value) is None else None
    return is_read and bool(number) and -(2**63) <= number < 2**64 and (number > 0 or "raises" in function.flags)


def with_wild_argument(arguments, function, parameter, value):
    if not is_false_promise(function, parameter, value):
        attempt(arguments, function, arguments.of(function) | {parameter.c_name: value})


def spoil(arguments, function, value):
    """One call with one thing wrong: a member of a struct, an item of a list, or a whole argument."""
    values, choice = arguments.of(function), arguments.random.choice
    lists = [name for name, item in values.items() if isinstance(item, list | tuple) and item]
    way = choice(["argument"] + ["member"] * 2 * bool(arguments.places) + ["item", "meddle"] * bool(lists))
    if way == "argument":
        parameter = choice(function.arguments)
        if is_false_promise(function, parameter, value):
            return
        values[parameter.c_name] = value
    elif way == "member":
        with contextlib.suppress(*CLEAN, IndexError):
            arguments.assign(*choice(arguments.places), value)
    elif way == "meddle":
        name = choice(lists)
        values[name] = arguments.meddling(values[name])
    else:
        name = choice(lists)
        items = values[name] = list(values[name])
        items[arguments.random.randrange(len(items))] = value
    del value
    arguments.places.clear()
    attempt(arguments, function, values)


def _shape(function, parameter):
    return parameter.kind.key, parameter.type, frozenset(parameter.flags), bool(parameter.length), run_of(function)


def every_function(name, count):
    """Returns the names of the functions that refused right arguments."""
    warnings.simplefilter("ignore")
    refusing = []
    for surface in surfaces(name):
        functions, chance = surface.model.functions, random.Random(0)
        for function in functions:
            arguments = Arguments(surface, chance)
            if not attempt(arguments, function, arguments.of(function)):
                refusing.append(function.name)
        # The whole catalogue meets each shape of parameter once, in the function with the fewest arguments.
        by_size = sorted(functions, key=lambda item: -len(item.arguments))
        for function, parameter in {_shape(f, p): (f, p) for f in by_size for p in f.arguments}.values():
            for make in CATALOGUE:
                with_wild_argument(Arguments(surface, chance), function, parameter, make())
        for chance, makers in examples(count):
            for function in functions:
                has_sizes = any(item.length or item.type.form == "struct" for item in function.parameters)
                for _ in range(3 if has_sizes else 1):
                    arguments = Arguments(surface, chance, is_careless=True)
                    attempt(arguments, function, arguments.of(function), chance.choice([0, 0, 0, 1, 4321]))
                    if function.arguments:
                        spoil(Arguments(surface, chance), function, chance.choice(makers)())
    return refusing
