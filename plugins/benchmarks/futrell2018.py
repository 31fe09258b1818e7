"""Self-paced reading times on the Natural Stories corpus (Futrell et al. 2018)."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from harness.api import (
    Aggregation,
    Benchmark,
    DataCard,
    Document,
    Download,
    Exclusion,
    Fold,
    FoldPlan,
    InputError,
    Protocol,
    Source,
    Stimuli,
    TableFormat,
    Targets,
    Task,
)
from harness.solvers.correlation import pearson

from .netcdf import brainscore_file, read_assembly
from .protocols import BLOCKED, BLOCKED_V2
from .regression import REGRESSION, regression_task

_ASSEMBLY = "assy_Futrell2018.nc", "381ccc8038fbdb31235b5f3e1d350f359b5e287f"
_TABLE = Download(
    "naturalstories",
    "processed_wordinfo.tsv",
    "https://raw.githubusercontent.com/languageMIT/naturalstories/"
    "4700daad696e942f5aba23c957a7423d0de66612/naturalstories_RTS/processed_wordinfo.tsv",
    "sha256:047d2a0b84eff99d90535d1517f7fa7d466b81fbd60e990f2f08caac04d8aa56",
)
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)[.!?]['\"’”)]*$")

SURPRISAL = Protocol(
    name="surprisal",
    folds=FoldPlan(inner=0),
    metric="pearson",
    output="surprisal",
    layer_choice="test",
)
BRAINSCORE = Protocol(
    name="brainscore-pearsonr",
    folds=FoldPlan(inner=0),
    metric={"use": "pearson", "absolute": True},
    aggregation=Aggregation(clip=True),
    output="surprisal",
    settings={"one_document": True, "ceiling": 0.85804302},
    layer_choice="test",
)


@dataclass(frozen=True)
class _Corpus:
    """One entry per word, in reading order."""

    words: list[str]
    stories: list[str]
    ids: list[str]
    opens_sentence: np.ndarray
    times: np.ndarray
    """Words by readers, with NaN where one has no time. The table has a single column: the mean."""


class Futrell2018(Benchmark, TableFormat):
    """Mean self-paced reading times of the 10,256 words of ten stories, against surprisal.

    Prefer `protocol: regression`, which asks what surprisal adds to a baseline. Under the others,
    the first word of each sentence is context only. `blocked` predicts the times from a model's
    layers instead, and so takes any model.
    """

    protocols = (SURPRISAL, BRAINSCORE, BLOCKED, BLOCKED_V2, REGRESSION)
    citation = """@inproceedings{futrell2018,
      author = {Futrell, Richard and Gibson, Edward and Tily, Harry J. and Blank, Idan and
        Vishnevetsky, Anastasia and Piantadosi, Steven T. and Fedorenko, Evelina},
      title = {The {Natural Stories} corpus},
      booktitle = {Proceedings of LREC 2018}, year = {2018}
    }"""

    source: Literal["naturalstories", "brainscore"] | None = None
    """The corpus's own table of means (CC BY-NC-SA 4.0), or Brain-Score's file of every reader's
    times, which also gives a ceiling. Default: the table, unless `path` ends in `.nc`."""
    path: Path | None = None
    """Your own copy of either file. Default: downloaded."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants read the ten Natural Stories at their own pace, pressing a "
            "key for each word (Futrell et al. 2018). The data are each word's reading "
            "time, averaged over readers.",
            licence="The corpus is under CC BY-NC-SA 4.0.",
            row="word",
            target="measure",
            group="story",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        netcdf = self.path is not None and self.path.suffix.lower() == ".nc"
        if self.source == "brainscore" or (self.source is None and netcdf):
            source = brainscore_file("futrell2018", *_ASSEMBLY, self.path)
            corpus = _from_assembly(source.path)
        else:
            source = _TABLE.get(self.path)
            corpus = self._from_table(source.path)
        means = _mean(corpus.times)
        if protocol.predictor:
            return [
                regression_task(
                    _stimuli(corpus, as_one=False),
                    np.arange(len(means)),
                    {"reading_time": means},
                    protocol,
                    domain="behaviour",
                    sources=[source],
                )
            ]
        scored = np.flatnonzero(~corpus.opens_sentence & np.isfinite(means))
        if len(scored) == 0:
            raise InputError(f"{source.path}: no word within a sentence has a reading time.")
        rows = tuple(corpus.ids[row] for row in scored)
        fitted = protocol.output == "layers"
        if not fitted and "folds" in protocol.overrides:
            raise InputError(f"The protocol {protocol.name} fits nothing, so it has no `folds`.")
        ceiling, method = _ceiling(corpus, source, protocol)
        untimed = np.sum(~np.isfinite(means))
        opening = np.count_nonzero(corpus.opens_sentence & np.isfinite(means))
        note = f"{opening:,} words begin a sentence, and are context only."
        notes: list[str] = [Exclusion(note, opening, "word", "at the start of a sentence")]
        if untimed:
            note = f"Words with no reading time are context only: {untimed:,}."
            notes.append(Exclusion(note, int(untimed), "word", "with no reading time"))
        if not fitted:
            notes.append(
                "There are no controls. An untrained model's surprisal counts a word's tokens, "
                "and that alone follows reading times."
            )
        task = Task(
            stimuli=_stimuli(corpus, as_one="one_document" in protocol.settings),
            rows=rows,
            groups=[corpus.stories[row] for row in scored],
            targets=Targets(means[scored, None], ["reading_time"]),
            protocol=protocol,
            domain="behaviour",
            folds=() if fitted else [Fold(train=(), test=rows)],
            ceiling=ceiling,
            ceiling_method=method,
            sources=[source],
            notes=notes,
        )
        return [task]

    def _from_table(self, path: Path) -> _Corpus:
        table = self.read_table(path, ["word", "item", "zone", "meanItemRT"])
        places, texts = table.numbers(["item", "zone"]), table.texts("word", required=True)
        if (bad := np.flatnonzero(~np.isfinite(places).all(axis=1))).size:
            raise InputError(f"{table.place(bad[0])}: 'item' or 'zone' is empty. Fill it in.")
        order = np.lexsort(places.T[::-1])
        stories, zones = places[order].T
        opens_story = np.diff(stories, prepend=np.nan) != 0
        expected = np.where(opens_story, zones, np.roll(zones, 1) + 1)
        if (bad := np.flatnonzero(zones != expected)).size:
            raise InputError(
                f"{table.place(order[bad[0]])}: item {stories[bad[0]]:g} goes from zone "
                f"{zones[bad[0] - 1]:g} to zone {zones[bad[0]]:g}. Give each word one row, as in "
                f"{_TABLE.name}, and leave the time empty where there is none."
            )
        words = [texts[row] for row in order]
        # The table marks no sentences. One goes on past its stop in "'Help!' she cried."
        after_stop = [
            bool(_SENTENCE_END.search(before)) and not word[0].islower()
            for before, word in pairwise(["", *words])
        ]
        return _Corpus(
            words,
            [f"{story:g}" for story in stories],
            [f"{story:g}.{zone:g}" for story, zone in places[order]],
            opens_story | np.array(after_stop),
            table.numbers(["meanItemRT"])[order],
        )


