"""Data files: downloaded by pinned hash, or named by the user."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.base.digests import file_digest
from harness.base.errors import InputError
from harness.base.locations import cache_dir, data_dir
from harness.files.held import Held


@dataclass(frozen=True)
class Source:
    """A file that results came from."""

    path: Path
    sha256: str
    official: bool | None = None
    """Whether it is the dataset's pinned file; `None` where there is no such file."""

    @classmethod
    def of(cls, path: Path | Held, *, official: bool | None = None) -> "Source":
        if isinstance(path, Held):
            return cls(Path(path.name), path.fingerprint(), official)
        return cls(path, file_digest(path), official)


@dataclass(frozen=True)
class Download:
    """The file `<dataset>/<name>`, pinned as `"sha256:..."` or `"sha1:..."`."""

    dataset: str
    name: str
    url: str
    pin: str

    def get(self, path: Path | None = None, *, also_in: Iterable[Path] = ()) -> Source:
        """The user's `path` if given, else a checked copy, downloaded if there is none yet."""
        if path is not None:
            return Source.of(path, official=self._matches(path))
        home, spare = (
            root / self.dataset / self.name for root in (data_dir(), cache_dir() / "data")
        )
        if home.is_file() and not self._matches(home):
            raise InputError(
                f"{home} is not the official file ({self.pin}). Delete it to download it again "
                "or, to score this copy as unofficial data, name it with `path`."
            )
        for copy in (home, spare, *also_in):
            if copy.is_file() and self._matches(copy):
                return Source.of(copy, official=True)
        return Source.of(self._download(home if _writable(home) else spare), official=True)

    def _matches(self, path: Path) -> bool:
        algorithm, expected = self.pin.split(":")
        return file_digest(path, algorithm) == expected

    def _download(self, path: Path) -> Path:
        import pooch

        downloader = pooch.HTTPDownloader(timeout=60)
        try:
            pooch.retrieve(self.url, self.pin, path.name, path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            cause = "its hash is not the pinned one" if isinstance(error, ValueError) else error
            raise InputError(
                f"Could not download {self.url}: {cause}. Nothing was kept. "
                f"Get the file another way and put it at {path}."
            ) from error
        return path


def _writable(path: Path) -> bool:
    return os.access(next(folder for folder in path.parents if folder.exists()), os.W_OK)
