"""Blank et al. (2014), as packaged by Brain-Score."""

from pathlib import Path

from harness.api import Benchmark, DataCard, Protocol, Task, blocked_v2

from .assembly import Layout
from .netcdf import brainscore_file, read_assembly
from .protocols import BRAINSCORE_LINEAR, BRAINSCORE_RIDGE, SCHRIMPF2021, WITH_SUBJECTS, variant

_FILE = "assy_Blank2014_fROI.nc", "af1e868821b897cb1684e4c8dcd33977121ef552"
_LAYOUT = Layout(
    group=("story",),
    order=("sentence_number_in_story", "part_number_in_sentence"),
    subject="subject_id",
    region="fROI_area",
)
# The 2021 code averaged each region's voxels stimulus by stimulus, which sorted the rows by id.
_2021 = {"ceilings": {"": 0.200405}, "rows_by_id": True}


class Blank2014(Benchmark):
    """fMRI of twelve language regions in five people who heard eight stories.

    A row is one scan, with the words that were heard four seconds earlier.
    """

    version = 2
    protocols = (
        WITH_SUBJECTS,
        variant(BRAINSCORE_LINEAR, settings={"ceilings": {"": 0.21026591}}),
        BRAINSCORE_RIDGE,
        variant(SCHRIMPF2021, folds={"method": "stratified"}, settings=_2021),
        blocked_v2(WITH_SUBJECTS, aligned=True),
    )
    citation = """@article{blank2014,
      author = {Blank, Idan and Kanwisher, Nancy and Fedorenko, Evelina},
      title = {A functional dissociation between language and multiple-demand systems revealed in
        patterns of {BOLD} signal fluctuations},
      journal = {Journal of Neurophysiology}, volume = {112}, pages = {1105--1118}, year = {2014}
    }"""

    path: Path | None = None
    """Your own copy of the file. Default: Brain-Score's, downloaded."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Five participants listened to eight stories while their brain activity was "
            "recorded with fMRI (Blank et al. 2014). The data are the time courses of "
            "twelve language regions, and each scan is paired with the words that were "
            "heard four seconds earlier.",
            licence="The file is the one that Brain-Score distributes.",
            row="scan",
            target="region",
            group="story",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        source = brainscore_file("blank2014", *_FILE, self.path)
        data = read_assembly(source.path)
        return [_LAYOUT.task(data, source, protocol)]
