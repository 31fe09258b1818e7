"""Which tokens a network's states depend on, found by changing one token at a time."""

from dataclasses import dataclass

import torch

from harness.api import InputError


def trial_sequences(limit: int) -> list[list[int]]:
    """A few tokens, the same with another last one, and the same with another first one."""
    tokens = [5, 6, 7, 8][:limit]
    return [tokens, [*tokens[:-1], 9], [9, *tokens[1:]]]


def tolerance(states: torch.Tensor) -> float:
    """The relative difference that rounding can explain."""
    return max(1e-4, 8 * torch.finfo(states.dtype).eps)


@dataclass(frozen=True)
class Influence:
    """How far the other tokens' states move, relative to their size, when one token changes."""

    of_later: float
    of_earlier: float
    noise: float

    @classmethod
    def on(cls, states: torch.Tensor) -> "Influence":
        """`states` is sequences by positions by units, for `trial_sequences`."""
        own, other_last, other_first = states.detach().cpu().double()

        def moved(old: torch.Tensor, new: torch.Tensor) -> float:
            return float((new - old).norm() / old.norm().clamp(min=1e-30))

        later, earlier = moved(own[:-1], other_last[:-1]), moved(own[1:], other_first[1:])
        return cls(later, earlier, tolerance(states))

    @property
    def has_context(self) -> bool:
        return max(self.of_later, self.of_earlier) > self.noise

    @property
    def causal(self) -> bool | None:
        """None where that cannot be told, as in a network whose attention is silenced."""
        if self.of_later > self.noise:
            return False
        # In a bidirectional network the two are alike, even where both are small.
        return True if self.has_context and self.of_later < self.of_earlier / 100 else None

    def confirm(self, causal: bool, *, stated: bool) -> None:
        """Refuse a network that is read the wrong way. A user may call a causal one otherwise."""
        if causal and self.causal is False:
            raise InputError("This model's tokens see later ones. Set `causal: false`.")
        if not causal and self.causal and not stated:
            raise InputError("This model's tokens see only earlier ones. Set `causal: true`.")
