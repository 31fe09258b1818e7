"""Datasets of many files, whose hashes stand in a table beside this module."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from harness.api import Download, InputError, Source, suggest


@dataclass(frozen=True)
class Pins:
    dataset: str
    """The table is `<dataset>.tsv`, with the columns `file` and `sha256`."""
    url: Callable[[str], str]
    """From a file's name to its address."""
    subject: str = ""
    """A regular expression that finds the subject in a file's name, and nothing in other files'."""

    def downloads(self) -> list[Download]:
        table = files(__package__).joinpath(f"{self.dataset}.tsv").read_text(encoding="utf-8")
        return [
            Download(self.dataset, row["file"], self.url(row["file"]), f"sha256:{row['sha256']}")
            for row in csv.DictReader(table.splitlines(), delimiter="\t")
        ]

    def get(
        self, subjects: Sequence[str], folder: Path | None
    ) -> tuple[dict[str, Source], list[Source]]:
        """The files of these subjects (by default, of all), and the files that are nobody's."""
        owned = [(re.search(self.subject, each.name), each) for each in self.downloads()]
        named = {owner[0]: each for owner, each in owned if owner}
        for name in (name for name in subjects if name not in named):
            raise InputError(f"There is no subject {name!r}. {suggest(name, named)}")

        def source(download: Download) -> Source:
            return download.get(folder and folder / download.name)

        people = {name: source(each) for name, each in named.items() if name in (subjects or named)}
        return people, [source(each) for owner, each in owned if not owner]
