"""Users' names as file names. Stored results are found by these, so none may ever change."""

import re

from harness.base.digests import digest


def safe_name(name: str, limit: int = 60, blank: str = "unnamed") -> str:
    """A name reduced to what any file system and URL takes. It need not be unique."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:limit] or blank


def file_stem(
    name: str, plain: str | None = None, *, digits: int = 8, limit: int = 60, blank: str = "unnamed"
) -> str:
    """A safe name that no other name has, even where letter case does not count.

    It ends in a digest, unless it is the name itself, or its `plain` spelling, in lower case.
    """
    safe = safe_name(name, limit, blank)
    whole = safe.lower() == (name if plain is None else plain)
    return safe if whole else f"{safe}-{digest(name)[:digits]}"
