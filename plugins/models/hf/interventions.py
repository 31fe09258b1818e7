"""Changes chosen units of a layer during the pass: silences them, or writes a feature into them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from harness.api import (
    Feature,
    InputError,
    Options,
    Pass,
    Selection,
    Stimuli,
    Units,
    digest,
    listing,
)
from harness.solvers.correlation import standardized

if TYPE_CHECKING:
    import torch

    from .facts import Facts


class Intervention(Options):
    layers: tuple[str, ...] = Field(min_length=1)
    """Layer numbers, module paths such as `h.3.mlp.act`, or globs. The last layer is changed
    before its final normalisation."""
    units: Selection | tuple[NonNegativeInt, ...]
    """Their positions in each of those layers, or the transform `random_units` or `localize`."""
    write: Feature | None = None
    """A feature to put into the units of a numbered layer, at each item's tokens, in the context
    too. A number is z-scored and has a random sign in each unit, and each class gets a random
    pattern. The model then gives no surprisal, since the feature would give the word away.
    Default: the units are set to 0."""
    scale: PositiveFloat = 1.0
    """The spread of what is written, as a multiple of the root mean square of the token's state."""

    @property
    def is_random(self) -> bool:
        return self.write is not None or (isinstance(self.units, Selection) and self.units.random)

    def widths(self, facts: Facts) -> dict[str, int]:
        """The layers to change. Refuses what cannot be done, without the weights."""
        found = {}
        for layer in facts.select_layers(self.layers):
            width = facts.width(layer)
            if width is None or not facts.has_blocks:
                raise InputError(f"`intervene` cannot find the units of layer {layer} here.")
            if self.write and not layer.isdecimal():
                raise InputError(f"`write` takes layers by number, and not the module {layer}.")
            if isinstance(self.units, tuple) and not 0 <= max(self.units, default=-1) < width:
                raise InputError(f"`intervene` needs units from 0 to {width - 1} in layer {layer}.")
            found[layer] = width
        if isinstance(self.units, Selection):
            self.units.widths(found)
        return found

    def chosen(self, units: Units) -> dict[str, np.ndarray]:
        """The positions of its units in each layer."""
        if isinstance(self.units, tuple):
            return dict.fromkeys(units.widths, np.unique(self.units))
        return {k: own for part in self.units.choose(units).values() for k, own in part.items()}

    def code(self, stimuli: Stimuli, count: int, seed: int, layer: str) -> np.ndarray | None:
        """Items by `count` units. Each unit is its own random weighting of the feature's z-scored
        columns, and is z-scored itself: so a number goes into every unit, with a random sign, and
        each class gets a random pattern."""
        if self.write is None:
            return None
        columns = standardized(self.write.columns(stimuli))
        if not (np.isfinite(columns).all() and columns.any()):
            raise InputError(
                f"`write` needs finite values that vary, and {self.write.use} has none."
            )
        weights = np.random.default_rng(int(digest(seed, layer), 16)).normal(
            size=(count, columns.shape[1])
        )
        return (self.scale * standardized(columns @ weights.T)).astype(np.float32)

    @property
    def note(self) -> str:
        units = "given" if isinstance(self.units, tuple) else self.units.use
        done = f"overwritten with {self.write.use}" if self.write else "silenced"
        return f"Units ({units}) of layer {listing(self.layers)} were {done} during the pass."


@dataclass(frozen=True)
class Change:
    """One intervention in one layer."""

    layer: str
    units: np.ndarray
    code: np.ndarray | None

    def of(self, states: torch.Tensor, batch: Sequence[Pass]) -> torch.Tensor:
        """`states` is sequences by positions by units. Tokens of no item are never written to."""
        import torch

        units, changed = torch.as_tensor(self.units).to(states.device), states.clone()
        if self.code is None:
            return changed.index_fill_(-1, units, 0)
        owners = np.full(states.shape[:2], -1)
        for row, each in zip(owners, batch, strict=True):
            row[: len(each.owners)] = each.owners
        code, owned = (
            torch.as_tensor(x).to(states.device) for x in (self.code[owners], owners >= 0)
        )
        size = states.float().square().mean(dim=-1, keepdim=True).sqrt()
        written = torch.where(owned[..., None], (code * size).to(states), states[..., units])
        return changed.index_copy_(-1, units, written)


@contextmanager
def applied(
    changes: Sequence[Change], network: Any, blocks: Sequence[Any], batch: Sequence[Pass] = ()
) -> Iterator[None]:
    """The hooks go before all others, so whatever reads a changed layer sees the change."""
    with ExitStack() as hooks:
        for change in reversed(changes):
            edit = partial(change.of, batch=batch)
            if change.layer == "0":
                register = blocks[0].register_forward_pre_hook
                hooks.enter_context(
                    register(partial(_before, edit), prepend=True, with_kwargs=True)
                )
            else:
                numbered = change.layer.isdecimal()
                part = (
                    blocks[int(change.layer) - 1]
                    if numbered
                    else network.get_submodule(change.layer)
                )
                hooks.enter_context(part.register_forward_hook(partial(_after, edit), prepend=True))
        yield


def _before(edit: Callable, _: Any, args: tuple, named: Mapping[str, Any]) -> tuple[tuple, Any]:
    if args:
        return (edit(args[0]), *args[1:]), named
    return args, {**named, "hidden_states": edit(named["hidden_states"])}


def _after(edit: Callable, _: Any, __: Any, output: Any) -> Any:
    if isinstance(output, tuple | list):
        return type(output)([edit(output[0]), *output[1:]])
    return edit(output)
