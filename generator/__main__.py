"""usage: python -m generator COMMAND

explain FUNCTION   prints the entries that apply to a function, and how each parameter is taken
resolve            rewrites each library's resolved.txt
plan OUT           lists the build's targets
LIBRARY OUT        writes one library's files
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from .emit import audit, c
from .emit.capsules import capsules_source
from .emit.pxd import pxd_source
from .emit.stubs import stub_sources
from .model.api import Library
from .model.crossings import add_crossings
from .model.cython import build_cython
from .model.library import build_library
from .parse.ctype import GeneratorError
from .parse.rules import Rules, libraries
from .parse.toolkits import MAJORS, Toolkit, licences

_FILLED = '"""{}"""\n\n__import__("culean._engine")._engine.fill(globals())\n'


def _majors(name: str) -> tuple[int, ...]:
    """Those whose headers the library is built from. The newest's build of any other serves them all."""
    return MAJORS if Rules(name).library.each_major else MAJORS[-1:]


def _versions(name: str) -> list[Library]:
    return [build_library(name, major) for major in _majors(name)]


def plan() -> dict[str, str]:
    variables: dict[str, Iterable[object]] = {"libraries": libraries(), "majors": MAJORS}
    variables |= {"licensed": (found := licences()), "licences": found.values()}
    served = []
    for name in libraries():
        rules = Rules(name)
        modules = [*rules.modules, f"cy{name}"]
        served += modules
        variables |= {f"{name}_majors": _majors(name), f"{name}_modules": modules}
        variables |= {f"{name}_{key}": getattr(rules.library, key) for key in ("links", "archives", "archive_sources")}
    files = {f"{major}/engine.c": c.engine_source(major, served) for major in MAJORS}
    for toolkit in map(Toolkit, MAJORS):
        variables |= {f"root_{toolkit.major}": [toolkit.root], f"includes_{toolkit.major}": toolkit.include_folders}
    lines = [f"set({name} {' '.join(f'[[{item}]]' for item in items)})\n" for name, items in variables.items()]
    # The tables depend on this, since an installer may give a new header an old date.
    digests = "".join(Toolkit(major).digest() for major in MAJORS)
    return files | {"plan.cmake": "".join(lines), "headers.txt": digests}


def _files(library: Library) -> dict[str, str]:
    name, major, cython = library.name, library.toolkit.major, build_cython(library)
    sources = {f"{name}_symbols.h": c.symbols_header(library), f"{name}_symbols.c": c.symbols_source(library)}
    sources |= {f"{module.name}.c": c.module_source(library, module) for module in library.modules}
    sources[f"{cython.name}.c"] = capsules_source(cython)
    files, pxd = {f"{major}/{file}": text for file, text in sources.items()}, pxd_source(cython)
    for served in [major] if len(_majors(name)) > 1 else MAJORS:
        declarations = {(module, "pyi"): text for module, text in stub_sources(library, served).items()}
        declarations[cython.name, "pxd"] = pxd
        site = "site" if served == MAJORS[-1] else f"site{served}"
        files |= {
            f"culean/{site}/{module.replace('.', '/')}.{end}": text for (module, end), text in declarations.items()
        }
    docs = {module.name: module.doc for module in library.modules}
    docs[cython.name] = "The functions that Cython modules cimport."
    return files | {f"culean/site/{module.replace('.', '/')}.py": _FILLED.format(doc) for module, doc in docs.items()}


def generate(name: str) -> dict[str, str]:
    """File names and their text. What lies under culean/ is installed as it is."""
    versions = _versions(name)
    audit.check_resolved(versions)
    add_crossings(versions)
    return {file: text for library in versions for file, text in _files(library).items()}


def write(target: str, folder: str) -> None:
    for name, text in (plan() if target == "plan" else generate(target)).items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        # An untouched file is not compiled again.
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def main(arguments: list[str]) -> None:
    match arguments:
        case ["resolve"]:
            for name in libraries():
                audit.write_resolved(_versions(name))
        case ["explain", function]:
            lines = [line for name in libraries() for item in _versions(name) for line in audit.explain(item, function)]
            if not lines:
                raise GeneratorError(f"no library binds a function {function}")
            print(*lines, sep="\n")
        case [target, folder] if target in ("plan", *libraries()):
            write(target, folder)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except GeneratorError as error:
        sys.exit(f"error: {error}")
