"""From CUDA C++ to a Program: reads the arguments, and builds what the cache does not have."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from cuda.bindings import driver

from ._calls import call, decoded, ensure_context, utf8
from ._compiler import cache, witnesses
from ._contents import Contents
from ._cubin import check_whole
from ._program import Program

_Text: TypeAlias = str | os.PathLike[str]
_ARCHITECTURE_OPTION = re.compile(r"(?:-arch|--gpu-architecture)[=\s]*(.*)", re.DOTALL)
_SOURCE_ENDINGS = (".cu", ".cuh", ".cpp", ".cc", ".c", ".h", ".hpp")
_PREBUILT_ENDINGS = (".cubin", ".fatbin", ".ptx", ".ltoir", ".o", ".a", ".obj", ".lib")


def _current_architecture() -> str:
    ensure_context()
    device, attributes = call(driver.cuCtxGetDevice), driver.CUdevice_attribute
    major = call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return f"sm_{major}{minor}"


def _settle_architecture(arch: str | None, options: list[str]) -> str:
    """Adds it to the options, unless they have it."""
    pairs = zip(map(_ARCHITECTURE_OPTION.fullmatch, options), [*options[1:], ""], strict=False)
    given = [found[1] or following for found, following in pairs if found]
    if arch is not None and not isinstance(arch, str):
        raise TypeError(f"compile(): arch: expected a str such as 'sm_90', got {type(arch).__name__}")
    if arch is not None and (given or not re.fullmatch(r"sm_\d+[a-z]?", arch)):
        raise ValueError(
            f"compile(): arch: expected one such as 'sm_90' or 'sm_90a', and none among the options, got {arch!r}"
        )
    if not given:
        given.append(arch or _current_architecture())
        options.append(f"--gpu-architecture={given[0]}")
    return given[-1].replace("compute", "sm")


def _items(parameter: str, given: Iterable[object], *classes: type) -> list:  # type: ignore[type-arg]
    items = None if isinstance(given, str | bytes | os.PathLike) else list(given)
    if items is None or not all(isinstance(item, classes) for item in items):
        raise TypeError(
            f"compile(): {parameter}: expected a list of {' or '.join(c.__name__ for c in classes)}, got {given!r:.80}"
        )
    return items


def _path_in(given: _Text) -> str | None:
    """No source is one line that has no code in it and ends as a file's name does."""
    if isinstance(given, str) and not (
        given.endswith(_SOURCE_ENDINGS + _PREBUILT_ENDINGS) and not re.search(r"[\n;{]|^\s*(#|//)", given)
    ):
        return None
    return os.fsdecode(given)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _text_of(parameter: str, given: _Text, path: str | None) -> str:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"compile(): {parameter}: expected a str or a path, got {type(given).__name__}")
    try:
        return decoded(_read(path) if path is not None else utf8(str(given)))
    except ValueError as error:
        raise ValueError(f"compile(): {repr(path) if path else parameter}: {error}") from None


def _inputs(
    source: _Text, file: str | None, link: list[_Text | bytes]
) -> tuple[list[tuple[str, str]], list[tuple[str, bytes]]]:
    """The sources, each as its text and its file, and what is prebuilt, each as its name and its contents."""
    path = _path_in(source) if isinstance(source, str | os.PathLike) else None
    sources, prebuilt = [(_text_of("source", source, path), os.fsdecode(file or path or "kernel.cu"))], []
    for number, item in enumerate(link, 1):
        if isinstance(item, bytes):
            prebuilt.append((f"link {number}", item))
        elif (path := _path_in(item)) and path.endswith(_PREBUILT_ENDINGS):
            prebuilt.append((path, _read(path)))
        else:
            sources.append((_text_of("link", item, path), path or f"link{number}.cu"))
    for name, code in prebuilt:  # the linker would follow a damaged file's offsets
        try:
            check_whole(code)
        except ValueError as error:
            raise ValueError(f"compile(): {name!r}: {error}") from None
    return sources, prebuilt


def compile(
    source: _Text,
    *,
    arch: str | None = None,
    options: Iterable[str] = (),
    names: Iterable[str] = (),
    headers: Mapping[str, _Text] | None = None,
    link: Iterable[_Text | bytes] = (),
    file: str | None = None,
    keep: bool = True,
) -> Program:
    """Compiles CUDA C++, given as text or a path, or takes it from the disk cache. Raises CompileError, with the log.

    `arch`, such as "sm_90a", is by default that of the current device; with it, no GPU is needed. `options` go to
    NVRTC. `names` are the instances of templates to make, such as "scale<float>". `headers` maps names that the source
    includes to their text or path. `link` lists more sources, and prebuilt code, to link with. `file` is what the
    log calls the source. Once loaded, the code stays, in case a graph has captured it; with `keep=False` it is
    unloaded when the Program and its Kernels are gone.
    """
    options, names = _items("options", options, str), _items("names", names, str)
    sources, prebuilt = _inputs(source, file, _items("link", link, str, bytes, os.PathLike))
    if headers is not None and not (isinstance(headers, Mapping) and all(isinstance(name, str) for name in headers)):
        raise TypeError(f"compile(): headers: expected a dict from names to texts or paths, got {headers!r:.80}")
    texts = {
        name: _text_of("headers", item, os.fsdecode(item) if isinstance(item, os.PathLike) else None)
        for name, item in (headers or {}).items()
    }
    architecture = _settle_architecture(arch, options)
    # Line numbers come with the absolute paths of their files.
    has_lines = "-G" in options or any(word in "".join(options) for word in ("lineinfo", "line-info", "device-debug"))
    place = os.getcwd() if has_lines else ""
    key = cache.key_of(sources, prebuilt, options, names, texts, place, witnesses.surroundings())
    if (entry := cache.fetch(key)) and witnesses.is_the_nvrtc(entry[1]) and witnesses.hold(entry[0]):
        return Program(entry[2], entry[3], Contents(*entry[4]), keep)

    from ._compiler.build import Builder
    from ._compiler.units import Source

    builder = Builder(architecture, options, texts, len(sources) + len(prebuilt) > 1)
    if not cache.is_on():
        builder.witnesses.give_up()
    cubin, log, contents = builder.build([Source(*item) for item in sources], prebuilt, names)
    if builder.witnesses.found is not None:
        cache.store(key, (builder.witnesses.found, builder.nvrtc_file, cubin, log, tuple(contents)))
    return Program(cubin, log, contents, keep)
