"""What the report says in words, on simulated data in which the truth is known."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.builders import ARRAYS_PLUGIN, LENGTH, SMALL, response_table
from support.paths import ROOT
from support.stories import FEW, RATE, write_meg, write_study

import harness
from harness.analysis.verdicts import verdicts
from harness.report.changes.verdict import verdict
from harness.report.figures.declared import declared
from harness.report.figures.layers import layer_figures
from harness.report.figures.targets import region_by_layer
from harness.report.pages import details
from harness.report.pages.boards import boards
from harness.report.pages.finding import named
from harness.report.pages.sections import number
from harness.report.publish import render

ROWS = 160
FOLDS = {"count": 4, "inner": 2}


def text_of(page):
    page = re.sub(r"(?s)<(style|script)>.*?</\1>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page)).split())


def finding(results):
    [board] = boards(results)
    # The plugin's stimuli are all alike.
    return board.finding.removesuffix(
        " Before you rely on this, read the note on “repeated stimuli”."
    )


def rewritten(change):
    """The results in `out`, once `change` has edited each record."""
    for file in Path("out/records").glob("*.json"):
        change(record := json.loads(file.read_text()))
        file.write_text(json.dumps(record))
    return harness.load("out")


def as_twins(**families):
    def change(record):
        for family, pair in families.items():
            if (name := record["model"]["name"]) in pair:
                record["provenance"] |= {"family": family, "trained": name == pair[0]}

    return rewritten(change)


@pytest.fixture
def planted(run_arrays):
    """`good` and `same` hold the signal, and the other models only noise."""

    def planted(*names, strength=1.0, rows=ROWS, **options):
        random = np.random.default_rng(0)
        signal = random.normal(size=(1, rows, 3))
        responses = strength * signal[0] + random.normal(size=(rows, 3))
        models = {
            name: signal if name in ("good", "same") else random.normal(size=signal.shape)
            for name in names
        }
        return run_arrays(models, responses, **{"controls": [], "folds": FOLDS} | options)

    return planted


def test_a_planted_signal_is_found_and_twins_are_judged_both_ways(planted):
    planted("good", "same", "noise", "other", "p", "q", controls=["position"])
    results = as_twins(a=("good", "noise"), b=("other", "same"), c=("p", "q"))
    assert finding(results) == (
        "2 of the 6 models clearly beat the controls in partial r: good and same. That is not "
        "shown for the other 4. good clearly beats its untrained twin. other is clearly worse "
        "than its untrained twin. p cannot be told from its untrained twin. good has the best "
        "score, but the ranking cannot tell it from same."
    )
    files = render(results, ())
    for name in ("index.html", "pages/benchmark-responses.html", "leaderboard.md"):
        assert finding(results) in text_of(files[name].decode())
    overview = text_of(files["index.html"].decode()).partition("Scores compare")[0]
    assert (overview.count("*†"), overview.count("*"), overview.count("†")) == (1, 2, 1)


def test_noise_beats_nothing_however_many_models_there_are(planted):
    names = [f"m{n}" for n in range(12)]
    planted(*names, strength=0)
    said = finding(as_twins(**{name: (name, names[n + 6]) for n, name in enumerate(names[:6])}))
    assert said.startswith("No model clearly beats chance. ")
    assert said.endswith("cannot tell it from any of the other 11.")
    assert said.count("clearly") == 1
    assert named(map(str, range(500))) == "0, 1, 2, 3, 4 and 495 more"


def test_one_model_and_too_few_groups(planted):
    assert finding(planted("good")).startswith(
        "good clearly beats chance. This test has no controls"
    )
    assert finding(planted("noise")) == "noise does not clearly beat chance."
    planted("good", "noise", strength=9, rows=20)
    said = finding(as_twins(a=("good", "noise")))
    assert "twin" not in said
    why = "With only 5 held-out groups, no test can tell the models apart."
    assert said.endswith(why)
    assert why in verdict(harness.load("out").changes("good", "noise"))


def test_scores_without_intervals_support_no_claim(planted):
    results = planted("good", "noise")
    for cell in results.cells:
        vars(cell)["_grouped"] = {}
        vars(cell)["_by_group"] = {}
    said = finding(replace(results))
    assert "clearly" not in said and "are no test" in said


def test_the_lower_loss_wins_and_a_model_that_is_not_applicable_folds_away():
    results = harness.load(ROOT / "leaderboard")
    [board] = [board for board in boards(results) if board.name == "perplexity"]
    bits = board.table.entries.set_index("model")["score"]
    assert bits["gpt2"] < bits["gpt2-untrained"]
    assert verdicts(results, "perplexity").gains["gpt2", "gpt2-untrained", "all"] == 1
    assert f"{bits.idxmin()} has the best score" in board.finding
    [reason] = [why for why, models in board.absent.items() if "word-rate" in models]
    assert "surprisal, which this model does not give" in reason and "word-rate" not in bits


def test_a_failed_cell_and_one_that_the_suite_left_out():
    models = [LENGTH, "broken", RATE | {"benchmarks": ["other"]}]
    plain = SMALL | {"controls": []}
    suite = {"models": models, "benchmarks": [plain, plain | {"name": "other"}]}
    results = harness.run(suite | {"plugins": [ARRAYS_PLUGIN]}, out="out", progress=False)
    assert all(
        board.finding.endswith("no complete result for broken.") for board in boards(results)
    )
    for page in ("index", "pages/benchmark-simulated", "pages/model-broken"):
        assert "failed: RuntimeError: on purpose" in text_of(Path(f"out/{page}.html").read_text())
    for page in ("index", "pages/benchmark-simulated", "pages/model-rate"):
        said = text_of(Path(f"out/{page}.html").read_text())
        assert "Not applicable (1)" in said and "The suite does not run this model" in said


def test_a_leaked_model_has_a_badge_everywhere_and_wins_nothing(planted):
    planted("good", "noise")
    results = rewritten(lambda r: r.update(flags=["not held out"] * (r["model"]["name"] == "good")))
    assert finding(results).startswith("This finding leaves out good, whose scores are not held")
    assert "clearly beats" not in finding(results)
    files = {name: content.decode() for name, content in render(results, ()).items()}
    pages = {"index.html": 2, "pages/benchmark-responses.html": 1, "pages/model-good.html": 1}
    for name, count in pages.items():
        assert files[name].count('<span class="flag">not held out</span>') == count
    for name in ("latex/responses.tex", "leaderboard.md", "leaderboard.csv"):
        assert re.search("good.*not held out", files[name])
    assert not any("Scores are held out" in text for text in files.values())


def test_a_checkpoint_of_the_first_release_that_leaked_is_not_called_held_out():
    results = harness.load(ROOT / "tests/release1")
    [board, *_] = [board for board in boards(results) if board.verdicts.leaked]
    assert board.held_out == "Only the scores without the flag “not held out” are held out."


def test_selectivity_without_a_selective_unit_is_not_misdescribed():
    results = harness.load(ROOT / "tests/release1")
    notes = {board.name: " ".join(board.section.notes) for board in boards(results)}
    assert "words-0" in notes["table"] and "words-0" not in notes["selectivity"]
    [curves] = layer_figures(results, "selectivity")
    assert "held-out" not in curves.caption.lower()
    assert region_by_layer(results, "selectivity", "export").collections[0].get_clim() == (0, 1)
    assert declared(results, "selectivity", "held-out").collections[0].get_clim() == (-1, 1)


def test_under_shuffled_folds_a_model_must_beat_the_leak_check(run):
    random = np.random.default_rng(0)
    noise = random.normal(size=(ROWS // 4, 9)).repeat(4, axis=0) + random.normal(size=(ROWS, 9))
    response_table(ROWS).join(pd.DataFrame(noise).add_prefix("v")).to_csv("t.csv")
    entry = {"use": "table", "path": "t.csv", "responses": "v*", "group": "passage"}
    results = run(["oasm"], [entry | {"folds": FOLDS | {"method": "kfold"}}])
    assert results.leaderboard["ci_low"].item() > 0
    assert "shuffled" in finding(results) and "clearly beats" not in finding(results)
    results = run([LENGTH], [entry | {"folds": FOLDS | {"method": "kfold"}}])
    assert "length does not clearly beat the leak check." in finding(results)
    said = text_of(Path("out/pages/benchmark-table.html").read_text())
    assert "which knows nothing of the text" in said and "Scores are held out" not in said


def test_a_comparison_says_who_won_and_where(run, monkeypatch):
    entry = write_study("abc", "123456") | {"controls": [], "folds": {"count": 6, "inner": 2}}
    monkeypatch.setattr(details, "MAX_ROWS", 2)
    place = {"name": "place", "use": "features", "features": ["position"]}
    pairs = [{"a": "rate", "b": "place"}, {"a": "place", "b": "rate"}]
    results = run([RATE, place], [entry], compare=pairs)
    voxels = results.changes("rate", "place").voxels.query("significant")
    assert voxels["region"].value_counts().to_dict() == {"up": 3, "down": 3}
    for pair, sign in (("rate.vs.place", ""), ("place.vs.rate", "-")):
        said = text_of(Path(f"out/changes/{pair}.timeseries/index.html").read_text())
        assert "rate clearly beats place" in said
        assert re.search(rf"minus \w+ is {sign}0\.\d+ \[", said)
        assert "rate is significantly better in 6 of 9 voxels, in 3 of 3 participants" in said
        assert "They lie in up (3) and down (3)." in said
        assert "place is significantly better in no voxel" in said
    page = Path("out/pages/benchmark-timeseries.html").read_text()
    assert page.partition("</nav>")[0].count("changes/") == 2
    assert text_of(page).count("These are the first 2 of 3 rows.") == 2


def test_a_time_course_is_offered_as_a_table_and_a_file(run):
    entry = write_meg(scans=40) | {"folds": FEW, "controls": [], "epoch": [0, 0.2], "bin": 0.1}
    results = run([LENGTH], [entry])
    course = pd.read_csv("out/time_course.csv").query("layer == 'best'")
    assert course["latency_ms"].tolist() == [50, 150]
    page = Path("out/pages/benchmark-timeseries.html").read_text()
    assert 'href="../time_course.csv"' in page and "By time (2)" in page
    assert course["score"].mean() == pytest.approx(results.leaderboard["score"].item())


def test_an_interval_keeps_its_sign_and_r_stays_within_1(planted):
    assert str(number(-0.0067, -0.0128, -0.00046)) == "-0.007 [-0.013, -0.0005]"
    assert str(number(0.0002, 0.00001, 0.0004)) == "0.0002 [0.00001, 0.0004]"
    assert str(number(0.0, -1e-12, 1e-12)) == "0.000 [0.000, 0.000]"
    results = planted("good")
    results.leaderboard["ci_high"] = 1.2
    assert ", 1.000]" in render(results, ())["leaderboard.md"].decode()
