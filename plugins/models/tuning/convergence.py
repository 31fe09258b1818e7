"""Whether a head has learnt what its inputs hold, judged on its training rows alone."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from .chain import Trained
from .encoder import Encoder
from .training import DROPOUT, standardized

# Heads fall short when they are more than SLACK above the reachable loss, and have also missed more
# than SHARE of the way down to it.
SLACK, SHARE = 0.03, 0.25


def final_losses(encoder: Encoder, trained: Trained) -> Iterator[tuple[float, float]]:
    """Each head's last loss, and the one it could reach on the encoder as its stage found it."""
    for lesson, loss in zip(trained.course.lessons, trained.losses[-1], strict=True):
        states = encoder.frozen(trained.start, lesson.inputs, trained.course.how.head_input)
        inputs = np.hstack([states.cpu().numpy(), lesson.inputs.extras])[lesson.kept]
        yield loss, reachable_loss(inputs, standardized(lesson.responses())[0], lesson.rows[1])


def convergence_notes(ends: Sequence[tuple[float, float]]) -> Iterator[str]:
    """From the `final_losses` of all a fold's heads."""
    loss, reachable = np.mean(ends, axis=0) if ends else (0, 0)
    if loss - reachable > max(SLACK, SHARE * (1 - reachable)):
        yield (
            "In some folds the heads have not converged: their training loss ends well above what "
            "ridge regression reaches from the same inputs. Raise `head_learning_rate` or "
            "`head_epochs`."
        )
    elif loss > 1:
        yield (
            "In some folds the heads fit their training rows worse than the mean does. They may "
            "need more epochs, or another `head_learning_rate`."
        )


def reachable_loss(inputs: np.ndarray, responses: np.ndarray, rows: np.ndarray) -> float:
    """For a linear head from `inputs` (examples, units) to `responses[rows]` (examples, targets).

    Dropout of p on inputs with a mean square of 1 is, on average, a ridge penalty of n p / (1 - p).
    That ridge's objective is the least loss that any training can end with. But a head with many
    inputs gets there only by fitting noise, so no less is asked than ridge's cross-validated error.

    With the centred inputs U S V' and c = U'y, a penalty a leaves the share k = a / (s² + a) of
    each c. The objective is then |y|² - Σ (1 - k) c², and the squared error |y|² - Σ (1 - k²) c².
    """
    x, count = torch.from_numpy(inputs).double(), len(inputs)
    x = x / x.square().mean(dim=0).sqrt().clamp(min=1e-12)
    u, s, _ = torch.linalg.svd(x - x.mean(dim=0), full_matrices=False)
    total, along = 0.0, torch.zeros_like(s)
    for part in torch.from_numpy(responses).split(1024, dim=1):
        y = part[rows].double()
        y -= y.mean(dim=0)
        total += float(y.square().sum())
        along += (u.T @ y).square().sum(dim=1)
    penalties = count * max(DROPOUT / (1 - DROPOUT), 1e-6) * 2.0 ** torch.arange(30)[:, None]
    left = penalties / (s**2 + penalties)
    least = total - (1 - left[0]) @ along
    free = 1 - (1 + (1 - left).sum(dim=1)) / count
    validated = (total - (1 - left**2) @ along) / free**2  # Generalised cross-validation.
    return float(max(least, validated.min())) / (count * responses.shape[1])
