"""Reads a user's text file."""

import unicodedata
from pathlib import Path

from harness.base.errors import InputError

MAX_BYTES = 1_000_000_000


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    """The text with plain line ends and composed accents (NFC), or an error that names the fix."""
    advice = "Save it as UTF-8, or give its `encoding`: Excel writes cp1252 and utf-16."
    return unicodedata.normalize("NFC", read_as_typed(path, encoding, MAX_BYTES, advice))


def read_as_typed(path: Path, encoding: str, limit: int, advice: str) -> str:
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path} has {size:,} bytes, and may have at most {limit:,} bytes.")
        return path.read_text(encoding=encoding)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except (UnicodeError, LookupError) as error:
        name = encoding.removesuffix("-sig")
        raise InputError(f"{path}: cannot read it as {name} text ({error}). {advice}") from error
