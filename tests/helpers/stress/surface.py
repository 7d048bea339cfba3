"""A module together with its model, whose sizes and length expressions the C compiler has worked out."""

import ctypes
import importlib

import fake
from served import MAJOR

from generator.emit import c as emit_c
from generator.model.library import build_library
from generator.parse.rules import Rules

from . import compiled

INTEGERS = ("integer", "enum", "handle", "address")
_EXPRESSION = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)


class Surface:
    """`length` maps parameters and members, and `active` members, to functions of an address: that of the call's
    arguments as 64-bit cells, or that of the struct."""

    def __init__(self, library, model):
        self.fake, self.model, self.module = fake.load(library.name), model, importlib.import_module(model.name)
        self.header, self.is_raising = library.header, model.dialect == "raising"
        self.size, self.count, self.is_signed, self.offset, self.length, self.active = {}, {}, {}, {}, {}, {}
        writer, numbers, functions = emit_c._ModuleWriter(library, model), [], []
        for item in model.types:
            numbers += [(self.size, item, f"sizeof({item.spelling})"), (self.count, item, item.count or "0")]
            if item.form in INTEGERS:
                numbers.append((self.is_signed, item, f"CL_IS_SIGNED({item.spelling})"))
            for member in (member for member in item.members if not member.releases.until):
                numbers.append((self.offset, member, f"offsetof({item.spelling}, {member.c_name})"))
                functions.append((self.length, member, writer.member_expression(item, member.length, "uint64_t")))
                functions.append((self.active, member, writer.member_expression(item, member.active, "uint64_t")))
        for function in model.functions:
            functions += [
                (self.length, p, writer.parameter_expression(function, p.length)) for p in function.parameters
            ]
        functions = [row for row in functions if row[2]]
        table = ",\n".join(f"(uint64_t)({expression})" for _, _, expression in numbers + functions)
        source = "\n".join([emit_c._includes(library), *writer.lines, f"const uint64_t table[] = {{{table}}};"])

        def write_headers(folder):
            for item in (library, *(build_library(name, MAJOR) for name in Rules(library.name).library.links)):
                (folder / f"{item.name}_symbols.h").write_text(emit_c.symbols_header(item))

        self._library = ctypes.CDLL(str(compiled("extents", source, library.toolkit, write_headers)))
        values = iter((ctypes.c_uint64 * (len(numbers) + len(functions))).in_dll(self._library, "table"))
        for found, key, _ in numbers:
            found[key] = next(values)
        for found, key, _ in functions:
            found[key] = _EXPRESSION(next(values))

    def class_of(self, item):
        return getattr(self.module, item.name, None) if item.has_class else None

    def structs(self):
        """Each layout once, without the subclasses that its typedefs make."""
        return [item for item in self.model.types if item.form == "struct" and not item.base and self.class_of(item)]

    def fits(self, item, number):
        bits = 8 * self.size[item]
        least = -(1 << bits - 1) if self.is_signed[item] or item.either_sign else 0
        return least <= number < 1 << bits - (self.is_signed[item] and not item.either_sign)


def surfaces(name):
    """Those of a library's modules, with the fakes that they call loaded."""
    library = build_library(name, MAJOR)
    for linked in Rules(name).library.links:
        fake.load(linked)
    return [Surface(library, model) for model in library.modules]


def run_of(function):
    return function.run.name if function.run else ""


def slots_of(function):
    return function.run.slots if function.run else []


def visible(struct):
    return [member for member in struct.members if "hidden" not in member.flags and not member.releases.until]
