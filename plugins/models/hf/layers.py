"""A network's layers by name: numbers for the blocks' outputs, and paths for any other module."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from harness.api import InputError, fits_glob, listing, suggest

from .names import unprefixed


@dataclass(frozen=True)
class Trace:
    """What each module gave in one pass, in the order in which they finished."""

    widths: dict[str, list[int | None]]
    """For each call, the units per token, or None for an output of another shape."""

    def width(self, path: str) -> int:
        calls = self.widths.get(path, [])
        if not calls:
            raise InputError(
                f"The module {path} is never called, so it has no output. Name one that is, or "
                "narrow the glob."
            )
        if len(calls) > 1:
            raise InputError(
                f"The module {path} is called {len(calls)} times in one pass, so it has no single "
                "output. Name the module around it, or a layer by number."
            )
        if calls[0] is None:
            raise no_states(path)
        return calls[0]


def no_states(path: str) -> InputError:
    return InputError(f"The module {path} does not give one state per token. Name another.")


def token_states(output: Any, shape: Sequence[int]) -> torch.Tensor | None:
    """A module's first output as sequences by positions by units, if it can be read so."""
    if isinstance(output, dict):
        output = list(output.values())
    states = output[0] if isinstance(output, tuple | list) and output else output
    if not isinstance(states, torch.Tensor) or not states.is_floating_point():
        return None
    count, length = shape
    if states.ndim == 2 and len(states) == count * length:  # As in OPT's feed-forward layers.
        return states.reshape(count, length, -1)
    if states.ndim == 2 and len(states) == length:  # Position embeddings serve every sequence.
        return states.expand(count, -1, -1)
    if states.ndim > 2 and len(states) in (1, count) and states.shape[1] == length:
        return states.flatten(2).expand(count, -1, -1)
    return None


def trace(module: torch.nn.Module, limit: int, run: Callable[[list[list[int]]], Any]) -> Trace:
    """Watch every module while `run` takes two sequences through the network."""
    length = min(11, limit)  # A length that is unlikely to be a number of heads as well.
    widths: dict[str, list[int | None]] = defaultdict(list)

    def seen(path: str, _: Any, __: Any, output: Any) -> None:
        states = token_states(output, (2, length))
        widths[path].append(None if states is None else states.shape[2])

    with ExitStack() as hooks, torch.no_grad():
        for path, child in module.named_modules():
            hooks.enter_context(child.register_forward_hook(partial(seen, path)))
        run([[token] * length for token in (5, 6)])
    return Trace(dict(widths))


def find_layers(pattern: str, module: torch.nn.Module, depth: int) -> list[str]:
    """The numbered layers that a pattern matches or, failing that, the modules."""
    if numbers := [str(n) for n in range(depth + 1) if fits_glob(str(n), pattern)]:
        return numbers
    paths = [path for path, _ in module.named_modules() if path]
    for form in (pattern, unprefixed(pattern, module)):
        if found := [path for path in paths if fits_glob(path, form, dotted=True)]:
            return found
    kinds = list(dict.fromkeys(re.sub(r"\.\d+", ".*", path, count=1) for path in paths))
    close = suggest(unprefixed(pattern, module), paths if "*" not in pattern else kinds)
    raise InputError(
        f"There is no layer {pattern}. The layers are 0 to {depth}, and the modules "
        f"{listing(kinds, 60)}. {close if close.startswith('Did') else ''}".strip()
    )
