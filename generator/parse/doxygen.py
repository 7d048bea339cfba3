"""Makes plain text of the Doxygen and HTML markup in a header's comment."""

import html
import re
import textwrap

PARAMETERS = "Parameters:"  # heads the last paragraph, which has one line for each

_SECTION = re.compile(
    r"^[ \t]*(?=[\\@](?:param|brief|details|par|note\w*|deprecated|warning|returns?|retval|sa|see|ingroup|struct)\b)"
    r"|(?<= )(?=\\param\b)",
    re.MULTILINE,
)
# Lists of statuses and of related functions, and footnotes whose text is not in the headers.
_DROPPED = re.compile(r"[\\@](returns?|retval|sa|see|note(?!s\b)\w+)\b")
_PARAMETER = re.compile(r"[\\@]param\s*(?:\[[\w, ]*\])?\s*\*?(\w+)\s*(?:\[[\w, ]*\])?\s*[-:]?(.*)", re.DOTALL)
_CODE = re.compile(r"[ \t]*\n?[ \t]*[\\@](?:code|verbatim)\b(.*?)[\\@]end(?:code|verbatim)\b[ \t]*", re.DOTALL)
_TABLE = re.compile(r"<table>(.*?)</table>", re.DOTALL)
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"(?s:\\latexonly.*?\\endlatexonly)|\\(?:end)?htmlonly|<!--|-->", ""),
        (r"^[ \t]*[\\@](?:ingroup|struct|typedef)\b.*\n?", ""),
        (r"\\link_sync_behavior", "synchronization behavior of the API"),
        (r"\\link\s+\S+\s*|[ \t]*\\endlink|\\ref\s+\S+\s+\"([^\"]*)\"", r"\1"),
        (r"[\\@](note|deprecated|warning)s?\b:?\s*", lambda found: f"{found[1].capitalize()}: "),
        (r"[\\@](?:p|a|c|e|b|em|ref)(?:[ \t]+|$)|[\\@](?:brief|details|par)\b[ \t]*", ""),
        (r"\\n\b|</?(?:b|i|em|tt|small|ul|li)>|[ \t]*&(?:tm|reg);", ""),
        (r"<br>", " "),
        (r"&\w+;", lambda found: html.unescape(found[0])),
        (r"%(\w+)_OR_NEWER%", lambda found: f"For {found[1].capitalize()} and later."),
        (r"\\(?=[<>_%#&@])|(?<!\w)::|(?<![\w#])#(?=nv|cu|CU|NV)", ""),
        (r"(?<=\w)::(?=\w)", "."),
    )
]


def body_of(comment: str) -> str:
    """The comment without its delimiters and its margin."""
    first, *rest = re.sub(r"^/[*/][*/!]*(?: ?<)?|\*+/$", "", comment.expandtabs(4)).split("\n")
    lines = [re.sub(r"^\s*\*+(?![\w(])", "", line) for line in rest]
    # Code examples often leave out the stars, so the margin is that of the lines which have them.
    starred = [line for line, raw in zip(lines, rest, strict=True) if line != raw and line.strip()]
    margin = min((len(line) - len(line.lstrip()) for line in starred or filter(str.strip, lines)), default=0)
    return "\n".join([first.strip(), *(line[:margin].lstrip() + line[margin:] for line in lines)]).strip("\n")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _table(found: re.Match[str]) -> str:
    rows = [re.split(r"<t[dh]\b[^>]*>", re.sub(r"</t[dhr]>", "", row))[1:] for row in found[1].split("<tr>")]
    return "".join(f"\n- {' | '.join(map(_one_line, row))}" for row in rows if row) + "\n"


def _code(found: re.Match[str]) -> str:
    return "\n\n" + textwrap.indent(textwrap.dedent(found[1]).strip("\n"), "    ") + "\n\n"


def _prose(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _unindented(text: str) -> str:
    """Continuation lines are often aligned under a tag that is now gone. Lists keep their shape."""
    return text if re.search(r"^\s*([-*+]|\d\.) ", text, re.MULTILINE) else re.sub(r"\n[ \t]+", "\n", text)


def plain_text(body: str) -> str:
    paragraphs, parameters = [], []
    body = re.sub(r"\\xmlonly.*?\\endxmlonly", "", body, flags=re.DOTALL)
    for section in _SECTION.split(_CODE.sub(_code, _TABLE.sub(_table, body))):
        # A tag governs its own paragraph only.
        first, _, rest = re.sub(r"[ \t]+$", "", section, flags=re.MULTILINE).strip("\n").partition("\n\n")
        if found := _PARAMETER.match(first):
            parameters.append(f"    {found[1]}: {_one_line(_prose(found[2]))}")
        elif not _DROPPED.match(first):
            paragraphs.append(_unindented(_prose(first)).strip())
        paragraphs.append(_prose(rest))
    paragraphs += ["\n".join([PARAMETERS, *parameters])] if parameters else []
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]+$", "", "\n\n".join(paragraphs), flags=re.MULTILINE)).strip()
