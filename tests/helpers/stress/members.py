"""The property of every class: a value is stored as it is, in its own bytes and no others, or cleanly refused."""

import contextlib
import copy
import pickle
import random
import warnings

import numpy as np

from .arguments import Arguments
from .calls import CLEAN, about, examples
from .surface import INTEGERS, surfaces, visible
from .wild import CATALOGUE, number_of, view_of

# NumPy's words for an index or a name that is not there, and a size that no machine has.
_REFUSALS = (*CLEAN, IndexError, KeyError, MemoryError)


def _without(data, surface, struct, member, each):
    """The bytes of the structs, but for those that assigning to the member may change."""
    rest = bytearray(data)
    for changed in [
        member,
        *(item for item in struct.members if item.c_name == member.other and item in surface.offset),
    ]:
        size = 8 if changed.access == "list" else surface.size[changed.type]
        for start in range(surface.offset[changed], len(rest), each):
            rest[start : start + size] = bytes(size)
    return rest


def _check_stored(surface, member, value, found):
    item = member.type
    if member.access in ("value", "view") and item.form in INTEGERS:
        number = 0 if value is None and item.form in ("handle", "address") else number_of(value)
        assert surface.fits(item, number)
        assert (int(found) - number) % 256 ** surface.size[item] == 0
        assert item.either_sign or int(found) == number
    elif member.access == "value" and item.form == "float" and surface.size[item] == 8:
        assert repr(found) == repr(float(value))
    elif member.access == "fixed" and item.form == "bytes":
        view = view_of(value)
        is_bytes = view is not None and view.nbytes <= len(found)
        assert found.startswith(view.tobytes("A") if is_bytes else bytes(number_of(part) % 256 for part in value))
    elif member.access == "fixed" and item.form == "array" and item.item.form == "integer" and value is not None:
        bound = 256 ** surface.size[item.item]
        numbers = [number_of(part) for part in value]
        assert all(surface.fits(item.item, number) for number in numbers)
        assert [int(part) % bound for part in found][: len(numbers)] == [n % bound for n in numbers][: len(found)]


def assign(arguments, struct, member, value, count=1):
    """Returns whether the value was accepted."""
    surface, cls = arguments.surface, arguments.surface.class_of(struct)
    target = arguments.fill(cls(), struct) if count == 1 else cls(count)
    before = bytes(memoryview(target))
    with about(f"{struct.name}.{member.name} of {count} =", value):
        try:
            setattr(target, member.name, value)
        except _REFUSALS:
            assert count != 1 or member.access == "column" or bytes(memoryview(target)) == before
            return False
        each = surface.size[struct]
        assert _without(target, surface, struct, member, each) == _without(before, surface, struct, member, each)
        duplicate, found = copy.copy(target), getattr(target, member.name)
        if count == 1:
            _check_stored(surface, member, value, found[0] if "as_column" in member.flags else found)
        del target, value
        repr((found, duplicate, getattr(duplicate, member.name)))
    return True


def _write_through(value):
    """Tries to change what a member read as."""
    with contextlib.suppress(*_REFUSALS):
        memoryview(value).cast("B")[0] = 1
    for part in value[:1] if isinstance(value, list) else ():
        _write_through(part)


def _check_read_only(arguments, struct):
    cls = arguments.surface.class_of(struct)
    owner = cls()
    before, frozen = bytes(memoryview(owner)), cls.from_ptr(owner.ptr, readonly=True, owner=owner)
    for member in visible(struct):
        with about(f"read-only {struct.name}.{member.name}"):
            _write_through(getattr(frozen, member.name))
            with contextlib.suppress(*CLEAN):
                is_nested = member.type.form == "struct"
                setattr(frozen, member.name, getattr(owner, member.name) if is_nested else arguments.member(member))
                raise AssertionError("it was accepted")
            assert bytes(memoryview(owner)) == before


