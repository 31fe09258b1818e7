"""Keys rest on declared versions, so no number may change unless a version rises."""

import json
import os
import shutil
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from compatibility import cases, freeze, measuring
from support.paths import RELEASE_1, ROOT

from harness.api import Fold, FoldPlan, Reading
from harness.options.hooks import KINDS
from harness.options.registry import Registry

FROZEN = freeze.read()
SCORES, ACTIVATIONS = "scores models: causal on table", "activations models: causal"
KEY = "key release1: export (seed 0) on table"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The folder in which every case has run, and what was measured."""
    folder = tmp_path_factory.mktemp("cases")
    return folder, measuring.measure_all(folder)


@pytest.mark.heavy
def test_no_number_or_key_has_changed_without_a_version(finished):
    found = sorted(freeze.findings(FROZEN, finished[1]), key=lambda each: not each.refused)
    if found:
        pytest.fail("\n".join(map(str, found)), pytrace=False)


def test_every_built_in_is_in_a_frozen_cell():
    registry, wanted = Registry(), set()
    for offer in (o for kind in KINDS for o in registry.offers(kind)):
        if offer.origin == "lm-brain-harness":
            protocols = getattr(registry.load(offer.kind, offer.name), "protocols", ())
            wanted |= {f"{offer.kind} {offer.name}"}
            wanted |= {f"protocol {protocol.name} of {offer.name}" for protocol in protocols}
    for group, option in [(FoldPlan, "method"), (Reading, "join"), (Reading, "pooling")]:
        wanted |= {f"{option} {each}" for each in get_args(group.model_fields[option].annotation)}
    cells = [entry for entry in FROZEN.values() if "covers" in entry]
    missing = wanted - {each for cell in cells for each in (*cell["versions"], *cell["covers"])}
    assert "model hf" in wanted and not missing, (
        f"No frozen cell uses {', '.join(sorted(missing))}. "
        "Add an entry to tests/compatibility/cases.py, and run `make freeze`."
    )


def test_seeded_cells_were_frozen_under_the_pinned_libraries():
    """Under any others, CI would compare none of them."""
    pins = (ROOT / "constraints.txt").read_text(encoding="utf-8").split()
    frozen = {f"{k}=={v}" for e in FROZEN.values() for k, v in e.get("libraries", {}).items()}
    assert frozen and frozen <= set(pins), "Install constraints.txt, and run `make freeze`."


def refused_in_one_cell(folder):
    with measuring.workplace(folder):
        models = {"causal": cases.MODELS["causal"]}
        measured = measuring.measure("models", models, {"table": cases.PLAIN})
    found = freeze.findings({name: FROZEN[name] for name in measured}, measured)
    return {finding.name: finding.message for finding in found if finding.refused}


@pytest.mark.heavy
def test_training_on_the_test_rows_is_caught(tmp_path, monkeypatch):
    positions = Fold.positions

    def leaking(*arguments):
        split = positions(*arguments)
        return replace(split, train=np.concatenate([split.train, split.test]))

    monkeypatch.setattr(Fold, "positions", leaking)
    refused = refused_in_one_cell(tmp_path)
    assert list(refused) == [SCORES] and "scoring" in refused[SCORES]


@pytest.mark.heavy
def test_a_cache_of_float16_is_caught(tmp_path, monkeypatch):
    open_memmap = np.lib.format.open_memmap

    def halved(path, mode="r+", dtype=None, *rest, **options):
        return open_memmap(path, mode, np.float16 if mode == "w+" else dtype, *rest, **options)

    monkeypatch.setattr(np.lib.format, "open_memmap", halved)
    assert "(extraction, model hf)" in refused_in_one_cell(tmp_path)[ACTIVATIONS]


RUN_AGAIN = """
import json, sys, harness, harness_plugins.models
from unittest import mock
assert harness.APPENDED and harness_plugins.models.APPENDED
with mock.patch("harness.runner.publish"):
    for name, suite in json.load(sys.stdin).items():
        harness.run(suite, out=f"results/{name}", device="cpu", progress=False)
"""


@pytest.mark.heavy
def test_appending_a_line_to_every_source_file_leaves_suites_finished(finished, tmp_path):
    folder, copy = finished[0], tmp_path / "copy"
    for source, package in [("harness", "harness"), ("plugins", "harness_plugins")]:
        shutil.copytree(ROOT / source, copy / package, ignore=shutil.ignore_patterns("*.pyc"))
    for file in copy.rglob("*.py"):
        file.write_bytes(file.read_bytes() + b"\nAPPENDED = True\n")

    def records():
        files = (file for file in folder.glob("results/*/records/**/*") if file.is_file())
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files}

    before = records()
    suites = {name: measuring.as_suite(*parts) for name, parts in cases.SUITES.items()}
    subprocess.run(
        [sys.executable, "-c", RUN_AGAIN],
        input=json.dumps(suites | {"release1": str(RELEASE_1 / "suite.yaml")}).encode(),
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(copy)},
        check=True,
    )
    after = records()
    rewritten = [file.name for file in before | after if before.get(file) != after.get(file)]
    assert rewritten == []
    assert len(before) > len(suites)


def edited(name, shift=0.0, raised=None, **fields):
    entry = deepcopy(FROZEN[name]) | fields
    if raised:
        entry["versions"][raised] = entry["versions"].get(raised, 1) + 1
    if shift:
        [*entry["numbers"].values()][-1][0] += shift
    return entry


SEEDED = "activations models: hf-init-untrained"


@pytest.mark.parametrize(
    "name, change, advice, rewritten",
    [
        (SCORES, {"shift": 1e-6}, "", False),
        (SCORES, {"shift": 1e-3}, "raise the version", False),
        (SCORES, {"numbers": {"other": [1]}}, "gained ['other']", False),
        (SCORES, {"shift": 1e-3, "raised": "metric ridge"}, "rose. Run `make freeze`", True),
        (SCORES, {"shift": 1e-3, "raised": "model hf (Base)"}, "rose. Run `make freeze`", True),
        (SCORES, {"shift": 1e-3, "raised": "metric other"}, "raise the version", False),
        (SCORES, {"versions": {"scoring": 0}}, "fell", False),
        (ACTIVATIONS, {"shift": 0.1, "raised": "scoring"}, "raise the version", False),
        (ACTIVATIONS, {"shift": 0.1, "raised": "extraction"}, "rose. Run `make freeze`", True),
        (SEEDED, {"shift": 0.1}, "raise the version", False),
        (SEEDED, {"shift": 0.1, "libraries": {"torch": "99"}}, "", True),
        (KEY, {"parts": {"key": "other"}}, "`Added[...]`", False),
        (KEY, {"parts": {"key": "other"}, "raised": "scoring"}, "rose. Run `make freeze`", True),
    ],
)
def test_only_a_raised_version_lets_an_entry_be_rewritten(name, change, advice, rewritten):
    frozen, measured = {name: FROZEN[name]}, {name: edited(name, **change)}
    said = " ".join(map(str, freeze.findings(frozen, measured)))
    assert advice in said and bool(said) == bool(advice)
    assert freeze.refrozen(frozen, measured) == (measured if rewritten else frozen)


def test_freezing_adds_new_cases_and_drops_removed_ones(tmp_path):
    frozen, measured = {SCORES: FROZEN[SCORES]}, {ACTIVATIONS: FROZEN[ACTIVATIONS]}
    assert [finding.refused for finding in freeze.findings(frozen, measured)] == [False, False]
    freeze.write(freeze.refrozen(frozen, measured), tmp_path / "numbers.json")
    assert freeze.read(tmp_path / "numbers.json") == measured
