"""Splits what a model predicts into what the controls predict too, and what is its own."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from harness.contracts.kinds import FoldScores


def explained(alone: FoldScores, joint: FoldScores, ladder: Mapping[str, FoldScores]) -> FoldScores:
    """The model's own scores, and those that compare it with the controls.

    `ladder` has, for each step, the scores of that step and all before it. Every R² here is
    against the same baseline, so sums and differences of them pool over folds as R² does.
    """
    controls = list(ladder.values())[-1]

    def parts(field: str) -> dict[str, np.ndarray]:
        def r2(scores: FoldScores) -> np.ndarray:
            return getattr(scores, field)["r2"]

        unique = r2(joint) - r2(controls)
        found = {
            "r2_controls": r2(controls),
            "r2_joint": r2(joint),
            "unique_r2": unique,
            "shared_r2": r2(alone) - unique,
        }
        if len(ladder) > 1:
            gains = np.diff([r2(scores) for scores in ladder.values()], axis=0, prepend=0)
            found |= {f"r2_step:{name}": gain for name, gain in zip(ladder, gains, strict=True)}
        return found

    values, group = parts("values"), None
    if alone.group and joint.group:
        steps = {name: step.group for name, step in ladder.items() if step.group}
        group = explained(alone.group, joint.group, steps)
    return replace(
        alone,
        group=group,
        values={**alone.values, "r_controls": controls.values["r"], **values},
        weights={**alone.weights, **dict.fromkeys(values, alone.weights["r2"])},
        rows={
            **alone.rows,
            "r_controls": controls.rows["r"],
            "unique_r2": parts("rows")["unique_r2"],
        },
    )


def omega(model: np.ndarray, controls: np.ndarray, joint: np.ndarray) -> np.ndarray:
    """The fraction of a model's R² that the controls explain too (Feghhi et al.).

    R² below 0 counts as 0, and a model that explains nothing has an omega of 1.
    """
    model, controls, joint = (np.maximum(r2, 0) for r2 in (model, controls, joint))
    own = np.maximum(joint, model) - controls
    return 1 - np.clip(np.divide(own, model, out=np.zeros_like(own), where=model > 0), 0, 1)
