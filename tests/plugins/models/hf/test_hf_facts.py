"""What the cache knows of a checkpoint, against what a run finds with an empty cache."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from harness_plugins.models.hf.architecture import Architecture
from safetensors.torch import load_file, save_file
from support.builders import SMALL, response_table

import harness
from harness.api import cache_dir
from harness.base import facts

MODEL = {"use": "hf", "checkpoint": "./model"}
TABLE = {"use": "table", "path": "t.csv", "responses": "roi_a", "group": "passage"}


@pytest.fixture(autouse=True)
def checkpoint(tiny):
    shutil.copytree(tiny(), "model")


@pytest.fixture
def built(monkeypatch):
    """Has an element for each architecture that was built."""
    calls, build = [], Architecture.__init__
    monkeypatch.setattr(Architecture, "__init__", lambda *own: calls.append(1) or build(*own))
    return calls


def kept():
    return sorted(cache_dir().glob("facts/*"))


def edit(name, **changes):
    file = Path("model", name)
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_validate_then_imports_neither_torch_nor_transformers(command, suite_file):
    lesion = {"name": "lesion", "intervene": [{"layers": ["h.0.mlp"], "units": [1]}]}
    suite = suite_file([MODEL | {"init": "gaussian"}, MODEL | lesion], [SMALL])
    status, expected, _ = command("validate", suite)
    line = [sys.executable, "-X", "importtime", "-m", "harness", "validate", suite]
    again = subprocess.run(line, capture_output=True, text=True)
    assert (status, again.returncode, again.stdout) == (0, 0, expected)
    imported = {each.rpartition("|")[2].strip() for each in again.stderr.splitlines()}
    assert imported & {"numpy", "torch", "transformers"} == {"numpy"}


@pytest.mark.heavy
def test_a_run_on_cached_activations_imports_no_transformers(run, suite_file):
    run([MODEL], [SMALL])
    suite = suite_file([MODEL], [SMALL | {"metric": "ols"}])
    line = [sys.executable, "-X", "importtime", "-m", "harness", "run", suite]
    again = subprocess.run(line, capture_output=True, text=True)
    assert (again.returncode, " torch\n" in again.stderr) == (0, True)
    assert "transformers" not in again.stderr


def test_a_record_is_the_same_from_facts_and_builds_nothing(run, tiny, built):
    table = response_table()
    table.assign(text=[f"Это текст {row}." for row in range(len(table))]).to_csv("t.csv")
    models = [MODEL | {"checkpoint": tiny("bert"), "layers": [1]}]
    first, second = (run(models, [TABLE | {"text": "text"}], out).cells[0].record for out in "ab")
    assert "unknown words" in first.flags
    for part in ("key", "notes", "flags", "provenance", "scores"):
        assert getattr(first, part) == getattr(second, part)
    assert len(built) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"window": 33}, "window is 33"),
        ({"config": {"n_layer": 2}}, "no layer 3"),
        ({"causal": False, "layers": ["surprisal"]}, "Only a causal"),
        ({"init": {"use": "gaussian", "blocks": [3]}}, "no block 3"),
        ({"context": {"words": 90}}, "window has room"),
    ],
)
def test_no_known_fact_hides_a_fault_in_the_options(command, suite_file, changes, message):
    model = MODEL | {"layers": [3, "surprisal"], "init": "gaussian"}
    assert command("validate", suite_file([model], [SMALL]))[0] == 0
    for _ in range(2):
        status, _, error = command("validate", suite_file([model | changes], [SMALL]))
        assert (status, message in error) == (2, True)


def test_edited_files_and_other_packages_are_looked_at_again(
    command, suite_file, built, monkeypatch
):
    suite = suite_file([MODEL | {"layers": [3], "stride": 1}], [SMALL])
    assert "untrained position" not in command("validate", suite)[1]
    tensors = load_file(file := "model/model.safetensors")
    tensors[next(name for name in tensors if "wpe" in name)][-1] = 0
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, "new")
    Path("new").replace(file)
    assert "untrained position" in command("validate", suite)[1]

    built.clear()
    Path("site/transformers-99.0.dist-info").mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, "site"])
        patch.setattr(facts, "_environment", cache(facts._environment.__wrapped__))
        assert (command("validate", suite)[0], len(built)) == (0, 1)

    edit("config.json", n_layer=2)
    assert "no layer 3" in command("validate", suite)[2]


def test_a_damaged_fact_is_found_again(command, suite_file):
    line = "run", suite_file([MODEL], [SMALL]), "--dry-run"
    expected, files = command(*line), kept()
    sound = [file.read_text() for file in files]
    altered = [json.dumps([json.loads(text)[0], 7]) for text in sound]
    for damaged in (altered, [*sound[1:], sound[0]], [text[:70] for text in sound]):
        for file, text in zip(files, damaged, strict=True):
            file.write_text(text)
        assert command(*line) == expected
        assert [file.read_text() for file in files] == sound


def test_facts_are_neither_kept_nor_read_without_the_cache(command, suite_file, built):
    uncached = [([MODEL], {"cache": False}), ([MODEL | {"cache": False}], {})]
    for models, rest in (*uncached, ([MODEL | {"trust_remote_code": True}], {})):
        assert command("validate", suite_file(models, [SMALL], **rest))[0] == 0
    harness.prepare(MODEL, SMALL)
    assert kept() == []
    for wanted in (True, False):
        command("validate", suite_file([MODEL], [SMALL], cache=wanted))
    assert len(built) == 6


def test_pruning_removes_unused_facts_and_no_file_of_a_user(command, suite_file):
    command("validate", suite_file([MODEL], [SMALL]))
    old, *rest = kept()
    (mine := old.with_name("mine.json")).write_text("[]")
    os.utime(old, (0, 0))
    command("cache", "--older-than", "30")
    assert kept() == [*rest, mine]
    command("cache", "--clear")
    assert kept() == [mine]
