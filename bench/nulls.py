"""Checks that `blocked-v2` finds nothing in real designs where there is nothing to find.

    python bench/nulls.py [text | noise] [DRAWS] [BENCHMARK ...]

A trained model reads each benchmark once. Every draw then goes through `harness.run`.

text   The real responses, with the activations given to the wrong words. A story's are shifted in
       a circle while the words' times stay, so they still hold the word rate. Lone words are
       shuffled.
noise  The real activations, with simulated responses made of the controls and noise.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import numpy as np
import pandas as pd
from harness_plugins.benchmarks.alice import Alice
from harness_plugins.benchmarks.continuous import cleaning
from harness_plugins.benchmarks.pereira2018_concepts import Pereira2018Concepts
from harness_plugins.benchmarks.pieman import Pieman
from partial_alone import PartialAlone
from scipy.signal import lfilter

import harness
from harness import api, hookimpl

GPT2 = {"use": "hf", "checkpoint": "openai-community/gpt2", "layers": [0, 6, 12]}
DISTILGPT2 = {"use": "hf", "checkpoint": "distilbert/distilgpt2", "layers": [4]}
MODELS = {"alice": GPT2, "pieman": GPT2, "pereira2018_concepts": DISTILGPT2}
CONTROLS, SHARED = 0.3, 0.3  # The controls' size beside the noise's, and the noise's shared part.


class Moved(api.Model):
    path: Path
    how: Literal["shift", "shuffle"] = "shift"
    by: float = 0.0
    """For a shift, the fraction of the words. For a shuffle, it sets the seed."""

    def layer_names(self) -> list[str]:
        return list(np.load(self.path))

    def activations(self, request: api.Request, context: api.Context) -> dict[str, np.ndarray]:
        count = len(request.stimuli)
        order = np.roll(np.arange(count), round(self.by * count))
        if self.how == "shuffle":
            order = np.random.default_rng(round(self.by * 1e6)).permutation(count)
        return {layer: values[order] for layer, values in np.load(self.path).items()}


def noise_task(task: api.Task, draw: int, high_pass: float | None) -> api.Task:
    """The task with responses of its control and noise. In a story the noise is correlated in
    time and between subjects, and the responses are filtered as the real ones are."""
    random, (rows, columns) = np.random.default_rng(draw), task.targets.values.shape
    site = pd.factorize(np.asarray(task.targets.sites or task.targets.ids))[0]
    counts = [1 if task.timeline else len(text) for text in task.stimuli.texts]
    control = task.features(np.array(counts, float)[:, None])
    effect = control @ random.uniform(size=(control.shape[1], site.max() + 1))
    effect = (effect - effect.mean(axis=0)) / effect.std(axis=0)
    noise = (1 - SHARED) ** 0.5 * random.normal(size=(rows, columns))
    noise += SHARED**0.5 * random.normal(size=effect.shape)[:, site]
    drift = np.ones((rows, 1))
    if task.timeline:
        noise = lfilter([0.8], [1, -0.6], noise, axis=0)
        drift = cleaning.drift_terms(task.timeline.times, high_pass, 0)
    basis = cleaning.nuisance_basis(drift, None)
    values = cleaning.clean(CONTROLS * effect[:, site] + noise, np.arange(rows), basis)
    return replace(task, targets=replace(task.targets, values=values, key=None), simulated=True)


def of_noise(real: Any) -> type:
    class Noise(real):
        draw: int

        def tasks(self, protocol: api.Protocol) -> list[api.Task]:
            period = getattr(self, "high_pass", None)
            return [noise_task(task, self.draw, period) for task in super().tasks(protocol)]

    return Noise


_REAL = dict(zip(MODELS, (Alice, Pieman, Pereira2018Concepts), strict=True))
harness_benchmarks = hookimpl(lambda: {f"{k}_noise": of_noise(v) for k, v in _REAL.items()})
harness_models = hookimpl(lambda: {"moved": Moved})
harness_metrics = hookimpl(lambda: {"partial_alone": PartialAlone})


def measured(study: str, name: str, draws: int, folder: Path) -> dict[str, Any]:
    benchmark: dict[str, Any] = {"use": name, "protocol": "blocked-v2"}
    layers = harness.activations(MODELS[name], benchmark)
    np.savez(path := folder / "layers.npz", **{str(k): v.values for k, v in layers.items()})
    benchmark |= {"metric": {"use": "partial_alone", "penalty": "shared"}}
    found = []
    for draw, by in enumerate(np.linspace(0.1, 0.9, draws).tolist()):
        model, entry = {"use": "moved", "path": str(path)}, benchmark
        if study == "text":
            model |= {"by": by, "how": "shift" if "onset" in layers.coords else "shuffle"}
        else:
            entry = benchmark | {"use": f"{name}_noise", "draw": draw}
        suite = {"plugins": [__file__], "cache": False, "models": [model], "benchmarks": [entry]}
        with mock.patch("harness.runner.publish"):
            results = harness.run(suite, out=folder / str(draw), progress=False)
        assert not results.failed, results.failed[0].record.traceback
        row = results.cells[0].row("all", "best", "partial_r")
        found.append((row.score, row.ci_low, row.ci_high))
        print(study, name, draw, *(f"{x:.4f}" for x in found[-1]), file=sys.stderr, flush=True)
    score, low, high = np.array(found).T
    return {
        "null": study,
        "benchmark": name,
        "draws": draws,
        "mean": score.mean(),
        "SD": score.std(ddof=1),
        "largest": score.max(),
        "above 0": (low > 0).sum(),
        "below 0": (high < 0).sum(),
    }


if __name__ == "__main__":
    studies, given = ("text", "noise"), sys.argv[1:]
    if any(not (word in (*studies, *MODELS) or word.isdecimal()) for word in given):
        sys.exit(__doc__)
    count, table = next((int(word) for word in given if word.isdecimal()), 20), []
    for kind in [each for each in studies if each in given] or studies:
        for dataset in [each for each in MODELS if each in given] or MODELS:
            with tempfile.TemporaryDirectory() as scratch:
                table.append(measured(kind, dataset, count, Path(scratch)))
    print(pd.DataFrame(table).round(4).to_string(index=False))
