"""The manual as a whole: its length, its contents, and the files that it and the code name."""

import re
import runpy

import pytest
from support.doc_blocks import PAGES, ROOT

import harness

BUDGET = 26_500
REFERENCE = {"reference.md", "python-api.md", "input-files.md", "result-files.md", "limits.md"}
CODE = ("harness", "plugins", "suites", "examples", "bench", ".github")
IN_REPOSITORY = r"(?:harness|plugins|suites|examples|bench|tests|docs|\.ci|\.github)/[\w./*-]*"


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_the_manual_stays_short():
    words = {page.name: len(text_of(page).split()) for page in PAGES if page.name not in REFERENCE}
    assert sum(words.values()) < BUDGET, f"Cut as much as you add: {words}"


def test_the_contents_list_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)\)", text_of(ROOT / "docs/index.md")))
    assert listed | {"index.md"} == {page.name for page in ROOT.glob("docs/*.md")}


def test_every_picture_is_shown():
    shown = set(re.findall(r"figures/([\w.-]+)\)", "".join(map(text_of, PAGES))))
    assert shown == {file.name for file in ROOT.glob("docs/figures/*")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    names = set(re.findall(rf"(?<![\w./-]){IN_REPOSITORY}", text_of(page)))
    made_by_make = {"bench/.venv", "bench/out"}
    names = {name.rstrip("./") for name in names if not name.startswith(tuple(made_by_make))}
    assert [name for name in sorted(names) if not any(ROOT.glob(name))] == []


def test_the_pages_that_the_code_names_exist():
    files = [ROOT / "Makefile"]
    for folder in CODE:
        found = (f for f in (ROOT / folder).rglob("*") if ".venv" not in f.parts)
        files += [f for f in found if f.suffix in (".py", ".yaml", ".yml", ".html", ".in")]
    named = {(f, page) for f in files for page in re.findall(r"\bdocs/[\w-]+\.md", text_of(f))}
    assert len(named) > 10
    assert [f"{file}: {page}" for file, page in sorted(named) if not (ROOT / page).exists()] == []


def test_the_python_api_has_every_public_name_and_parameter():
    from harness_plugins import bases

    from harness import api, plots, testing

    generator = runpy.run_path(str(ROOT / "docs/python_api.py"))
    page = generator["python_api"]()
    public = {f"{m.__name__}.{n}" for m in (harness, plots, testing, bases) for n in m.__all__}
    authors = set(" ".join(generator["FOR_AUTHORS"].values()).split())
    assert authors < set(api.__all__)
    public = public - {"harness.plots"} | {f"harness.api.{name}" for name in authors}
    assert set(re.findall(r"^### `(.*)`", page, re.MULTILINE)) == public

    tables = [entry for entry in page.split("\n#") if "| Parameter |" in entry]
    assert len(tables) >= 5
    for entry in tables:
        signature = re.search(r"^`\w+\((.*)\) ->", entry, re.MULTILINE)[1]
        explained = re.findall(r"^\| `(\w+)` \|", entry, re.MULTILINE)
        assert explained == re.findall(r"(\w+): ", signature)
