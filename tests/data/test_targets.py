"""Labels of targets, the timeline of rows, and tasks without responses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.builders import LENGTH, SMALL, response_table

from harness import InputError, testing
from harness.api import Metric, Targets, Task, Timeline


def test_labels_are_kept_apart_and_joined_for_reporting():
    plain = Targets(np.eye(3), list("abc"))
    targets = plain.labelled({"region": ["IFG", "IFG", ""], "time": ["0", "1", "1"]})
    assert targets.regions == ["IFG/0", "IFG/1", "1"]
    assert targets.select(np.array([1])).named == {"region": ["IFG"], "time": ["1"]}
    assert replace(targets, regions=list("xyz")).named == {"region": list("xyz")}
    assert replace(targets, regions=None).named == {}
    with pytest.raises(InputError, match="Did you mean 'measure'"):
        plain.labelled({"measures": list("xyz")})


def test_a_timeline_is_the_same_as_the_first_releases_extras():
    task = testing.sample_task()
    runs, times = ["p0"] * len(task.rows), np.arange(len(task.rows), dtype=float)
    new = replace(task, timeline=Timeline(runs, times))
    old = replace(task, extras={"runs": runs, "times": times})
    assert new.fingerprint() == old.fingerprint() != task.fingerprint()
    assert (old.timeline.runs, new.extras["runs"]) == (runs, runs)


def test_a_task_may_have_no_responses(run, tiny):
    sample = testing.sample_task()
    with pytest.raises(InputError, match="no responses for ridge to predict"):
        Metric.model_validate("ridge").check(Task(stimuli=sample.stimuli, protocol=sample.protocol))
    Path("same.txt").write_text("The dog ran.")
    results = run(
        [{"use": "hf", "checkpoint": tiny()}], [{"use": "perplexity", "corpus": "same.txt"}]
    )
    bits = results.scores.set_index("metric")["score"]
    assert bits["bits_per_byte"] * 12 == pytest.approx(bits["bits_per_word"] * 3)


def test_a_record_declares_what_was_scored_and_the_report_follows_it(run, tiny):
    response_table().to_csv("t.csv", index=False)
    table = {"use": "table", "path": "t.csv", "responses": "roi_*", "folds": 3, "controls": []}
    probe = {"use": "probe", "corpus": "simulated", "sentences": 30, "skip": 0, "offsets": [0]}
    benchmarks = [
        table | {"domain": "behaviour"},
        SMALL | {"metric": "cka"},
        probe | {"targets": ["word_length"]},
    ]
    results = run([{"use": "hf", "checkpoint": tiny()}, LENGTH], benchmarks)
    declared = [(i.domain, i.tasks[0].labels) for i in map(results.info, results.benchmarks)]
    assert declared == [
        ("behaviour", ("measure",)),
        ("brain", ("region",)),
        ("features", ("measure",)),
    ]
    assert set(results.tracking["benchmark"]) == {"simulated"}
