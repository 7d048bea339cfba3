"""MkDocs hooks: add the pages that lie outside docs/, and a reference that is made from culean's docstrings."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import culean
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
OUTSIDE = "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "api/README.md", "examples/*.py", "examples/*.cu"


def _parameters(item: Any) -> str:
    """Without annotations, which name private aliases. An exception's class may have no signature."""
    try:
        signature = inspect.signature(item)
    except ValueError:
        return ""
    kept = [each.replace(annotation=each.empty) for name, each in signature.parameters.items() if name != "self"]
    return str(inspect.Signature(kept))


def _section(level: int, name: str, parameters: str, item: object) -> str:
    if not (text := inspect.getdoc(item)):
        raise ValueError(f"{name} has no docstring")
    # Outside code, Markdown would take C++'s brackets, stars and underscores for its own.
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = [re.sub(r"[*_]", r"\\\g<0>", part).replace("<", "&lt;") for part in parts[::2]]
    call = f"```python\n{name}{parameters}\n```\n\n" * bool(parameters)
    return f"{'#' * level} {name}\n\n{call}{''.join(parts)}\n"


def reference() -> Iterator[str]:
    yield "# Reference\n\nEverything that `import culean` has. [Dialects](dialects.md) describes `cuda.bindings`.\n"
    for name in culean.__all__:
        item = getattr(culean, name)
        is_made_by_users = item not in (culean.Program, culean.CompileError, culean.CudaError)
        yield _section(2, name, _parameters(item) * is_made_by_users, item)
        for key, member in sorted(vars(item).items()) if isinstance(item, type) else ():
            if not key.startswith("_"):
                yield _section(3, f"{name}.{key}", _parameters(member) if callable(member) else "", member)


def on_files(files: Files, config: Any) -> Files:
    for path in (path for pattern in OUTSIDE for path in sorted(ROOT.glob(pattern))):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    files.append(File.generated(config, "reference.md", content="\n".join(reference())))
    return files


def on_page_markdown(markdown: str, page: Any, **_: object) -> str:
    """The site has docs/ and the repository's root in one folder."""
    if (ROOT / "docs" / page.file.src_uri).exists():
        return markdown.replace("](../", "](")
    return re.sub(r"\]\((\.\./)?docs/", r"](\1", markdown)
