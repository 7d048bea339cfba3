"""Makes the arguments of one call from the model: right ones, or ones whose sizes are unrelated."""

import ctypes
import itertools
import re

from .surface import visible
from .wild import Index, number_of, view_of

ITEMS, BYTES = 4, 4096
_handles = itertools.count(0x1000, 16)


def address_of(struct):
    return struct.getPtr() if hasattr(struct, "getPtr") else struct.ptr


def pointer_at(address):
    return ctypes.c_uint64.from_address(address).value


class Arguments:
    """`places` lists each (struct, member) that got a value. `buffers` has the size and writability of what pointer
    members were given, by member and address, and `promised` the raw addresses. None of them keeps a buffer alive."""

    def __init__(self, surface, random, is_careless=False):
        self.surface, self.random, self.is_careless = surface, random, is_careless
        self.places, self.buffers, self.promised = [], {}, set()

    def number(self):
        return self.random.randint(0, 6) if self.is_careless else self.random.randint(1, ITEMS)

    def buffer(self):
        return bytearray(self.random.randint(0, 40) if self.is_careless else BYTES)

    def value(self, item):
        cls = self.surface.class_of(item)
        if item.form == "struct":
            return self.fill(cls(), item)
        if item.form == "enum":
            return self.random.choice(list(cls))
        if item.form == "array":
            return self.items(item, self.surface.count[item] or ITEMS)
        if item.form == "bytes":
            return b"x" * self.surface.size[item]
        if item.form in ("text", "string"):
            return self.random.choice(["é", b"a", bytearray(b"bc")])
        if item.form in ("float", "bool"):
            return 1.5 if item.form == "float" else True
        number = next(_handles) if "opaque" in item.flags else self.number()
        return cls(number) if cls and self.random.random() < 0.7 else number

    def items(self, array, count=ITEMS):
        count = self.number() if self.is_careless and not array.count else count
        if array.item.form == "struct" and count > ITEMS:
            return [self.value(array.item)] * count
        return self.random.choice([list, tuple])(self.value(array.item) for _ in range(count))

    def kernel_arguments(self):
        return (1, 2.5, ctypes.c_int(3), 2**40), (ctypes.c_int, ctypes.c_float, None, ctypes.c_void_p)

    # ---- Structs ----

    def member(self, member):
        if member.access == "kernel_arguments":
            return self.kernel_arguments()
        if member.access == "callback":
            return lambda *_: 0
        if member.access in ("address", "callback_data"):
            return self.buffer()
        return self.items(member.type) if member.access == "list" else self.value(member.type)

    def assign(self, struct, member, value):
        setattr(struct, member.name, value)
        if member.access in ("address", "list") and len(memoryview(struct)):
            address, view = pointer_at(address_of(struct) + self.surface.offset[member]), view_of(value)
            if view is None and number_of(value) is not None:
                self.promised.add(address)
            elif view is not None and (member.access == "address" or "takes_address" in member.flags):
                self.buffers[member, address] = view.nbytes, not view.readonly

    def fill(self, struct, item):
        """Sets every member but those of a union, of which it sets one, and the selector that goes with it."""
        members = visible(item)
        union = [member for member in members if "in_union" in member.flags]
        chosen = self.random.choice(union) if union else None
        selectors = {member: re.match(r"(\w+) == (\w+)", member.active) for member in union if member.active}
        selector = next((found[1] for found in selectors.values() if found), None)
        for member in members:
            if member.c_name == selector:
                wanted = selectors.get(chosen)
                setattr(struct, member.name, self.surface.fake.numbers[wanted[2]] if wanted else 999)
            elif member is chosen or member not in union:
                self.places.append((struct, member))
                if member.type.form == "struct" and member.access == "view":
                    self.fill(getattr(struct, member.name), member.type)
                elif member.type.item and member.type.item.members is item.members:
                    self.assign(struct, member, [type(struct)()])
                elif member.access != "column":
                    self.assign(struct, member, self.member(member))
        return struct

    # ---- Functions ----

    def argument(self, parameter):
        kind, item = parameter.kind.key, parameter.type
        if kind in ("buffer", "asked_output", "callback_data", "later"):
            return self.buffer()
        if kind == "image":
            return self.random.choice([b"\x7fELF\0\1", "// text", bytearray(b"// text")])
        if kind == "text":
            return "some text"
        if kind == "callback":
            return lambda *_: 0
        if kind == "kernel_arguments":
            return self.kernel_arguments()
        if kind in ("variable", "function_symbol"):
            return [next(_handles), "name"]
        if kind == "buffers":
            return [self.buffer() for _ in range(ITEMS)]
        if kind == "dimensions":
            return [1, 2, 3]
        if kind == "nvml_uuid" or (kind == "member" and item.form == "array"):
            return bytes(16)
        if kind == "nvml_fields":
            return [1, (2, 3)]
        if kind == "nvml_counters":
            return self.surface.class_of(item.item)(ITEMS)
        if kind == "nvml_metadata":
            return self.surface.class_of(item)()
        if item.form == "array" and item.item.form == "handle" and "written" in parameter.flags:
            return self.surface.class_of(item.item)()
        if item.form == "array" and not item.count:
            return self.items(item, max(ITEMS, int(parameter.length) if parameter.length.isdigit() else 0))
        return self.value(item)

    def attribute(self, parameter, attribute):
        if "takes_address" in parameter.flags and parameter.kind.key == "attribute":
            return self.buffer()
        if parameter.kind.key == "option_values" and attribute.type.form in ("bytes", "address"):
            return self.buffer()
        return self.value(attribute.type)

    def of(self, function):
        """By C name, in Python's order."""
        given = {parameter.c_name: self.argument(parameter) for parameter in function.arguments}
        for parameter in function.parameters:
            if isinstance(parameter.detail, list):
                self._select(parameter, given)
            elif parameter.kind.key == "variable" and parameter.second:
                given[parameter.second] = self.surface.fake.numbers["cudaMemcpyDefault"]
            elif parameter.kind.key == "nvml_uuid":
                given["type"] = self.surface.fake.numbers["NVML_UUID_TYPE_BINARY"]
        return given

    def _select(self, parameter, given):
        """Makes the selectors and the values that they describe agree."""
        is_list = isinstance(given[parameter.other], list | tuple)
        chosen = self.random.sample(parameter.detail * ITEMS, len(given[parameter.other]) if is_list else 1)
        selectors = [self.surface.fake.numbers[attribute.selector] for attribute in chosen]
        given[parameter.other] = selectors if is_list else selectors[0]
        if parameter.is_argument:
            values = [self.attribute(parameter, attribute) for attribute in chosen]
            given[parameter.c_name] = values if is_list else values[0]

    def meddling(self, items):
        """A list with an item that empties it, or lengthens it, while it is being read."""
        changed = list(items)
        action = self.random.choice([changed.clear, lambda: changed.extend([None] * 100)])
        changed[self.random.randrange(len(changed))] = Index(1, action)
        return changed
