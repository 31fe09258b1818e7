"""The interval tiers of a Praat TextGrid, in the long, short or chronological text format."""

import re
from pathlib import Path
from unicodedata import normalize

from harness.api import InputError, blaming

from .entries import Entry, Tier, of_tiers
from .extra import neuro

Interval = tuple[float, float, str]
_Tiers = list[tuple[str, list[Interval]]]

_STRING = r'"(?:[^"]|"")*"'
_DECLARED_SIZE = re.compile(
    rf'"IntervalTier"[^"]*{_STRING}(?:[^\d.]+[\d.]+(?:e[-+]?\d+)?){{2}}\D+(\d+)'
)
_NEGATIVE_START = re.compile(r"^\s*xmin ?= ?(-[0.]*[1-9]\S*)", re.MULTILINE)


def textgrid_entries(path: Path, tier: Tier) -> list[Entry]:
    tiers = _read(path)

    def entries(name: str, intervals: list[Interval]) -> list[Entry]:
        place = f"{path}, {f'tier {name!r}, ' * (len(tiers) > 1)}interval"
        return [Entry(x.strip(), a, b, f"{place} {n}") for n, (a, b, x) in enumerate(intervals, 1)]

    return of_tiers(path, [(name, entries(name, own)) for name, own in tiers], tier)


def _read(path: Path) -> _Tiers:
    with blaming(path, fix="Save it as UTF-8"):  # Praat writes UTF-16 for any text beyond ASCII.
        text, _ = neuro("webencodings").decode(path.read_bytes(), "utf-8", errors="strict")
    text = "\n".join(normalize("NFC", text).strip().splitlines()) + "\n"
    if negative := _NEGATIVE_START.search(text):  # praatio would drop the sign.
        raise InputError(
            f"{path}: the time {negative[1]} s lies before 0 s. Shift the times, and `start` too."
        )
    parse = neuro("praatio.utilities.textgrid_io").parseTextgridStr
    with blaming(path, "not a readable TextGrid", "Save it again from Praat as a text file"):
        if text.startswith('"Praat chronological'):
            return _chronological(text)
        tiers = [
            (tier["name"], [(float(a), float(b), label) for a, b, label in tier["entries"]])
            for tier in parse(text, includeEmptyIntervals=True)["tiers"]
            if tier["class"] == "IntervalTier"
        ]
    for (name, intervals), size in zip(tiers, _DECLARED_SIZE.findall(text), strict=False):
        if len(intervals) != int(size):
            raise InputError(
                f"{path}: the tier {name!r} declares {size} intervals, but {len(intervals)} can "
                "be read. The file is cut short or damaged."
            )
    return tiers


def _chronological(text: str) -> _Tiers:
    """The format that praatio lacks: all tiers' headers, then their entries in order of time."""
    tokens = (t for t in re.findall(rf"{_STRING}|!.*|\S+", text)[3:] if not t.startswith("!"))
    values = (t[1:-1].replace('""', '"') if t.startswith('"') else t for t in tokens)
    heads = [[next(values) for _ in range(4)] for _ in range(int(next(values)))]
    tiers: dict[int, list[Interval]] = {
        index: [] for index, head in enumerate(heads) if head[0] == "IntervalTier"
    }
    for number in values:
        time, index = float(next(values)), int(number) - 1
        if index in tiers:
            tiers[index].append((time, float(next(values)), next(values)))
        else:
            next(values)
    return [(heads[index][1], intervals) for index, intervals in tiers.items()]
