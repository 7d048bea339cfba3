"""Makes the fake NVML answer every function as a device would, going by the header's types and names alone."""

import ctypes
import re

import fake

from generator.parse.ctype import Array, Named, Pointer, is_const

NOT_SUPPORTED, INSUFFICIENT_SIZE = 3, 7
TEXT = b"an answer"

_COUNT = re.compile(r"count|\w+Count|size|length|bufferSize")
_SIZE = re.compile(r"size|length|valuesCount|\w+SetSize")
# Pointer member -> the members with its room and with how much of that was used.
_LISTS = {
    "procArray": ["numProcArrayEntries"],
    "procUtilArray": ["processSamplesCount"],
    "entries": ["entryCount"],
    "placementIds": ["count"],
    "vgpuUtilArray": ["vgpuInstanceCount"],
    "vgpuProcUtilArray": ["vgpuProcessCount"],
    "vgpuTypeIds": ["vgpuCount"],
    "vgpuInstances": ["vgpuCount"],
    "data": ["dataSize", "numEvent"],
    "buffer": ["bufferSize"],
    "counters": ["numCounters"],
    "telemetrySamples": ["telemetryCount"],
    "samples": ["sampleCount"],
}
# The caller's `version` says which of these it has room for.
_ANY_VERSION = "nvmlGpuFabricInfo_v3", "nvmlPlatformInfo_v2", "nvmlNvLinkInfo_v2"
_CALLER_SIZED = {"counters", "telemetrySamples", "samples"}
_USED = re.compile(r"count|\w+Count|num[A-Z]\w+|\w+(List|Chain|Report|Tab|Data)Size|dataSize|size|totalBwModes")


class Device:
    """Every list has `items` items, and `growth` more after each of the first two calls."""

    def __init__(self, items=3, growth=0, status=0):
        self.fake = fake.load("nvml")
        self.header = self.fake.header
        self.items, self.growth, self.status = items, growth, status
        self.seen = []  # for each call, its name and what it received

    def __call__(self, call):
        if call.name == "nvmlErrorString":
            return ctypes.cast(ctypes.c_char_p(TEXT), ctypes.c_void_p).value
        self.seen.append((call.name, {item.name: self.received(call, item) for item in call.parameters}))
        status = self.status or self.answer(call)
        self.items += self.growth * (len(self.seen) <= 2)
        return status

    def members(self, ctype, address):
        record = self.header.record_of(ctype)
        if record.spelling.startswith(_ANY_VERSION):
            version = ctypes.c_uint32.from_address(address).value >> 24
            record = self.header.record_of(Named(re.sub(r"_v\d", f"_v{version}", record.spelling))) or record
        return {
            item.name: (item.type, address + self.fake.numbers[f"offsetof({record.spelling}, {item.name})"])
            for item, _ in self.header.flat_members(record)
        }

    def load(self, ctype, address):
        return int.from_bytes(ctypes.string_at(address, self.fake.sizeof(ctype)), "little")

    def store(self, ctype, address, number):
        size = self.fake.sizeof(ctype)
        ctypes.memmove(address, (number % 256**size).to_bytes(size, "little"), size)

    def is_pointer(self, ctype):
        return isinstance(ctype, Pointer)

    # ---- What goes in ----

    def received(self, call, parameter):
        ctype, value = parameter.type, call[parameter.name]
        if not self.is_pointer(ctype) or not value:
            return value
        if self.header.record_of(ctype.target):
            members = self.members(ctype.target, value).items()
            return {name: self.received_member(*member) for name, member in members}
        if self.header.builtin_of(ctype.target) == "char":
            return ctypes.string_at(value) if is_const(ctype.target) else "pointer"
        return [self.load(ctype.target, value)]

    def received_member(self, ctype, address):
        if self.is_pointer(ctype):
            return bool(self.load(ctype, address))
        size = self.fake.sizeof(ctype)
        return self.load(ctype, address) if size <= 8 else ctypes.string_at(address, size).rstrip(b"\0")

    # ---- What comes out ----

    def fill(self, ctype, address, seed, count=1):
        """Writes values that differ from place to place. Returns whether the lists inside had room."""
        resolved = self.header.resolve(ctype)
        size = 1 if resolved == Named("void") else self.fake.sizeof(ctype)
        if self.header.builtin_of(ctype) in ("char", "void"):
            ctypes.memmove(address, TEXT.ljust(count, b"\0")[: count - 1] + b"\0", count)
        elif count != 1:
            return all(self.fill(ctype, address + index * size, seed + 5 * index) for index in range(count))
        elif isinstance(resolved, Array):
            return self.fill(resolved.item, address, seed, size // self.fake.sizeof(resolved.item))
        elif self.header.record_of(ctype):
            return self.fill_struct(self.members(ctype, address), seed)
        else:
            self.store(ctype, address, 1 + seed % 14)
        return True

    def fill_struct(self, members, seed):
        lists = {name: _LISTS[name] for name in members if name in _LISTS and self.is_pointer(members[name][0])}
        counts = {count for names in lists.values() for count in names}
        fits = all(self.fill_list(members, name, *names) for name, names in lists.items())
        for index, (name, (ctype, address)) in enumerate(members.items()):
            if name == "version" or name in counts or self.is_pointer(ctype):
                continue
            if _USED.fullmatch(name):
                self.store(ctype, address, min(self.items, 3))
            else:
                self.fill(ctype, address, seed + index)
        return fits

    def fill_list(self, members, name, room_name, used_name=""):
        address, room = self.load(*members[name]), self.load(*members[room_name])
        is_caller_sized = name in _CALLER_SIZED or used_name in members
        count = room if name in _CALLER_SIZED else min(room, self.items) if is_caller_sized else self.items
        self.store(*members[used_name if used_name in members else room_name], count)
        if count and address and count <= room:
            self.fill(members[name][0].target, address, 2, count)
        return not count or (address and count <= room) or is_caller_sized

    def answer(self, call):
        outputs = {
            item.name: item.type.target
            for item in call.parameters
            if self.is_pointer(item.type) and not is_const(item.type.target)
        }
        counted = len(outputs) > 1 and "Stats" not in call.name
        counter = next((name for name in outputs if counted and _COUNT.fullmatch(name)), None)
        sizes = [call[item.name] for item in call.parameters if _SIZE.fullmatch(item.name) and item.name not in outputs]
        count = 1
        if counter:
            count = self.items
            if "Metadata" in call.name or any(self.header.builtin_of(item) == "char" for item in outputs.values()):
                count = self.items * 4 + (256 if "VgpuMetadata" in call.name or "GetMetadata" in call.name else 1)
            (room,) = call.numbers(counter)
            call.write(counter, count)
            if count and (room < count or not all(call[name] for name in outputs)):
                return INSUFFICIENT_SIZE
        fits = True
        for seed, (name, ctype) in enumerate(outputs.items()):
            if name != counter and call[name]:
                items = self.extent(call, name, ctype, count, sizes)
                fits &= not items or self.fill(ctype, call[name], seed, items)
        return 0 if fits else INSUFFICIENT_SIZE

    def extent(self, call, name, ctype, count, sizes):
        if name.endswith("Type") or (name.endswith("Metadata") and self.header.record_of(ctype)):
            return 1
        if name == "pstates":
            call.write(name, *[*range(self.items), *[32] * 16][: sizes[0] // 4])
            return 0
        if sizes and name != "branchInfo":
            return sizes[0]
        return 80 if call.name == "nvmlDeviceGetGspFirmwareVersion" else count
