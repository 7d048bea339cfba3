"""The raising dialect's names, as rules over the C ones."""

import functools
import keyword
import re
from collections.abc import Sequence

_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+")


def without_prefix(name: str, prefixes: Sequence[str]) -> str:
    return next((name[len(prefix) :] for prefix in prefixes if name.startswith(prefix)), name)


@functools.cache
def _splitter(words: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, list[str]]]:
    parts = {word.replace(" ", ""): word.split() for word in words}
    return re.compile("|".join([*map(re.escape, parts), _WORD.pattern])), parts


def split_words(name: str, words: Sequence[str] = ()) -> list[str]:
    """`words` are spellings such as `P2P` that stay whole. One with a space, such as `Array 3D`, splits there."""
    pattern, parts = _splitter(tuple(words))
    return [part for word in pattern.findall(name) for part in parts.get(word, (word,))]


def snake_case(name: str, words: Sequence[str] = ()) -> str:
    return "_".join(split_words(name, words)).lower()


def camel_case(name: str) -> str:
    """Joins at underscores, apart from a version suffix, and lowers the parts of a name that is all capitals."""
    # A struct without a name of its own goes by its parent's tag and the members that lead to it.
    if inner := re.fullmatch(r"(.+?)_(?:st|struct|union)_(?!v\d+$)(.+)", name):
        return camel_case(inner[1]) + camel_case(inner[2])
    stem, suffix = re.fullmatch(r"(.*?)(_v\d+)?", name).groups("")  # type: ignore[union-attr]
    parts = [part.capitalize() if stem.isupper() else part[:1].upper() + part[1:] for part in stem.split("_")]
    return "".join(parts) + suffix


def unreserved(name: str, reserved: Sequence[str] = ()) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name in reserved else name


def common_prefix(names: Sequence[str]) -> str:
    """The longest run of whole words that all names start with, and after which none starts with a digit."""
    if names[0][0].islower():
        # In camel case a word starts at a capital. A lone name keeps all but the library's prefix.
        starts = [found.start() for found in re.finditer("(?<=[a-z_])[A-Z]", names[0])]
        prefixes = [names[0][:start] for start in starts[: 1 if len(names) == 1 else None]]
        return max((item for item in prefixes if all(re.match(f"{item}[A-Z]", name) for name in names)), default="")
    prefix = names[0][: names[0].rfind("_") + 1]
    while prefix and not all(name.startswith(prefix) and name[len(prefix) :][:1].isalpha() for name in names):
        prefix = prefix[: prefix.rfind("_", 0, -1) + 1]
    return prefix
