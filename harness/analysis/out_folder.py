"""Writes files to an `--out` folder, or says how they would change it."""

import difflib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from harness.base.errors import InputError
from harness.base.locations import replacing

Files = Iterable[tuple[str, bytes]]
"""Each file's path within the folder, and its content."""


def check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")


def write_files(folder: Path, files: Files) -> set[Path]:
    """Write those that are new or changed. Returns them all."""
    wanted = set()
    for path, content in files:
        wanted.add(file := folder / path)
        if not file.is_file() or file.read_bytes() != content:
            with replacing(file) as scratch:
                scratch.write_bytes(content)
    return wanted


def differences(folder: Path, files: Files) -> Iterator[str]:
    """What `write_files` would change, as lines to print."""
    for path, content in files:
        if not (file := folder / path).is_file():
            yield f"{file} is missing."
        elif (old := file.read_bytes()) != content:
            yield f"{file} differs."
            if file.suffix in (".csv", ".md"):
                before, after = (b.decode(errors="replace").splitlines() for b in (old, content))
                yield from islice(difflib.unified_diff(before, after, n=0, lineterm=""), 2, 22)