def _from_assembly(path: Path) -> _Corpus:
    data = read_assembly(path, columns="subject")
    data = data.select_rows(np.lexsort([data.row("word_id"), data.row("story_id")]))
    return _Corpus(
        data.row_labels("word"),
        data.row_labels("story_id"),
        data.row_labels("story_id", "word_id"),
        data.row("word_within_sentence_id") == 1,
        data.values,
    )


def _stimuli(corpus: _Corpus, *, as_one: bool) -> Stimuli:
    documents: dict[str, list[tuple[str, str]]] = {}
    for story, id, word in zip(corpus.stories, corpus.ids, corpus.words, strict=True):
        documents.setdefault("corpus" if as_one else story, []).append((id, word))
    return Stimuli(tuple(Document.from_parts(*each) for each in documents.items()))


def _mean(times: np.ndarray) -> np.ndarray:
    """Over the readers that each word has; NaN where it has none."""
    return np.ma.masked_invalid(times).mean(axis=1).filled(np.nan)


def _ceiling(corpus: _Corpus, source: Source, protocol: Protocol) -> tuple[float | None, str]:
    """Brain-Score's: the median split-half reliability of the mean times, over ten draws."""
    readers = corpus.times.shape[1]
    if readers < 2 or "ceiling" not in protocol.settings or "metric" in protocol.overrides:
        return None, ""
    if source.official:
        return protocol.settings["ceiling"], "published"
    random, found = np.random.RandomState(0), []
    for _ in range(10):
        half = np.isin(np.arange(readers), random.choice(readers, readers // 2, replace=False))
        means = np.column_stack([_mean(corpus.times[:, part]) for part in (half, ~half)])
        means = means[np.isfinite(means).all(axis=1)]
        found.append(pearson(means[:, :1], means[:, 1:]).item() if len(means) > 2 else 0.0)
    r = np.maximum(found, 0)
    return float(np.median(2 * r / (1 + r))) or None, "split-half"
