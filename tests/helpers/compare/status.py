"""Scenarios for a module of the status dialect: its names, its structs, and a call of every function."""

import ctypes
import importlib
import inspect
import re

import fake
from fake.build import FUNCTION_POINTERS

from generator.parse.ctype import Array, Pointer, is_const

from . import describe, members_of, outcome

ITEMS = 3
COUNT = re.compile(r"num[A-Z]\w*|nb[A-Z]\w*|\w*[cC]ount|len|size|numbytes|tensorRank")
RENAMED = {"typename": "type", "length": "len", "pformat": "format", "input_": "input", "from_": "from"}
TEXT = ctypes.create_string_buffer(b"from the library")


def load(name):
    return importlib.import_module(f"cuda.bindings.{name}")


def public(module):
    imported = ("Any", "Optional", "ctypes", "cuda", "cudaBindingsDriverGlobal", "cudaBindingsRuntimeGlobal")
    return {name: value for name, value in vars(module).items() if name[0] != "_" and name not in imported}


def functions_of(module):
    return {n: v for n, v in public(module).items() if callable(v) and not isinstance(v, type) and n != "sizeof"}


def surface(name):
    module, found = load(name), {}
    for key, value in public(module).items():
        if not isinstance(value, type):
            parameters = inspect.signature(value).parameters.values() if callable(value) else None
            found[key] = value if parameters is None else [(item.name, item.default) for item in parameters]
        elif issubclass(value, int):
            found[key] = [(label, member.name, int(member)) for label, member in value.__members__.items()]
        else:
            bases = [
                base.__name__
                for base in value.__mro__[1:]
                if base.__module__ in (module.__name__, "cuda.bindings.driver")
            ]
            # The reference has no size for a struct that is defined inside another.
            is_inner = key.startswith(("anon_", "CUstreamMemOp"))
            size = None if is_inner else outcome(module.sizeof, value)
            found[key] = {"members": members_of(value), "bases": bases, "size": size}
    return found


class Values:
    """Makes Python values for C types. Every number differs, so that one in the wrong place shows."""

    def __init__(self, module, library):
        self.module, self.fake, self.header, self.serial = module, library, library.header, 10

    def number(self):
        self.serial = self.serial % 100 + 1
        return self.serial

    def of(self, ctype):
        cls = getattr(self.module, getattr(ctype, "name", "").split(" ")[-1] or "?", None)
        if self.header.enum_of(ctype):
            members = [member for member in cls if not re.search("_(MAX|NUM_OPTIONS)$", member.name)]
            return members[self.number() % len(members)]
        if record := self.header.record_of(ctype):
            return self.filled(cls(), record)
        if self.header.builtin_of(ctype) in ("float", "double"):
            return self.number() + 0.5
        return cls(self.number()) if cls else self.number()

    def filled(self, struct, record):
        """Sets what can be set without a pointer to this process's memory, and so without a count."""
        for member, _ in self.header.flat_members(record):
            resolved = self.header.resolve(member.type)
            is_list = isinstance(resolved, Pointer) and not self.header.is_opaque(member.type)
            if member.name not in members_of(type(struct)) or COUNT.fullmatch(member.name):
                continue
            if inner := self.header.record_of(member.type):
                self.filled(getattr(struct, member.name), inner)
            elif not isinstance(resolved, Array) and not (
                is_list and self.header.builtin_of(resolved.target) != "void"
            ):
                value = self.of(member.type)
                # No host memory lies in the first 64 KiB.
                setattr(struct, member.name, value << 16 if member.name.endswith("Host") else value)
        return struct

    def argument(self, parameter, is_list):
        ctype = parameter.type
        if parameter.name in FUNCTION_POINTERS:
            return self.number()
        if not isinstance(ctype, Pointer) or self.header.callback_of(ctype):
            return ITEMS if COUNT.fullmatch(parameter.name) else self.of(ctype)
        if is_list:
            is_text = isinstance(ctype.target, Pointer)
            return [b"item %d" % self.number() if is_text else self.of(ctype.target) for _ in range(ITEMS)]
        builtin = self.header.builtin_of(ctype.target)
        if builtin == "char" and is_const(ctype.target):
            return b"text %d" % self.number()
        if builtin in ("void", "char"):
            return bytearray(b"%d" % self.number() * 64 + b"\0")
        if isinstance(ctype.target, Pointer):
            return 0
        return ITEMS if COUNT.fullmatch(parameter.name) and builtin else self.of(ctype.target)


