"""usage: python -m generator COMMAND

explain FUNCTION   prints the entries that apply to a function, and how each parameter is taken
resolve            rewrites each library's resolved.txt
plan OUT           lists the build's targets
LIBRARY OUT        writes one library's files
"""

import sys
from pathlib import Path

from . import audit, emit_c, emit_stubs
from .build import build_library
from .build_cython import build_cython, module_names
from .ctype import GeneratorError
from .emit_capsules import capsules_source
from .emit_pxd import pxd_source
from .headers import cuda_root, headers_digest
from .rules import Rules, libraries


def plan() -> dict[str, str]:
    lines = [f"set(CUDA_ROOT [[{cuda_root()}]])"]
    for name in libraries():
        rules = Rules(name)
        lists = {key: rules.library.get(key, ()) for key in ("links", "archives", "archive_sources")}
        lists["modules"] = [*rules.table("modules"), *module_names(name)]
        lines += [f"set({name}_{key} {' '.join(items)})" for key, items in lists.items()]
    lines.append(f"set(all_libraries {' '.join(libraries())})\n")
    # The tables depend on this, since an installer may give a new header an old date.
    return {"plan.cmake": "\n".join(lines), "headers.txt": headers_digest()}


def generate(name: str) -> dict[str, str]:
    """File names and their text. What lies under site/ is installed beside the modules."""
    library = build_library(name)
    audit.check_resolved(library)
    files = {f"{name}_symbols.h": emit_c.symbols_header(library), f"{name}_symbols.c": emit_c.symbols_source(library)}
    for module in library.modules:
        files[f"{module.name}.c"] = emit_c.module_source(library, module)
    for stem in module_names(name):
        cython = build_cython(library)
        files |= {f"{cython.name}.c": capsules_source(cython), f"site/cuda/bindings/{stem}.pxd": pxd_source(cython)}
    return files | emit_stubs.stub_files(library)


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
                audit.write_resolved(build_library(name))
        case ["explain", function]:
            lines = [line for name in libraries() for line in audit.explain(build_library(name), function)]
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
