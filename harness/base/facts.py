"""Small answers that are slow to find, such as a network's depth, kept from one run to the next."""

import json
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from harness.base.digests import digest
from harness.base.locations import cache_dir

T = TypeVar("T")


def remembered(question: Any, answer: Callable[[], T]) -> T:
    """What `answer()` gave for this question before, or else gives now. It must be plain JSON.

    An error is never kept, so it is raised each time. A file holds a digest of its question and
    answer, so one that is damaged, half written or under another's name counts as missing.
    """
    key = digest(question, _environment())
    file = cache_dir() / "facts" / f"{key}.json"
    with suppress(OSError, ValueError, TypeError):
        seal, known = json.loads(file.read_bytes())
        if seal == digest(key, known):
            with suppress(OSError):
                file.touch()
            return known
    found = answer()
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps([digest(key, found), found]))
    return found


@cache
def _environment() -> str:
    """Every installed package's name and version, and the core's source.

    Facts are soon found again, so unlike results they need not outlast any change to the code.
    """
    installed = {each.name for folder in sys.path for each in Path(folder).glob("*.dist-info")}
    return digest(sys.version, installed, sorted(Path(__file__).parents[1].rglob("*.py")))


def forget(days: float) -> int:
    """Remove the facts unused for this many days. Gives their bytes."""
    size = 0
    for file in (cache_dir() / "facts").glob("*.json"):
        with suppress(OSError):
            stat = file.stat()
            ours = re.fullmatch("[0-9a-f]{64}", file.stem)
            if ours and time.time() - stat.st_mtime >= days * 86400:
                file.unlink()
                size += stat.st_size
    return size
