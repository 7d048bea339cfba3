"""Reads a CUBIN's symbols, and checks that a file of device code is whole."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

ELF, FATBIN = b"\x7fELF", b"\x50\xed\x55\xba"
_CUDA_MACHINE, _SYMBOL_TABLE, _NO_BYTES, _FUNCTION, _IS_ENTRY = 190, 2, 8, 2, 0x10
# Where __device__, __managed__ and static variables live, and __constant__ ones.
_VARIABLE_SECTIONS = (b".nv.global", b".nv.constant3")
# These sections have a size but no bytes in the file, also where their type is CUDA's own.
_EMPTY_SECTIONS = re.compile(rb"(\.nv\.merc)?\.nv\.(shared|local|global$)")
# Constants share those sections. These are the ones that no program wrote: string literals, the math library's
# tables, the type probe's, and the hundreds that the headers of libcu++, CUB, Thrust and cooperative groups define.
_CONSTANT = re.compile(
    r"\$str(\$\d+)?$|__unnamed_\d+$|__cudart_|_ZN(8__culean|15__cccl_internal)"
    r"|_ZN(\d+_INTERNAL_\w+?)?(4cuda(3std|3ptx|3__\d)|(3cub|6thrust)\d+(_V|CUB|THRUST)_\d|18cooperative_groups4__v)"
)


class Symbols(NamedTuple):
    kernels: list[str]
    variables: list[str]


def _part(data: bytes, start: int, size: int) -> bytes:
    if start + size > len(data):
        raise ValueError(f"it is cut short: it has {len(data)} bytes, and needs at least {start + size}")
    return data[start : start + size]


def _text(table: bytes, position: int) -> bytes:
    if (end := table.find(0, position)) < 0:
        raise ValueError("it is damaged: a name lies outside its table")
    return table[position:end]


def symbols_of(cubin: bytes) -> Symbols:
    """Raises ValueError unless every table and section lies inside the file. The driver is not told its size."""
    header = struct.unpack("<4xBB12xH12xQQ6x5H", _part(cubin, 0, 64))
    width, order, machine, segments_at, start, segment_size, segment_count, section_size, count, names_at = header
    if (width, order, machine) != (2, 1, _CUDA_MACHINE):
        raise ValueError("it is an ELF file, but not one of device code")
    if not count or names_at == 0xFFFF:  # the numbers are too large for the header, and the first section has them
        true_count, true_names_at = struct.unpack("<32xQI20x", _part(cubin, start, 64))
        count, names_at = count or true_count, true_names_at if names_at == 0xFFFF else names_at
    if section_size != 64 or names_at >= count or (segment_count and segment_size != 56):
        raise ValueError("it is damaged: its header is not that of a CUBIN")
    for offset, size in struct.iter_unpack("<8xQ16xQ16x", _part(cubin, segments_at, 56 * segment_count)):
        _part(cubin, offset + size, 0)
    sections = list(struct.iter_unpack("<II16xQQI20x", _part(cubin, start, 64 * count)))
    names, homes, found = _part(cubin, *sections[names_at][2:4]), set(), Symbols([], [])
    for index, (position, kind, offset, size, link) in enumerate(sections[1:], 1):
        name = _text(names, position)
        homes |= {index} if name.startswith(_VARIABLE_SECTIONS) else set()
        if kind != _NO_BYTES and not _EMPTY_SECTIONS.match(name):
            _part(cubin, offset + size, 0)
        if link >= count or (kind == _SYMBOL_TABLE and size % 24):
            raise ValueError("it is damaged: a section refers to none")
    for offset, size, link in (section[2:] for section in sections if section[1] == _SYMBOL_TABLE):
        strings = _part(cubin, *sections[link][2:4])
        for position, kind, other, home, length in struct.iter_unpack("<IBBH8xQ", _part(cubin, offset, size)):
            name_text = _text(strings, position).decode(errors="surrogateescape")
            if count <= home < 0xFF00:
                raise ValueError("it is damaged: a symbol is in no section")
            if kind & 15 == _FUNCTION and other & _IS_ENTRY and home:
                found.kernels.append(name_text)
            elif home in homes and length and not _CONSTANT.match(name_text):
                found.variables.append(name_text)
    return found


def _entries(fatbin: bytes) -> Iterator[bytes]:
    position, size = struct.unpack("<6xHQ", _part(fatbin, 0, 16))
    _part(fatbin, end := position + size, 0)
    if position < 16 or not size:
        raise ValueError("it is a fatbin with nothing in it")
    while position < end:
        header, size, packed = struct.unpack("<4xIQI", _part(fatbin, position, 20))
        if header < 48 or packed > size or position + header + size > end:
            raise ValueError("it is damaged: an entry does not fit the fatbin")
        yield b"" if packed else fatbin[position + header : position + header + size]
        position += header + size


def check_whole(code: bytes) -> None:
    """Raises ValueError for a CUBIN or a fatbin that is cut or damaged. Compressed entries, and other files, pass."""
    for entry in _entries(code) if code.startswith(FATBIN) else [code]:
        if entry.startswith(ELF) and (entry is not code or entry[18:20] == bytes([_CUDA_MACHINE, 0])):
            symbols_of(entry)
