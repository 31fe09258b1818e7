"""The demo's dataset."""

import numpy as np
from pydantic import Field

from harness.api import Benchmark, DataCard, Document, Protocol, Stimuli, Targets, Task

from ..corpora.grammar import PEOPLE, THINGS, generate
from .protocols import BLOCKED, BLOCKED_V2, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE

_SENTENCES, _SUBJECTS, _VOXELS = 4, 4, 10
# How strongly each region follows meaning and length. Noise has a variance of 2.
_REGIONS = {"meaning": (1.0, 0.3), "length": (0.0, 0.8), "noise": (0.0, 0.0)}


class Simulated(Benchmark):
    """Simulated responses to generated passages, for trying things out. It is not brain data.

    The region `meaning` follows how much a sentence is about people rather than things, `length`
    its number of words, and `noise` nothing. Half of all noise is shared within a passage.
    """

    protocols = (BLOCKED, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE, BLOCKED_V2)

    passages: int = Field(60, ge=3, le=10_000)
    """The number of passages, of four sentences each."""
    seed: int = Field(0, ge=0)
    """Decides the sentences and the responses."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="A small grammar generated passages of four sentences, and responses to "
            "them were simulated for three regions: one follows a sentence's meaning, "
            "one its length, and one nothing.",
            row="sentence",
            target="voxel",
            group="passage",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        random = np.random.default_rng(self.seed)
        trees = [[generate(random) for _ in range(_SENTENCES)] for _ in range(self.passages)]
        documents = tuple(
            Document.from_parts(
                f"p{p}", [(f"p{p}.{s}", tree.text) for s, tree in enumerate(passage)]
            )
            for p, passage in enumerate(trees)
        )
        sentences = [list(tree.words()) for passage in trees for tree in passage]
        people = [np.mean([w in PEOPLE for w in s if w in PEOPLE + THINGS]) for s in sentences]
        causes = np.column_stack([people, [len(words) for words in sentences]])
        causes = (causes - causes.mean(axis=0)) / causes.std(axis=0)

        voxels = [
            (f"{s + 1:02}", r, v)
            for s in range(_SUBJECTS)
            for r in _REGIONS
            for v in range(_VOXELS)
        ]
        weights = np.array([_REGIONS[region] for _, region, _ in voxels]).T
        signal = causes @ (weights * random.uniform(0.5, 1.5, weights.shape))
        shared = random.standard_normal((self.passages, len(voxels))).repeat(_SENTENCES, axis=0)
        # Rounded, so that every machine's arithmetic gives the same data and the same keys.
        responses = (signal + shared + random.standard_normal(signal.shape)).round(4)
        targets = Targets(
            responses,
            [".".join(map(str, voxel)) for voxel in voxels],
            subjects=[subject for subject, _, _ in voxels],
            regions=[region for _, region, _ in voxels],
        )
        return [
            Task(
                stimuli=Stimuli(documents),
                targets=targets,
                protocol=protocol,
                domain="brain",
                simulated=True,
            )
        ]
