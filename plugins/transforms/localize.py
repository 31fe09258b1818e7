"""A functional localiser for a model's units."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from harness.api import Document, InputError, Reading, Selection, Stimuli, Units, read_text

from .units import Amount, Widths, by_layer, counted, total

MIN_TEXTS = 3
_ROUNDING = 1e-5


class Localize(Selection):
    """The units, across all layers, that answer more to one set of texts than to another.

    They have the highest Welch's t, and become the one layer `localized`. With sentences against
    lists of non-words and the default reading, this is Brain-Score's language localiser.
    """

    citation = """@misc{alkhamissi2024language,
      title={The {LLM} Language Network: A Neuroscientific Approach for Identifying Causally
        Task-Relevant Units},
      author={AlKhamissi, Badr and Tuckute, Greta and Bosselut, Antoine and Schrimpf, Martin},
      year={2024}, eprint={2411.02280}, archivePrefix={arXiv}}"""

    positive: Path | tuple[str, ...]
    """The preferred texts, such as sentences: a list, or a file with one on each line."""
    negative: Path | tuple[str, ...]
    """The other texts, such as lists of non-words."""
    units: Amount
    """How many to keep, or below 1 a fraction."""
    pooling: Literal["last", "mean"] = "last"
    """How a text's tokens become one response."""
    tokens: PositiveInt | None = 12
    """Only so many of each text's first tokens are read. Non-words take more tokens than words,
    so without a limit the units that count positions would win."""

    @cached_property
    def _texts(self) -> list[list[str]]:
        sets = []
        for name, given in (("positive", self.positive), ("negative", self.negative)):
            lines = read_text(given).splitlines() if isinstance(given, Path) else given
            sets.append([line.strip() for line in lines if line.strip()])
            if len(sets[-1]) < MIN_TEXTS:
                where = given if isinstance(given, Path) else f"`{name}`"
                raise InputError(
                    f"localize: {where} has {len(sets[-1])} texts, and needs {MIN_TEXTS} or more."
                )
        return sets

    def stimuli(self) -> Stimuli:
        named = zip(("positive", "negative"), self._texts, strict=True)
        parts = [(f"{name}:{i + 1}", text) for name, texts in named for i, text in enumerate(texts)]
        return Stimuli(tuple(Document.from_parts(part[0], [part]) for part in parts))

    def reading(self, given: Reading) -> Reading:
        changes = {"context": "item", "pooling": self.pooling, "item_tokens": self.tokens}
        return given.changed(changes)

    def widths(self, given: Widths) -> Widths:
        return {"localized": counted(self.units, total(given), self.use)}

    def choose(self, units: Units) -> dict[str, Mapping[str, np.ndarray]]:
        cut = len(self._texts[0])
        t = np.concatenate([welch(v[:cut], v[cut:]) for v in units.responses.values()])
        best = np.argsort(-t, kind="stable")[: counted(self.units, len(t), self.use)]
        return {"localized": by_layer(best, units.widths)}


def welch(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each column. One that differs only by rounding comes last."""
    from scipy.stats import ttest_ind

    both = np.vstack([first, second], dtype=float)
    varies = np.ptp(both, axis=0) > _ROUNDING * np.abs(both).max(axis=0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Of constant columns.
        t = ttest_ind(*np.split(both, [len(first)]), equal_var=False).statistic
    return np.where(varies, t, -np.inf)
