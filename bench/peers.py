"""The peers' side of each case. It runs in the peers' environment, on local arrays only.

Brain-Score's benchmarks download their data when they are constructed, so none is: their scoring
method is called on a stand-in that has the data, the metric and a constant ceiling.
"""

import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from stopwatch import Answer, Work, main

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "BS_INSTALL_DEPENDENCIES": "no"}

SHUFFLED = {"splits": 10, "train_size": 0.9, "kfold": False, "random_state": 1}
BLOCKS = [f"transformer.h.{block}" for block in range(6)]


def _brainscore(path: Path) -> Any:
    """A function that reads the file, and gives it with the metric of `brainscore-linear`."""
    from brainscore_core.supported_data_standards.brainio.assemblies import NeuroidAssembly
    from brainscore_language.metrics.linear_predictivity.metric import linear_pearsonr

    return lambda: {
        "data": NeuroidAssembly.from_files(path).load(),
        "metric": linear_pearsonr(crossvalidation_kwargs=SHUFFLED),
    }


def _text_to_score(benchmark: type, path: Path) -> Work:
    import transformers.models.gpt2.modeling_gpt2  # noqa: F401
    from brainscore_core.metrics import Score
    from brainscore_language.model_helpers.huggingface import HuggingfaceSubject

    read = _brainscore(path)

    def work() -> Answer:
        subject = HuggingfaceSubject("distilbert/distilgpt2", {"language_system": BLOCKS})
        score = benchmark.__call__(SimpleNamespace(**read(), ceiling=Score(0.35)), subject)
        layers = score.attrs["layer_scores"]
        return {"r": np.array([float(layers[name].attrs["raw"]) for name in BLOCKS])}

    return work


def pereira(path: Path) -> Work:
    from brainscore_language.benchmarks.pereira2018.benchmark import _Pereira2018Experiment

    return _text_to_score(_Pereira2018Experiment, path)


def blank(path: Path) -> Work:
    from brainscore_language.benchmarks.blank2014.benchmark import Blank2014

    return _text_to_score(Blank2014, path)


def ceiling(path: Path) -> Work:
    from brainscore_language.benchmarks.blank2014.ceiling import ExtrapolationCeiling

    read = _brainscore(path)
    return lambda: {"ceiling": float(ExtrapolationCeiling()(*read().values()))}


def ridge(backend: str, path: Path) -> Work:
    from himalaya.backend import set_backend
    from himalaya.kernel_ridge import KernelRidgeCV
    from sklearn.model_selection import KFold

    set_backend(backend)
    given = dict(np.load(path))

    def work() -> Answer:
        batches = {"n_targets_batch": 2000, "n_targets_batch_refit": 2000, "n_alphas_batch": 5}
        model = KernelRidgeCV(
            given["alphas"], fit_intercept=True, cv=KFold(5), solver_params=batches
        )
        predicted = model.fit(given["x_train"], given["y_train"]).predict(given["x_test"])
        return {"alphas": np.asarray(model.best_alphas_), "predicted": np.asarray(predicted)}

    return work


def probe(path: Path) -> Work:
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.preprocessing import StandardScaler

    given = dict(np.load(path))
    numbers, classes = given["numbers"], given["classes"]

    def fold(x: np.ndarray, test: np.ndarray) -> list[float]:
        predicted = LinearRegression().fit(x[~test], numbers[~test]).predict(x[test])
        r = [np.corrcoef(a, b)[0, 1] for a, b in zip(predicted.T, numbers[test].T, strict=True)]
        scaler = StandardScaler().fit(x[~test])
        known, unseen = scaler.transform(x[~test]), scaler.transform(x[test])
        model = LogisticRegression(C=0.01, max_iter=1000)
        return r + [model.fit(known, y[~test]).score(unseen, y[test]) for y in classes.T]

    def work() -> Answer:
        tests = [given["folds"] == index for index in np.unique(given["folds"])]
        return {
            model: np.mean([fold(given[model], test) for test in tests], axis=0)
            for model in ("trained", "untrained")
        }

    return work


if __name__ == "__main__":
    backends = {f"ridge-{name}": partial(ridge, name) for name in ("numpy", "torch")}
    main({"pereira": pereira, "blank": blank, "ceiling": ceiling, "probe": probe} | backends)
