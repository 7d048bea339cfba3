"""Tells from a CUBIN's symbols whether its code has variables."""

import re
import struct
from collections.abc import Iterator

_SYMBOL_TABLE = 2
# Where __device__, __managed__ and static variables live, and __constant__ ones.
_VARIABLE_SECTIONS = (b".nv.global", b".nv.constant3")
# Constants share those sections. These are the ones that no program wrote: string literals, the math library's
# tables, and the hundreds that the headers of libcu++, CUB, Thrust and cooperative groups define.
_CONSTANT = re.compile(
    rb"\$str(\$\d+)?$|__unnamed_\d+$|__cudart_"
    rb"|_ZN(\d+_INTERNAL_\w+?)?(4cuda(3std|3ptx|3__\d)|(3cub|6thrust)\d+(_V|CUB|THRUST)_\d|18cooperative_groups4__v)"
)


def _variables(cubin: bytes) -> Iterator[bytes]:
    (start,), (count, names) = struct.unpack_from("<Q", cubin, 40), struct.unpack_from("<HH", cubin, 60)
    sections = [struct.unpack_from("<II16xQQI", cubin, start + 64 * index) for index in range(count)]

    def text(table: int, position: int) -> bytes:
        first = sections[table][2] + position
        return cubin[first : cubin.index(0, first)]

    homes = {index for index, (name, *_) in enumerate(sections) if text(names, name).startswith(_VARIABLE_SECTIONS)}
    for _, kind, offset, size, strings in sections:
        if kind == _SYMBOL_TABLE:
            for name, home, length in struct.iter_unpack("<I2xH8xQ", cubin[offset : offset + size]):
                if home in homes and length:
                    yield text(strings, name)


def has_state(cubin: bytes) -> bool:
    """Whether two loaded copies of the code could be told apart. In doubt, they could."""
    is_plain_elf = cubin.startswith(b"\x7fELF\2\1") and cubin[60:62] != b"\0\0"
    return not is_plain_elf or not all(map(_CONSTANT.match, _variables(cubin)))
