"""Says how writing some files would change an `--out` folder."""

import difflib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

Files = Iterable[tuple[str, bytes]]
"""Each file's path within the folder, and its content."""


def differences(folder: Path, files: Files) -> Iterator[str]:
    """What writing them would change, as lines to print."""
    for path, content in files:
        if not (file := folder / path).is_file():
            yield f"{file} is missing."
        elif (old := file.read_bytes()) != content:
            yield f"{file} differs."
            if file.suffix in (".csv", ".md"):
                before, after = (b.decode(errors="replace").splitlines() for b in (old, content))
                yield from islice(difflib.unified_diff(before, after, n=0, lineterm=""), 2, 22)
