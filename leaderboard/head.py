"""Copies the first table of leaderboard.md into the README, between its two marks."""

import re
import sys
from pathlib import Path

START, END = "<!-- leaderboard: written by `make leaderboard` -->\n", "<!-- end of leaderboard -->"
ROWS = 5


def head(page: str) -> str:
    """The first benchmark's name, protocol and finding, and the top of its ranking."""
    found = re.search(r"^## (.*)\n\n((?:[^|#].*\n\n)+)((?:\|.*\n)+)", page, re.MULTILINE)
    if found is None:
        sys.exit("leaderboard.md has no table. Run `make leaderboard`.")
    name, paragraphs, table = found.groups()
    *before, summary = paragraphs.strip().split("\n\n")
    finding = "".join(f"{paragraph}\n\n" for paragraph in before[-1:])
    top = "".join(table.splitlines(keepends=True)[: 2 + ROWS])
    link = "[the leaderboard](leaderboard/leaderboard.md)"
    return f"The top of {link} on {name}. {summary}\n\n{top}\n{finding}"


def updated(readme: str, page: str) -> str:
    if not 0 <= readme.find(START) < readme.find(END):
        sys.exit(f"README.md needs a line {START.strip()} and, after it, a line {END}.")
    return readme[: readme.index(START)] + START + head(page) + readme[readme.index(END) :]


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    readme, page = folder.parent / "README.md", folder / "leaderboard.md"
    text = updated(readme.read_text(encoding="utf-8"), page.read_text(encoding="utf-8"))
    readme.write_text(text, encoding="utf-8", newline="\n")
