"""Shards, local workers, and a real `dask scheduler` with two `dask worker`s on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from support.builders import LENGTH, SMALL, response_table
from support.paths import ROOT

import harness
from harness import InputError

PLAIN = SMALL | {"controls": []}
BENCHMARKS = [PLAIN, PLAIN | {"name": "other", "seed": 1}]
RANDOM = {"name": "random", "use": "random_embedding", "width": 6, "seeds": [0, 1, 2]}
SUITE = {"models": [RANDOM, LENGTH], "benchmarks": BENCHMARKS}
# A model that notes which process reads for it, and can kill that process once, midway.
WITNESS = """
import os, signal
from pathlib import Path
import numpy as np
from harness import hookimpl
from harness.api import Model

class Witness(Model):
    tag: int = 0

    def activations(self, request, context):
        log = Path(os.environ["WITNESS_LOG"])
        with log.open("a") as file:
            print(self.tag, os.getpid(), file=file)
        if self.tag == 9 and sum(line[0] == "9" for line in log.open()) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return {"0": np.array([[len(text)] for text in request.stimuli.texts], float)}

@hookimpl
def harness_models():
    return {"witness": Witness}
"""


def assert_same(found, expected):
    key = list(expected.scores)[:6]
    a, b = (each.scores.sort_values(key, ignore_index=True) for each in (found, expected))
    assert not found.failed and len(a) > 0
    pd.testing.assert_frame_equal(a, b, atol=1e-6, rtol=0)


def serial(suite):
    return harness.run(suite, out="serial", progress=False)


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_the_suite_once_and_merge(first):
    shards = [harness.run(SUITE, shard=f"{first + i}/3", progress=False) for i in range(3)]
    folders = sorted(Path("results").iterdir())
    done = [{p.name.rsplit(".", 3)[0] for p in f.glob("records/*.json")} for f in folders]
    assert sorted(name for names in done for name in names) == [
        "length.0",
        *(f"random.{seed}" for seed in range(3)),
    ]
    assert not any(shard.failed for shard in shards)
    assert_same(harness.load(*folders), serial(SUITE))


@pytest.mark.parametrize(
    "options",
    [
        {"shard": "4/3"},
        {"shard": "1"},
        {"jobs": 0},
        {"jobs": 2, "scheduler": "127.0.0.1:1"},
        {"wait": 0},
        {"wait": float("nan")},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        harness.run(SUITE, **options)


def test_weights_are_loaded_once_for_all_benchmarks_and_readings(run, tiny, monkeypatch):
    from transformers import PreTrainedModel

    loads, load = [], PreTrainedModel.from_pretrained.__func__
    counted = classmethod(lambda *args, **kwargs: loads.append(1) or load(*args, **kwargs))
    monkeypatch.setattr(PreTrainedModel, "from_pretrained", counted)
    model = {"use": "hf", "checkpoint": tiny(), "layers": [1]}
    results = run([model, LENGTH, model | {"name": "alone", "context": "item"}], BENCHMARKS)
    assert (len(results.cells), len(loads)) == (6, 1)


@pytest.mark.heavy
def test_local_workers_give_the_serial_scores_and_files(tiny):
    suite = SUITE | {"models": [RANDOM, {"use": "hf", "checkpoint": tiny()}], "save": ["alphas"]}
    found = harness.run(suite, out="out", jobs=2, progress=False)
    assert len(list(Path("out/saved").glob("*/alphas.nc"))) == 8
    assert_same(found, serial(suite | {"cache": False}))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Each worker has a home and a cache of its own. Only `first` has the package `site`."""
    root = tmp_path_factory.mktemp("cluster")
    (info := root / "site" / "extra-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: extra\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[harness]\nextra = extra\n")
    (root / "site" / "extra.py").write_text(WITNESS)
    dask, file, running = [sys.executable, "-m", "dask"], root / "scheduler.json", []
    common = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]

    def start(name, *arguments):
        (home := root / name).mkdir()
        own = {"HOME": home, "HARNESS_CACHE_DIR": home, "HARNESS_DATA_DIR": home}
        own |= {"WITNESS_LOG": root / "log", "PYTHONPATH": root / "site" if name == "first" else ""}
        with (home / "output").open("w") as log:
            command, env = [*dask, *arguments, *common], os.environ | own
            running.append(subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log))

    try:
        start("scheduler", "scheduler", "--port", "0")
        for name in ("first", "second"):
            start(name, "worker", "--name", name, "--nthreads", "1", "--no-nanny")
        from distributed import Client

        deadline = time.monotonic() + 120
        while not file.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        with Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield root, json.loads(file.read_text())["address"], running
    finally:
        for process in running:
            process.kill()
            process.wait()


