"""Finds the comment that documents a line of a header, and makes plain text of it."""

import functools
import re
import textwrap
from pathlib import Path

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DROPPED_SECTION = re.compile(r"^\s*[\\@](return|returns|retval|sa|see|ingroup|addtogroup|defgroup|note\w+|\{|\})")
_SECTION = re.compile(r"^\s*[\\@](param|brief|details|note|deprecated|warning)\b")
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"^\s*[\\@]param\s*(?:\[[\w, ]*\])?\s*(\w+)\s*-?\s*", r"\1: "),
        (r"^\s*[\\@](note|deprecated|warning)\b\s*", lambda found: f"{found[1].capitalize()}: "),
        (r"[\\@](?:p|a|c|e|b|em|ref)\s+|[\\@](?:brief|details)\s*", ""),
        (r"\\(?:n|code|endcode|verbatim|endverbatim|endlink|link|par|li)\b|</?(?:b|i|em|tt|ul|li|br)>", ""),
        (r"(?<!\w)::|[ \t]+$", ""),
        (r"\n{3,}", "\n\n"),
    )
]


def plain_text(comment: str) -> str:
    body = re.sub(r"^/[*/][*/!]*<?|\*+/$", "", comment)
    first, *rest = [re.sub(r"^\s*\*(?!\w)", "", line) for line in body.splitlines()] or [""]
    kept, dropping = [], False
    for line in [first.strip(), *textwrap.dedent("\n".join(rest)).splitlines()]:
        dropping = bool(_DROPPED_SECTION.match(line)) or (dropping and bool(line.strip()) and not _SECTION.match(line))
        if not dropping:
            kept.append(line)
    text = "\n".join(kept)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


class Comments:
    """The comments of one file."""

    def __init__(self, path: Path) -> None:
        source = path.read_text(encoding="utf-8", errors="replace")
        self._lines = source.split("\n")
        self._trailing: dict[int, str] = {}  # by first line
        self._leading: dict[int, str] = {}  # by last line
        line, position = 1, 0
        for found in _COMMENT.finditer(source):
            line += source.count("\n", position, found.start())
            position = found.start()
            if source[source.rfind("\n", 0, position) + 1 : position].strip():
                self._trailing[line] = found[0]
            elif found[0].startswith(("/**", "/*!", "///", "//!")) and found[0][3:4] != "<":
                self._leading[line + found[0].count("\n")] = found[0]

    def about(self, line: int) -> str:
        if line in self._trailing:
            return plain_text(self._trailing[line])
        for above in range(line - 1, max(line - 5, 0), -1):
            if above in self._leading:
                return plain_text(self._leading[above])
            text = self._lines[above - 1].strip()
            if above in self._trailing or text.endswith((";", ",", "{")) or text.startswith("#define"):
                break
        return ""


@functools.cache
def comments_of(file: str) -> Comments:
    return Comments(Path(file))
