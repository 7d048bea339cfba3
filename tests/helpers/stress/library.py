"""What a fake library does with one call: it checks what arrived, and touches every byte that the model lets it.

A buffer of the caller's is measured against what is touched. AddressSanitizer watches over the engine's own memory."""

import ctypes
import re

from served import MAJOR

from generator.model.api import Type
from generator.parse.ctype import Pointer

from .arguments import pointer_at
from .surface import INTEGERS, slots_of, visible
from .wild import number_of, view_of

TOLD, PATTERN = 5, 0xC1
_TEXT = ctypes.create_string_buffer(b"from the library \xff")
_OWN_MEMORY = ctypes.create_string_buffer(1 << 16)
_MARK = b"\xef\xbb\xbf"
_OUTPUTS = ("array_out", "bytes_out", "member_list", "struct_out", "request")


def has_pointers(item):
    item = item.item or item
    return item.form == "text" or "has_pointers" in item.flags


def touch(address, size, is_written, item=None):
    """What is written is nonsense: unknown enum values, wild counts, text without an end. Pointers stay."""
    assert address or not size, "a null pointer to something that is not empty"
    assert size < 1 << 30
    data = ctypes.string_at(address, size)
    if is_written and size:
        ctypes.memmove(address, data if not item or has_pointers(item) else bytes([PATTERN]) * size, size)
    return data


