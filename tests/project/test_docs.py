"""The manual's Python runs, and its links lead somewhere. gpu/test_examples.py runs the code that needs a GPU."""

import re
from pathlib import Path

import pytest
from support import GPU_PAGES, python

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("api/**/*.md"))]
BLOCKS = {
    f"{page.name} {index}": code
    for page in PAGES
    for index, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    if page not in GPU_PAGES
}


@pytest.mark.parametrize("name", BLOCKS)
def test_the_code_runs(name):
    assert python(BLOCKS[name]).stderr == ""


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 10
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
