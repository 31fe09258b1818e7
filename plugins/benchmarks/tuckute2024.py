"""Tuckute et al. (2024), as packaged by Brain-Score."""

from pathlib import Path

from harness.api import Benchmark, DataCard, Protocol, Task

from .assembly import Layout
from .netcdf import brainscore_file, read_assembly
from .protocols import BLOCKED, BLOCKED_V2, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE, variant

_FILE = "assy_Tuckute2024_language.nc", "5c8fc7f3e24cc1af5f5296459377b638b6492641"
_LAYOUT = Layout(subject="subject_UID", region="roi")


class Tuckute2024(Benchmark):
    """fMRI of the left language network, as one mean over five people, for 1,000 sentences.

    The sentences are unrelated, and there are no separate subjects to give a ceiling.
    """

    protocols = (
        BLOCKED,
        variant(BRAINSCORE_LINEAR, ceiling=None),
        variant(BRAINSCORE_RIDGE, ceiling=None, folds=dict(BRAINSCORE_LINEAR.folds)),
        BLOCKED_V2,
    )
    citation = """@article{tuckute2024,
      author = {Tuckute, Greta and Sathe, Aalok and Srikant, Shashank and Taliaferro, Maya and
        Wang, Mingye and Schrimpf, Martin and Kay, Kendrick and Fedorenko, Evelina},
      title = {Driving and suppressing the human language network using large language models},
      journal = {Nature Human Behaviour}, volume = {8}, pages = {544--561}, year = {2024}
    }"""

    path: Path | None = None
    """Your own copy of the file. Default: Brain-Score's, downloaded."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Five participants read 1,000 unrelated sentences while their brain "
            "activity was recorded with fMRI (Tuckute et al. 2024). The data are the "
            "response of the left language network to each sentence, averaged over the "
            "participants.",
            licence="The file is the one that Brain-Score distributes.",
            row="sentence",
            target="response",
            group="sentence",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        source = brainscore_file("tuckute2024", *_FILE, self.path)
        data = read_assembly(source.path)
        return [_LAYOUT.task(data, source, protocol)]
