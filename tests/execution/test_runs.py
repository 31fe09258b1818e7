"""Caching, resuming and failure."""

import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness_plugins.models.hf.forward import Forward
from support.builders import ARRAYS_PLUGIN, LENGTH, SMALL, response_table, save_tiny_model, score

import harness
from harness import runner
from harness.base import digests as keys
from harness.extraction.cache import entries


@pytest.fixture
def work(monkeypatch):
    """The networks loaded, the layers read and the cells scored since it was last called."""
    log = {"loads": [], "reads": [], "cells": []}

    def spy(owner, name, key, what):
        original = getattr(owner, name)

        def recorded(*args):
            log[key].append(what(*args))
            return original(*args)

        monkeypatch.setattr(owner, name, recorded)

    spy(Forward, "__init__", "loads", lambda *_: 1)
    spy(Forward, "read", "reads", lambda _, passes, request, *rest: "".join(request.layers))
    spy(runner, "summarize", "cells", lambda *_: 1)

    def since():
        counts = len(log["loads"]), list(log["reads"]), len(log["cells"])
        for events in log.values():
            events.clear()
        return counts

    return since


@pytest.fixture
def model(tiny):
    return {"use": "hf", "checkpoint": tiny()}


def test_trained_untrained_and_each_seed_differ_in_one_cache(run, model):
    untrained = model | {"name": "u", "init": "untrained", "seeds": [0, 1]}
    rows = run([model, untrained], [SMALL]).scores.query("target == 'all' and metric == 'r'")
    assert rows.query("layer == '2'")["score"].nunique() == 3


def test_only_what_is_missing_is_computed(run, model, work):
    other = SMALL | {"name": "other", "seed": 1}
    run([model | {"layers": [1]}], [SMALL, other])
    assert work() == (1, ["1", "1"], 2)
    first = run([model], [SMALL])
    assert work() == (1, ["023"], 1)
    run([model], [SMALL | {"metric": "ols"}], out="elsewhere")
    assert work() == (0, [], 1)
    renamed = run([model | {"name": "new", "batch_tokens": 7}], [SMALL | {"name": "newer"}])
    assert work() == (0, [], 0)
    assert set(renamed.scores["model"]) == {"new"}
    assert renamed.scores["score"].tolist() == first.scores["score"].tolist()


@pytest.mark.parametrize(
    "change", [{"pooling": "last"}, {"dtype": "float64"}, {"window": 8}, {"init": "untrained"}]
)
def test_a_changed_option_is_recomputed(run, model, work, change):
    run([model], [SMALL])
    run([model | change], [SMALL])
    assert work() == (2, ["0123"] * 2, 2)


