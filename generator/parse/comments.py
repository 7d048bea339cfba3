"""Finds the comment that documents a line of a header."""

import functools
import re
from pathlib import Path

from .doxygen import body_of, plain_text

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DOCUMENTS_WHAT_FOLLOWS = re.compile(r"/(\*[*!]|/[/!])(?! ?<)")
_DOCUMENTS_WHAT_PRECEDES = re.compile(r"/(\*[*!]|/[/!]) ?<")
_ABOUT_A_GROUP = re.compile(r"[\\@](defgroup|addtogroup|file|cond|endcond|\{|\})")
_MOST_LINES_BETWEEN = 4


class Comments:
    """The comments of one file. Those on adjacent lines count as one."""

    def __init__(self, path: Path) -> None:
        source = path.read_text(encoding="utf-8", errors="replace")
        self._lines = source.split("\n")
        self._trailing: dict[int, list[str]] = {}  # by first line
        self._leading: dict[int, list[str]] = {}  # by last line
        continued: dict[int, list[str]] = {}  # the trailing ones by last line
        line, position = 1, 0
        for found in _COMMENT.finditer(source):
            line += source.count("\n", position, found.start())
            position, comment, last = found.start(), found[0], line + found[0].count("\n")
            if source[source.rfind("\n", 0, position) + 1 : position].strip():
                continued[last] = self._trailing[line] = [comment]
            elif _DOCUMENTS_WHAT_PRECEDES.match(comment):
                continued[last] = continued.get(line - 1) or self._trailing.setdefault(line - 1, [])
                continued[last].append(comment)
            elif _DOCUMENTS_WHAT_FOLLOWS.match(comment) and not _ABOUT_A_GROUP.search(comment):
                self._leading[last] = [*self._leading.get(line - 1, ()), comment]

    def _above(self, line: int) -> list[str]:
        for _ in range(min(_MOST_LINES_BETWEEN, line - 1)):
            line -= 1
            if line in self._leading:
                return self._leading[line]
            text = self._lines[line - 1].strip()
            if text.startswith("#else"):
                # The first branch declares the same thing in another way.
                while line > 1 and not self._lines[line - 1].lstrip().startswith("#if"):
                    line -= 1
            elif line in self._trailing or text.endswith((";", ",", "{")) or text.startswith("#define"):
                break
        return []

    def about(self, line: int) -> str:
        trailing = self._trailing.get(line, [])
        is_documentation = trailing and _DOCUMENTS_WHAT_PRECEDES.match(trailing[0])
        comments = trailing if is_documentation else self._above(line) or trailing
        return plain_text("\n".join(map(body_of, comments))) if comments else ""


@functools.cache
def comments_of(file: str) -> Comments:
    return Comments(Path(file))
