"""Finds installed fonts for the characters that matplotlib's own lacks, such as Chinese."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def fit_fonts(figure: Figure) -> str:
    """Give each text an installed font for any characters that its own font lacks.

    Call it last, after adding a legend. It returns the characters that no installed font has.
    """
    missing: dict[str, None] = {}
    for text in figure.findobj(lambda a: isinstance(a, Text) and not a.get_text().isascii()):
        assert isinstance(text, Text)
        own = _characters(font_manager.findfont(text.get_fontproperties()))
        families = dict.fromkeys(text.get_fontfamily())
        for character in text.get_text():
            if character.isprintable() and ord(character) not in own:
                if family := _family_with(character):
                    families[family] = None
                else:
                    missing[character] = None
        text.set_fontfamily(list(families))
    return "".join(missing)


@cache
def _family_with(character: str) -> str | None:
    for file in _installed():
        with suppress(OSError, RuntimeError):  # A damaged font, or one of bitmaps.
            if ord(character) in _characters(file):
                font_manager.fontManager.addfont(file)
                return FT2Font(file).family_name
    return None


@cache
def _installed() -> list[str]:
    """Asks the system, since matplotlib's own list misses fonts installed after its first use."""

    def preference(file: str) -> tuple[bool, bool, str]:
        name = Path(file).name.lower()
        return "sans" not in name, "regular" not in name, file

    # The Last Resort font has a box for every character.
    files = (file for file in font_manager.findSystemFonts() if "lastresort" not in file.lower())
    return sorted(files, key=preference)


@cache
def _characters(file: str) -> frozenset[int]:
    return frozenset(FT2Font(file).get_charmap())
