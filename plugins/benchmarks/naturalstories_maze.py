"""Maze times for the Natural Stories corpus (Boyce and Levy 2023)."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from harness.api import (
    Benchmark,
    DataCard,
    Document,
    Download,
    InputError,
    Protocol,
    Stimuli,
    Table,
    TableFormat,
    Task,
)

from .futrell2018 import Futrell2018
from .protocols import variant
from .regression import REGRESSION, regression_task

_TIMES = Download(
    "naturalstories_maze",
    "boyce_2023.tsv",
    "https://raw.githubusercontent.com/jmichaelov/recurrent-vs-transformer-modeling/"
    "1c7152a2b10ed309130932b0d7f624ee6c9b85e3/cleaned_datasets/boyce_2023.tsv",
    "sha256:9cc075721f8ff3a09be3ac7b35c0cc6f409999f94e1d4f56f7e4f74fbe74db16",
)
_WORDS = Download(
    "naturalstories_maze",
    "all_stories.tok",
    "https://raw.githubusercontent.com/languageMIT/naturalstories/"
    "4700daad696e942f5aba23c957a7423d0de66612/naturalstories_RTS/all_stories.tok",
    "sha256:0e4e9bd4708aaa01d8bea342696bb83cedff679c09184545483f6f3f4ba8aca3",
)
_STORIES = (
    "Boar Aqua MatchstickSeller KingOfBirds Elvis MrSticky HighSchool Roswell Tulips Tourettes"
).split()


class NaturalStoriesMaze(Benchmark):
    """Log Maze times of 63 readers on the ten Natural Stories, averaged for each word.

    The times are the copy of Michaelov et al. (2024), under the MIT licence, and the text is under
    CC BY-NC-SA 4.0. `metric: {average: false}` fits the 56,447 single trials.
    """

    protocols = (variant(REGRESSION, metric={"average": True}),)
    citation = (
        """@article{boyce2023,
      author = {Boyce, Veronica and Levy, Roger},
      title = {A-maze of {Natural Stories}: Comprehension and surprisal in the {Maze} task},
      journal = {Glossa Psycholinguistics}, volume = {2}, number = {1}, year = {2023}
    }
    @inproceedings{michaelov2024,
      author = {Michaelov, James A. and Arnett, Catherine and Bergen, Benjamin K.},
      title = {Revenge of the fallen? {Recurrent} models match transformers at predicting human
        language comprehension metrics},
      booktitle = {First Conference on Language Modeling}, year = {2024}
    }
    """
        + Futrell2018.citation
    )

    path: Path | None = None
    """A folder with your own copies of the two files. Default: downloaded."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants read the ten Natural Stories in the Maze task, choosing at "
            "each step between the next word and a distractor (Boyce and Levy 2023). "
            "The data are the logarithms of the times that those choices took.",
            licence="The times are a copy under the MIT licence, and the text is under CC BY-"
            "NC-SA 4.0.",
            row="word",
            target="measure",
            group="story",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        sources = [each.get(self.path and self.path / each.name) for each in (_TIMES, _WORDS)]
        needs = ["rt", "wlen", "sentid", "sentpos", "subject", "docid"]
        times = TableFormat().read_table(sources[0].path, needs)
        stimuli = _stories(TableFormat().read_table(sources[1].path, ["word", "item", "zone"]))
        task = regression_task(
            stimuli,
            _items(times, stimuli),
            {"log_time": np.log(times.numbers(["rt"])[:, 0])},
            protocol,
            subjects=times.texts("subject", required=True),
            places=times.places,
            domain="behaviour",
            sources=sources,
        )
        return [task]


def _stories(table: Table) -> Stimuli:
    words = pd.DataFrame(table.numbers(["item", "zone"]), columns=["item", "zone"])
    words = words.assign(word=table.texts("word", required=True)).sort_values(["item", "zone"])
    return Stimuli(
        tuple(
            Document.from_parts(
                f"{story:g}", [(f"{story:g}.{each.zone:g}", each.word) for each in own.itertuples()]
            )
            for story, own in words.groupby("item")
        )
    )


def _items(times: Table, stimuli: Stimuli) -> np.ndarray:
    """Each trial's word. The file names none, but gives its length and its place in its sentence.

    So each sentence is put at the first start of a sentence, after the one before it, from which
    all its lengths agree with the story's.
    """
    names = ["sentid", "sentpos", "wlen"]
    trials = pd.DataFrame(times.numbers(names).astype(int), columns=names)
    trials["story"] = times.texts("docid", required=True)
    lengths = np.array([len(word) for word in stimuli.texts])
    ends = np.cumsum([len(document.items) for document in stimuli.documents])
    spans = dict(zip(_STORIES, zip([0, *ends], ends, strict=False), strict=False))
    after_stop = [bool(re.search(r"[.!?]\W*$", word)) for word in (".", *stimuli.texts)]
    items, cursor = np.zeros(len(trials), int), 0
    for (sentence, story), own in trials.groupby(["sentid", "story"]):
        places, (first, end) = own["sentpos"].to_numpy() - 1, spans.get(story, (0, 0))
        for start in range(max(cursor, first), end - places.max()):
            if after_stop[start] and (lengths[start + places] == own["wlen"].to_numpy()).all():
                break
        else:
            raise InputError(
                f"{times.place(own.index[0])}: no sentence of the story {story!r} has the word "
                f"lengths of sentence {sentence}. Use the official files."
            )
        items[own.index], cursor = start + places, start + places.max() + 1
    return items
