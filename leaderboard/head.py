"""Copies the start of leaderboard.md's overview into the README, between its two marks."""

import re
import sys
from pathlib import Path

START, END = "<!-- leaderboard: written by `make leaderboard` -->\n", "<!-- end of leaderboard -->"
BENCHMARKS = 3


def head(page: str) -> str:
    """Every model's score on the first few benchmarks."""
    found = re.search(r"^(?:\|.*\n)+", page, re.MULTILINE)
    if found is None:
        sys.exit("leaderboard.md has no table. Run `make leaderboard`.")
    rows = (line[2:-2].split(" | ")[: 1 + BENCHMARKS] for line in found[0].splitlines())
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows) + "\n"


def updated(readme: str, page: str) -> str:
    if not 0 <= readme.find(START) < readme.find(END):
        sys.exit(f"README.md needs a line {START.strip()} and, after it, a line {END}.")
    return readme[: readme.index(START)] + START + head(page) + readme[readme.index(END) :]


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    readme, page = folder.parent / "README.md", folder / "leaderboard.md"
    text = updated(readme.read_text(encoding="utf-8"), page.read_text(encoding="utf-8"))
    readme.write_text(text, encoding="utf-8", newline="\n")
