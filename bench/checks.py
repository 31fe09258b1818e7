"""Whether the two sides of a case gave the same answer, and how nearly."""

import re
from collections.abc import Callable, Mapping

import numpy as np

Found = Mapping[str, np.ndarray]
Check = Callable[[Found, Found], tuple[bool, str]]


def within(limit: float, label: str, *names: str) -> Check:
    """A peer that did a share of the work says in `done` which rows of our answer it has."""

    def check(ours: Found, peer: Found) -> tuple[bool, str]:
        done = peer.get("done", ...)
        gap = np.max([np.abs(ours[name][done] - peer[name]).max() for name in names])
        return bool(gap <= limit), f"{label} within {gap:.1g}"

    return check


def same_ridge(ours: Found, peer: Found) -> tuple[bool, str]:
    """Where two penalties tie, float32 rounding chooses, on both sides."""
    same = np.isclose(ours["alphas"], peer["alphas"], rtol=1e-4)
    gap = np.abs(ours["predicted"] - peer["predicted"])[:, same].max(initial=0)
    agreed = same.mean() >= 0.99 and gap <= 0.01
    return bool(agreed), f"{same.mean():.2%} of penalties; their predictions within {gap:.1g}"


def same_voxels(ours: Found, peer: Found) -> tuple[bool, str]:
    """As above, a voxel whose own penalties tie may get either, and so another score."""
    same = np.mean(np.abs(ours["r"] - peer["r"]) <= 0.001)
    return bool(same >= 0.99), f"r of {same:.2%} of voxels within 0.001"


def same_items(ours: Found, peer: Found) -> tuple[bool, str]:
    right = dict(zip(ours["items"], ours["right"], strict=True))
    same = peer["right"] == [right[item] for item in peer["items"]]
    return bool(same.all()), f"the same verdict on {same.sum()} of {len(same)} items"


def same_scores(limit: float, pattern: str = "") -> Check:
    """We score every model and target that the other side does. A score's name is its model,
    benchmark, target, layer and metric, joined by `|`. Those that have the pattern are compared."""

    def check(ours: Found, other: Found) -> tuple[bool, str]:
        own, theirs = (dict(zip(s["names"], s["scores"], strict=True)) for s in (ours, other))
        has, needs = ({tuple(name.split("|")[:3]) for name in side} for side in (own, theirs))
        if absent := needs - has:
            return False, f"{len(absent):,} targets are missing, such as {', '.join(min(absent))}"
        gaps = [abs(own[name] - theirs[name]) for name in theirs if re.search(pattern, name)]
        return bool(np.max(gaps) <= limit), f"{len(gaps):,} scores within {np.max(gaps):.1g}"

    return check


def same_text(ours: Found, other: Found) -> tuple[bool, str]:
    same = bool(ours["text"] == other["text"])
    return same, "the same output" if same else "another output"


def finds_planted(*sides: Found) -> tuple[bool, str]:
    """No model can pass the r of the signal that was planted, and a fit should reach a third."""
    pairs = [
        (side["scores"][np.char.endswith(side["names"], "|all|best|r")].item(), side["planted"])
        for side in sides
        if side
    ]
    agreed = all(planted / 3 <= r <= planted + 0.02 for r, planted in pairs)
    return agreed, "; ".join(f"r {r:.3f} of a planted {planted:.3f}" for r, planted in pairs)
