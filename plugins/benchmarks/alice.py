"""Brennan et al. (2016): the first chapter of Alice's Adventures in Wonderland."""

import csv
from importlib.resources import files
from pathlib import Path

from pydantic import Field

from harness.api import Download, FoldPlan, InputError, Protocol, blocked_v2, suggest

from .continuous.benchmark import BLOCKED, Continuous
from .continuous.division import GAP_ROWS
from .continuous.recording import Presentation, Recording, Run, Subject
from .continuous.responses import open_responses
from .continuous.words import textgrid_words

REGIONS = ("LATL", "RATL", "LPTL", "LIPL", "LPreM", "LIFG")
_MIRROR = (
    "https://raw.githubusercontent.com/daandouwe/Thesis/"
    "ec54039b6ac5ad7bf8c81b91768108e5be5c1ce0/brain-data/syntax-in-rnng"
)
_FIRST_SCAN = 20.0  # Ten scans were discarded before the release.
_ONSET_SCANS = 5  # They hold the response to the start of the sound, which is not one to language.
_BLOCKED = BLOCKED.model_copy(update={"folds": FoldPlan(method="contiguous", gap=GAP_ROWS)})


class Alice(Continuous):
    """fMRI of six regions in 27 people who heard twelve minutes of a story (CC BY 4.0)."""

    protocols = (_BLOCKED, blocked_v2(_BLOCKED, aligned=True, settings={"trim": (_ONSET_SCANS, 0)}))
    citation = """@article{brennan2016,
      author = {Brennan, Jonathan R. and Stabler, Edward P. and Van Wagenen, Sarah E. and
        Luh, Wen-Ming and Hale, John T.},
      title = {Abstract linguistic structure correlates with temporal activity during naturalistic
        comprehension},
      journal = {Brain and Language}, volume = {157--158}, pages = {81--94}, year = {2016}
    }"""

    path: Path | None = None
    """A folder with your own copy: the TextGrid, and `6mm/`. Default: downloaded."""
    subjects: tuple[str, ...] = ()
    """Such as `[s18, s22]`. Default: all."""
    detrend: int = Field(0, ge=0, le=5)
    """The degree of a polynomial to remove beside the cosines. With one run, no other can share
    the shape of its drift, so none is needed."""

    def recording(self, protocol: Protocol) -> Recording:
        *everyone, story = downloads()
        named = {Path(each.name).name.split("-")[0]: each for each in everyone}
        for name in (name for name in self.subjects if name not in named):
            raise InputError(f"There is no subject {name!r}. {suggest(name, named)}")
        wanted = [each for name, each in named.items() if name in (self.subjects or named)]
        *people, textgrid = (d.get(self.path and self.path / d.name) for d in (*wanted, story))
        words = textgrid_words(textgrid.path)
        subjects = [
            Subject(
                source.path.name.split("-")[0],
                [Run("alice", words, [Presentation(open_responses(source.path))], _FIRST_SCAN)],
                regions=REGIONS,
                columns=REGIONS,
            )
            for source in people
        ]
        official = all(source.official for source in (*people, textgrid))
        return Recording(subjects, tr=2.0, official=official)


def downloads() -> list[Download]:
    """Each subject's file, then the TextGrid."""
    pins = files(__package__).joinpath("alice.tsv").read_text(encoding="utf-8").splitlines()
    return [
        Download(
            "alice",
            name,
            f"{_MIRROR}/alice_{'data' if name.startswith('6mm') else 'stim'}_shared/{name}",
            f"sha256:{sha256}",
        )
        for name, sha256 in csv.reader(pins[1:], delimiter="\t")
    ]
