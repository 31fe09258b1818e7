"""The file formats of figures, and a user's choice among them."""

from collections.abc import Iterable

from harness.base.errors import InputError

FORMATS = ("png", "svg", "pdf")
EVERY_FORMAT = ",".join(FORMATS)


def formats_of(figures: str | Iterable[str]) -> tuple[str, ...]:
    """Reads `none`, or formats in a list or with commas between them."""
    names = figures.split(",") if isinstance(figures, str) else figures
    asked = {str(n).strip(" .").lower() for n in names} if isinstance(names, Iterable) else {""}
    if asked != {"none"} and not asked <= set(FORMATS):
        raise InputError(
            f"--figures takes none, or any of {EVERY_FORMAT} with commas, not {figures!r}."
        )
    return tuple(name for name in FORMATS if name in asked)
