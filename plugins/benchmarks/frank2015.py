"""EEG and reading times for the words of 205 sentences (Frank et al. 2013, 2015)."""

from pathlib import Path
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from harness.api import (
    Benchmark,
    DataCard,
    Document,
    Download,
    InputError,
    Protocol,
    Stimuli,
    TableFormat,
    Task,
)

from .protocols import variant
from .regression import REGRESSION, regression_task

_TABLE = Download(
    "frank2015",
    "all_measures.csv",
    "https://raw.githubusercontent.com/Andrea-de-Varda/prediction-resource/"
    "7162734da00a9a3c81d5ebaec65bdf6d59e931fc/all_measures.csv",
    "sha256:db3ccd106220e1e3d7d64871b5f7c05a9d159ef4cb639f985b792d559686f7f6",
)
Component = Literal["ELAN", "LAN", "N400", "EPNP", "P600", "PNP"]
Time = Literal["RTfirstfix", "RTfirstpass", "RTrightbound", "RTgopast", "self_paced_reading_time"]


class Frank2015(Benchmark, TableFormat):
    """Six ERP components, four eye-tracking times and self-paced times, for 1,726 words.

    They are means over readers, from the copy of de Varda et al. (2023), which states no licence.
    Each measure is reported alone. The first word of a sentence has no response.
    """

    # A sentence has about eight words: too few to estimate an intercept for each.
    protocols = (variant(REGRESSION, metric={"within": []}),)
    citation = """@article{frank2015,
      author = {Frank, Stefan L. and Otten, Leun J. and Galli, Giulia and Vigliocco, Gabriella},
      title = {The {ERP} response to the amount of information conveyed by words in sentences},
      journal = {Brain and Language}, volume = {140}, pages = {1--11}, year = {2015}
    }
    @article{frank2013,
      author = {Frank, Stefan L. and Fernandez Monsalve, Irene and Thompson, Robin L. and
        Vigliocco, Gabriella},
      title = {Reading time data for evaluating broad-coverage models of {English} sentence
        processing},
      journal = {Behavior Research Methods}, volume = {45}, pages = {1182--1190}, year = {2013}
    }
    @article{devarda2023,
      author = {de Varda, Andrea Gregor and Marelli, Marco and Amenta, Simona},
      title = {Cloze probability, predictability ratings, and computational estimates for 205
        {English} sentences, aligned with existing {EEG} and reading time data},
      journal = {Behavior Research Methods}, volume = {56}, pages = {5190--5213}, year = {2024}
    }"""

    measures: tuple[Literal[Component, Time], ...] = Field(
        (*get_args(Component), *get_args(Time)), min_length=1
    )
    """The measures to score. A single one is also reported as `all`."""
    path: Path | None = None
    """Your own copy of `all_measures.csv`. Default: downloaded."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants read 205 English sentences. Some had their brain activity "
            "recorded with EEG, which gives components such as the N400 for each word "
            "(Frank et al. 2015), and others had their reading times measured by eye "
            "tracking or self-paced reading (Frank et al. 2013). The data are each "
            "word's mean over readers, from de Varda et al. (2024).",
            licence="The files are a third party's copy, which states no licence.",
            row="word",
            target="measure",
            group="sentence",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        source, measures = _TABLE.get(self.path), list(dict.fromkeys(self.measures))
        needs = ["sent_id", "sentence", "word", "context_length", *measures]
        table = self.read_table(source.path, needs)
        names, texts, words = (table.texts(name, required=True) for name in needs[:3])
        sentences = dict(sorted(zip(names, map(str.split, texts), strict=True)))
        stimuli = Stimuli(
            tuple(
                Document.from_parts(name, [(f"{name}.{i}", word) for i, word in enumerate(own)])
                for name, own in sentences.items()
            )
        )
        unread = {id: item for item, id in enumerate(stimuli.ids)}
        items = []
        for row, before in enumerate(table.numbers(["context_length"])[:, 0]):
            item = unread.pop(f"{names[row]}.{before:g}", None)
            if item is None or stimuli.texts[item] != words[row]:
                raise InputError(
                    f"{table.place(row)}: {words[row]!r} is not the word after the first "
                    f"{before:g} of sentence {names[row]}, or has a row already. Mend it."
                )
            items.append(item)
        task = regression_task(
            stimuli,
            np.array(items),
            dict(zip(measures, table.numbers(measures).T, strict=True)),
            protocol,
            places=table.places,
            domain="brain" if set(measures) <= set(get_args(Component)) else "behaviour",
            sources=[source],
        )
        return [task]
