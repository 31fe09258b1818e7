"""Responses to single words: MEG, EEG and ECoG."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.api import InputError

from ..continuous.recording import Run, Subject
from ..continuous.words import Words
from .seen import Seen
from .transcripts import Transcripts


def is_mne(path: Path) -> bool:
    return path.name.lower().endswith((".fif", ".fif.gz"))


class Sensors(Transcripts):
    def _mne_subject(
        self,
        name: str,
        files: Mapping[str, Mapping[str, Path]],
        words_of: Callable[[str], Words] | None,
        regions: Sequence[str],
        seen: Seen,
    ) -> Subject:
        """From a subject's files by run and repeat. `words_of` gives a run's words from `words`."""
        raise InputError("MNE's files cannot be read.")

    def _sensors_by_bins(self, name: str, runs: Sequence[Run], regions: Sequence[str]) -> Subject:
        """Each time bin is reported apart, which gives the score's time course."""
        path, (_, sensors, bins) = runs[0].responses.path, runs[0].responses.shape
        if regions and len(regions) != sensors:
            raise InputError(
                f"{path} has {sensors} sensors, but `regions` has {len(regions)} names."
            )
        steps = [f"bin{index:0{len(str(bins - 1))}}" for index in range(bins)]
        columns = [f"{sensor}/{step}" for sensor in range(sensors) for step in steps]
        own = [region for region in regions for _ in steps]
        return Subject(name, runs, own or None, columns, times=steps * sensors)
