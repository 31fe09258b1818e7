"""Blank et al. (2014), as packaged by Brain-Score."""

from pathlib import Path

from harness.api import Benchmark, Protocol, Targets, Task

from .assemblies import brainscore_file, read_assembly
from .protocols import BLOCKED, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE

_FILE = "assy_Blank2014_fROI.nc", "af1e868821b897cb1684e4c8dcd33977121ef552"
_CEILINGS = {"brainscore-linear": 0.21026591}


class Blank2014(Benchmark):
    """fMRI of twelve language regions in five people who heard eight stories.

    A row is one scan, with the words that were heard four seconds earlier.
    """

    protocols = (BLOCKED, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE)
    citation = """@article{blank2014,
      author = {Blank, Idan and Kanwisher, Nancy and Fedorenko, Evelina},
      title = {A functional dissociation between language and multiple-demand systems revealed in
        patterns of {BOLD} signal fluctuations},
      journal = {Journal of Neurophysiology}, volume = {112}, pages = {1105--1118}, year = {2014}
    }"""

    path: Path | None = None
    """Your own copy of the file. Default: Brain-Score's, downloaded."""

    def tasks(self, protocol: Protocol) -> list[Task]:
        source = brainscore_file("blank2014", *_FILE, self.path)
        data = read_assembly(source.path)
        published = source.official and not protocol.fit_changed
        task = Task(
            stimuli=data.stimuli(
                ["story"], ["sentence_number_in_story", "part_number_in_sentence"]
            ),
            rows=data.row_labels("stimulus_id"),
            targets=Targets(
                data.values,
                data.column_labels("neuroid_id"),
                subjects=data.column_labels("subject_id"),
                regions=data.column_labels("fROI_area"),
            ),
            protocol=protocol,
            ceiling=_CEILINGS.get(protocol.name) if published else None,
            sources=[source],
        )
        return [task]
