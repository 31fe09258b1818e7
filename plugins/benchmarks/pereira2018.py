"""Pereira et al. (2018), as packaged by Brain-Score."""

from pathlib import Path
from typing import Literal

import numpy as np

from harness.api import Benchmark, InputError, Protocol, Source, Targets, Task

from .assemblies import Assembly, brainscore_file, read_assembly
from .protocols import BLOCKED, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE

_FILE = "assy_Pereira2018_language.nc", "f8434b4022f5b2c862f0ff2854d5b3f5f2a7fb96"
_PASSAGE = ("experiment", "passage_index")
# The fields that delimit context, and those that folds hold out. `story` is a topic, and so is
# `passage_label` in the 243 sentences, where Brain-Score's context runs across three passages.
_UNITS = {
    "blocked": (_PASSAGE, _PASSAGE),
    "brainscore-linear": (("passage_label",), _PASSAGE),
    "brainscore-ridge": (("passage_label",), ("story",)),
}
_CEILINGS = {
    ("brainscore-linear", "243sentences"): 0.35378928,
    ("brainscore-linear", "384sentences"): 0.36343748,
    ("brainscore-ridge", "243sentences"): 0.1337,
    ("brainscore-ridge", "384sentences"): 0.1352,
}


class Pereira2018(Benchmark):
    """fMRI of the language network in ten people who read 627 sentences in short passages."""

    protocols = (BLOCKED, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE)
    citation = """@article{pereira2018,
      author = {Pereira, Francisco and Lou, Bin and Pritchett, Brianna and Ritter, Samuel and
        Gershman, Samuel J. and Kanwisher, Nancy and Botvinick, Matthew and Fedorenko, Evelina},
      title = {Toward a universal decoder of linguistic meaning from brain activation},
      journal = {Nature Communications}, volume = {9}, pages = {963}, year = {2018}
    }"""

    experiment: Literal["both", "243sentences", "384sentences"] = "both"
    """Each is fitted on its own. With `both`, `all` combines them, and each also has its rows."""
    path: Path | None = None
    """Your own copy of the file. Default: Brain-Score's, downloaded."""

    def tasks(self, protocol: Protocol) -> list[Task]:
        source = brainscore_file("pereira2018", *_FILE, self.path)
        assembly = read_assembly(source.path)
        names = ["243sentences", "384sentences"] if self.experiment == "both" else [self.experiment]
        return [_task(name, assembly, source, protocol) for name in names]


def _task(experiment: str, assembly: Assembly, source: Source, protocol: Protocol) -> Task:
    data = assembly.select_rows(assembly.row("experiment") == experiment)
    if len(data.values) == 0:
        raise InputError(f"{source.path}: no row belongs to the experiment {experiment}.")
    # Subjects who did not take part in an experiment are NaN throughout it, which is no fault.
    subjects = data.column("subject")
    data = data.select_columns(np.isin(subjects, subjects[~np.isnan(data.values).all(axis=0)]))
    context, held_out = _UNITS[protocol.name]
    axes = [data.column_fields.get(f"col_to_coord_{axis}") for axis in (1, 2, 3)]
    published = source.official and not protocol.fit_changed
    return Task(
        name=experiment,
        stimuli=data.stimuli(context, order=["stimulus_num"]),
        rows=data.row_labels("stimulus_id"),
        groups=data.row_labels(*held_out),
        targets=Targets(
            data.values,
            data.column_labels("neuroid_id"),
            subjects=data.column_labels("subject"),
            regions=data.column_labels("roi"),
            coordinates=None if any(axis is None for axis in axes) else np.array(axes).T,
        ),
        protocol=protocol,
        ceiling=_CEILINGS.get((protocol.name, experiment)) if published else None,
        sources=[source],
    )
