"""Finding plugins: entry points, local files, and those that are broken."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.builders import LENGTH, SMALL, score

from harness.cli.describe import options_of
from harness.options import source
from harness.options.hooks import KINDS
from harness.options.registry import Registry

FEATURE = """
import numpy as np
from harness import hookimpl
from harness.api import Feature

class Letters(Feature):
    "Counts a letter."

    def values(self, stimuli):
        return np.array([text.count(LETTER) for text in stimuli.texts])

@hookimpl
def harness_features():
    return {NAME: Letters}
"""
LETTERS = {"use": "features", "features": ["letters"]}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package of the given files, whose entry point is the package itself."""

    def install(name, **files):
        site = tmp_path / f"site-{name}"
        (site / name).mkdir(parents=True)
        for stem, text in files.items():
            (site / name / f"{stem}.py").write_text(text)
        (info := site / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[harness]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(site)
        return site / name

    return install


def test_an_editable_plugin_runs_and_its_imports_are_in_its_key(install, run, command):
    code = "from .letter import LETTER\nNAME = 'letters'\n" + FEATURE
    package = install("counting", __init__=code, letter="LETTER = 'e'", unused="A = 1")
    assert "letters                counting" in command("list", "features")[1]
    assert "Counts a letter." in command("describe", "letters")[1]
    assert score(run([LETTERS], [SMALL])) > 0

    def key_after(file, text):
        (package / file).write_text(text)
        source.source_digest.cache_clear()
        return source.source_digest(sys.modules["counting"].Letters)

    before = key_after("unused.py", "A = 1")
    assert key_after("unused.py", "A = 2") == before
    assert key_after("letter.py", 'LETTER = "e"  # A comment.') == before
    assert key_after("letter.py", "LETTER = 'a'") != before


def test_an_installed_plugin_is_known_by_its_version_alone(install, command, suite_file):
    package = install("settled", __init__="NAME, LETTER = 'letters', 'e'\n" + FEATURE)
    Path(f"{package}-1.dist-info/RECORD").write_text("settled/__init__.py,sha256=x,1\n")
    suite = suite_file([LETTERS], [SMALL])
    assert command("run", suite)[0] == 0
    with (package / "__init__.py").open("a") as file:
        file.write("\nUNUSED = 1\n")
    source.source_digest.cache_clear()
    assert "1 done already" in command("run", suite)[2]
    sys.modules["settled"].Letters.version = 2
    assert "because feature letters went from version 1 to 2" in command("run", suite)[2]


def test_an_edit_to_a_local_file_is_given_as_the_reason(command, suite_file):
    suite = suite_file([LETTERS], [SMALL], plugins=["mine.py"])
    for letter in "ea":
        Path("mine.py").write_text(f"NAME, LETTER = 'letters', {letter!r}\n{FEATURE}")
        said = command("run", suite)[2]
    assert "because the source of feature letters changed: " in said


def test_a_local_file_edited_in_place_is_run_again(run):
    scores = []
    for letter in "ea":
        Path("mine.py").write_text(f"NAME, LETTER = 'letters', {letter!r}\n{FEATURE}")
        scores.append(score(run([LETTERS], [SMALL], plugins=["mine.py"])))
    assert scores[0] != scores[1]


def test_a_file_beside_a_local_plugin_is_imported_afresh_and_is_in_its_key(run):
    Path("mine.py").write_text(f"from my_letter import LETTER\nNAME = 'letters'\n{FEATURE}")
    scores = []
    for letter in "eae":
        Path("my_letter.py").write_text(f"LETTER = {letter!r}")
        scores.append(score(run([LETTERS], [SMALL], plugins=["mine.py"])))
    assert scores[0] == scores[2] != scores[1]


def test_broken_and_clashing_plugins_are_named_and_the_rest_work(install, command, suite_file):
    install("raising", __init__="raise ImportError('no luck')")
    for name in ("first", "second"):
        install(name, __init__="NAME = 'letters'\n" + FEATURE)
    install("lazy", __init__=FEATURE.replace("NAME: Letters", "'late': 'lazy.gone:Late'"))
    status, out, error = command("list")
    assert (status, "ridge" in out) == (0, True)
    assert "raising failed to load: ImportError('no luck')" in error
    assert "'letters' is claimed by first and second" in error
    assert command("--help")[0] == 0
    assert command("run", suite_file([LENGTH], [SMALL]))[0] == 0
    status, _, error = command("run", suite_file([LETTERS], [SMALL]))
    assert (status, "first and second" in error) == (2, True)
    assert "'late' of lazy failed to import" in command("describe", "late")[2]


@pytest.mark.parametrize("arguments", [["--help"], ["list"]])
def test_starting_up_imports_nothing_heavy(arguments):
    line = [sys.executable, "-X", "importtime", "-m", "harness", *arguments]
    imported = subprocess.run(line, capture_output=True, text=True, check=True).stderr.split()
    assert not {"torch", "numpy", "pandas"} & set(imported)


def test_every_built_in_describes_itself_and_its_options(command):
    registry = Registry()
    for offer in (offer for kind in KINDS for offer in registry.offers(kind)):
        cls = registry.load(offer.kind, offer.name)
        status, out, _ = command("describe", offer.name)
        assert (status, cls.__doc__.splitlines()[0] in out) == (0, True)
        assert [name for name, *_, text in options_of(cls) if not text] == [], offer.name
    assert "@article{pereira2018" in command("describe", "pereira2018")[1]
    assert "Did you mean 'ridge'?" in command("describe", "rigde")[2]


def test_every_built_in_suite_is_valid(command):
    for offer in Registry().offers("suite"):
        assert command("validate", offer.name, "--no-data")[::2] == (0, "")
