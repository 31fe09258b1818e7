"""Tiny models built on the spot, and a private cache, data folder and working folder per test."""

import os
import sys
import threading
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlparse

import hypothesis
import numpy as np
import pooch
import pytest
import yaml
from support.builders import ARRAYS_PLUGIN, save_tiny_model

import harness
from harness import cli
from harness.report import publish
from harness.report.changes import page

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

REAL_DATA = Path(folder).resolve() if (folder := os.environ.get("HARNESS_DATA_DIR")) else None


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    for name in ("HARNESS_CACHE_DIR", "HARNESS_DATA_DIR", "BRAINIO_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.chdir(tmp_path)
    retrieve = pooch.retrieve

    def loopback_only(url, *args, **kwargs):
        if urlparse(url).hostname != "127.0.0.1":
            raise ConnectionError("tests download only from loopback")
        return retrieve(url, *args, **kwargs)

    monkeypatch.setattr(pooch, "retrieve", loopback_only)


@pytest.fixture(autouse=True)
def no_figures(request, monkeypatch):
    if not request.node.get_closest_marker("figures"):
        for module in (publish, page):
            monkeypatch.setattr(module, "_draw", lambda *_: iter(()))


@pytest.fixture
def serve(monkeypatch):
    """Starts a server with this handler on loopback, and gives its address."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ExitStack() as servers:

        def serve(handler):
            http = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
            servers.callback(http.shutdown)
            return f"http://127.0.0.1:{http.server_port}"

        yield serve


@pytest.fixture(scope="session")
def real_data():
    """Gives the path of a file in the caller's HARNESS_DATA_DIR, or skips the test."""

    def find(name):
        if REAL_DATA is None or not (REAL_DATA / name).exists():
            pytest.skip(f"needs {name} in HARNESS_DATA_DIR")
        return REAL_DATA / name

    return find


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a tiny checkpoint: `tiny("gpt2")`, or another of `support.FAMILIES`."""
    root = tmp_path_factory.mktemp("checkpoints")

    def folder(family="gpt2"):
        if not (root / family).exists():
            save_tiny_model(family, root / family)
        return str(root / family)

    return folder


@pytest.fixture
def run(tmp_path):
    """Runs models on benchmarks, and expects no cell to fail."""

    def run(models, benchmarks, out="out", **suite):
        suite |= {"models": models, "benchmarks": benchmarks}
        results = harness.run(suite, out=tmp_path / out, progress=False)
        assert [cell.record.traceback or cell.record.error for cell in results.failed] == []
        return results

    return run


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process. Gives the exit status, output and error output."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["harness", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return command


@pytest.fixture
def suite_file(tmp_path):
    def write(models, benchmarks, **rest):
        path = tmp_path / "suite.yaml"
        suite = {"models": models, "benchmarks": benchmarks, **rest}
        path.write_text(yaml.safe_dump(suite, sort_keys=False))
        return path

    return write


@pytest.fixture
def run_arrays(run, tmp_path):
    """Scores features (layers, rows, units) against responses (rows, targets) in groups of four."""

    def run_arrays(features, responses, **options):
        np.save(tmp_path / "y.npy", responses)
        models = []
        for name, x in (features if isinstance(features, dict) else {"model": features}).items():
            np.save(tmp_path / f"{name}.npy", x)
            models.append({"name": name, "use": "layers", "path": f"{name}.npy"})
        benchmark = {"use": "responses", "path": "y.npy", **options}
        return run(models, [benchmark], plugins=[ARRAYS_PLUGIN])

    return run_arrays
