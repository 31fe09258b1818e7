"""Pereira et al. (2018), as packaged by Brain-Score."""

from pathlib import Path
from typing import Literal

from harness.api import Benchmark, DataCard, Protocol, Task

from .assembly import Layout, experiment_of
from .netcdf import brainscore_file, read_assembly
from .protocols import (
    BRAINSCORE_LINEAR,
    BRAINSCORE_RIDGE,
    SCHRIMPF2021,
    WITH_SUBJECTS,
    WITH_SUBJECTS_V2,
    variant,
)

_SHA1 = {
    "language": "f8434b4022f5b2c862f0ff2854d5b3f5f2a7fb96",
    "auditory": "08e576bd3b8caf64850bb879abf07ae228ff1f5f",
}
_PASSAGE = ("experiment", "passage_index")
_PLACE = ("col_to_coord_1", "col_to_coord_2", "col_to_coord_3")
_EXPERIMENTS = ("243sentences", "384sentences")
# `context` has the fields that delimit it, and `hold_out` those that folds hold out; both default
# to the passage. `story` is a topic, and so is `passage_label` in the 243 sentences, where
# Brain-Score's context runs across three passages. The ceilings are of the language network.
_LINEAR = {
    "context": ["passage_label"],
    "ceilings": {"243sentences": 0.35378928, "384sentences": 0.36343748},
}
_RIDGE = {
    "context": ["passage_label"],
    "hold_out": ["story"],
    "ceilings": {"243sentences": 0.1337, "384sentences": 0.1352},
}
_2021 = {"context": ["story"], "ceilings": {"both": 0.318567}}


class Pereira2018(Benchmark):
    """fMRI of the language network in ten people who read 627 sentences in short passages."""

    protocols = (
        WITH_SUBJECTS,
        variant(BRAINSCORE_LINEAR, settings=_LINEAR),
        variant(BRAINSCORE_RIDGE, settings=_RIDGE),
        variant(SCHRIMPF2021, settings=_2021),
        WITH_SUBJECTS_V2,
    )
    citation = """@article{pereira2018,
      author = {Pereira, Francisco and Lou, Bin and Pritchett, Brianna and Ritter, Samuel and
        Gershman, Samuel J. and Kanwisher, Nancy and Botvinick, Matthew and Fedorenko, Evelina},
      title = {Toward a universal decoder of linguistic meaning from brain activation},
      journal = {Nature Communications}, volume = {9}, pages = {963}, year = {2018}
    }"""

    experiment: Literal["both", "243sentences", "384sentences"] = "both"
    """Each is fitted on its own. With `both`, `all` combines them, and each also has its rows."""
    network: Literal["language", "auditory"] = "language"
    """The voxels to predict. The sentences were read, so the auditory regions are a control."""
    path: Path | None = None
    """Your own copy of the file. Default: Brain-Score's, downloaded."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants read short factual passages, one sentence at a time, while "
            "their brain activity was recorded with fMRI (Pereira et al. 2018). The "
            f"data are the responses to each sentence of voxels in the {self.network} "
            "network.",
            licence="The file is the one that Brain-Score distributes.",
            row="sentence",
            target="voxel",
            group="passage",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        file = f"assy_Pereira2018_{self.network}.nc"
        source = brainscore_file("pereira2018", file, _SHA1[self.network], self.path)
        data = read_assembly(source.path)
        layout = Layout(
            group=protocol.settings.get("context", _PASSAGE),
            hold_out=protocol.settings.get("hold_out", _PASSAGE),
            order=("stimulus_num",),
            subject="subject",
            region="roi" if "roi" in data.column_fields else None,
            coordinates=_PLACE if set(_PLACE) <= set(data.column_fields) else None,
        )
        names = _EXPERIMENTS if self.experiment == "both" else [self.experiment]
        known = protocol.settings.get("ceilings", {}) if self.network == "language" else {}
        ceilings = {name: known.get(name, known.get(self.experiment)) for name in names}
        protocol = protocol.model_copy(update={"settings": {"ceilings": ceilings}})
        parts = {name: experiment_of(data, "experiment", name, layout.subject) for name in names}
        return [layout.task(part, source, protocol, name=name) for name, part in parts.items()]
