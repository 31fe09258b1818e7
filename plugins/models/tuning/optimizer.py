"""BERT's own Adam: no bias correction, decay on every tensor, and clipping tensor by tensor."""

from collections.abc import Mapping

import torch
from torch.optim.adamw import adamw

WARMUP = 0.1
WEIGHT_DECAY = 0.01
_NO_CORRECTION = 1e7  # After so many steps, AdamW's bias correction is exactly 1.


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
    gradient = gradient.contiguous()
    if (norm := gradient.view(-1).dot(gradient.view(-1)).sqrt()) > 1:
        gradient /= norm
    adamw(
        [tensor],
        [gradient],
        [moments[0]],
        [moments[1]],
        [],
        [tensor.new_tensor(_NO_CORRECTION)],
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=rate,
        weight_decay=WEIGHT_DECAY,
        eps=1e-6,
        maximize=False,
    )
