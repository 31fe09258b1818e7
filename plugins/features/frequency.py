"""Word frequencies in many languages, from the wordfreq package."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from pydantic import field_validator

from harness.api import Feature, Finding, InputError, Stimuli, listing

RARE = 3.5  # The median word of running text has a Zipf value near 6.


class WordFreq(Feature):
    """A word's Zipf value: log10 of its count in a billion words, or 0 if it is unknown.

    An item of several words gets their mean. The lists are those of the wordfreq package, under
    CC BY-SA 4.0.
    """

    citation = """@software{speer2022,
      author = {Speer, Robyn}, title = {rspeer/wordfreq: v3.0}, year = {2022},
      doi = {10.5281/zenodo.7199437}
    }"""

    language: str = "en"
    """A language code, such as `de`, `es` or `nl`."""

    @field_validator("language")
    @classmethod
    def _known(cls, language: str) -> str:
        """wordfreq itself would take the nearest language that it has."""
        from wordfreq import available_languages

        known, code = sorted(available_languages()), language.lower().replace("_", "-")
        if code.partition("-")[0] not in known:
            raise ValueError(f"wordfreq has no {language!r}. It has {listing(known, len(known))}.")
        return code.partition("-")[0]

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"wordfreq": version("wordfreq")}

    def _by_word(self, stimuli: Stimuli) -> list[list[float]]:
        from wordfreq import zipf_frequency

        words = ([w for w in text.split() if any(map(str.isalnum, w))] for text in stimuli.texts)
        try:
            return [[zipf_frequency(word, self.language) for word in own] for own in words]
        except ImportError as error:
            raise InputError(
                f'For {self.language!r}, {error.name} is needed. Run: pip install "wordfreq[cjk]"'
            ) from error

    def values(self, stimuli: Stimuli) -> np.ndarray:
        return np.array([np.mean(own or 0.0) for own in self._by_word(stimuli)])

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        values = np.array([value for own in self._by_word(stimuli) for value in own] or [0])
        if np.median(values) >= RARE:
            return ()
        note = (
            f"Most words are rare in wordfreq's list for {self.language!r}, and "
            f"{np.mean(values == 0):.0%} are not in it. If the text is in another language, set "
            "`language`."
        )
        return [Finding("rare words", note)]
