"""The false positive rates of the voxel tests, on simulated noise scored by cross-validated ridge.

Two models of equal width with independent random features predict 20,000 voxels of noise, so
neither is better anywhere. Each has three seeds, which share most of their features.
"""

import numpy as np
from harness_plugins.metrics.linear import Ridge
from harness_plugins.metrics.scorers import Pove, TwentyVsTwenty

from harness.analysis.changes.voxels import difference_curves, fold_test, paper_test
from harness.api import Context, Document, FoldPlan, Protocol, Stimuli, Targets, Task
from harness.records.statistics import benjamini_hochberg

ROWS, VOXELS, SEEDS = 240, 20_000, 3
random = np.random.default_rng(0)
documents = tuple(Document.from_parts(str(row), [(str(row), "word")]) for row in range(ROWS))
targets = Targets(random.normal(size=(ROWS, VOXELS)), [str(voxel) for voxel in range(VOXELS)])
ridge = Ridge(
    scorers=(TwentyVsTwenty.configured("20v20", {"draws": 100}), Pove.configured("pove", {}))
)


def scores(task: Task) -> dict[str, np.ndarray]:
    shared, context = random.normal(size=(ROWS, 10)), Context()
    seeds = [shared + 0.2 * random.normal(size=shared.shape) for _ in range(SEEDS)]
    found = [[ridge.score(x, task, split, context).values for split in task.splits] for x in seeds]
    return {name: np.array([[f[name] for f in seed] for seed in found]) for name in found[0][0]}


print("folds metric test   p<.05  p<.01  p<.001 flagged at q=.01")
for folds in (3, 4, 10):
    protocol = Protocol(folds=FoldPlan(count=folds, inner=2))
    task = Task(stimuli=Stimuli(documents), targets=targets, protocol=protocol)
    a, b = scores(task), scores(task)
    for name in ("r", "20v20", "pove"):
        for test in (fold_test, paper_test):
            if not np.isnan(p := test(a[name], b[name])).all():
                rates = " ".join(f"{(p < level).mean():.4f}" for level in (0.05, 0.01, 0.001))
                flagged = (benjamini_hochberg(p) <= 0.01).mean()
                print(
                    f"{folds:5} {name:6} {test.__name__[:-5]:6} {rates} {flagged:.4f}", flush=True
                )
    # A model that always predicts the same is as good as one that fits noise, and less noisy.
    tops = [
        difference_curves(a["20v20"], np.full_like(a["20v20"], 0.5), other_folds=other)[
            :, 99
        ].mean()
        for other in (True, False)
    ]
    print(
        "      curve at k=100 against a constant: {:+.3f} on other folds, {:+.3f} paper".format(
            *tops
        )
    )
