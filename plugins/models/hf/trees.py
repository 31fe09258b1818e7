"""Short passes that begin alike, merged so that their common tokens are computed once.

"the dog runs", "the dog run" and "the cat" become one row of a batch. Each token has the position
that it had in its own text, and a mask lets it attend only to its ancestors:

    tokens     the  cat  dog  run  runs
    parents    -1   0    0    2    2
    positions  0    1    1    2    2
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from harness.api import Pass

from .batches import padded
from .influence import tolerance

LEAST_SAVING = 0.1
SIZES = 256, 2048  # Tokens in a tree. Attention's cost grows with the square of that.


@dataclass(frozen=True)
class Tree(Pass):
    parents: tuple[int, ...] = ()
    """For each token, the index of the one before it in its text, or -1."""


def predecessors(each: Pass) -> np.ndarray:
    """For each position that is read, the one whose state predicts it, or -1."""
    return np.array(each.parents)[each.positions] if isinstance(each, Tree) else each.positions - 1


def without_leaves(each: Pass) -> tuple[Pass, np.ndarray]:
    """A tree without the tokens that predict no other, and the new index of each that stays.

    The index -1 stays -1.
    """
    if not isinstance(each, Tree) or max(each.parents) < 0:
        return each, np.append(np.arange(len(each.tokens)), -1)
    kept = sorted(set(each.parents) - {-1})
    moved, none = np.full(len(each.tokens) + 1, -1), np.zeros(0, int)
    moved[kept] = range(len(kept))
    parents = tuple(moved[np.array(each.parents)[kept]].tolist())
    return Tree(tuple(each.tokens[i] for i in kept), none, none, none, parents=parents), moved


def inputs_of(batch: Sequence[Pass], device: Any, dtype: torch.dtype) -> dict[str, Any]:
    """For a causal model. A batch is all trees, or has none."""
    inputs = padded([each.tokens for each in batch], True, device)
    if not (trees := [each for each in batch if isinstance(each, Tree)]):
        return inputs
    sees = np.tile(np.eye(inputs["input_ids"].shape[1], dtype=bool), (len(trees), 1, 1))
    for own, tree in zip(sees, trees, strict=True):
        for token, parent in enumerate(tree.parents):
            if parent >= 0:
                own[token] |= own[parent]
    mask = torch.as_tensor(~sees[:, None], device=device).to(dtype) * torch.finfo(dtype).min
    positions = torch.as_tensor(sees.sum(axis=2) - 1, device=device)
    return inputs | {"attention_mask": mask, "position_ids": positions}


class Sharing:
    """Makes trees for a network that, in a trial, reads one as it reads its branches alone.

    Recurrent networks fail the trial, as does attention that is biased or cut off by distance.
    """

    def __init__(self, states: Callable[[Sequence[Pass]], torch.Tensor], limit: int) -> None:
        self._states, self._limit = states, limit
        self._passed: dict[tuple[int, int], bool] = {}

    def merged(self, passes: Sequence[Pass], batch_tokens: int) -> Sequence[Pass]:
        """Trees, shortest first, or else the passes as they are."""
        longest = max((len(each.tokens) for each in passes), default=1)
        size = min(max(SIZES[0], 4 * longest), SIZES[1], self._limit, batch_tokens)
        if not 1 < longest < size:
            return passes
        trees = plant(passes, size)
        before, after = (sum(len(each.tokens) for each in own) for own in (passes, trees))
        if after > (1 - LEAST_SAVING) * before:
            return passes
        shape = size, min(-(-longest // 16) * 16, size - 1)  # Rounded up, to need few trials.
        if shape not in self._passed:
            self._passed[shape] = self._trial(*shape, passes[-1].tokens)
        return trees if self._passed[shape] else passes

    def _trial(self, size: int, depth: int, words: Sequence[int]) -> bool:
        """The longest text, with as many strange tokens after its first as a tree can hold."""
        tokens, strange = np.resize(words, size).tolist(), size - depth
        parents = (-1, *[0] * (strange + 1), *range(strange + 1, size - 1))
        branch, none = [0, *range(strange + 1, size)], np.zeros(0, int)
        alone = self._states([Pass(tuple(tokens[i] for i in branch), none, none, none)])[0]
        if torch.finfo(alone.dtype).bits < 32:  # Its rounding would hide a real difference.
            return False
        try:
            among = self._states([Tree(tuple(tokens), none, none, none, none, parents=parents)])[
                0, branch
            ]
        except Exception:  # An architecture may refuse such a mask in any way.
            return False
        return bool(((among - alone).norm(dim=1) <= tolerance(alone) * alone.norm(dim=1)).all())


def plant(passes: Sequence[Pass], size: int) -> list[Tree]:
    """Trees of at most `size` tokens, shortest first. Sorting brings like beginnings together."""
    groups: list[list[tuple[Pass, int]]] = []
    used, last = size, tuple[int, ...]()
    for each in sorted(passes, key=lambda each: each.tokens):
        differ = (i for i, (a, b) in enumerate(zip(last, each.tokens, strict=False)) if a != b)
        shared = next(differ, len(last))
        if used + len(each.tokens) - shared > size:
            groups.append([])
            used = shared = 0
        groups[-1].append((each, shared))
        used, last = used + len(each.tokens) - shared, each.tokens
    return sorted(map(_tree, groups), key=lambda tree: len(tree.tokens))


def _tree(group: Sequence[tuple[Pass, int]]) -> Tree:
    """From passes, each with the number of tokens that it shares with the one before."""
    tokens: list[int] = []
    parents, positions, path = [], [], [-1]
    for each, shared in group:
        del path[shared + 1 :]
        for token in each.tokens[shared:]:
            parents.append(path[-1])
            path.append(len(tokens))
            tokens.append(token)
        positions.append(np.array(path[1:])[each.positions])
    items, weights, ranks = (
        np.concatenate([getattr(each, name) for each, _ in group])
        for name in ("items", "weights", "ranks")
    )
    return Tree(
        tuple(tokens), items, np.concatenate(positions), weights, ranks, parents=tuple(parents)
    )