@pytest.mark.heavy
def test_a_cluster_gives_the_serial_scores(cluster):
    root, address, _ = cluster
    assert_same(harness.run(SUITE, out="out", scheduler=address, progress=False), serial(SUITE))
    assert list(root.glob("*/activations"))


@pytest.mark.heavy
def test_a_worker_that_lacks_a_plugin_is_named(cluster, monkeypatch):
    root, address, _ = cluster
    monkeypatch.syspath_prepend(root / "site")
    with pytest.raises(InputError, match=r"On worker second \(tcp.*witness") as caught:
        harness.run({"models": ["witness"], "benchmarks": [PLAIN]}, scheduler=address)
    assert "first" not in str(caught.value)


@pytest.mark.heavy
def test_a_worker_that_lacks_a_file_or_has_another_is_named(cluster, monkeypatch):
    root, address, _ = cluster
    monkeypatch.setenv("HOME", str(root / "second"))
    response_table().to_csv(root / "second" / "t.csv", index=False)
    table = {"use": "table", "path": "~/t.csv", "responses": "roi_*"}
    suite = {"models": [LENGTH], "benchmarks": [table]}
    with pytest.raises(InputError, match=r"On worker first \(tcp.*t\.csv"):
        harness.run(suite, scheduler=address)
    response_table(seed=1).to_csv(root / "first" / "t.csv", index=False)
    with pytest.raises(InputError, match=r"On worker first \(tcp.*differ from the client's"):
        harness.run(suite, scheduler=address)


@pytest.mark.heavy
def test_a_worker_killed_midway_loses_nothing(cluster, monkeypatch):
    """This one stays last: it leaves the cluster a worker short."""
    root, address, running = cluster
    Path("witness.py").write_text(WITNESS.replace('"witness"', '"local"'))
    models = [{"name": f"m{tag}", "use": "local", "tag": tag} for tag in (9, 1)]
    suite = {"models": models, "benchmarks": BENCHMARKS, "plugins": ["witness.py"], "cache": False}
    found = harness.run(suite, out="out", scheduler=address, progress=False)
    assert sorted(process.poll() or 0 for process in running) == [-9, 0, 0]
    readers = pd.read_csv(root / "log", sep=" ", names=["tag", "pid"]).groupby("tag")["pid"]
    first, killed, heir = readers.get_group(9)
    assert first == killed != heir  # The first cell had come back, and was not scored again.
    assert (readers.size()[1], readers.nunique()[1]) == (2, 1)
    monkeypatch.setenv("WITNESS_LOG", str(root / "log"))
    assert_same(found, serial(suite))


