"""Multinomial logistic regression with an L2 penalty, for many targets on the same features.

Each fit minimises, as scikit-learn's `LogisticRegression` does,

    f(W, b) = sum of -log softmax(W x + b)[y]  +  |W|² / 2C.

The standardised features are rotated once onto their principal axes, where X'X = diag(s). That
leaves the penalty as it is, and makes the Hessian nearly A ⊗ diag(s) + I/C, where A, the mean of
diag(p) - p p', is only classes by classes. L-BFGS starts from the inverse of that. All targets
step together, so that each step is two large matrix products. Only what has a value for each row
lies on the device: L-BFGS branches on many small sums, and the host would wait for each of them.

f curves by at least 1/C along the weights, so with g its gradient, C |g|² / 2 bounds how far f
lies above its minimum. A fit stops when that is a small fraction of f. The intercepts, which have
no penalty, count by their own curvature.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from harness.base.memory import at_once
from harness.solvers.devices import gram, linear
from harness.solvers.rows import ScaledRows

_MEMORY = 8  # Steps that L-BFGS remembers.
_BATCH_VALUES = 2**24  # The most logits to hold at once, unless one target has more.
_FLAT = 1e-6  # The least curvature that is believed.

_Map = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class Fit:
    predicted: np.ndarray
    """The class of each test row."""
    objective: float
    steps: int
    """Evaluations of the objective."""
    converged: bool


@dataclass(frozen=True)
class _Point:
    """The objective at some weights: (classes, axes + 1), with the intercepts last."""

    weights: torch.Tensor
    value: float
    gradient: torch.Tensor
    curvature: torch.Tensor
    """A: (classes, classes)."""


class Design:
    """Features, standardised by the training rows and rotated, with a last column of ones."""

    def __init__(self, features: np.ndarray, train: np.ndarray, test: np.ndarray, device: str):
        scaled = ScaledRows.fitted(features, train, standardize=True, device=device)[0]
        products = torch.zeros(features.shape[1], features.shape[1], device=device)
        for _, block in scaled.blocks():
            products += gram(block.float().to(device).T.contiguous())
        values, vectors = torch.linalg.eigh(products if products.is_cuda else products.cpu())
        axes = vectors.T.contiguous().to(device)

        def rotated(own: ScaledRows) -> torch.Tensor:
            found = axes.new_ones(len(own), len(axes) + 1)
            for rows, block in own.blocks():
                found[rows, :-1] = linear(block.float().to(device), axes)
            return found

        self.train, self.test = rotated(scaled), rotated(scaled.of(test))
        # A second copy in the other layout speeds the gradient, where the budget has room for it.
        room = at_once(4 * self.train.numel(), most=8) == 8
        self.columns = self.train.T.contiguous() if room else self.train.T
        self.squares = torch.nn.functional.pad(values.clamp(min=0), (0, 1), value=len(train)).cpu()


def fit_logistic(
    design: Design, labels: np.ndarray, *, c: float, tolerance: float, max_steps: int
) -> list[Fit]:
    """One fit for each column of `labels`, which has a class number for each training row."""
    targets = [_Target(design, column, c) for column in labels.T]
    fits: list[Fit] = []
    for batch in _batches(targets, len(labels)):
        searches = {target: target.minimise(tolerance, max_steps) for target in batch}
        trials = {target: next(search) for target, search in searches.items()}
        found = {}
        while trials:
            for target, point in zip(list(trials), _evaluate(design, trials), strict=True):
                try:
                    trials[target] = searches[target].send(point)
                except StopIteration as stop:
                    found[target] = stop.value
                    del trials[target]
        fits += [found[target] for target in batch]
    return fits


class _Target:
    def __init__(self, design: Design, labels: np.ndarray, c: float):
        self.design = design
        self.classes, codes, self.counts = np.unique(
            labels, return_inverse=True, return_counts=True
        )
        self.codes = torch.from_numpy(codes).to(design.train.device)[None]
        # For two classes scikit-learn penalises the one difference of their weights: twice as much.
        self.penalty = torch.full_like(design.squares, (2 if len(self.classes) == 2 else 1) / c)
        self.penalty[-1] = 0

    def minimise(self, tolerance: float, max_steps: int) -> Generator[torch.Tensor, _Point, Fit]:
        """L-BFGS. It yields each trial's weights, and is sent the objective there."""
        start = self.penalty.new_zeros(len(self.classes), len(self.penalty))
        start[:, -1] = start.new_tensor(np.log(self.counts / self.counts.sum()))
        point = yield start
        # Here the gradient is -(class size) x (class mean). Rows with uncertain classes, which give
        # the curvature, lie about halfway out to that mean: steps pivot on it, not on the origin.
        centres = point.gradient / start.new_tensor(-2.0 * self.counts)[:, None]
        centres[:, -1] = 0
        history: deque[tuple[torch.Tensor, torch.Tensor, float]] = deque(maxlen=_MEMORY)
        steps, length = 1, 1.0
        while not (converged := self._excess(point) <= tolerance * point.value):
            if steps >= max_steps or length < 1e-8:
                break
            if length == 1.0:
                direction = _direction(point, history, self._preconditioner(point, centres))
                slope = _dot(point.gradient, direction)
            trial = yield torch.add(point.weights, direction, alpha=length)
            steps += 1
            # f is convex, so it has fallen if it still slopes down, even where rounding hides that.
            fell = trial.value <= point.value + 1e-4 * length * slope
            if not (fell or _dot(trial.gradient, direction) <= 0):
                length *= 0.3
                continue
            step, change = trial.weights - point.weights, trial.gradient - point.gradient
            if (product := _dot(step, change)) > 0:
                history.append((step, change, product))
            point, length = trial, 1.0
        test = self.design.test
        chosen = linear(test, point.weights.to(test.device)).argmax(dim=1).cpu().numpy()
        return Fit(self.classes[chosen], point.value, steps, converged)

    def _excess(self, point: _Point) -> float:
        """How far the objective may still lie above its minimum."""
        weights, intercepts = point.gradient[:, :-1], point.gradient[:, -1]
        own = intercepts.square() / (
            point.curvature.diagonal().clamp(min=_FLAT) * self.design.squares[-1]
        )
        return float(weights.square().sum() / self.penalty[0] + own.sum()) / 2

    def _preconditioner(self, point: _Point, centres: torch.Tensor) -> _Map:
        # A is singular, as one shift of all logits changes nothing. Give that shift any curvature.
        curvature = point.curvature + point.curvature.diagonal().mean() / len(self.classes)
        values, vectors = (part.to(centres) for part in torch.linalg.eigh(curvature.double()))
        # A rare class curves more than A says, along its own few rows: count two rows more.
        values = values.clamp(min=0) + 2 / len(self.design.train)
        inverse = (values[:, None] * self.design.squares).add_(self.penalty).reciprocal_()

        def apply(gradient: torch.Tensor) -> torch.Tensor:
            pivoted = torch.addcmul(gradient, centres, gradient[:, -1:], value=-1)
            step = vectors @ (vectors.T @ pivoted).mul_(inverse)
            step[:, -1] -= (centres * step).sum(dim=1)
            return step

        return apply


