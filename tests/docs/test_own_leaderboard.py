"""The committed leaderboard, and the README's copy of its head."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.builders import LENGTH, SMALL
from support.paths import ROOT

import harness

README = (ROOT / "README.md").read_text(encoding="utf-8")
updated = runpy.run_path(str(ROOT / "leaderboard/head.py"))["updated"]


def test_the_head_is_every_model_on_the_first_three_benchmarks(run):
    models = [{"name": "words", "use": "random_embedding", "width": 2}, LENGTH]
    results = run(models, [SMALL | {"controls": [], "name": f"b{n}", "seed": n} for n in range(4)])
    page = Path("out/leaderboard.md").read_text(encoding="utf-8")
    text = updated(README, page)
    scores = results.leaderboard.set_index(["model", "benchmark"])["score"]
    for model in results.models:
        [row] = re.findall(rf"^\| {model} \|(.*)", text, re.MULTILINE)
        assert re.findall(r"-?\d\.\d+", row) == [f"{scores[model, f'b{n}']:z.3f}" for n in range(3)]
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


@pytest.mark.heavy
@pytest.mark.parametrize("cached", [False, True])
def test_make_scores_only_what_neither_the_cache_nor_the_commit_has(run, command, cached):
    def models(**widths):
        return [{"name": n, "use": "random_embedding", "width": w} for n, w in widths.items()]

    benchmarks = [SMALL | {"controls": []}]
    # `edited` is current in the older folder, and `updated` in the newer.
    if cached:
        run(models(kept=1, edited=2, updated=9), benchmarks, out="results/open", name="open")
    run(models(added=3, edited=8, updated=4), benchmarks, out="laptop", name="open")
    assert command("leaderboard", "laptop", "--out", "leaderboard", "--compact")[0] == 0
    Path("leaderboard/head.py").touch()
    Path("suites").mkdir()
    wanted = models(kept=1, edited=2, added=3, updated=4, new=5)
    suite = {"name": "open", "models": wanted, "benchmarks": benchmarks}
    Path("suites/open.yaml").write_text(yaml.safe_dump(suite))

    make = ["make", "-f", ROOT / "Makefile", "-o", "install", f"BIN={Path(sys.executable).parent}"]
    done = subprocess.run([*make, "leaderboard"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    scored = [each["name"] for each in wanted if f"] {each['name']} " in done.stderr]
    assert scored == (["new"] if cached else ["kept", "edited", "new"])
    results = harness.load("leaderboard")
    assert results.models == [each["name"] for each in wanted]
    assert {cell.status for cell in results.cells} == {"ok"}