def test_a_checkpoint_counts_by_content_not_by_place_or_date(run, model, work, tmp_path):
    before = score(run([model], [SMALL]))
    copy = model | {"checkpoint": str(shutil.copytree(model["checkpoint"], tmp_path / "copy"))}
    assert score(run([copy], [SMALL])) == before
    assert work()[0] == 1
    weights = tmp_path / "copy/model.safetensors"
    stat = weights.stat()
    save_tiny_model("gpt2", tmp_path / "copy", seed=5)
    os.utime(weights, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert score(run([copy], [SMALL])) != before


def test_a_large_file_is_hashed_again_after_an_edit_that_keeps_its_size_and_date(monkeypatch):
    file = Path("weights")
    file.write_bytes(bytes(2**24 + 1))
    monkeypatch.setattr(keys.time, "time", lambda: 1e12)
    before, stat = keys.file_digest(file), file.stat()
    assert keys.file_digest(file) == before
    time.sleep(0.02)
    file.write_bytes(b"1" + bytes(2**24))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert keys.file_digest(file) != before


def test_edited_responses_are_scored_again_from_cached_activations(run, model, work):
    benchmark = {"use": "table", "path": "t.csv", "responses": "roi_a", "group": "passage"}
    response_table().to_csv("t.csv")
    before = score(run([model], [benchmark]))
    response_table().assign(roi_a=response_table()["roi_b"]).to_csv("t.csv")
    assert score(run([model], [benchmark])) != before
    assert work() == (1, ["0123"], 2)


@pytest.mark.parametrize("size", [0, 50, 200])
def test_truncated_files_are_made_again(run, model, work, size):
    expected = run([model], [SMALL]).scores
    for damaged, read in (("out/records/*.json", 2), ("out/records/*.npz", 1)):
        work()
        [entry] = entries()
        for file in (entry.folder / f"{read}.npy", *Path().glob(damaged)):
            os.truncate(file, size)
        pd.testing.assert_frame_equal(run([model], [SMALL]).scores, expected)
        assert work() == (1, [str(read)], 1)


def test_a_full_disk_fails_one_cell_and_the_same_command_then_finishes(
    command, suite_file, model, monkeypatch
):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    suite = suite_file([LENGTH, model], [SMALL])
    with monkeypatch.context() as patch:
        patch.setattr(os, "posix_fallocate", full, raising=False)
        status, _, error = command("run", suite)
    assert (status, "No space left" in error, "Traceback" in error) == (1, True, False)
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez_compressed", full)
        status, _, error = command("run", suite)
    assert (status, "Finished cells are kept" in error) == (1, True)
    assert not list(Path().rglob("*.partial*"))
    status, _, error = command("run", suite)
    assert (status, "1 done already, 1 to score" in error) == (0, True)


@pytest.mark.parametrize(
    ("gives", "message"),
    [
        ("error", "RuntimeError: on purpose"),
        ("nan", "not finite at item 'p0.0'"),
        ("short", "(47, 2)"),
    ],
)
def test_a_failed_cell_is_recorded_and_stops_no_other(command, suite_file, gives, message):
    suite = suite_file(
        [{"use": "broken", "gives": gives}, LENGTH], [SMALL], plugins=[ARRAYS_PLUGIN]
    )
    status, out, _ = command("run", suite, "--out", "out")
    results = harness.load("out")
    assert (status, message in out) == (1, True)
    assert message in results.failed[0].record.error
    assert results.leaderboard["status"].tolist() == ["ok", "failed"]
    assert "1 done already, 1 to score" in command("run", suite, "--out", "out")[2]


def test_dry_run_shows_cells_cache_and_tokens_and_writes_nothing(command, suite_file, model, work):
    suite = suite_file([model], [SMALL, SMALL | {"name": "again", "metric": "ols"}])
    status, out, _ = command("run", suite, "--dry-run")
    tokens = [line.split()[-1] for line in out.splitlines() if "to run" in line]
    assert (status, tokens[1]) == (0, "0")
    assert f"2 cells, 0 done; {tokens[0]} tokens to process." in out
    assert int(tokens[0].replace(",", "")) > 48 * 5
    assert not Path("results").exists()
    assert work() == (0, [], 0)
    command("run", suite)
    assert "2 done; 0 tokens" in command("run", suite, "--dry-run")[1]
    assert command("run", suite, "--dry-run", "--out", "new")[1].count("activations cached") == 2


def test_dry_run_tells_what_it_can_when_data_is_out_of_reach(command, suite_file, model):
    suite = suite_file([model], [SMALL, {"use": "table", "path": "no.csv", "responses": "a"}])
    status, out, error = command("run", suite, "--dry-run")
    assert (status, "to run" in out, "at least" in out, "no.csv" in error) == (2, True, True, True)


def test_the_cache_is_shown_and_pruned(command, run, model):
    run([model, LENGTH], [SMALL])
    assert "hf on simulated" in command("cache")[1]
    os.utime(next(entries()).folder, (0, 0))
    assert "Removed 1 entries" in command("cache", "--older-than", "30")[1]
    assert "Removed 1 entries" in command("cache", "--clear")[1]
    assert list(entries()) == []


@pytest.mark.heavy
def test_a_killed_run_resumes_beside_a_second_run_and_a_repeat_imports_no_torch(run, suite_file):
    models = [{"use": "random_embedding", "seeds": list(range(12))}]
    line = [sys.executable, "-m", "harness", "run", str(suite_file(models, [SMALL])), "--out"]
    with subprocess.Popen([*line, "a"], stderr=subprocess.PIPE, text=True) as victim:
        next(text for text in victim.stderr if text.startswith("[2/12]"))
        victim.kill()
    kept = {file: file.read_bytes() for file in Path("a/records").glob("[!.]*.json")}
    assert len(kept) >= 2
    with subprocess.Popen([*line, "a"], stdout=subprocess.DEVNULL) as resumed:
        beside = run(models, [SMALL], out="b")
    assert resumed.returncode == 0
    assert {file: file.read_bytes() for file in kept} == kept
    np.testing.assert_allclose(harness.load("a").scores["score"], beside.scores["score"], atol=1e-9)
    repeat = subprocess.run([line[0], "-X", "importtime", *line[1:], "a"], capture_output=True)
    assert (repeat.returncode, b" torch\n" in repeat.stderr) == (0, False)


def test_fetch_names_each_entry_and_scores_nothing(command, suite_file, model):
    status, out, _ = command("fetch", suite_file([model, LENGTH], [SMALL]))
    assert (status, out.split()[::2]) == (0, ["simulated:", "hf:", "length:"])
    assert list(entries()) == []
    status, _, error = command("fetch", suite_file([LENGTH], ["blank2014"]))
    assert (status, "put it at" in error) == (2, True)
