"""What is gathered while a recording's files are opened."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.api import Held

from ..continuous.words import Words


@dataclass
class Seen:
    words: dict[Path | Held, Mapping[str | None, Words]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    """Those beside words and responses, whose hashes the record keeps."""
    notes: dict[str, str] = field(default_factory=dict)
    """The first note of each kind."""