@pytest.fixture
def scheduler():
    """On loopback, with no worker yet."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=0, processes=False, protocol="tcp://", **options) as cluster:
        yield cluster


def test_a_cluster_that_no_worker_joins_is_given_up(scheduler, suite_file, command):
    address = scheduler.scheduler_address
    status, _, error = command("run", suite_file(**SUITE), "--scheduler", address, "--wait", 0.01)
    assert status == 1 and "has had no worker for 0.01 minutes" in error and "--wait" in error


@pytest.mark.heavy
def test_a_run_whose_last_worker_ends_stops_and_keeps_its_cells(scheduler, monkeypatch):
    from distributed import Client

    monkeypatch.setenv("WITNESS_LOG", str(Path("log").absolute()))
    Path("witness.py").write_text(WITNESS)
    suite = {"models": [{"use": "witness", "tag": 9}], "benchmarks": BENCHMARKS, "cache": False}
    suite |= {"plugins": ["witness.py"]}
    address = scheduler.scheduler_address
    start = [sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1", "--no-nanny"]
    start += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
    job = subprocess.Popen(start, stderr=subprocess.DEVNULL)
    try:
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
        with pytest.raises(ConnectionError, match=r"no worker for 0\.02 minutes.*walltime"):
            harness.run(suite, out="out", scheduler=address, progress=False, wait=0.02)
    finally:
        job.kill()
        job.wait()
    assert [cell.status for cell in harness.load("out").cells] == ["ok", "missing"]


@pytest.mark.heavy
def test_a_cell_that_outlasts_its_workers_is_not_begun_for_ever(monkeypatch):
    monkeypatch.setattr("harness.execution.cluster.MAX_STARTS", 1)
    monkeypatch.setenv("WITNESS_LOG", str(Path("log").absolute()))
    Path("witness.py").write_text(WITNESS)
    suite = {"models": [{"use": "witness", "tag": 9}], "benchmarks": BENCHMARKS, "cache": False}
    [failed] = harness.run(suite | {"plugins": ["witness.py"]}, jobs=2, progress=False).failed
    assert failed.benchmark == "other" and "longer walltime" in failed.record.error


@pytest.mark.slow
def test_a_model_may_outlast_many_workers(monkeypatch):
    """Each worker finishes one cell and dies in the next, as at a walltime."""
    monkeypatch.setenv("WITNESS_LOG", str(Path("log").absolute()))
    Path("witness.py").write_text(WITNESS.replace("log.open()) == 2", "log.open()) % 2 == 0"))
    benchmarks = [PLAIN | {"name": f"b{seed}", "seed": seed} for seed in range(5)]
    suite = {"models": [{"use": "witness", "tag": 9}], "benchmarks": benchmarks, "cache": False}
    found = harness.run(suite | {"plugins": ["witness.py"]}, jobs=2, progress=False)
    assert [cell.status for cell in found.cells] == ["ok"] * 5


@pytest.mark.slow
def test_the_slurm_recipe_replaces_jobs_that_end(suite_file):
    """Against a stand-in for sbatch, whose first four jobs end as soon as they have joined."""
    sbatch = """
        script=$(cat $1)
        for n in 1 2 3 4; do
          mkdir short$n 2>/dev/null && script=$(sed 's/ 230m/ 1s/; s/ 4m/ 0s/' $1) && break
        done
        setsid bash -c "$script" >>jobs.log 2>&1 &
        echo "Submitted job $!" | tee -a submitted
    """
    for name, text in {"sbatch": sbatch, "scancel": "kill -9 -- -$1"}.items():
        Path(name).write_text(f"#!/bin/bash\n{text}\n")
        Path(name).chmod(0o755)
    env = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "DASK_JOBQUEUE__SLURM__INTERFACE": "lo"}
    recipe = ROOT / "examples" / "slurm.py"
    command = [sys.executable, recipe, suite_file(**SUITE)]
    subprocess.run(command, env=os.environ | env, check=True, timeout=900)
    assert_same(harness.load("results/suite"), serial(SUITE))
    assert len(Path("submitted").read_text().splitlines()) > 4


@pytest.mark.heavy
def test_a_cell_that_kills_every_worker_fails_alone(monkeypatch):
    monkeypatch.setenv("WITNESS_LOG", str(Path("log").absolute()))
    fatal = WITNESS.replace(
        'sum(line[0] == "9" for line in log.open()) == 2', "len(request.stimuli) == 48"
    )
    Path("witness.py").write_text(fatal)
    benchmarks = [PLAIN, PLAIN | {"name": "other", "passages": 9}]
    suite = {"models": [{"use": "witness", "tag": 9}, LENGTH], "benchmarks": benchmarks}
    found = harness.run(suite | {"plugins": ["witness.py"]}, jobs=2, progress=False)
    [failed] = found.failed
    assert failed.benchmark == "simulated" and "workers died" in failed.record.error
    assert len(found.scores.groupby(["model", "benchmark"])) == 3
