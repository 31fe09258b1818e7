"""The choice of figures' formats, and what a second run draws again."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.builders import LENGTH, sentences

import harness
from harness.report import gallery

pytestmark = pytest.mark.figures
PLAIN = {"name": "mine", "use": "table", "path": "mine.csv", "text": "text", "responses": "y"}
PLAIN |= {"controls": [], "folds": {"count": 3, "inner": 2}}


@pytest.fixture(autouse=True)
def table(isolated):
    texts, noise = sentences(30), np.random.default_rng(0).normal(0, 10, 30)
    pd.DataFrame({"text": texts, "y": noise + list(map(len, texts))}).to_csv(
        "mine.csv", index=False
    )


@pytest.fixture
def drawn(monkeypatch):
    """The names of the figures that are drawn, which is then done in this process."""
    names = []

    def one_by_one(work):
        for done in (draw() for draw in work):
            names.extend(figure.stem.removeprefix("figures/") for figure in done.shown)
            yield done

    monkeypatch.setattr(gallery, "_in_parallel", one_by_one)
    return names


def test_pages_show_and_link_just_the_formats_that_were_asked_for(command, suite_file):
    def check(*suffixes):
        assert {file.suffix for file in Path("out").glob("figures/*")} == set(suffixes)
        pages = [*Path("out").rglob("*.html"), Path("out/leaderboard.md")]
        text = "".join(page.read_text(encoding="utf-8") for page in pages)
        files = {f"figures/{file.name}" for file in Path("out").glob("figures/*")}
        assert set(re.findall(r'figures/[^")]+', text)) == files
        assert ("<img" in text) == bool(set(suffixes) - {".pdf"})

    suite = suite_file([LENGTH], [PLAIN])
    assert command("run", suite, "--out", "out", "--figures", "none")[0] == 0
    check()
    assert command("leaderboard", "out", "--check", "--figures", "none")[0] == 0
    assert command("leaderboard", "out", "--figures", "PDF")[0] == 0
    check(".pdf")
    harness.run(suite, out="out", progress=False, figures=["svg"])
    check(".svg")
    assert command("run", suite, "--out", "out")[0] == 0
    check(".png", ".svg", ".pdf")
    assert Path("out/figures/mine.layers.png").is_file()


@pytest.mark.parametrize("wrong", ["jpg", "none,png", ""])
def test_another_format_is_refused_before_any_work(command, suite_file, wrong):
    for arguments in (("run", suite_file([LENGTH], [PLAIN])), ("leaderboard", "absent")):
        status, _, error = command(*arguments, "--out", "out", "--figures", wrong)
        assert (status, "png,svg,pdf" in error, Path("out").exists()) == (2, True, False)


def test_only_what_changed_is_drawn_again(drawn, tiny):
    def run(models, benchmarks):
        drawn.clear()
        pair = {"a": "deep", "b": "length", "benchmark": "mine"}
        suite = {"models": models, "benchmarks": benchmarks, "compare": [pair]}
        harness.run(suite, out="out", progress=False, figures="svg")
        return set(drawn)

    models = [{"name": "deep", "use": "hf", "checkpoint": tiny(), "layers": [0, 1]}, LENGTH]
    first = run(models, [PLAIN])
    shared = {name for name in first if name.startswith("mine.")}
    assert {"model.deep.overview", "changes/deep.vs.length.mine/curves"} <= first - shared
    assert run(models, [PLAIN]) == set()
    Path("out/figures/model.deep.overview.svg").unlink()
    assert run(models, [PLAIN]) == {"model.deep.overview"}
    models.append({"use": "random_embedding", "width": 4})
    assert run(models, [PLAIN]) == shared
    text = {"use": "perplexity", "corpus": "simulated", "sentences": 6, "passage": 3}
    assert run(models, [PLAIN, text]).isdisjoint(shared)
    run(models[::-1], [PLAIN, text])  # Every colour changes.
    assert "model.deep.overview" in drawn


def test_drawing_in_parallel_gives_the_same_bytes(command, suite_file, request):
    suite = suite_file([LENGTH], [PLAIN, PLAIN | {"name": "other"}])
    assert command("run", suite, "--out", "out", "--figures", "png,pdf")[0] == 0
    drawn = request.getfixturevalue("drawn")
    assert command("leaderboard", "out", "--check", "--figures", "png,pdf")[0] == 0
    assert "other.layers" in drawn
