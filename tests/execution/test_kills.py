"""A run that is killed at any moment resumes to the same files, and leaves nothing else behind.

A moment is the nth call that the project's code makes in one phase of the work, so the moments
are the same on a fast machine and a slow one. The victims are forks, which need no imports.
"""

import json
import multiprocessing
import os
import random
import signal
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
import torch
from support.builders import SMALL
from support.stories import FEW, write_study

import harness
from harness.base import locations
from harness.base.locations import replacing

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks after importing torch"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

PHASES = {
    "extraction": ("plugins/models/hf/forward", "harness/extraction/cache"),
    "scoring": ("harness/scoring", "harness/solvers/", "plugins/metrics/"),
    "record": ("harness/records/",),
    "report": ("harness/report/",),
    "half-written file": ("harness/base/locations",),
}


@cache
def phase_of(file):
    return next((name for name, parts in PHASES.items() if any(p in file for p in parts)), None)


def in_a_fork(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join(300)
    process.kill()
    return process.exitcode


def watched_run(suite, out, fatal=None):
    """Runs until the moment `fatal`. A run that lives stores how many moments each phase had."""
    calls = Counter()

    def count(frame, event, _):
        if event in ("call", "c_call") and (phase := phase_of(frame.f_code.co_filename)):
            if phase == "half-written file" and "scratch" not in frame.f_locals:
                return
            calls[phase] += 1
            if (phase, calls[phase]) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count)
    harness.run(suite, out=out, progress=False)
    sys.setprofile(None)
    Path("calls.json").write_text(json.dumps(calls))


@pytest.fixture
def one_thread():
    """A fork cannot use its parent's pool of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.heavy
def test_a_killed_run_resumes_to_the_same_scores(tiny, monkeypatch, one_thread):
    model = {"use": "hf", "checkpoint": tiny(), "layers": [1, 3]}
    # Cleaned responses and ceilings are cached too.
    story = write_study("abc", scans=40) | {"folds": FEW, "ceiling": "leave-one-subject-out"}
    models = [model, model | {"name": "u", "init": "untrained"}]
    suite = {"models": models, "benchmarks": [SMALL, story]}

    def start(name):
        monkeypatch.setenv("HARNESS_CACHE_DIR", str(Path(name, "cache").absolute()))
        return Path(name, "out")

    def finish(out):
        assert not harness.run(suite, out=out, progress=False).failed
        files = sorted(str(file.relative_to(out.parent)) for file in out.parent.rglob("*"))
        return files, [(out / name).read_text() for name in ("scores.csv", "leaderboard.csv")]

    expected = finish(start("whole"))
    assert in_a_fork(lambda: watched_run(suite, start("counted"))) == 0
    calls, draw = json.loads(Path("calls.json").read_text()), random.Random(0)
    for index in range(20):
        phase = list(PHASES)[index % len(PHASES)]
        moment, out = (phase, 1 + int(draw.random() * 0.99 * calls[phase])), start(f"run{index}")
        status = in_a_fork(lambda: watched_run(suite, out, moment))  # noqa: B023
        assert status == -signal.SIGKILL, moment
        finished = {file: file.read_bytes() for file in out.glob("records/[!.]*.json")}
        scratch = len(list(out.parent.rglob(".*.partial*")))
        print(
            f"{phase}, call {moment[1]} of {calls[phase]}: {len(finished)} cells, {scratch} scratch"
        )
        assert finish(out) == expected, moment
        assert {file: file.read_bytes() for file in finished} == finished, moment


def test_writing_a_file_removes_what_a_killed_writer_left_of_that_file_alone():
    def killed():
        with replacing(Path("a.csv")) as a, replacing(Path("b.csv")):
            a.write_text("half")
            os.kill(os.getpid(), signal.SIGKILL)

    assert in_a_fork(killed) == -signal.SIGKILL
    with replacing(Path("a.csv")) as scratch:
        scratch.write_text("whole")
    assert sorted(file.read_text() for file in Path().glob("*.csv")) == ["", "whole"]


def test_a_live_writer_survives_being_taken_for_a_killed_one():
    def write():
        locations._leftovers.cache_clear()
        with replacing(Path("a.csv")) as scratch:
            scratch.write_text("whole")

    with replacing(Path("a.csv")) as scratch:
        scratch.write_text("whole")
        assert in_a_fork(write) == 0
    assert [file.read_text() for file in Path().glob("*.csv")] == ["whole"]
