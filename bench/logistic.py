"""Times the logistic solver against scikit-learn, on a probe's own activations and one fold.

python bench/logistic.py [LAYER...]
"""

import sys
import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from harness.api import Context
from harness.extraction import Instance
from harness.plan import load_benchmark
from harness.solvers.logistic import Design, fit_logistic
from harness.suite import load_suite

SUITE = {
    "models": [{"use": "hf", "checkpoint": "openai-community/gpt2", "layers": sys.argv[1:] or [6]}],
    "benchmarks": [
        {"use": "probe", "corpus": {"source": "gum", "files": "GUM_news*"}, "sentences": 380}
    ],
}


def solve(x, labels, split, metric):
    options = {"c": metric.c, "tolerance": metric.tolerance, "max_steps": metric.max_steps}
    return fit_logistic(Design(x, split.train, split.test, "cpu"), labels[split.train], **options)


def compare(x, labels, split, metric):
    """Processor seconds for all targets, and the largest gaps in objective and accuracy."""
    train, test = split.train, split.test
    started = time.process_time()
    fits = solve(x, labels, split, metric)
    own = time.process_time() - started

    z = StandardScaler().fit(x[train]).transform(x)
    started = time.process_time()
    models = [
        LogisticRegression(C=metric.c, max_iter=1000).fit(z[train], y) for y in labels[train].T
    ]
    theirs = time.process_time() - started

    objectives, accuracies = [], []
    for fit, model, y in zip(fits, models, labels.T, strict=True):
        loss = log_loss(y[train], model.predict_proba(z[train]), normalize=False)
        objectives.append(fit.objective / (loss + (model.coef_**2).sum() / (2 * metric.c)) - 1)
        accuracies.append(np.mean(fit.predicted == y[test]) - model.score(z[test], y[test]))
    return (
        f"{own:.2f} s against {theirs:.1f} s ({theirs / own:.1f} times), objective within "
        f"{np.abs(objectives).max():.3%}, accuracy within {np.abs(accuracies).max():.4f}"
    )


if __name__ == "__main__":
    suite = load_suite(SUITE)
    benchmark = load_benchmark(suite.benchmarks[0])
    task, metric = benchmark.tasks[1], benchmark.metrics[1]
    layers = Instance(suite.models[0], seed=0).on(task).read(Context(), lambda _: None, "gpt2")
    # Untimed, as oneDNN compiles its kernels on first use, once for a whole run.
    solve(task.features(next(iter(layers.values()))), task.targets.values, task.splits[2], metric)
    for layer, items in layers.items():
        report = compare(task.features(items), task.targets.values, task.splits[2], metric)
        print(f"Layer {layer}, {len(task.targets)} targets: {report}", flush=True)
