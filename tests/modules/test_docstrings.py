"""The docstrings: which comment each comes from, and that no markup is left in it."""

import importlib
import re

import pytest
from stubs import generated_modules

from generator.parse.comments import Comments
from generator.parse.doxygen import body_of, plain_text

HEADER = """\
/** \\defgroup fruit All about fruit */
int ungrouped;

/** Picks one. */
/** \\note Ripe ones only. */
#ifdef __cplusplus
int pick(int tree = 0);
#else
int pick(int tree);
#endif
int undocumented;

enum {
    APPLE, //!< Red
           //!< or green
    /** Yellow */
    LEMON, // sour
    PLUM,  // blue
    FIG,
};
"""


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("ungrouped;", ""),
        ("pick(int tree);", "Picks one.\n\nNote: Ripe ones only."),
        ("undocumented;", ""),
        ("APPLE,", "Red\nor green"),
        ("LEMON,", "Yellow"),
        ("PLUM,", "blue"),
        ("FIG,", ""),
    ],
)
def test_a_declaration_gets_its_own_comment(declaration, expected, tmp_path):
    (tmp_path / "fruit.h").write_text(HEADER)
    assert Comments(tmp_path / "fruit.h").about(HEADER[: HEADER.index(declaration)].count("\n") + 1) == expected


def test_markup_becomes_plain_text():
    comment = r"""/**
     * \brief Weighs a \p basket of
     *        ::Fruit::size &amp; more
     *
     * \code
       if (full)
           stop();
     * \endcode
     * <table><tr><th>kind<th>grams<tr><td><b>fig</b></td><td>50</td></tr></table>
     *
     * \param [in] basket - What to
     *                      weigh
     * \return
     * ::WEIGHED
     * \notefnerr
     *
     * See \link #scales the scales\endlink.
     *
     * \sa ::pick
     */"""
    assert plain_text(body_of(comment)).split("\n\n") == [
        "Weighs a basket of\nFruit.size & more",
        "    if (full)\n        stop();",
        "- kind | grams\n- fig | 50",
        "See the scales.",
        "Parameters:\n    basket: What to weigh",
    ]


def test_a_docstring_lists_pythons_arguments_and_results():
    from cuda.bindings import driver
    from cuda.bindings._v2 import driver as raising

    def listed(function):
        return re.findall(r"^(?:Args|Returns):|(?<=^    )\w+(?=:)", function.__doc__, re.MULTILINE)

    assert listed(driver.cuDeviceCanAccessPeer) == ["Args:", "dev", "peerDev", "Returns:", "status", "canAccessPeer"]
    assert listed(raising.device_can_access_peer) == ["Args:", "dev", "peer_dev", "Returns:", "can_access_peer"]


@pytest.mark.parametrize("name", generated_modules())
def test_no_markup_is_left_in_any_docstring(name):
    module, docs = importlib.import_module(f"cuda.bindings.{name}"), []
    for value in filter(callable, vars(module).values()):
        docs += [item.__doc__ or "" for item in (value, *(vars(value).values() if isinstance(value, type) else ()))]
    markup = r"\\[a-z]+|@(?:param|return|note|brief|see|ref|code)|</\w+>|<t[rdh]\b|&[a-z]+;|(?<!\w)::\w|\*/$|^<"
    assert sum(map(len, docs)) > 1000
    assert [found for doc in docs for found in re.findall(markup, doc)] == []
