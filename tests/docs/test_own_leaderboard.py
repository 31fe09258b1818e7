"""The committed leaderboard, and the README's copy of its head."""

import runpy
from pathlib import Path

import yaml
from support.builders import LENGTH, SMALL
from support.paths import ROOT

import harness

README = (ROOT / "README.md").read_text(encoding="utf-8")
updated = runpy.run_path(str(ROOT / "leaderboard/head.py"))["updated"]


def test_the_head_is_the_first_benchmarks_best_five(run):
    widths = {"name": "w{n}", "use": "random_embedding", "width": "{n}"}
    models = [widths | {"matrix": {"n": [1, 2, 3, 4, 5]}}, LENGTH]
    plain = SMALL | {"controls": []}
    results = run(models, [plain, plain | {"name": "second", "seed": 1}])
    page = Path("out/leaderboard.md").read_text(encoding="utf-8")
    text = updated(README, page)
    shown = [
        f"| {row.model} | {row.score:z.3f} [" in text for row in results.leaderboard.itertuples()
    ]
    assert shown == [True] * 5 + [False] * 7
    assert updated(text, page) == text


def test_the_readme_shows_the_head_of_the_leaderboard():
    page = (ROOT / "leaderboard/leaderboard.md").read_text(encoding="utf-8")
    assert updated(README, page) == README, "Run `make leaderboard`."


def test_the_leaderboard_has_every_cell_of_the_open_suite():
    suite = yaml.safe_load((ROOT / "suites/open.yaml").read_text(encoding="utf-8"))
    results = harness.load(ROOT / "leaderboard")
    for kind in ("models", "benchmarks"):
        names = [x if isinstance(x, str) else x.get("name", x["use"]) for x in suite[kind]]
        assert getattr(results, kind) == names
    assert {cell.status for cell in results.cells} <= {"ok", "not_applicable"}
    assert all(cell.record.compact for cell in results.cells)