def _direction(
    point: _Point, history: Sequence[tuple[torch.Tensor, torch.Tensor, float]], inverse: _Map
) -> torch.Tensor:
    """The two-loop recursion, from past steps, their changes in gradient, and their products."""
    direction, shares = -point.gradient, []
    for step, change, product in reversed(history):
        shares.append(_dot(step, direction) / product)
        direction.sub_(change, alpha=shares[-1])
    direction = inverse(direction)
    if history:
        _, change, product = history[-1]
        direction *= product / _dot(change, inverse(change))
    for (step, change, product), share in zip(history, reversed(shares), strict=True):
        direction.add_(step, alpha=share - _dot(change, direction) / product)
    return direction


def _dot(a: torch.Tensor, b: torch.Tensor) -> float:
    return torch.dot(a.view(-1), b.view(-1)).item()


def _evaluate(design: Design, trials: dict[_Target, torch.Tensor]) -> list[_Point]:
    sizes = [len(weights) for weights in trials.values()]
    # Logits (classes, rows), which become probabilities and then residuals in place.
    residuals = linear(torch.cat(list(trials.values())).to(design.train.device), design.train)
    losses, curvatures = [], []
    for target, own in zip(trials, residuals.split(sizes), strict=True):
        own.sub_(own.amax(dim=0))
        true = own.gather(0, target.codes)
        # The floor keeps products of probabilities from denormal numbers, which are very slow.
        total = own.clamp_(min=-30).exp_().sum(dim=0)
        own /= total
        losses.append((total.log_() - true).sum())
        curvatures.append((own.sum(dim=1).diag() - linear(own, own)).ravel() / own.shape[1])
        own.scatter_add_(0, target.codes, true.fill_(-1))
    fetched = (
        torch.stack(losses).tolist(),
        linear(residuals, design.columns).cpu().split(sizes),
        torch.cat(curvatures).cpu().split([size**2 for size in sizes]),
    )
    points = []
    for (target, weights), loss, gradient, curvature in zip(trials.items(), *fetched, strict=True):
        pull = weights * target.penalty
        value = loss + _dot(pull, weights) / 2
        points.append(_Point(weights, value, pull.add_(gradient), curvature.view(len(weights), -1)))
    return points


def _batches(targets: Sequence[_Target], rows: int) -> Iterator[list[_Target]]:
    batch: list[_Target] = []
    most = at_once(8, most=_BATCH_VALUES)
    for target in targets:
        if batch and rows * sum(len(each.classes) for each in (*batch, target)) > most:
            yield batch
            batch = []
        batch.append(target)
    yield batch
