"""Which files in a folder the product wrote. It replaces or deletes no others."""

import hashlib
import json
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from harness.base.digests import file_digest
from harness.base.errors import InputError, listing
from harness.base.locations import replacing, write_text

LEDGER = ".harness-files.json"


@dataclass(frozen=True)
class OwnedFolder:
    """A folder that a user may keep files in too. Its ledger has the hash of each file written.

    A listed file is the product's while it has that hash. Once a user changes it, it is theirs.
    """

    path: Path
    recognise: Callable[[Path], bool] = lambda _: False
    """Whether a file that the ledger lacks is the product's, as those of the first release are."""
    fix: str = "choose another --out"
    renewed: Collection[str] = ()
    """Files that are written again even if a user has changed them. The changed one is then kept,
    under a name such as `leaderboard.edited.md`."""

    def check(self, files: Iterable[Path]) -> None:
        """Raise `InputError` unless each of these paths is free, or holds a file of ours."""
        ledger, files = self._ledger(), sorted(set(files))
        folders = {self.path, *self.path.parents, *(up for file in files for up in file.parents)}
        for blocking in sorted(path for path in folders if path.is_file()):
            raise InputError(
                f"{blocking} is a file, where a folder is needed. Move it, or {self.fix}."
            )
        taken = (file for file in files if file.exists() or file.is_symlink())
        if foreign := [f for f in taken if not (self._owns(f, ledger) or self._aside(f, ledger))]:
            first, others = (
                foreign[0],
                f" The same holds for {listing(foreign[1:], 5)}." * (len(foreign) > 1),
            )
            why = (
                "has changed since harness wrote it"
                if self._name(first) in ledger
                else "was not written by harness"
            )
            raise InputError(
                f"{first} {why}, and would be replaced. Move or delete it, or {self.fix}.{others}"
            )

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write files, by their paths in the folder: all of them or, if one is a user's, none."""
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        changed = [name for name in files if not _holds(self.path / name, hashes[name])]
        self.check(self.path / name for name in changed)
        with self._editing() as ledger:
            for file in (self.path / name for name in changed):
                if aside := self._aside(file, ledger):
                    file.rename(aside)
            # Both hashes are listed meanwhile, so that a kill leaves no file looking like a user's.
            for name in (name for name in changed if (self.path / name).exists()):
                ledger[name] = [file_digest(self.path / name)]
            self._store(ledger | {name: [*ledger.get(name, ()), hashes[name]] for name in changed})
            for name in changed:
                with replacing(self.path / name) as scratch:
                    scratch.write_bytes(files[name])
            ledger |= {name: [hashes[name]] for name in files}

    def adopt(self, files: Iterable[Path]) -> None:
        """List files that the product has just written here by other means."""
        with self._editing() as ledger:
            ledger |= {self._name(file): [file_digest(file)] for file in files}

    def remove(self, files: Iterable[Path]) -> None:
        """Delete those of the files that are ours, and leave the rest."""
        inside = [file for file in files if self.path.resolve() in file.resolve().parents]
        if inside:
            with self._editing() as ledger:
                for file in [file for file in inside if self._owns(file, ledger)]:
                    file.unlink()
                    ledger.pop(self._name(file), None)

    @contextmanager
    def held_for(self, work: str) -> Iterator[None]:
        """Keep other work out while this lasts. Processes that do the same work may share it."""
        own = self.path / f".running.{work[:16]}.{uuid.uuid4().hex}.lock"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            (lock := FileLock(own)).acquire()
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Please {self.fix}."
            ) from error
        try:
            for other in set(self.path.glob(".running.*.lock")) - {own}:
                try:
                    with FileLock(other, timeout=0):  # Free, so a killed process left it.
                        other.unlink(missing_ok=True)
                except Timeout:
                    if other.name.split(".")[2] != work[:16]:
                        raise InputError(
                            f"Another suite or merge is writing to {self.path} now. Wait for it to "
                            f"end, or {self.fix}."
                        ) from None
            yield
        finally:
            lock.release()
            own.unlink(missing_ok=True)

    def _name(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def _owns(self, file: Path, ledger: Mapping[str, list[str]]) -> bool:
        if file.is_symlink() or not file.is_file():
            return False
        known = ledger.get(self._name(file))
        return self.recognise(file) if known is None else file_digest(file) in known

    def _aside(self, file: Path, ledger: Mapping[str, list[str]]) -> Path | None:
        """A free name for a renewed file that has been changed."""
        name, aside = self._name(file), file.with_suffix(f".edited{file.suffix}")
        ours = name in self.renewed and name in ledger and file.is_file()
        return aside if ours and not (self._owns(file, ledger) or aside.exists()) else None

    def _ledger(self) -> dict[str, list[str]]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.path / LEDGER).read_bytes()))
        return {}

    def _store(self, ledger: Mapping[str, list[str]]) -> None:
        if ledger != self._ledger():
            write_text(self.path / LEDGER, json.dumps(ledger, indent=0, sort_keys=True))

    @contextmanager
    def _editing(self) -> Iterator[dict[str, list[str]]]:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(lock := self.path / f"{LEDGER}.lock"):
            yield (ledger := self._ledger())
            self._store(ledger)
        with suppress(OSError):
            lock.unlink()


def _holds(file: Path, sha256: str) -> bool:
    return file.is_file() and file_digest(file) == sha256


def begins_with(file: Path, *starts: str) -> bool:
    """Whether a file opens as one of the product's does, such as with a table's header."""
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(1000).startswith(tuple(start.encode() for start in starts))
    return False
