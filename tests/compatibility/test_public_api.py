"""Every public name, flag and option of the first release still holds. Additions are free.

released_api.json was made from that release's code. Never edit or regenerate it.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from compatibility import surface
from compatibility.released_plugin import Counted
from support.builders import score
from support.paths import RELEASE_1

from harness import api

RELEASED = json.loads(Path(__file__).with_name("released_api.json").read_text(encoding="utf-8"))
PARTS = {
    "harness": surface.python_facts,
    "hook": surface.hook_facts,
    "command": surface.command_facts,
    "suite": surface.suite_facts,
    "plugin": surface.plugin_facts,
    "results": surface.result_facts,
}


@pytest.mark.parametrize("part", PARTS)
def test_all_that_was_released_holds(part):
    released = {name: fact for name, fact in RELEASED.items() if name.startswith(part)}
    current = dict(PARTS[part]())
    for parameter in current.get("harness.api.Task", {}).get("parameters", ()):
        if parameter[0] == "output":  # Its default is the protocol's, so a task is asked for it.
            parameter[2] = Counted().tasks(api.Protocol())[0].output
    faults = list(surface.broken(released, current))
    assert released and not faults, "\n".join(faults)


def test_no_released_fact_goes_unchecked():
    assert all(name.startswith(tuple(PARTS)) for name in RELEASED)


def test_a_released_subclass_of_each_base_still_runs(run):
    models = [
        {"use": "lengths", "transforms": ["first_two", "centred"]},
        {"use": "features", "features": ["letters"]},
        {"use": "hf", "checkpoint": str(RELEASE_1 / "export"), "init": "halved", "layers": [1]},
        "oracle",
    ]
    few = {"folds": {"count": 3, "inner": 2}}
    readout = {"use": "least_squares", "scorers": ["error"]}
    benchmarks = [
        {"name": "fitted", "use": "counted", "metric": readout, "significance": 19, **few},
        {"name": "unfitted", "use": "counted", "metric": "agreement", **few},
        {"use": "ours", "path": str(RELEASE_1), **few},
    ]
    plugins = [str(Path(__file__).with_name("released_plugin.py"))]
    results = run(models, benchmarks, plugins=plugins)
    skipped = [(cell.model, cell.benchmark) for cell in results.cells if cell.status != "ok"]
    assert skipped == [("oracle", "unfitted")]
    for model in ("lengths", "features", "oracle"):
        assert score(results, model=model, benchmark="fitted") == pytest.approx(1)
        error = score(results, model=model, benchmark="fitted", metric="error")
        assert error == pytest.approx(0, abs=1e-4)
    assert score(results, model="lengths", benchmark="unfitted") == pytest.approx(1)


def faults_between(old, new):
    return list(surface.broken(*(dict(surface.definition("it", each)) for each in (old, new))))


@pytest.mark.parametrize(
    "new, holds",
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a=0, b=1, c=2, d=3: 0, True),
        (lambda a, b=1: 0, False),
        (lambda a, b=5, *, c=2: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, d=3, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
    ],
)
def test_a_function_may_only_take_more_calls(new, holds):
    assert (not faults_between(lambda a, b=1, *, c=2: 0, new)) == holds


def test_options_and_fields_may_be_added_but_not_changed():
    class Wider(api.FoldPlan):
        more: int = 0

    class Changed(api.FoldPlan):
        method: str = "groups"
        count: int = 5
        needed: int

    @dataclass
    class Swapped:
        test: tuple
        train: tuple

    assert not faults_between(api.FoldPlan, Wider)
    faults = " ".join(faults_between(api.FoldPlan, Changed))
    assert "`choices`" in faults and "was 10, and is 5" in faults and "'needed'" in faults
    faults = " ".join(faults_between(api.Fold, Swapped))
    assert "`parameters`" in faults and "it.positions is gone" in faults
