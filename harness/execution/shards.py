"""Divides cells among workers and shards, keeping those of one model and seed together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from harness.plan.cells import Cell


def batched(cells: Iterable[Cell]) -> list[list[Cell]]:
    batches: dict[tuple[str, int], list[Cell]] = defaultdict(list)
    for cell in cells:
        batches[cell.model.name, cell.seed].append(cell)
    return list(batches.values())


def share_of(cells: Sequence[Cell], part: tuple[int, int]) -> list[Cell]:
    """One shard's cells, in an order that loads each set of weights once.

    Batches are dealt in turn, done or not, so that shards agree without talking to each other.
    """
    index, count = part
    sharing: dict[Hashable, list[Cell]] = defaultdict(list)
    for batch in batched(cells)[index::count]:
        sharing[batch[0].network_key] += batch
    return [cell for same in sharing.values() for cell in same]
