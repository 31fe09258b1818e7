"""The results of one or more runs, as data frames."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from harness.analysis.cells import Cells
from harness.analysis.comparison import compare
from harness.analysis.gain import probe_tracking, training_gain, twin_pairs
from harness.analysis.leaderboard import COLUMNS, rank
from harness.analysis.quality import model_quality
from harness.analysis.sweeps import Sweep, find_sweeps, with_variables

SCORE_COLUMNS = [
    *("model", "seed", "benchmark", "target", "layer", "metric"),
    *("score", "normalized", "ci_low", "ci_high"),
]
FOLD_COLUMNS = [
    *("model", "seed", "benchmark", "task", "target", "subject"),
    *("layer", "layer_used", "metric", "fold", "score"),
]


@dataclass(frozen=True)
class Results(Cells):
    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of `scores.csv`."""
        rows = [
            {"model": cell.model, "seed": cell.seed, "benchmark": cell.benchmark, **dict(row)}
            for cell in self.cells
            if cell.status == "ok"
            for row in cell.record.scores
        ]
        frame = pd.DataFrame(rows, columns=SCORE_COLUMNS)
        frame = self._with_variables(frame.astype(dict.fromkeys(SCORE_COLUMNS[6:], float)))
        return self.flagged(frame, "model")

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """The rows of `leaderboard.csv`."""
        return self._with_variables(rank(self))

    @cached_property
    def sweeps(self) -> list[Sweep]:
        return find_sweeps(self.cells)

    @cached_property
    def twins(self) -> dict[str, str]:
        """For each untrained model, the first trained one that is otherwise the same."""
        return {untrained: trained for trained, untrained in reversed(twin_pairs(self.cells))}

    def _with_variables(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_variables(table, self.sweeps, {*SCORE_COLUMNS, *COLUMNS})

    @cached_property
    def fold_scores(self) -> pd.DataFrame:
        """The rows of `fold_scores.csv`: the headline metric for every target, layer and fold."""
        rows = [
            (
                *(cell.model, cell.seed, cell.benchmark, cell.record.benchmark.tasks[task].name),
                *(target, detail.subject or "", layer, chosen if layer == "best" else layer),
                *(detail.metric, fold, score),
            )
            for cell in self.cells
            if cell.status == "ok"
            for target, detail in cell.record.targets.items()
            for layer, scores in detail.scores.items()
            for (task, fold), chosen, score in zip(detail.folds, detail.chosen, scores, strict=True)
        ]
        return self.flagged(pd.DataFrame(rows, columns=FOLD_COLUMNS), "model")

    @cached_property
    def gain(self) -> pd.DataFrame:
        """The rows of `gain.csv`."""
        return self.flagged(training_gain(self), "trained", "untrained")

    @cached_property
    def tracking(self) -> pd.DataFrame:
        """The rows of `tracking.csv`."""
        return self.flagged(probe_tracking(self, self.scores))

    @cached_property
    def quality(self) -> pd.DataFrame:
        """The rows of `quality.csv`."""
        return self.flagged(model_quality(self, self.leaderboard), "model")

    def compare(
        self,
        a: str,
        b: str,
        *,
        benchmark: str | None = None,
        target: str | None = None,
        layer: str | int = "best",
        layer_b: str | int | None = None,
        metric: str | None = None,
        unit: str = "groups",
    ) -> pd.DataFrame:
        """Model `a` minus model `b`, with an interval and a test, as `harness compare` gives it.

        Args:
            a: A model's name.
            b: The name of the model to subtract from it.
            benchmark: Default: every benchmark.
            target: A region or other target of `scores`. Default: what the leaderboard ranks.
            layer: The layer of both models.
            layer_b: The layer of `b`, if it is not that of `a`.
            metric: Such as `r2` or `unique_r2`. Default: the headline.
            unit: What the test permutes: `groups` or `subjects`.
        """
        layers = str(layer), str(layer if layer_b is None else layer_b)
        return compare(self, a, b, benchmark, target, layers, metric, unit)
