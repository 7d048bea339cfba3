"""Stand-in CUDA libraries. `load("driver")` puts one in the real library's place for the rest of the process."""

import contextlib
import ctypes
import functools
import struct

from generator.parse.ctype import Pointer

from .build import ABI, build

_HOOK = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p)


class Call:
    """A call in progress. Parameters go by their name in the header or by position."""

    def __init__(self, fake, symbol, arguments):
        self.fake, self.symbol = fake, symbol
        abi = ABI.fullmatch(symbol)
        self.name = abi[1] if abi else symbol
        self.parameters = fake.parameters_of(symbol)
        self._positions = {item.name: index for index, item in enumerate(self.parameters)}
        self._bytes = [ctypes.string_at(arguments[i], fake.sizeof(p.type)) for i, p in enumerate(self.parameters)]

    def raw(self, key):
        return self._bytes[self._positions.get(key, key)]

    def __getitem__(self, key):
        """The argument's bits, as an unsigned int."""
        return int.from_bytes(self.raw(key), "little")

    def target_size(self, key):
        ctype = self.fake.header.resolve(self.parameters[self._positions.get(key, key)].type)
        assert isinstance(ctype, Pointer), f"{self.name}: {key} is no pointer"
        return self.fake.sizeof(ctype.target)

    def read(self, key, count=1):
        """The bytes of `count` items behind a pointer."""
        return ctypes.string_at(self[key], count * self.target_size(key))

    def numbers(self, key, count=1):
        data, size = self.read(key, count), self.target_size(key)
        return [int.from_bytes(data[start : start + size], "little") for start in range(0, len(data), size)]

    def write(self, key, *values):
        """Writes bytes, or ints or floats of the pointed-at type, one after another."""
        size = self.target_size(key)
        data = b"".join(_encode(value, size) for value in values)
        ctypes.memmove(self[key], data, len(data))


def _encode(value, size):
    if isinstance(value, float):
        return struct.pack("f" if size == 4 else "d", value)
    return value if isinstance(value, bytes) else (value % (1 << 8 * size)).to_bytes(size, "little")


class Fake:
    def __init__(self, library):
        self.path, (self.header, self.signatures, expressions) = build(library)
        self.library = ctypes.CDLL(str(self.path))
        numbers = (ctypes.c_int64 * len(expressions)).in_dll(self.library, "fake_numbers")
        self.numbers = dict(zip(expressions, numbers, strict=True))  # enumerators, sizeof(...) and offsetof(...)
        self._symbols = list(self.signatures)
        self._handler, self._failures = None, []
        self._hook = _HOOK(self._dispatch)

    def sizeof(self, ctype):
        return self.numbers[f"sizeof({self.header.spell(ctype)})"]

    def parameters_of(self, symbol):
        """A PFN typedef may name its parameters otherwise than the prototype of the same ABI, which wins."""
        parameters, abi = self.signatures[symbol].parameters, ABI.fullmatch(symbol)
        for name in (abi[1], *(f"{abi[1]}_v{number}" for number in (2, 3, 4))) if abi else ():
            declared = self.header.functions.get(name)
            if declared and len(declared.signature.parameters) == len(parameters):
                return declared.signature.parameters
        return parameters

    def _dispatch(self, index, arguments, result):
        symbol = self._symbols[index]
        try:
            answer = self._handler(Call(self, symbol, arguments))
        except BaseException as error:  # ctypes would only print it
            self._failures.append(error)
            return
        if answer is not None:
            data = _encode(answer, self.sizeof(self.signatures[symbol].result))
            ctypes.memmove(result, data, len(data))

    @contextlib.contextmanager
    def answering(self, handler=lambda call: None):
        """Has `handler(call)` serve every call; what it returns is the call's return value. Yields the calls."""
        calls, slot = [], ctypes.c_void_p.in_dll(self.library, "fake_hook")
        earlier = self._handler, slot.value
        self._handler = lambda call: calls.append(call) or handler(call)
        slot.value = ctypes.cast(self._hook, ctypes.c_void_p).value
        try:
            yield calls
        finally:
            self._handler, slot.value = earlier
            if self._failures:
                failure, self._failures = self._failures[0], []
                raise failure

    def set_version(self, version):
        """The driver then has no function of a later version. Symbols that were found already stay."""
        ctypes.c_int.in_dll(self.library, "fake_version").value = version

    def requests(self):
        """The (name, version, flags) that cuGetProcAddress has been asked for."""
        text = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(self.library, "fake_requests"))).decode()
        return [(name, int(version), int(flags)) for name, version, flags in map(str.split, text.splitlines())]


@functools.cache
def load(library):
    return Fake(library)
