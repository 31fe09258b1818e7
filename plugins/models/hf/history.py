"""What an exported checkpoint was tuned on. It is a stored format: see docs/result-files.md."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt, ValidationError

from harness.api import Finding, InputError, Stimuli, overlap

HISTORY = "tuned_on.json"


class History(BaseModel):
    format: Literal[1]
    stages: list[dict[str, Any]]
    """For people to read: each stage that changed the encoder, oldest first."""
    phrases: dict[PositiveInt, list[str]]
    """Hashes of the text that those stages saw, as `overlap.phrases` gives them."""

    def leakage(self, stimuli: Stimuli) -> list[str]:
        seen = overlap.covered(
            stimuli, {size: set(each) for size, each in self.phrases.items()}
        ).sum()
        if not seen:
            return []
        note = (
            f"Leakage: this checkpoint was tuned on responses to {seen:,} of these "
            f"{len(stimuli):,} items, so its score here is not a held-out one."
        )
        return [Finding("not held out", note)]


def read_history(folder: Path) -> History:
    """Empty for a checkpoint that was never tuned here."""
    file = folder / HISTORY
    if not file.is_file():
        return History(format=1, stages=[], phrases={})
    try:
        return History.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{file} is damaged, or was written by a later version, so leakage cannot be checked. "
            "Export the model again, or upgrade."
        ) from error
