"""`partial_r`: how well a model predicts what is left once the controls are taken out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FoldScores
from harness.contracts.predictions import Prediction
from harness.contracts.tally import Responses, Tally
from harness.data.precision import rounding_of
from harness.data.targets import Targets
from harness.solvers.gaps import coefficients

PARTIAL = "partial_r"
_ROUNDING = 1e-6  # Of float32 columns, relative to their spread.
Predictor = Callable[[Targets, Context], Iterable[Prediction]]
"""Fits one layer to any targets on one fold, and gives its held-out predictions."""


def steps_so_far(context: Context) -> dict[str, dict[str, np.ndarray]]:
    """For each step of the controls, its bands and those of all the steps before it."""
    bands: dict[str, np.ndarray] = {}
    return {
        step: (bands := bands | {f"{step}/{index}": band for index, band in enumerate(own)})
        for step, own in context.controls.items()
    }


def add_partial(
    scores: FoldScores, responses: Responses, predict: Predictor, *, first: bool
) -> tuple[FoldScores, Responses]:
    """The scores with `partial_r`, and the responses that it was scored against.

    With `first` it becomes the headline, and is given even with no controls, where it equals `r`.
    """
    context, split = responses.context, responses.split
    if not context.controls:
        return _joined(scores, {"": scores}, first=True) if first else scores, responses
    size = (
        sum(band.shape[1] for bands in context.controls.values() for band in bands),
        min(len(split.train), len(split.test)) if split.apart else len(split.train),
    )
    if first:
        require_narrow(*size)
    elif too_wide(*size):
        note = f"There is no {PARTIAL}: the controls have too many columns to take out."
        return replace(scores, notes=[*scores.notes, note]), responses

    def residuals() -> dict[str, Responses]:
        steps = steps_so_far(context).items()
        return {step: without(responses, np.hstack([*bands.values()])) for step, bands in steps}

    *earlier, (name, last) = context.once(("residuals", split), residuals).items()
    unchosen = replace(context, choosing=False)
    steps = {step: Tally(left).of(predict(left.fitted, unchosen)) for step, left in earlier}
    tally = Tally(last, observe=context.observe) if first else Tally(last)
    steps[name] = tally.of(predict(last.fitted, context if first else unchosen))
    return _joined(scores, steps, first=first), last


def too_wide(columns: int, rows: int) -> str:
    """Why least squares cannot take so many controls out of so few training rows, if it cannot.

    A penalty could, but it leaves some of their signal behind, for which a model would get credit.
    """
    fault = f"{PARTIAL} takes the controls out by least squares, which allows {rows // 2:,} columns"
    return f"{fault} for {rows:,} training rows, but they have {columns:,}." * (2 * columns > rows)


def require_narrow(columns: int, rows: int) -> None:
    if fault := too_wide(columns, rows):
        raise InputError(
            f"{fault} Use fewer, give a model among them `transforms: [{{use: pca, components: "
            "20}]`, or set `headline: r` and read `unique_r2`."
        )


def without(responses: Responses, controls: np.ndarray) -> Responses:
    """The responses less their least-squares fit, on the training rows, to an intercept and the
    controls (rows, columns). Test rows lose what that same fit predicts for them.

    Test rows of another dataset get a fit of their own. The controls' effects differ between
    datasets, and a model must get no credit for what the training rows' fit would leave of them.
    """
    split = responses.split
    basis, spanned = _least_squares(controls, split.train)
    own_basis = _least_squares(controls, split.test)[0] if split.apart else None

    latest: dict[str, Any] = responses.context.once("latest residuals", dict)

    def left_of(targets: Targets) -> Targets:
        """Only the few coefficients are kept, and the last chunk of residuals that was made."""
        fitted = np.empty((basis.shape[1], len(targets)))
        explained, known = np.zeros((2, len(targets)), dtype=bool)

        def of_all_rows(columns: slice) -> np.ndarray:
            if latest.get("of") != (made, columns):
                latest.update(of=(made, columns), values=made(columns))
            return latest["values"]

        def made(columns: slice) -> np.ndarray:
            y = np.asarray(targets.values[:, columns])
            if new := not known[columns].all():
                fitted[:, columns] = coefficients(basis, y, split.train)
            left = np.empty_like(y, dtype=float)
            np.subtract(y, np.matmul(spanned, fitted[:, columns], out=left), out=left)
            if own_basis is not None:
                left[split.test] = y[split.test] - own_basis @ coefficients(
                    own_basis, y, split.test
                )
            if new:
                squared = np.where(np.isfinite(left), left, 0) if targets.gaps else left
                power = np.einsum("ij,ij->j", squared, squared) / len(left)
                explained[columns] = power <= _ROUNDING**2 * targets.variance[columns]
                known[columns] = True
            # Where the controls explain all, mere rounding is left, which must correlate with none.
            left[:, np.flatnonzero(explained[columns])] *= 0
            return left

        def of_some(rows: np.ndarray, columns: slice) -> np.ndarray:
            if split.apart or not known[columns].all():
                return of_all_rows(columns)[rows]
            left = targets.take(rows, columns) - spanned[rows] @ fitted[:, columns]
            left[:, np.flatnonzero(explained[columns])] *= 0
            return left

        return targets.derived(of_all_rows, of_some)

    group = responses.group and replace(responses.group, mean=left_of(responses.group.mean))
    return replace(responses, targets=left_of(responses.targets), group=group, residual=True)


def _least_squares(controls: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """U and C V S⁻¹, where C = [1, controls] and C[rows] = U S V'. The fit to those rows of y is
    then C V S⁻¹ U' y[rows], for all rows."""
    known = np.asarray(controls[rows], dtype=float)
    spread = known.std(axis=0)
    varies = spread > 8 * rounding_of(controls) * np.abs(known).max(axis=0)
    scaled = (controls[:, varies] - known.mean(axis=0)[varies]) / spread[varies]
    design = np.column_stack([np.ones(len(controls)), scaled])
    u, s, vt = np.linalg.svd(design[rows], full_matrices=False)
    rank = int(np.sum(s > _ROUNDING * s[0]))
    return u[:, :rank], design @ (vt[:rank].T / s[:rank])


def _joined(scores: FoldScores, steps: Mapping[str, FoldScores], *, first: bool) -> FoldScores:
    """Adds the `r` of the last step as `partial_r`, and for a ladder that of each step."""
    last = list(steps.values())[-1]
    named = {PARTIAL: last}
    if len(steps) > 1:
        named |= {f"{PARTIAL}_step:{name}": step for name, step in steps.items()}
    values = {name: step.values["r"] for name, step in named.items()}
    groups = {name: step.group for name, step in steps.items() if step.group}
    return replace(
        scores,
        values={**values, **scores.values} if first else {**scores.values, **values},
        rows={**scores.rows, **{name: step.rows["r"] for name, step in named.items()}},
        inner=last.inner if first else scores.inner,
        notes=[*scores.notes, *(last.notes if first else ())],
        group=scores.group and _joined(scores.group, groups, first=first),
    )
