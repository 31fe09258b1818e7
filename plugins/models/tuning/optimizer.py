"""BERT's own Adam: no bias correction, decay on every tensor, and clipping tensor by tensor."""

from collections.abc import Mapping

import torch

WARMUP = 0.1
WEIGHT_DECAY = 0.01


def rate_factor(step: int, total: int) -> float:
    """Rises from 0 over the first tenth of the steps, then falls to 0."""
    progress = step / total
    return progress / WARMUP if progress < WARMUP else max((1 - progress) / (1 - WARMUP), 0.0)


class BertAdam:
    """`rows` names the only rows of a table that ever get a gradient. The rest just decay."""

    def __init__(
        self, tensors: Mapping[str, torch.Tensor], rows: Mapping[str, torch.Tensor] | None = None
    ) -> None:
        self._tensors, self._rows = tensors, rows or {}
        self.moments = {
            name: tensor.new_zeros(2, *tensor[self._rows.get(name, ...)].shape)
            for name, tensor in tensors.items()
        }

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Update the tensors that have a gradient, and clear it."""
        for name, tensor in self._tensors.items():
            gradient, tensor.grad = tensor.grad, None
            if gradient is None:
                continue
            if (rows := self._rows.get(name)) is None:
                _update(tensor, gradient, self.moments[name], rate)
            else:
                part = tensor[rows]
                _update(part, gradient[rows], self.moments[name], rate)
                tensor.mul_(1 - rate * WEIGHT_DECAY)
                tensor[rows] = part


def _update(
    tensor: torch.Tensor, gradient: torch.Tensor, moments: torch.Tensor, rate: float
) -> None:
    """One step, in place. With g the gradient, scaled down to a norm of at most 1:

    m = 0.9 m + 0.1 g,  v = 0.999 v + 0.001 g²,  tensor -= rate (m / (√v + 1e-6) + decay tensor).
    """
    mean, square = moments
    flat = gradient.reshape(-1)
    gradient /= flat.dot(flat).sqrt().clamp(min=1)  # An `if` would make the host wait for a GPU.
    mean.lerp_(gradient, 0.1)
    square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    root = torch.sqrt(square, out=gradient).add_(1e-6)  # The gradient's memory is free by now.
    tensor.mul_(1 - rate * WEIGHT_DECAY).addcdiv_(mean, root, value=-rate)
