"""Compiles and links a program's sources, and finds each kernel's types. This is what the cache saves."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cuda.bindings import nvrtc

from .. import _system
from .._contents import Contents, contents_of
from . import probe
from .units import LINKS_LATE, Compiler, Source, Unit
from .witnesses import Collector

_RELOCATES = re.compile(r"-dc|--device-c|(-rdc|--relocatable-device-code)[= ]true")
# The options of NVRTC that the linker needs too, when it is the one to make the code, and its names for them.
_FOR_LINKER = {
    r"(?:-G|--device-debug)": "-g",
    r"(?:-lineinfo|--generate-line-info)": "-lineinfo",
    r"--?maxrregcount[= ](\d+)": r"-maxrregcount=\1",
    r"--?(ftz|prec-div|prec-sqrt)[= ]true": r"-\1=1",
    r"--?(ftz|prec-div|prec-sqrt)[= ]false": r"-\1=0",
    r"--?fmad[= ]false": "-fma=0",
}


class Built(NamedTuple):
    cubin: bytes
    log: str
    contents: Contents


class Builder:
    def __init__(self, architecture: str, options: Sequence[str], headers: dict[str, str], links: bool) -> None:
        self.architecture, self.witnesses = architecture, Collector()
        self.is_late = bool(set(options) & set(LINKS_LATE))
        relocates = self.is_late or any(map(_RELOCATES.fullmatch, options))
        self.links = links or relocates
        self.compiler = Compiler([*options, *["-rdc=true"] * (links and not relocates)], headers, self.witnesses)
        self.nvrtc_file = _system.loaded_file(_system.library_name("nvrtc", nvrtc.nvrtcVersion()[1]), "nvrtcVersion")
        self.witnesses.library(self.nvrtc_file, "cuda_nvrtc")

    def _cubin_of(self, inputs: Sequence[tuple[str, bytes]]) -> bytes:
        if not all(code for _, code in inputs):
            raise ValueError("compile(): these options give no CUBIN: name a real architecture, such as sm_90")
        if not self.links:
            return inputs[0][1]
        from .link import link

        options = [f"-arch={self.architecture}", *["-lto"] * self.is_late]
        for pattern, spelling in _FOR_LINKER.items():
            options += [
                found.expand(spelling) for item in self.compiler.options if (found := re.fullmatch(pattern, item))
            ]
        return link(inputs, options, self.nvrtc_file, self.witnesses)

    def _ask_again(self, sources: Sequence[Source], contents: Contents) -> dict[str, str]:
        """For the kernels that no guess has named. One in `extern "C"` may be in any namespace."""
        names = [name for name in contents.unasked() if re.fullmatch(r"\w+(::\w+)*", name)]
        signatures: dict[str, str] = {}
        for source in sources if names else ():
            spaces = {"", *(f"{name.rpartition('::')[0]}::".lstrip(":") for name in probe.guesses(source.text))}
            guessed = [space * ("::" not in name) + name for name in names for space in sorted(spaces)]
            signatures |= self.compiler.compile(source, [], guessed).signatures
        return signatures

    def build(self, sources: Sequence[Source], prebuilt: Sequence[tuple[str, bytes]], names: Sequence[str]) -> Built:
        """`prebuilt` are names with their contents."""
        units: list[Unit] = []
        for source in sources:
            texts = *self.compiler.headers.values(), *probe.headers_beside(source.text, source.file), source.text
            guessed = list(probe.guesses("\n".join(texts)))
            units.append(self.compiler.compile(source, [] if units else names, guessed))
        cubin = self._cubin_of(
            [*((source.file, unit.code) for source, unit in zip(sources, units, strict=True)), *prebuilt]
        )
        contents = contents_of(cubin)
        contents.add_names({name: symbol.decode(errors="surrogateescape") for name, symbol in units[0].symbols.items()})
        for unit in units:
            contents.add_signatures(unit.signatures)
        contents.add_signatures(self._ask_again(sources, contents))
        return Built(cubin, "\n".join(filter(None, (unit.log for unit in units))), contents)
