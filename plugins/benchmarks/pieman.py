"""The story "Pie Man" from the Narratives collection (Nastase et al. 2021), by brain parcel."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from harness.api import DataCard, Protocol, TableFormat, blaming, blocked_v2

from .continuous.benchmark import ONE_RUN, Continuous, Degree, Delays, Resample, Trim
from .continuous.recording import Presentation, Recording, Run, Subject
from .continuous.responses import Responses, open_responses
from .continuous.words import Words
from .pins import Pins

_MIRROR = (
    "https://raw.githubusercontent.com/nomcomm/narratives_pieman/"
    "3e233764191ad169926c64588137d09e47a65fc5/data_pieman"
)
PINS = Pins("pieman", lambda name: f"{_MIRROR}/{name}", subject=r"sub-\d+")
NETWORKS = (
    *("medial-frontal", "frontoparietal", "default-mode", "subcortical-cerebellum"),
    *("motor", "visual-1", "visual-2", "visual-association"),
)


class Pieman(Continuous):
    """fMRI of 268 parcels, in eight networks, in 62 people who heard a story of seven minutes.

    The recordings are CC0, but this extraction of them states no licence. Publish its scores, and
    do not pass on its text or responses.
    """

    protocols = (blocked_v2(ONE_RUN, aligned=True), ONE_RUN)
    citation = """@article{nastase2021,
      author = {Nastase, Samuel A. and Liu, Yun-Fei and Hillman, Hanna and others},
      title = {The ``Narratives'' {fMRI} dataset for evaluating models of naturalistic language
        comprehension},
      journal = {Scientific Data}, volume = {8}, pages = {250}, year = {2021}
    }
    @misc{schmaelzle2022,
      author = {Schm{\\"a}lzle, Ralf and others}, title = {narratives\\_pieman}, year = {2022},
      howpublished = {https://github.com/nomcomm/narratives_pieman}
    }"""

    path: Path | None = None
    """A folder with your own copy of `data_pieman`. Default: downloaded."""
    subjects: tuple[str, ...] = ()
    """Such as `[sub-007, sub-009]`. Default: all."""
    resample: Resample = "bin-sum"
    """How words become scans, as for `timeseries`."""
    delays: Delays = (2, 3, 4, 5)
    """In scans of 1.5 s; each gets its own copy of the features."""
    trim: Trim = (20, 10)
    """The scans to drop at the start, where music plays, and at the end, after the story."""
    high_pass: PositiveFloat | None = None
    """The period of drift to remove, in seconds. The files are band-passed already."""
    detrend: Degree = 0
    """The degree of a polynomial to remove. The files are detrended as a whole, but the kept
    scans still have a slope. A model that knows the position predicts it, which raises its R²."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants listened to “Pie Man”, a spoken story of seven minutes, while "
            "their brain activity was recorded with fMRI (Nastase et al. 2021). The "
            "data are the time courses of 268 parcels that cover the brain, grouped "
            "into eight networks.",
            licence="The recordings are under CC0, but this extraction of them states no licence.",
            row="scan",
            target="parcel",
        )

    def recording(self, protocol: Protocol) -> Recording:
        people, (story, atlas) = PINS.get(self.subjects, self.path)
        words = _words(story.path)
        table = TableFormat().read_table(atlas.path, ["Node", "Network"])
        with blaming(atlas.path):
            networks = [NETWORKS[int(number) - 1] for number in table.texts("Network")]
        parcels = [f"parcel{node}" for node in table.texts("Node")]
        subjects = [
            Subject(
                name,
                [Run("pieman", words, [Presentation(_parcels(source.path, len(parcels)))])],
                regions=networks,
                columns=parcels,
            )
            for name, source in people.items()
        ]
        official = all(source.official for source in (*people.values(), story, atlas))
        return Recording(subjects, tr=1.5, other_files=[atlas.path], official=official)


def _parcels(path: Path, count: int) -> Responses:
    """The Shen parcels, which come before those of two subcortical atlases."""
    whole = open_responses(path)
    shape = whole.shape[0], min(count, whole.width)
    return Responses(path, shape, lambda: whole.load()[:, :count], part=count)


def _words(path: Path) -> Words:
    """Rows of a word, its lower case, onset and offset. A word that the aligner missed is put at
    the start of the next."""
    with blaming(path):
        # A spreadsheet has garbled the apostrophes, and taken one "true" for a truth value.
        text = path.read_bytes().replace(b"\x89\xdb\xaa", b"'").replace(b"TRUE,", b"true,").decode()
        table = pd.read_csv(StringIO(text), header=None, keep_default_na=False, na_values="")
        onsets = table[2].astype(float).bfill()
        times = np.column_stack([onsets, table[3].astype(float).fillna(onsets)])
    return Words.checked(
        path, table[0].fillna("").tolist(), times, lambda i: f"{path}, line {i + 1}"
    )