def plan(name):
    """Which parameters the reference takes and gives as lists. Only its side can run this."""
    found = {}
    for key, function in functions_of(load(name)).items():
        taken = [
            item.name for item in inspect.signature(function).parameters.values() if "tuple" in str(item.annotation)
        ]
        given = re.findall(r"^\s*(\w+) : [Ll]ist\[", (function.__doc__ or "").partition("Returns\n")[2], re.MULTILINE)
        found[key] = {RENAMED.get(item, item) for item in taken + given}
    return found


class Recorder:
    """Notes what a call received and fills its outputs. `given` maps C names to the Python arguments."""

    def __init__(self, library, given, lists, status=0):
        self.fake, self.header, self.given, self.lists, self.status = library, library.header, given, lists, status
        self.received, self.alive = [], []

    def __call__(self, call):
        self.received = [call.symbol, [self.serve(call, parameter) for parameter in call.parameters]]
        result = self.fake.signatures[call.symbol].result
        return ctypes.addressof(TEXT) if isinstance(result, Pointer) else self.status

    def serve(self, call, parameter):
        name, ctype = parameter.name, parameter.type
        if (
            not isinstance(ctype, Pointer)
            or self.header.callback_of(ctype)
            or name in FUNCTION_POINTERS
            or not call[name]
        ):
            return call.raw(name)
        value = self.given.get(name)
        if name not in self.given:
            return self.fill(call, parameter)
        if isinstance(value, bytes | bytearray):
            return ctypes.string_at(call[name])
        if isinstance(value, list) and self.header.builtin_of(getattr(ctype.target, "target", ctype)) == "char":
            return [ctypes.string_at(address) for address in call.numbers(name, len(value))]
        if self.header.builtin_of(ctype.target) == "void":
            return call.raw(name) if call[name] == value else ctypes.string_at(call[name], 1)
        return call.read(name, len(value) if isinstance(value, list) else 1)

    def pattern(self, ctype, seed):
        """Bytes for one output. A struct gets them only in members that are not pointers or counts."""
        size, record = self.fake.sizeof(ctype), self.header.record_of(ctype)
        if enum := self.header.enum_of(ctype):
            return self.fake.numbers[list(enum.enumerators)[min(1, len(enum.enumerators) - 1)]].to_bytes(size, "little")
        data = bytearray(size) if record else bytes((seed + index) % 61 + 1 for index in range(size))
        for member, _ in self.header.flat_members(record) if record else ():
            is_list = isinstance(member.type, Pointer) and self.header.builtin_of(member.type.target) != "void"
            if not is_list and not COUNT.fullmatch(member.name):
                offset = self.fake.numbers[f"offsetof({record.spelling}, {member.name})"]
                part = self.pattern(member.type, seed + offset)
                data[offset : offset + len(part)] = part
        return bytes(data)

    def fill(self, call, parameter):
        name, target = parameter.name, parameter.type.target
        seed = len(name)
        if self.header.builtin_of(target) in ("void", "char"):
            call.write(name, b"\1" if self.header.builtin_of(target) == "void" else b"ok\0")
        elif isinstance(target, Pointer) and self.header.builtin_of(target.target) == "char":
            call.write(name, ctypes.addressof(TEXT))
        elif isinstance(target, Pointer) and name in self.lists:
            if self.header.builtin_of(target.target) == "void":
                for address in call.numbers(name, ITEMS):
                    ctypes.memset(address, 1, 1)
            else:
                data = b"".join(self.pattern(target.target, seed + index) for index in range(ITEMS))
                self.alive.append(ctypes.create_string_buffer(data))
                call.write(name, ctypes.addressof(self.alive[-1]))
        elif COUNT.fullmatch(name) or name.endswith(("Size", "SizeRet")) or name == "numArchs":
            call.write(name, ITEMS)
        else:
            call.write(name, *(self.pattern(target, seed + i) for i in range(ITEMS if name in self.lists else 1)))
        return "output"


