"""Pereira et al. (2018), experiment 1: single words."""

from pathlib import Path

import numpy as np
import pandas as pd

from harness.api import (
    Benchmark,
    DataCard,
    Document,
    InputError,
    Protocol,
    Stimuli,
    Targets,
    Task,
    blaming,
    blocked_v2,
    read_text,
)

from .pereira2018 import Pereira2018
from .pins import Pins
from .protocols import BLOCKED, variant

_MIRROR = (
    "https://raw.githubusercontent.com/antoniakrm/fmri/"
    "c8b83bf23ebf2d3b1199b1a5ac6e96d07783c7ca/fmri/pereira/1000-random-voxels"
)
PINS = Pins("pereira2018_concepts", lambda name: f"{_MIRROR}/{name}", subject=r"M\d+")
# Nine folds test 20 words each. A lone word has no position, and its word count is always 1.
_BLOCKED = variant(BLOCKED, folds=9, controls=[{"use": "char_count"}])


class Pereira2018Concepts(Benchmark):
    """fMRI of 1,000 random voxels in each of 15 people, who thought about each of 180 words.

    The files are a third party's copy, which states no licence. Publish its scores, and do not pass
    on its text or responses.
    """

    protocols = (blocked_v2(_BLOCKED), _BLOCKED)
    citation = Pereira2018.citation

    path: Path | None = None
    """A folder with your own copy of the files. Default: downloaded."""
    subjects: tuple[str, ...] = ()
    """Such as `[M01, M02]`. Default: all."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants thought about the meaning of each of 180 words while their "
            "brain activity was recorded with fMRI (Pereira et al. 2018, experiment 1). "
            "The data are the responses to each word of 1,000 voxels that were drawn "
            "at random for each participant.",
            licence="The files are a third party's copy, which states no licence.",
            row="word",
            target="voxel",
            group="word",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        if protocol.aligned:
            raise InputError("Each person's voxels were drawn at random. Remove `aligned`.")
        people, _ = PINS.get(self.subjects, self.path)
        tables = {name: _read(source.path) for name, source in people.items()}
        first, *others = tables
        words = tables[first].index.tolist()
        for name in (name for name in others if tables[name].index.tolist() != words):
            raise InputError(f"{people[name].path}: its words are not those of {first}, in order.")
        values = np.hstack(list(tables.values()))
        spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
        columns = [(name, voxel) for name, table in tables.items() for voxel in table.columns]
        targets = Targets(
            ((values - values.mean(axis=0)) / spread).astype(np.float32),
            [f"{name}:{voxel}" for name, voxel in columns],
            subjects=[name for name, _ in columns],
        )
        # Numbered, since records hold ids and may hold none of the text.
        parts = [(f"word{row + 1:03}", word) for row, word in enumerate(words)]
        stimuli = Stimuli(tuple(Document.from_parts(part[0], [part]) for part in parts))
        sources = list(people.values())
        return [
            Task(
                stimuli=stimuli, targets=targets, protocol=protocol, domain="brain", sources=sources
            )
        ]


def _read(path: Path) -> pd.DataFrame:
    """Words by voxels. NumPy reads each number exactly, so keys follow no version of pandas."""
    with blaming(path):
        header, *rows = read_text(path).splitlines()
        voxels = header.split()[1:]
        values = np.loadtxt(rows, usecols=range(1, len(voxels) + 1), ndmin=2)
        return pd.DataFrame(values, [row.partition(" ")[0] for row in rows], voxels)
