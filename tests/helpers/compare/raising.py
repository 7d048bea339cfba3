"""Scenarios for a module of the raising dialect: its names, layouts and members, and a call of every function."""

import ctypes
import inspect
import re

import fake

from generator.parse.ctype import Pointer, is_const

from . import members_of, status
from .status import COUNT, ITEMS, load


def public(module):
    return {name: value for name, value in vars(module).items() if name[0] != "_"}


def functions_of(module):
    return {name: value for name, value in public(module).items() if inspect.isroutine(value)}


def structs_of(module):
    return {name: cls for name, cls in public(module).items() if isinstance(cls, type) and hasattr(cls, "ptr")}


def visible_members(cls):
    return [name for name in members_of(cls) if name[0] != "_" and name != "ptr"]


def describe(value):
    """Plain data that is equal on both sides if the values have the same type and contents."""
    name = type(value).__name__
    if isinstance(value, tuple | list):
        return name, [describe(item) for item in value]
    if value is None or isinstance(value, str | bytes) or name == "int":
        return value
    if isinstance(value, int | float):
        return name, repr(value + 0)
    if hasattr(value, "ptr"):
        return name if name in structs_of(inspect.getmodule(type(value))) else "struct", bytes_of(value)
    if name == "ndarray":
        return name, layout(value.dtype), value.shape, value.tobytes()
    view = memoryview(value)
    return "view", view.itemsize, view.tolist()


def bytes_of(struct):
    """The reference's arrays of unions have no buffer, but keep a NumPy array."""
    data = getattr(struct, "_data", None)
    return bytes(memoryview(struct)) if data is None else data.tobytes()


def outcome(action, /, *arguments, **keywords):
    """What a call returns, described, or the class and status of what it raises."""
    try:
        result = action(*arguments, **keywords)
    except Exception as error:
        return f"raises {type(error).__name__}", getattr(error, "status", None)
    return describe(result)


def layout(dtype):
    if dtype.names is not None:
        return dtype.itemsize, {name: (dtype.fields[name][1], layout(dtype[name])) for name in dtype.names}
    return (layout(dtype.subdtype[0]), dtype.subdtype[1]) if dtype.subdtype else dtype.str


def surface(name):
    import numpy

    found = {}
    for key, value in public(load(name)).items():
        if key.endswith("_dtype"):
            found[key] = layout(numpy.dtype(value))
        elif inspect.isroutine(value):
            found[key] = [(item.name, item.default) for item in inspect.signature(value).parameters.values()]
        elif not isinstance(value, type):
            found[key] = value if isinstance(value, int | str | bytes) else type(value).__name__
        elif issubclass(value, int):
            found[key] = {label: (member.name, int(member)) for label, member in value.__members__.items()}
        elif issubclass(value, Exception):
            found[key] = [base.__name__ for base in value.__mro__ if base.__module__ == value.__module__]
        else:
            found[key] = visible_members(value), hasattr(value, "__len__"), len(bytes_of(value()))
    return found


def another(value, number):
    """A value of the same kind as one that a member read as."""
    if isinstance(value, bytes | str):
        text = (f"{number:02}" * len(value))[: len(value)] or "text"
        return text if isinstance(value, str) else text.encode()
    if isinstance(value, int | float):
        return number + 0.5 if isinstance(value, float) else number
    return [another(item, number + index % 20) for index, item in enumerate(value.tolist())]


def leaves(struct, path=(), left_out=()):
    """The paths to every member that is not itself a struct, through the first item of an array of them."""
    for name in sorted({*visible_members(type(struct))} - {*left_out}):
        value = getattr(struct, name)
        if not hasattr(value, "ptr"):
            yield (*path, name)
        elif not hasattr(value, "__len__") or len(value):
            yield from leaves(value[0] if hasattr(value, "__len__") else value, (*path, name))


def parent_of(struct, path):
    for name in path[:-1]:
        struct = getattr(struct, name)
        struct = struct[0] if hasattr(struct, "__len__") else struct
    return struct


def every_member(name, left_out=()):
    """Writes each member of each struct alone, and notes the struct's bytes and what the member reads as."""
    found = {}
    for key, cls in structs_of(load(name)).items():
        for path in leaves(cls(), left_out=left_out):
            root = cls()
            parent = parent_of(root, path)
            before = outcome(getattr, parent, path[-1])
            written = outcome(setattr, parent, path[-1], another(getattr(parent, path[-1]), 11 + len(path[-1])))
            found[(key, *path)] = before, written, bytes_of(root), outcome(getattr, parent, path[-1])
    return found


def plain(name):
    """What a C name and its Python name have in common."""
    return name.replace("_", "").lower()


def plan(name):
    """Each function's parameters, with the C type that the reference declares, or ''. Only its side can run this."""
    found = {}
    for key, function in functions_of(load(name)).items():
        declared = (function.__doc__ or "").partition("\n")[0]
        types = {item: ctype for ctype, item in re.findall(r"[(,] ?([\w ]+) (\w+)(?=[,)=])", declared)}
        found[key] = {item: types.get(item, "") for item in inspect.signature(function).parameters}
    return found


class Address(int):
    """Of memory that lasts as long as this int."""

    @classmethod
    def of(cls, data):
        memory = ctypes.create_string_buffer(bytes(data))
        self = cls(ctypes.addressof(memory))
        self.memory = memory
        return self