def arguments_for(values, function, lists, special):
    """The keyword arguments of a call, and the same by C name. `special` has those that no type suggests."""
    header, name = values.header, function.__name__
    declared = next((key for key, alias in header.aliases.items() if alias == name), name)
    parameters = {item.name: item for item in header.functions[declared].signature.parameters}
    keywords, given = {}, {}
    for keyword in inspect.signature(function).parameters:
        c_name = keyword if keyword in parameters else RENAMED.get(keyword, "bytes")
        value = special[c_name] if c_name in special else values.argument(parameters[c_name], c_name in lists)
        keywords[keyword] = given[c_name] = value
    return keywords, given


def every_call(name, library, plans, specials, skip=()):
    """Calls each function by position, by keyword, and so that it fails. `specials(module)` maps functions to
    one or more dicts of arguments."""
    stand_in, module = fake.load(library), load(name)
    special_arguments, found = specials(module), {}
    for key, function in functions_of(module).items():
        for index, special in enumerate(() if key in skip or key not in plans else special_arguments.get(key, [{}])):
            for way, status in (("position", 0), ("keyword", 0), ("failure", 1)):
                keywords, given = arguments_for(Values(module, stand_in), function, plans[key], special)
                recorder = Recorder(stand_in, given, plans[key], status)
                with stand_in.answering(recorder):
                    result = (
                        outcome(function, **keywords) if way == "keyword" else outcome(function, *keywords.values())
                    )
                found[key, index, way] = {"received": recorder.received, "result": result}
    return found


def every_member(name, library):
    """Writes each member of each struct alone, and notes the struct's bytes and what the member reads as."""
    stand_in, module = fake.load(library), load(name)
    header, found = stand_in.header, {}

    def visit(make, record, path):
        for member, _ in header.flat_members(record):
            root, parent = make()
            if member.name not in members_of(type(parent)):
                continue
            inner = header.record_of(member.type)
            if inner and not inner.tag:
                visit(
                    lambda member=member: (lambda r, p: (r, getattr(p, member.name)))(*make()),
                    inner,
                    (*path, member.name),
                )
            else:
                found[(*path, member.name)] = assign(root, parent, member)

    def assign(root, parent, member):
        values, resolved = Values(module, stand_in), header.resolve(member.type)
        is_list = isinstance(resolved, Pointer) and isinstance(getattr(parent, member.name), list)
        if isinstance(resolved, Array):
            count = stand_in.sizeof(resolved) // stand_in.sizeof(resolved.item)
            value = [values.of(resolved.item) for _ in range(count)]
            value = bytes(value) if "char" in header.builtin_of(resolved.item) else value
        elif is_list:
            value = [values.of(resolved.target) for _ in range(ITEMS)]
        elif getattr(member.type, "name", "").startswith("struct "):
            return describe(members_of(type(getattr(parent, member.name))))
        else:
            value = values.of(member.type)
        written = outcome(setattr, parent, member.name, value)
        return written, None if is_list else describe(root), outcome(getattr, parent, member.name)

    for key, typedef in header.typedefs.items():
        record = header.records.get(getattr(typedef.type, "name", ""))
        if record and (cls := getattr(module, key, None)):
            visit(lambda cls=cls: (lambda root: (root, root))(cls()), record, (key,))
    return found


def differs_by_an_output(ours, theirs):
    """Whether two failed calls are the same, except that ours gives its last output."""
    (*mine, reason), reference = ours["result"][1], theirs["result"][1]
    return ours["received"] == theirs["received"] and [*mine, None] == reference and reason is not None


def counts_of_lists(name, plans, specials):
    """For each list that a function takes: whether one item too few is refused, and which count then has to go down."""
    stand_in, module, found = fake.load(name), load(name), {}
    special_arguments = specials(module)

    def refuses(function, keywords):
        with stand_in.answering(lambda call: 1) as calls:
            outcome(function, **keywords)
        return not calls

    for key in plans:
        function, special = getattr(module, key), next(iter(special_arguments.get(key, [{}])), {})
        keywords, _ = arguments_for(Values(module, stand_in), function, plans[key], special)
        lists = [item for item, value in keywords.items() if isinstance(value, list) and len(value) == ITEMS]
        counts = [item for item, value in keywords.items() if type(value) is int and value == ITEMS]
        for item in lists:
            short = keywords | {item: keywords[item][:-1]}
            if refuses(function, short):
                found[key, item] = [count for count in counts if not refuses(function, short | {count: ITEMS - 1})]
    return found
