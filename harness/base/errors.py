"""The one exception that means "fix your input", and help with wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A suite, data file or option is wrong. The message names the place and the fix."""


@contextmanager
def blaming(
    path: object, fault: str = "cannot read it", fix: str = "Save it again"
) -> Iterator[None]:
    """Turn whatever error a library raises for a damaged file into one that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path}: {fault} ({error}). {fix}.") from error


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names with commas, cutting a long list short."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice or, failing that, all of them."""
    known = list(choices)
    folded = {choice.casefold(): choice for choice in known}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from: {listing(known, 30)}." if known else "There are none to choose from."
