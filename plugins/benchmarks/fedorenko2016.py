"""Fedorenko et al. (2016), as packaged by Brain-Score."""

from pathlib import Path

from harness.api import Benchmark, DataCard, Protocol, Task

from .assembly import Layout
from .netcdf import brainscore_file, read_assembly
from .protocols import (
    BRAINSCORE_LINEAR,
    BRAINSCORE_RIDGE,
    SCHRIMPF2021,
    WITH_SUBJECTS,
    WITH_SUBJECTS_V2,
    variant,
)

_FILE = "assy_Fedorenko2016_language.nc", "2966b6d78e972a72068aa6907377483f427e8d9a"
_LAYOUT = Layout(group=("sentence_id",), order=("word_num",), subject="subject_UID")
_PUBLISHED = {"ceilings": {"": 0.168649}}


class Fedorenko2016(Benchmark):
    """ECoG from 97 language electrodes in five people who read 52 sentences of eight words.

    A row is one word. The text is in capitals, and the model reads it so.
    """

    protocols = (
        WITH_SUBJECTS,
        BRAINSCORE_LINEAR,
        BRAINSCORE_RIDGE,
        variant(SCHRIMPF2021, folds={"method": "stratified"}, join="space", settings=_PUBLISHED),
        WITH_SUBJECTS_V2,
    )
    citation = """@article{fedorenko2016,
      author = {Fedorenko, Evelina and Scott, Terri L. and Brunner, Peter and Coon, William G. and
        Pritchett, Brianna and Schalk, Gerwin and Kanwisher, Nancy},
      title = {Neural correlate of the construction of sentence meaning},
      journal = {Proceedings of the National Academy of Sciences}, volume = {113},
      pages = {E6256--E6262}, year = {2016}
    }"""

    path: Path | None = None
    """Your own copy of the file. Default: Brain-Score's, downloaded."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Five participants read 52 sentences of eight words, one word at a time, "
            "while electrodes on the surface of the brain (ECoG) recorded its activity "
            "(Fedorenko et al. 2016). The data are the responses of the electrodes that "
            "respond to language.",
            licence="The file is the one that Brain-Score distributes.",
            row="word",
            target="electrode",
            group="sentence",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        source = brainscore_file("fedorenko2016", *_FILE, self.path)
        data = read_assembly(source.path)
        return [_LAYOUT.task(data, source, protocol)]
