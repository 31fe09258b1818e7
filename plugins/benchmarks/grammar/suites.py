"""A suite of contrasts, whichever file it came from, and the task that it becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.api import Document, Fold, Item, Protocol, Stimuli, Targets, Task

from .formulas import Formula, Term

Sentence = Mapping[int, str]
"""The text of each region by its number, in rising order. A region may be empty."""
GOOD, BAD = "good", "bad"
PAIR = Formula.parse(f"(*;%{GOOD}%) < (*;%{BAD}%)")
_ATTACHED = tuple(".,!?;:")


@dataclass(frozen=True)
class Suite:
    """A SyntaxGym suite or a BLiMP paradigm. Every item has all that the formulas name."""

    name: str
    phenomenon: str
    path: Path
    formulas: Sequence[Formula]
    items: Mapping[str, Mapping[str, Sentence]]
    """By the item's number, and then by condition."""

    @property
    def of_pairs(self) -> bool:
        return list(self.formulas) == [PAIR]


@dataclass(frozen=True)
class _Sums:
    """From a value for each region to items by terms. An empty region is in no sum."""

    regions: np.ndarray
    cells: np.ndarray
    """The region `regions[i]` is added to the cell `cells[i]`, counted row by row."""
    shape: tuple[int, int]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros((self.shape[0] * self.shape[1], values.shape[1]))
        np.add.at(sums, self.cells, values[self.regions])
        return sums.reshape(self.shape[0], -1)


def suite_task(suite: Suite, protocol: Protocol) -> Task:
    """Each sentence is a document of regions. A row is an item, with a column for each term."""
    terms = list(dict.fromkeys(term for formula in suite.formulas for term in formula.terms))
    column = {term: index for index, term in enumerate(terms)}
    rows = tuple(f"{suite.name}.{number}" for number in suite.items)
    documents, summed, count = [], [], 0
    for row, conditions in enumerate(suite.items.values()):
        for condition, sentence in conditions.items():
            filled = {number: text for number, text in sentence.items() if text.strip()}
            documents.append(_document(f"{rows[row]}.{condition}", filled, protocol.reading.join))
            for region, number in enumerate(filled, start=count):
                own = column.keys() & {Term(condition, number), Term(condition, None)}
                summed += [(region, row * len(terms) + column[term]) for term in own]
            count += len(filled)
    regions, cells = np.array(sorted(summed), dtype=np.int64).reshape(-1, 2).T
    return Task(
        name=suite.name,
        stimuli=Stimuli(tuple(documents)),
        targets=Targets(None, [suite.name]).labelled({"class": [suite.phenomenon]}),
        protocol=protocol,
        domain="text",
        rows=rows,
        groups=rows,
        to_rows=_Sums(regions, cells, (len(rows), len(terms))),
        folds=[Fold(train=(), test=rows)],
        extras={"formulas": suite.formulas, "terms": terms},
    )


def _document(name: str, sentence: Sentence, join: str) -> Document:
    parts = [(f"{name}.{number}", text) for number, text in sentence.items()]
    if join == "brainscore":  # It keeps the spaces that some regions begin with.
        return Document.from_parts(name, parts)
    text, items = "", []
    for item, part in ((item, part.strip()) for item, part in parts):
        text += " " * bool(text and not part.startswith(_ATTACHED))
        items.append(Item(item, len(text), len(text) + len(part)))
        text += part
    return Document(name, text, tuple(items), sentences=(0,))
