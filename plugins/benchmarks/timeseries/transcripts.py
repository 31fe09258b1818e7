"""The options that say how a file of timed words is read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from harness.api import Held, TableFormat

from ..continuous.responses import has_suffix
from ..continuous.words import PAUSES, Words, table_words, textgrid_words
from .seen import Seen

_OF_WORDS = "text", "onset", "tier", "time_unit", "skip", "lowercase"


class Transcripts(TableFormat):
    text: str = "word"
    """The table's column of words."""
    onset: str = "onset"
    """The table's column of onsets."""
    tier: str | None = None
    """The TextGrid's tier. Default: the only one, or the one with `word` in its name."""
    time_unit: Literal["s", "ms"] = "s"
    """Of the times in `words`."""
    skip: tuple[str, ...] | None = None
    """Labels that are not words. Default: aligners' marks such as `sp` in a TextGrid; none in a
    table."""
    lowercase: bool = False
    """For a transcript in capitals."""

    def _word_options(self) -> dict[str, Any]:
        """Those by which an encoder reads new words as these were read."""
        return {name: getattr(self, name) for name in _OF_WORDS}

    def _word_file(self, path: Path | Held, seen: Seen) -> Mapping[str | None, Words]:
        """The words of each run that the file names or, if it names none, those under `None`."""
        if path not in seen.words:
            unit = 1e-3 if self.time_unit == "ms" else 1.0
            if isinstance(path, Path) and has_suffix(path, (".textgrid",)):
                skip = PAUSES if self.skip is None else self.skip
                read: Mapping[str | None, Words] = {
                    None: textgrid_words(path, self.tier, skip, unit)
                }
            else:
                read = table_words(path, self, self.text, self.onset, self.skip or (), unit)
            seen.words[path] = {k: w.lowered() if self.lowercase else w for k, w in read.items()}
        return seen.words[path]
