"""The docs' links resolve, and the example plugin runs."""

import re
from pathlib import Path

import pytest
from support import score

import harness

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8")


def test_the_example_plugin_runs():
    text = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"```\w+\n# (vowels\.\w+)\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content)
    assert score(harness.run("vowels.yaml", progress=False)) > 0.1
