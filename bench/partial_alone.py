"""A metric for the studies that score thousands of cells and read only `partial_r`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from harness_plugins.metrics.linear import Ridge

from harness import api
from harness.contracts.partial import add_partial
from harness.contracts.tally import Responses
from harness.data.group import Group


class PartialAlone(Ridge):
    """Gives ridge's own `partial_r`, without the fits behind `r` and `unique_r2`."""

    def score(
        self, features: np.ndarray, task: api.Task, split: api.Split, context: api.Context
    ) -> api.FoldScores:
        group = context.once("group", lambda: Group.of(task.targets)) if task.fits_group else None
        nothing = api.FoldScores(values={})

        def predict(targets: api.Targets, own: api.Context) -> Iterator[api.Prediction]:
            return self.predict({"model": features}, targets, split, own)

        responses = Responses(task.targets, split, context, group)
        return add_partial(
            replace(nothing, group=group and nothing), responses, predict, first=True
        )[0]
