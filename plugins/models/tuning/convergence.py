"""Whether a head has learnt what its inputs hold, judged on its training rows alone."""

import numpy as np
import torch

from .encoder import Encoder, Weights
from .examples import Lesson
from .stages import Training
from .training import DROPOUT, standardized

# A head falls short when it is more than SLACK above the reachable loss, and has also missed more
# than SHARE of the way down to it.
SLACK, SHARE = 0.03, 0.25


def falls_short(loss: float, reachable: float) -> bool:
    return loss - reachable > max(SLACK, SHARE * (1 - reachable))


def reachable_by(encoder: Encoder, start: Weights, lesson: Lesson, how: Training) -> float:
    """The loss that this lesson's head could reach on the encoder as its stage found it."""
    states = encoder.frozen(start, lesson.inputs, how.head_input).cpu().numpy()
    inputs = np.hstack([states, lesson.inputs.extras])[lesson.kept]
    return reachable_loss(inputs, standardized(lesson.responses())[0], lesson.rows[1])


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