def _use_struct_class(surface, struct, value):
    cls, number = surface.class_of(struct), number_of(value)
    uses = [cls.from_buffer, cls().__setstate__, lambda data: cls().__setstate__((data, None)), cls().__eq__]
    # An address is the caller's promise, and a large size is served.
    uses += [cls] * (not number or number < 0 or (surface.is_raising and not 1000 < number < 2**50))
    uses += [cls.from_data] if surface.is_raising else []
    if "sequence" in struct.flags:
        items = cls(3)
        uses += [items.__getitem__, lambda key: items[key:], lambda key: items[:key]]
        uses += [lambda key: items.__setitem__(key, cls()), lambda item: items.__setitem__(0, item)]
    for index, use in enumerate(uses):
        with about(f"use {index} of {struct.name} with", value), contextlib.suppress(*_REFUSALS, AttributeError):
            repr(use(value))


def _use_scalar_class(surface, item, value):
    cls, number = surface.class_of(item), number_of(value)
    with about(item.name, value):
        with contextlib.suppress(*CLEAN):
            made = cls(value)
            assert int(made) == number
            assert surface.fits(item, number)
            assert int(pickle.loads(pickle.dumps(made))) == number
        if item.form == "enum" and not isinstance(value, np.ndarray):
            with contextlib.suppress(*CLEAN):
                assert (value in cls) == any(value == member.value for member in cls)
            with contextlib.suppress(KeyError, *CLEAN):
                assert cls[value] is getattr(cls, value)


def _check_enum(surface, item):
    cls = surface.class_of(item)
    for enumerator in (row for row in item.enumerators if not row.releases.until):
        member = cls[enumerator.name]
        assert member is cls(int(member)) is copy.copy(member)
        assert member == surface.fake.numbers.get(enumerator.c_name, member)


def every_class(name, count):
    """Returns the members that refused a right value."""
    warnings.simplefilter("ignore")
    refusing = []
    for surface in surfaces(name):
        right = Arguments(surface, random.Random(0))
        members = [(struct, member) for struct in surface.structs() for member in visible(struct)]
        scalars = [item for item in surface.model.types if item.form in ("enum", "handle") and surface.class_of(item)]
        for struct, member in members:
            if member.access != "column" and not assign(right, struct, member, right.member(member)):
                refusing.append(f"{struct.name}.{member.name}")
        for item in scalars:
            if item.form == "enum":
                _check_enum(surface, item)
        for struct in surface.structs() if surface.is_raising else ():
            _check_read_only(right, struct)
        _meet_catalogue(right, members, scalars)
        for chance, makers in examples(count):
            for struct, member in members:
                items = chance.choice([0, 1, 1, 3]) if "sequence" in struct.flags else 1
                assign(Arguments(surface, chance), struct, member, chance.choice(makers)(), items)
            for struct in surface.structs():
                _use_struct_class(surface, struct, chance.choice(makers)())
            for item in scalars:
                _use_scalar_class(surface, item, chance.choice(makers)())
    return refusing


def _meet_catalogue(arguments, members, scalars):
    """Every wild value meets each shape of member once, in the smallest struct that has it."""
    surface, shapes = arguments.surface, {}
    for struct, member in sorted(members, key=lambda pair: -surface.size[pair[0]]):
        item = member.type.item or member.type
        width = surface.size[item] if item.form in INTEGERS else 0
        shape = member.access, member.type.form, item.form, width, surface.is_signed.get(item), bool(member.length)
        shapes[(*shape, "sequence" in struct.flags)] = struct, member
    for make in CATALOGUE:
        for struct, member in shapes.values():
            for count in (0, 1, 4) if "sequence" in struct.flags else (1,):
                assign(Arguments(surface, arguments.random), struct, member, make(), count)
        for struct in {"sequence" in item.flags: item for item in surface.structs()}.values():
            _use_struct_class(surface, struct, make())
        for item in {(item.form, surface.size[item]): item for item in scalars}.values():
            _use_scalar_class(surface, item, make())