class Library:
    """`given` has the Python arguments by C name, and `arguments` is what made them."""

    def __init__(self, arguments, function, given, status=0):
        self.surface, self.arguments, self.function, self.status = arguments.surface, arguments, function, status
        self.given = {name: list(value) if type(value) is list else value for name, value in given.items()}
        self.was_called = False

    def __call__(self, call):
        symbol = self.function.symbol
        if call.name not in (symbol.name, symbol.request) or (self.was_called and self.status):
            return self._answer_question(call)
        self.was_called = True
        if call.name == "cudlaModuleGetAttributes":
            return self._describe_module(call)
        cells = self._cells(call)
        self.values = dict(zip((item.c_name for item in self.function.parameters), cells, strict=True))
        self.lengths = {p: self.surface.length[p](cells) for p in self.function.parameters if p.length}
        for index, parameter in enumerate(self.function.parameters):
            if index < len(call.parameters) and self.surface.header.record_of(parameter.ctype):
                continue
            if parameter.c_name != "return":
                self._serve(parameter, cells[index])
        if self.function.returns == "output":
            return ctypes.addressof(_TEXT) if self.function.parameters[-1].type.form == "text" else None
        return None if self.function.returns == "nothing" else self.status

    def _answer_question(self, call):
        """The calls that culean makes for itself, to learn a size."""
        if any(item.ask and item.ask.name == call.name for item in self.function.parameters):
            call.write(next(item.name for item in call.parameters[::-1] if isinstance(item.type, Pointer)), TOLD)
        elif call.name == "cudaLibraryGetGlobal":
            call.write(1, 100)

    def _describe_module(self, call):
        """A call for descriptors follows one for their number."""
        if call["attrType"] in (2, 3, 5):
            touch(call.numbers("attribute")[0], TOLD * 168, True, self.function.parameters[-1].type)
        else:
            call.write("attribute", TOLD.to_bytes(4, "little"))
        return self.status

    def _cells(self, call):
        parameters = self.function.parameters
        cells = (ctypes.c_uint64 * len(parameters))(*(call[i] % 2**64 for i in range(len(call.parameters))))
        names = [item.c_name for item in parameters]
        for index, parameter in enumerate(parameters):
            if found := isinstance(parameter.detail, str) and re.search(r"_members\[(\d+)\]$", parameter.detail):
                parent = names.index(parameter.other)
                place = cells[parent] + self.surface.offset[parameters[parent].type.members[int(found[1])]]
                cells[index] = pointer_at(place) if parameter.kind.key == "member_list" else place
        return cells

    def _serve(self, parameter, value):
        kind, item, given = parameter.kind.key, parameter.type, self.given.get(parameter.c_name)
        length = TOLD if parameter.ask else self.lengths.get(parameter)
        is_raw = parameter.is_argument and view_of(given) is None and (given is None or number_of(given) is not None)
        if not kind and parameter.is_argument:
            self.check_number(item, given, value + self._bytes_skipped(parameter, value))
        elif kind in ("", "cell", "log_iterator"):
            self._cell(parameter, value)
        elif kind in _OUTPUTS:
            self._output(parameter, value, length)
        elif kind == "borrowed_out":
            ctypes.c_void_p.from_address(value).value = ctypes.addressof(_OWN_MEMORY)
        elif isinstance(parameter.detail, list):
            self._attributes(parameter, value, is_raw)
        elif item.form == "array" and kind in ("array", "copies", "buffers") and not (is_raw and value):
            self._array(parameter, value, length if length is not None else self.values[parameter.other], given)
        elif is_raw:
            return
        elif kind in ("buffer", "asked_output"):
            view, is_written = view_of(given), "written" in parameter.flags
            may_write = not view.readonly or (isinstance(given, bytes) and "takes_bytes" in parameter.flags)
            self._buffer(value, length or 0, is_written, view.nbytes, may_write)
        elif kind in ("text", "image"):
            touch(value, length or 0, False)
            self.check_text(given, value, is_whole=kind == "text")
        elif kind in ("struct", "copies", "nvml_versioned", "nvml_metadata"):
            self._structs(item, value, 1, "written" in parameter.flags)
        elif kind == "kernel_arguments" and isinstance(given, list | tuple):
            pointers = (ctypes.c_void_p * (len(given[0]) + 1)).from_address(value)
            assert [bool(place and touch(place, 1, False)) for place in pointers] == [True] * len(given[0]) + [False]

    def _bytes_skipped(self, size, value):
        """A source that loses its byte order mark gets shorter by as much."""
        sources = [
            view_of(self.given.get(item.c_name)) for item in self.function.parameters if item.length == size.c_name
        ]
        has_mark = any(view is not None and view.tobytes().startswith(_MARK) for view in sources)
        return len(_MARK) * (has_mark and value != number_of(self.given[size.c_name]))

    def check_number(self, item, given, bits):
        if item.form in INTEGERS:
            number = 0 if given is None and item.form in ("handle", "address") else number_of(given)
            assert number is not None, f"{given!r} passed for a number"
            assert self.surface.fits(item, number), f"{number} passed for {item.spelling}"
            assert bits == number % 256 ** self.surface.size[item], f"{number} arrived as {bits}"

    def check_text(self, given, address, is_whole=True):
        view = view_of(given)
        text = str(given).encode(errors="surrogateescape") if view is None else view.tobytes("A")
        start, _, rest = text.partition(b"\0")
        assert ctypes.string_at(address) in (start, start.removeprefix(_MARK))
        assert not is_whole or not rest.strip(b"\0 \t\n\r\v\f"), "text after a NUL was dropped"

    def _buffer(self, address, length, is_written, size, is_writable):
        assert length <= size, f"{length} bytes of a buffer of {size}"
        assert is_writable or not is_written, "a read-only buffer passed for an output"
        touch(address, length, is_written)

    def _cell(self, parameter, address):
        if not address or not (parameter.is_result or parameter.kind.key):
            return
        size, name = self.surface.size[parameter.type], parameter.c_name
        if parameter.is_argument:
            self.check_number(parameter.type, self.given[name], int.from_bytes(touch(address, size, False), "little"))
        is_count = any(re.search(rf"\b{name}\b", item.length + " " + item.filled) for item in self.function.parameters)
        if parameter.type.form == "text":
            ctypes.c_void_p.from_address(address).value = ctypes.addressof(_TEXT)
        elif is_count:
            ctypes.memmove(address, TOLD.to_bytes(size, "little"), size)
        else:
            touch(address, size, True, parameter.type)

    def _output(self, parameter, address, length):
        item = parameter.detail if MAJOR == 12 and isinstance(parameter.detail, Type) else parameter.type
        if parameter.kind.key in ("struct_out", "request"):
            is_counted = slots_of(self.function) or any(p.kind.key == "member_list" for p in self.function.parameters)
            touch(address, self.surface.size[item], True, None if is_counted else item)
        elif address:
            touch(address, length * (self.surface.size[item.item] if item.item else 1), True, item)

    def _attributes(self, parameter, address, is_raw):
        types = {self.surface.fake.numbers[item.selector] % 2**32: item.type for item in parameter.detail}
        if parameter.kind.key == "option_values":
            touch(address, 8 * self.lengths[parameter], True)
        elif parameter.kind.key == "attributes_out":
            for index in range(self.lengths[parameter]):
                item = types[ctypes.c_uint32.from_address(self.values[parameter.other] + 4 * index).value]
                sizes = self.values.get(parameter.second)
                size = pointer_at(sizes + 8 * index) if sizes else self.surface.size[item]
                touch(pointer_at(address + 8 * index), size, True, item)
        elif not (is_raw and "takes_address" in parameter.flags):
            item = types[self.values[parameter.other]]
            size = self.lengths.get(parameter, self.surface.size[item])
            is_text = item.form == "string" and parameter.is_argument
            touch(address, len(ctypes.string_at(address)) if is_text else size, parameter.is_result, item)

    def _array(self, parameter, address, count, given):
        item, is_written = parameter.type.item, "written" in parameter.flags
        size = self.surface.size[item]
        if not address and "optional" in parameter.flags:
            return
        assert not hasattr(given, "__len__") or count <= len(given), f"{count} items of a list of {len(given)}"
        if item.form == "struct":
            return self._structs(item, address, count, is_written)
        data = touch(address, count * size, is_written)
        items = list(given) if isinstance(given, dict | set | frozenset) else given
        for index in range(count if hasattr(given, "__len__") else 0):
            bits, value = int.from_bytes(data[index * size : (index + 1) * size], "little"), items[index]
            if item.form == "text" and number_of(value) is None:
                self.check_text(value, bits)
            elif item.form != "address" or view_of(value) is None:
                self.check_number(item, value, bits)

    def _structs(self, item, address, count, is_written):
        size = self.surface.size[item]
        touch(address, count * size, is_written)
        for index in range(count if has_pointers(item) else 0):
            self._follow_members(item, address + index * size, True)

    def _follow_members(self, struct, address, is_certain):
        """Inside a union that does not say what it holds, only a pointer to a known buffer is followed."""
        for member in visible(struct):
            place, active = address + self.surface.offset[member], self.surface.active.get(member)
            is_active = is_certain and (active(address) if active else "in_union" not in member.flags)
            if member.type.form == "struct":
                self._follow_members(member.type, place, is_active)
            if member.access == "text" and is_active and pointer_at(place):
                ctypes.string_at(pointer_at(place))
            if not member.length or member.access not in ("address", "list"):
                continue
            pointer, length, item = pointer_at(place), self.surface.length[member](address), member.type.item
            size, is_written = length * (self.surface.size[item] if item else 1), "written" in member.flags
            is_required = "optional" not in member.flags
            if item and is_written:
                continue  # the library puts a list of its own there, and never looks at the caller's
            if (member, pointer) in self.arguments.buffers:
                self._buffer(pointer, size, is_written, *self.arguments.buffers[member, pointer])
            elif item and is_active and (pointer not in self.arguments.promised if pointer else is_required):
                self._structs(item, pointer, length, is_written)
