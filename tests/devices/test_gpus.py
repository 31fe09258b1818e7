"""Extraction, solvers and tuning on a GPU, against the CPU.

Each test runs on a pretend CUDA and a pretend MPS device, and on any real one that is there.
"""

from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from harness_plugins.models.tuning import training
from support.builders import activations, response_table, sentences, stimuli_of
from support.pretend_device import pretending
from support.stories import FEW, write_meg, write_study

import harness
from harness.ridge import ridge_cv

THERE = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
PASSAGES = stimuli_of(*(sentences(3, seed) for seed in range(8)))
LAYERS = ["0", "1", "2", "3"]
HALVES = {"count": 2, "inner": 2}
TABLE = {"use": "table", "path": "t.csv", "responses": ["roi_*"], "group": "passage"}
TABLE |= {"folds": HALVES}
EMBEDDING = {"use": "random_embedding", "width": 8}
QUICK = {"use": "tuned", "head_epochs": 1, "full_epochs": 2, "learning_rate": 1e-2}


@dataclass(frozen=True)
class Gpu:
    name: str
    real: bool

    @contextmanager
    def used(self):
        """Fails if all the work stayed on the CPU."""
        counted = self.real and self.name == "cuda"
        before = counted and torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        with nullcontext() if self.real else pretending(self.name) as pretend:
            yield
        # One tensor is made merely to check the device.
        if counted:
            assert torch.cuda.memory_stats()["allocation.all.allocated"] > before + 10
        assert self.real or len(pretend.work) > 10


@pytest.fixture(params=["pretend-cuda", "pretend-mps", "real-cuda", "real-mps"])
def gpu(request):
    how, name = request.param.split("-")
    if how == "real" and not THERE[name]:
        pytest.skip(f"needs a {name} device")
    return Gpu(name, how == "real")


@pytest.fixture
def on_both(gpu, tmp_path, monkeypatch):
    """Runs a suite on the CPU and on the GPU. No cache key has the device, so each has a cache."""

    def run(suite, device):
        monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / f"cache-{device}"))
        results = harness.run(suite, out=device, device=device, progress=False)
        assert [cell.record.traceback or cell.record.error for cell in results.failed] == []
        assert {(cell.status, cell.record.device) for cell in results.cells} == {("ok", device)}
        return results

    def on_both(models, benchmarks):
        response_table().drop_duplicates("text").to_csv("t.csv", index=False)
        suite = {"models": models, "benchmarks": benchmarks}
        with gpu.used():
            found = run(suite, gpu.name)
        return found, run(suite, "cpu")

    return on_both


def assert_same_scores(found, expected, atol):
    labels = ["model", "benchmark", "target", "layer", "metric"]
    assert found.scores[labels].equals(expected.scores[labels])
    np.testing.assert_allclose(found.scores["score"], expected.scores["score"], atol=atol)


@pytest.mark.parametrize(
    ("family", "init"), [("gpt2", None), ("gpt2", "untrained"), ("llama", None), ("bert", None)]
)
def test_a_gpu_gives_the_cpus_activations(tiny, gpu, family, init):
    model = {"use": "hf", "checkpoint": tiny(family), "init": init}
    layers = LAYERS if family == "bert" else [*LAYERS, "surprisal"]
    with gpu.used():
        found = activations(model, PASSAGES, layers, device=gpu.name, window=8)
    for name, expected in activations(model, PASSAGES, layers, window=8).items():
        np.testing.assert_allclose(found[name], expected, atol=2e-4, rtol=1e-5, err_msg=name)


def test_a_gpu_gives_the_cpus_scores_from_text(tiny, on_both):
    study = write_study(scans=30) | {"protocol": "blocked-v2", "aligned": True, "folds": FEW}
    model = {"use": "hf", "checkpoint": tiny(), "layers": [1, 3]}
    assert_same_scores(*on_both([model], [study]), atol=1e-3)


SOLVERS = {
    "per-target": {"controls": []},
    "few-controls": {},
    "many-controls": {"controls": {"few": ["word_count"], "many": [EMBEDDING | {"width": 70}]}},
    "shared": {"protocol": "blocked-v2"},
    "leave-one-out": {"controls": [], "metric": {"search": "leave-one-out"}},
    "ols": {"controls": [], "metric": "ols"},
}


@pytest.mark.heavy
def test_a_gpu_gives_the_cpus_scores_by_every_solver(on_both):
    """With more features than rows and with fewer, and the same for the targets."""
    voxels = {"use": "simulated", "passages": 12, "folds": HALVES, "protocol": "blocked-v2"}
    probe = {"use": "probe", "corpus": "simulated", "sentences": 24, "skip": 2, "folds": 2}
    probe |= {"targets": ["pos7", "function_content"], "offsets": [0]}
    tables = [TABLE | {"name": name} | options for name, options in SOLVERS.items()]
    models = [EMBEDDING, EMBEDDING | {"name": "wide", "width": 40}]
    assert_same_scores(*on_both(models, [*tables, voxels, probe]), atol=1e-3)


def test_a_gpu_gives_the_cpus_penalties_and_predictions(gpu):
    random = np.random.default_rng(0)
    x, unseen = random.normal(size=(2, 60, 12))
    y = x @ random.normal(size=(12, 30)) + np.geomspace(0.1, 30, 30) * random.normal(size=(60, 30))
    with gpu.used():
        found = ridge_cv(x, y, unseen, device=gpu.name)
    expected = ridge_cv(x, y, unseen, device="cpu")
    assert found.alphas.tolist() == expected.alphas.tolist() and len(set(found.alphas)) > 3
    np.testing.assert_allclose(found.predictions, expected.predictions, atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [{}, {"lora": {"dropout": 0}}, {"score_by": "readout", "head_controls": True, "layers": [3]}],
    ids=["head", "lora", "readout"],
)
def test_a_gpu_tunes_as_the_cpu_does(tiny, on_both, monkeypatch, options):
    """Each device draws its own dropout, so that is off."""
    monkeypatch.setattr(training, "DROPOUT", 0.0)
    found, expected = on_both([QUICK | {"checkpoint": tiny("llama")} | options], [TABLE])
    losses = (results.cells[0].table("losses").loss for results in (found, expected))
    np.testing.assert_allclose(*losses, rtol=1e-3)
    assert_same_scores(found, expected, atol=5e-3)


@pytest.mark.filterwarnings("ignore:CUDA is not available")  # A pretend one keeps float32.
def test_a_gpu_tunes_in_stages_and_in_bfloat16_and_exports(tiny, gpu, tmp_path):
    stages = [{"data": write_meg(scans=12), "batch_size": 64}, {"subjects": "all"}]
    model = QUICK | {"checkpoint": tiny("bert"), "full_epochs": 1, "stages": stages, "window": 4}
    model |= {"precision": "bfloat16", "export": "saved", "head_input": "mean"}
    model |= {"word_head": {"features": ["char_count"]}}
    suite = {"models": [model], "benchmarks": [write_study(scans=12)]}
    with gpu.used():
        [cell] = harness.run(suite, out="out", device=gpu.name, progress=False).cells
    assert cell.status == "ok", cell.record.traceback
    assert cell.table("losses").loss.between(0.5, 2).all()
    assert len(list(tmp_path.glob("saved/*/fold-*/model.safetensors"))) == 3
