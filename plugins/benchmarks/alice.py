"""Brennan et al. (2016): the first chapter of Alice's Adventures in Wonderland."""

from pathlib import Path

from harness.api import DataCard, Protocol, blocked_v2

from .continuous.benchmark import ONE_RUN, Continuous, Degree
from .continuous.recording import Presentation, Recording, Run, Subject
from .continuous.responses import open_responses
from .continuous.words import textgrid_words
from .pins import Pins

REGIONS = ("LATL", "RATL", "LPTL", "LIPL", "LPreM", "LIFG")
_MIRROR = (
    "https://raw.githubusercontent.com/daandouwe/Thesis/"
    "ec54039b6ac5ad7bf8c81b91768108e5be5c1ce0/brain-data/syntax-in-rnng"
)
PINS = Pins(
    "alice",
    lambda name: f"{_MIRROR}/alice_{'data' if name.startswith('6mm') else 'stim'}_shared/{name}",
    subject=r"s\d+(?=-)",
)
_FIRST_SCAN = 20.0  # Ten scans were discarded before the release.
_ONSET_SCANS = 5  # They hold the response to the start of the sound, which is not one to language.


class Alice(Continuous):
    """fMRI of six regions in 27 people who heard twelve minutes of a story (CC BY 4.0)."""

    protocols = (ONE_RUN, blocked_v2(ONE_RUN, aligned=True, settings={"trim": (_ONSET_SCANS, 0)}))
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
    detrend: Degree = 0
    """The degree of a polynomial to remove beside the cosines. With one run, no other can share
    the shape of its drift, so none is needed."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants listened to the first chapter of Alice's Adventures in "
            "Wonderland, for twelve minutes, while their brain activity was recorded "
            "with fMRI (Brennan et al. 2016). The data are the time courses of six "
            "regions of the language network.",
            licence="The data are under CC BY 4.0.",
            row="scan",
            target="region",
        )

    def recording(self, protocol: Protocol) -> Recording:
        people, [textgrid] = PINS.get(self.subjects, self.path)
        words = textgrid_words(textgrid.path)
        subjects = [
            Subject(
                name,
                [Run("alice", words, [Presentation(open_responses(source.path))], _FIRST_SCAN)],
                regions=REGIONS,
                columns=REGIONS,
            )
            for name, source in people.items()
        ]
        official = all(source.official for source in (*people.values(), textgrid))
        return Recording(subjects, tr=2.0, official=official)
