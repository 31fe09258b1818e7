"""The peers' side of each case. It runs in the peers' environment, on local files only.

Brain-Score's brain benchmarks download their data when they are constructed, so none is: their
scoring method is called on a stand-in that has the data, the metric and a constant ceiling.

A case that takes `every` does one in so many alike and independent parts of the work. Its answer
then has `share`, `part` to say that in words, and `done` to pick the same parts of our answer.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from stopwatch import Answer, Work, main

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "BS_INSTALL_DEPENDENCIES": "no"}

SHUFFLED = {"splits": 10, "train_size": 0.9, "kfold": False, "random_state": 1}
BLOCKS = [f"transformer.h.{block}" for block in range(6)]


def _share(done: int, total: int, unit: str) -> dict[str, Any]:
    return {"share": done / total, "part": f"{done} of the {total} {unit}"}


def _brainscore(folder: Path) -> Any:
    """A function that reads the file, and gives it with the metric of `brainscore-linear`."""
    from brainscore_core.supported_data_standards.brainio.assemblies import NeuroidAssembly
    from brainscore_language.metrics.linear_predictivity.metric import linear_pearsonr

    return lambda: {
        "data": NeuroidAssembly.from_files(folder / "data.nc").load(),
        "metric": linear_pearsonr(crossvalidation_kwargs=SHUFFLED),
    }


def _text_to_score(benchmark: type, folder: Path) -> Work:
    import transformers.models.gpt2.modeling_gpt2  # noqa: F401
    from brainscore_core.metrics import Score
    from brainscore_language.model_helpers.huggingface import HuggingfaceSubject

    read = _brainscore(folder)

    def work() -> Answer:
        subject = HuggingfaceSubject("distilbert/distilgpt2", {"language_system": BLOCKS})
        score = benchmark.__call__(SimpleNamespace(**read(), ceiling=Score(0.35)), subject)
        layers = score.attrs["layer_scores"]
        return {"r": np.array([float(layers[name].attrs["raw"]) for name in BLOCKS])}

    return work


def pereira(folder: Path) -> Work:
    from brainscore_language.benchmarks.pereira2018.benchmark import _Pereira2018Experiment

    return _text_to_score(_Pereira2018Experiment, folder)


def blank(folder: Path) -> Work:
    from brainscore_language.benchmarks.blank2014.benchmark import Blank2014

    return _text_to_score(Blank2014, folder)


def ceiling(folder: Path) -> Work:
    from brainscore_language.benchmarks.blank2014.ceiling import ExtrapolationCeiling

    read = _brainscore(folder)
    return lambda: {"ceiling": float(ExtrapolationCeiling()(*read().values()))}


def ridge(backend: str, folder: Path) -> Work:
    from himalaya.backend import set_backend
    from himalaya.kernel_ridge import KernelRidgeCV
    from sklearn.model_selection import KFold

    set_backend(backend)
    given = dict(np.load(folder / "data.npz"))

    def work() -> Answer:
        batches = {"n_targets_batch": 2000, "n_targets_batch_refit": 2000, "n_alphas_batch": 5}
        model = KernelRidgeCV(
            given["alphas"], fit_intercept=True, cv=KFold(5), solver_params=batches
        )
        predicted = model.fit(given["x_train"], given["y_train"]).predict(given["x_test"])
        return {"alphas": np.asarray(model.best_alphas_), "predicted": np.asarray(predicted)}

    return work


def probe(folder: Path, every: int) -> Work:
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.preprocessing import StandardScaler

    given = dict(np.load(folder / "data.npz"))
    numbers, classes = given["numbers"], given["classes"]

    def fold(x: np.ndarray, test: np.ndarray) -> list[float]:
        predicted = LinearRegression().fit(x[~test], numbers[~test]).predict(x[test])
        r = [np.corrcoef(a, b)[0, 1] for a, b in zip(predicted.T, numbers[test].T, strict=True)]
        scaler = StandardScaler().fit(x[~test])
        known, unseen = scaler.transform(x[~test]), scaler.transform(x[test])
        model = LogisticRegression(C=0.01, max_iter=1000)
        return r + [model.fit(known, y[~test]).score(unseen, y[test]) for y in classes.T]

    def work() -> Answer:
        folds = np.unique(given["folds"])
        done = folds[every // 2 :: every]
        scores = {
            model: np.array([fold(given[model], given["folds"] == index) for index in done])
            for model in ("trained", "untrained")
        }
        return scores | {"done": done} | _share(len(done), len(folds), "folds")

    return work


def syntaxgym(folder: Path, every: int) -> Work:
    """Loading the model and the suites is left out of its time, so that no fixed cost is scaled."""
    from brainscore_language.benchmarks.syntaxgym.benchmark import SyntaxGymSingleTSE
    from brainscore_language.model_helpers.huggingface import HuggingfaceSubject

    class Subject(HuggingfaceSubject):
        def digest_text(self, text: list[str]) -> dict[str, Any]:
            """Its cache of keys and values fails on an empty region, so those are spared it."""
            read = iter(super().digest_text([part for part in text if part])["behavior"])
            nothing = SimpleNamespace(values=0.0)
            return {"behavior": [next(read) if part else nothing for part in text]}

    benchmarks = [SyntaxGymSingleTSE(f.stem, f) for f in sorted(folder.glob("suites/*.json"))]
    total, items = 0, []
    for suite in (each.suite for each in benchmarks):
        # The count runs on through the suites, so that every item is as likely to be read.
        suite.items, total = suite.items[-total % every :: every], total + len(suite.items)
        items += [f"{suite.meta['name']}.{item['item_number']}" for item in suite.items]
    subject = Subject("distilbert/distilgpt2", {})
    subject.start_behavioral_task(subject.Task.reading_times)
    subject.digest_text(["The first pass", "loads the weights."])
    read = {"items": items} | _share(len(items), total, "items")
    return lambda: read | {"right": np.hstack([each(subject).raw for each in benchmarks])}


def _nested_ridge(backend: str, given: dict, shared: bool) -> Callable[..., np.ndarray]:
    """A function from features and responses to each voxel's r, as the mean over outer folds."""
    from himalaya.backend import set_backend
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.scoring import correlation_score
    from sklearn.model_selection import PredefinedSplit

    set_backend(backend)

    def standardized(values: np.ndarray, train: np.ndarray) -> np.ndarray:
        return ((values - values[train].mean(axis=0)) / values[train].std(axis=0)).astype("f4")

    def fold(x: np.ndarray, y: np.ndarray, inner: np.ndarray, control: Any) -> np.ndarray:
        train = inner >= 0
        if control is not None:
            design = np.column_stack([np.ones(len(y)), control])
            y = y - design @ np.linalg.pinv(design[train]) @ y[train]
        x, y = standardized(x, train), standardized(y, train)
        model = KernelRidgeCV(
            given["alphas"],
            fit_intercept=True,
            cv=PredefinedSplit(inner[train]),
            solver_params={"local_alpha": not shared, "n_targets_batch": 2000},
        )
        predicted = model.fit(x[train], y[train]).predict(x[~train])
        return np.asarray(correlation_score(y[~train], predicted))

    return lambda x, y, control=None: np.mean([fold(x, y, f, control) for f in given["folds"]], 0)


