"""Finds stimuli that stand in more than one group, where each would give the other away."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from harness.data.stimuli import Stimuli

_LONG_WORDS, _LONG_CHARACTERS = 4, 20
_COMMON = 50  # Groups. A text in more is a filler, and pairing them all would be slow.


def stimulus_keys(stimuli: Stimuli, rows: Sequence[str]) -> list[str]:
    """For each row, what makes it the same stimulus as another, whatever the case and spacing.

    A sentence counts by its own text. Words and fragments repeat in any text, so they count by
    that of their whole document.
    """
    keys = {}
    for document in stimuli.documents:
        whole = " ".join(document.text.casefold().split())
        for item, part in zip(document.items, document.parts, strict=True):
            words = part.casefold().split()
            long = len(words) >= _LONG_WORDS or len(part.encode()) >= _LONG_CHARACTERS
            keys[item.id] = " ".join(words) if long else whole
    return [keys[row] for row in rows]


def held_together(
    stimuli: Stimuli, rows: Sequence[str], groups: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The groups, with those joined of which one mostly repeats another; and a note if any were."""
    holders: dict[str, set[str]] = defaultdict(set)
    for key, group in zip(stimulus_keys(stimuli, rows), groups, strict=True):
        holders[key].add(group)
    sizes = Counter(group for own in holders.values() for group in own)
    repeated = (sorted(own) for own in holders.values() if len(own) <= _COMMON)
    shared = Counter(pair for own in repeated for pair in combinations(own, 2))
    copies = [(a, b) for (a, b), count in shared.items() if 2 * count > min(sizes[a], sizes[b])]
    if not copies:
        return list(groups), []
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(sizes)
    for pair in copies:
        joined.merge(*pair)
    first = {group: min(same) for same in joined.subsets() for group in same}
    one, other = copies[0]
    note = (
        f"{len(sizes) - joined.n_subsets:,} groups repeat the text of another, as {other!r} does "
        f"that of {one!r}. Each is held out together with the one that it repeats."
    )
    return [first[group] for group in groups], [note]