class Values:
    """Makes Python values for C types. Every number differs, so that one in the wrong place shows."""

    def __init__(self, module, library):
        self.fake, self.header, self.serial = library, library.header, 10
        self.classes = {plain(name): cls for name, cls in structs_of(module).items()}

    def number(self):
        self.serial = self.serial % 100 + 1
        return self.serial

    def class_of(self, ctype):
        """The class whose name is the longest ending of one of the record's typedefs."""
        record = self.header.record_of(ctype)
        names = [name for name, item in self.header.typedefs.items() if self.header.record_of(item.type) is record]
        endings = [plain(name.removesuffix("_t"))[start:] for name in names for start in range(8)]
        return next(
            (self.classes[item] for item in sorted(endings, key=len, reverse=True) if item in self.classes), None
        )

    def struct(self, cls):
        """Counts stay zero, so that no pointer is followed, and so does what selects a union's member."""
        struct = cls()
        for path in leaves(struct):
            parent, name = parent_of(struct, path), path[-1]
            if type(getattr(parent, name)) is int and not re.search(r"^num_|count|^size_$|version", name):
                setattr(parent, name, self.number())
        return struct

    def of(self, ctype):
        if enum := self.header.enum_of(ctype):
            names = [name for name in enum.enumerators if not re.search("_(MAX|NUM_OPTIONS)$", name)]
            return self.fake.numbers[names[self.number() % len(names)]]
        if self.header.record_of(ctype):
            return self.struct(self.class_of(ctype))
        return self.number() + (0.5 if self.header.builtin_of(ctype) in ("float", "double") else 0)

    def argument(self, parameter, declared):
        ctype = parameter.type
        if self.header.record_of(ctype) and declared == "intptr_t":
            return Address.of(bytes(self.fake.sizeof(ctype)))
        if not isinstance(ctype, Pointer) or self.header.callback_of(ctype):
            return ITEMS if COUNT.fullmatch(parameter.name) else self.of(ctype)
        if declared == "intptr_t":
            return Address.of(bytes(4096))
        if declared not in ("", "bytes", "str"):
            return self.of(ctype.target)
        builtin = self.header.builtin_of(ctype.target)
        if builtin == "char" and is_const(ctype.target):
            return b"text %d" % self.number()
        if builtin in ("void", "char"):
            return bytearray(b"%d" % self.number() * 64 + b"\0")
        if self.header.record_of(ctype.target):
            cls = self.class_of(ctype.target)
            if not hasattr(cls, "__len__"):
                return self.struct(cls)
            return cls.from_buffer(b"".join(bytes_of(self.struct(cls)) for _ in range(ITEMS)))
        is_text = isinstance(ctype.target, Pointer)
        return [b"item %d" % self.number() if is_text else self.of(ctype.target) for _ in range(ITEMS)]


class Recorder(status.Recorder):
    """Notes every call that one Python call makes.

    `lists` has the C names of the outputs that are arrays. Or it maps names to a `fill(call, name)` of their own.
    """

    def __init__(self, library, given, lists, code):
        super().__init__(library, given, lists, code)
        self.calls = []

    def __call__(self, call):
        answer = super().__call__(call)
        self.calls.append(self.received)
        return answer

    def serve(self, call, parameter):
        name, ctype, value = parameter.name, parameter.type, self.given.get(parameter.name)
        if isinstance(value, Address) and not self.header.record_of(ctype):
            return "the address given" if call[name] == value else call.read(name) == value.to_bytes(8, "little")
        if isinstance(ctype, Pointer) and hasattr(value, "ptr"):
            return ctypes.string_at(call[name], len(bytes_of(value)))
        if hasattr(value, "tobytes"):
            return ctypes.string_at(call[name], value.nbytes)
        if isinstance(value, tuple):
            addresses = call.numbers(name, len(value[0]))
            return [ctypes.string_at(at, ctypes.sizeof(cls)) for at, cls in zip(addresses, value[1], strict=True)]
        if isinstance(value, str):
            return ctypes.string_at(call[name])
        if isinstance(self.lists, dict) and name in self.lists:
            return self.lists[name](call, name)
        return super().serve(call, parameter)


def declaration_of(header, function, c_names):
    """The prototype whose name is the function's, behind a prefix."""
    if function in c_names:
        return header.functions[c_names[function]]
    names = [
        name for name in header.functions if re.fullmatch(rf"(cu|cuda|cufile|nv[a-z]+?){plain(function)}", plain(name))
    ]
    return header.functions[min(names, key=len)]


def every_call(name, library, plans, specials, lists=None, c_names=None):
    """Calls each function by position, by keyword, and so that it fails.

    `specials(module)` maps functions to one or more dicts of arguments by Python name; `lists` maps them to what
    a Recorder takes under that name; `c_names` has the prototypes that a function's name does not suggest.
    """
    stand_in, module = fake.load(library), load(name)
    special_arguments, found = specials(module), {}
    for key, declared in plans.items():
        prototype = declaration_of(stand_in.header, key, c_names or {})
        parameters = {plain(item.name): item for item in prototype.signature.parameters}
        for index, special in enumerate(special_arguments.get(key, [{}])):
            for way, code in (("position", 0), ("keyword", 0), ("failure", 1)):
                values = Values(module, stand_in)
                keywords = {
                    item: special[item] if item in special else values.argument(parameters[plain(item)], ctype)
                    for item, ctype in declared.items()
                }
                given = {parameters[plain(item)].name: keywords[item] for item in keywords if plain(item) in parameters}
                recorder, function = Recorder(stand_in, given, (lists or {}).get(key, ()), code), getattr(module, key)
                with stand_in.answering(recorder):
                    result = (
                        outcome(function, **keywords) if way == "keyword" else outcome(function, *keywords.values())
                    )
                # culean goes on to ask the library for its words about a failure.
                found[key, index, way] = {"received": recorder.calls[: 1 if code else None], "result": result}
    return found