def voxels(backend: str, v2: bool, folder: Path) -> Work:
    """One fit in each fold, for the headline alone."""
    given = dict(np.load(folder / "data.npz"))
    r = _nested_ridge(backend, given, shared=v2)
    return lambda: {"r": r(given["x"], given["y"], given["control"] if v2 else None)}


def voxels_ceiling(folder: Path, every: int) -> Work:
    """Each subject from all the others' voxels. A voxel's ceiling is at least 0.01."""
    given = dict(np.load(folder / "data.npz"))
    r, y, owner = _nested_ridge("numpy", given, shared=True), given["y"], given["subjects"]
    subjects = np.unique(owner)[::every]

    def work() -> Answer:
        ceiling = np.hstack([r(y[:, owner != each], y[:, owner == each]) for each in subjects])
        found = {"ceiling": np.maximum(ceiling, 0.01), "done": np.isin(owner, subjects)}
        return found | _share(len(subjects), owner.max() + 1, "subjects")

    return work


if __name__ == "__main__":
    cases = {case.__name__: case for case in (pereira, blank, ceiling, probe, syntaxgym)}
    for name in ("numpy", "torch"):
        cases[f"ridge-{name}"] = partial(ridge, name)
        cases[f"voxels-{name}"] = partial(voxels, name, True)
        cases[f"voxels-blocked-{name}"] = partial(voxels, name, False)
    main(cases | {"voxels-ceiling": voxels_ceiling})
