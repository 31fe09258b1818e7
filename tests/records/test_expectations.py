"""Expected scores in a suite."""

import pytest
from support.builders import LENGTH, SMALL, score

from harness import InputError
from harness.suite.loading import load_suite

ROW = {"model": "length", "benchmark": "simulated", "tolerance": 0.01}


def test_a_miss_exits_1_also_when_nothing_is_left_to_score(run, command, suite_file):
    found = score(run([LENGTH], [SMALL]))
    met, missed = (ROW | {"score": found + off} for off in (0.009, 0.011))
    status, output, _ = command("run", suite_file([LENGTH], [SMALL], expect=[met]), "--out", "out")
    assert (status, "Every expected score was met" in output) == (0, True)
    path = suite_file([LENGTH], [SMALL], expect=[met, missed])
    status, output, _ = command("run", path, "--out", "out")
    assert (status, output.count("Missed: length on simulated")) == (1, 1)
    assert f"found {found:.6g} (-0.011)" in output


def test_a_value_that_the_run_lacks_is_a_miss(run):
    expect = [ROW | {"normalized": 0.5}, ROW | {"metric": "accuracy", "score": 0.5}]
    misses = run([LENGTH], [SMALL | {"ceiling": "none"}], expect=expect).misses
    assert [miss.found for miss in misses] == [None, None]
    assert "no ceiling" in str(misses[0])
    assert "the metrics are r, r2" in str(misses[1])


def test_seeds_are_held_to_their_mean(run, tiny):
    model = {"use": "hf", "checkpoint": tiny(), "init": "untrained", "seeds": [0, 1], "layers": [1]}
    expect = [ROW | {"model": "hf", "layer": 1, "metric": "r2", "score": 9}]
    results = run([model], [SMALL], expect=expect)
    each = [score(results, seed=seed, layer="1", metric="r2") for seed in (0, 1)]
    assert [miss.found for miss in results.misses] == pytest.approx([sum(each) / 2])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "lenght"}, "no model 'lenght'. Did you mean 'length'"),
        ({"benchmark": "other"}, "no benchmark 'other'"),
        ({"target": "al"}, "No target 'al' is scored. Did you mean 'all'"),
        ({"layer": 3}, "No layer '3' is scored"),
        ({"score": None}, "Give the expected `score`"),
        ({"tolerance": -1}, "tolerance"),
    ],
)
def test_a_faulty_expectation_stops_the_run_before_any_work(run, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run([LENGTH], [SMALL], expect=[ROW | {"score": 0.5} | changes])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["published", "published-2021"])
def test_the_published_suites_are_valid(command, name):
    assert command("validate", name, "--no-data")[0] == 0


def test_the_published_suite_expects_nothing_that_is_known_to_miss():
    """Brain-Score's figure for reading times is 0.310, and its own table gives 0.329 here."""
    suite = load_suite("published")
    assert {each.benchmark for each in suite.expect} == {"pereira243-linear", "tuckute-ridge"}
