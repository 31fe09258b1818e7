"""Writes a result folder's tables and figures, or tells how they would change."""

import difflib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness.errors import InputError
from harness.keys import digest
from harness.locations import replacing
from harness.records import safe_name
from harness.report.escape import csv_text, markdown
from harness.report.leaderboard import sections
from harness.report.results import Results


def slug(name: str) -> str:
    """A file name of its own for any name, even where letter case does not count."""
    safe = safe_name(name)
    return safe if safe == name.lower() else f"{safe}-{digest(name)[:6]}"


def render(results: Results) -> dict[str, bytes]:
    """Every file of the report, by its path in the folder."""
    from harness.report import figures
    from harness.report.pictures import pictures

    files = {
        "scores.csv": csv_text(results.scores).encode(),
        "leaderboard.csv": csv_text(results.leaderboard).encode(),
    }
    shown: dict[str, dict[str, str]] = {benchmark: {} for benchmark in results.benchmarks}
    with figures.styled():
        for benchmark, captions in shown.items():
            for picture in pictures(results, benchmark):
                path = f"figures/{slug(benchmark)}.{slug(picture.name)}.png"
                files[path], captions[path] = figures.encoded(picture.figure), picture.caption
    files["leaderboard.md"] = "\n".join(_markdown(results, shown)).encode()
    return files


def _markdown(results: Results, shown: dict[str, dict[str, str]]) -> Iterator[str]:
    yield f"# {markdown(results.name)}\n"
    yield (
        "Scores are held out. ± is the SD over seeds, and Layer the one chosen most often. "
        "Every layer is in `scores.csv`.\n"
    )
    for section in sections(results):
        yield f"## {markdown(section.benchmark)}\n"
        yield markdown(section.summary[0].upper() + section.summary[1:]) + "\n"
        for row in (section.header, ["---"] * len(section.header), *section.rows):
            yield f"| {' | '.join(markdown(cell) for cell in row)} |"
        yield ""
        if section.notes:
            yield "".join(f"- {markdown(note)}\n" for note in section.notes)
        for path, caption in shown[section.benchmark].items():
            yield f"![]({path})\n\n{markdown(caption)}\n"


def publish(results: Results, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    for path, content in render(results).items():
        with replacing(folder / path) as scratch:
            scratch.write_bytes(content)


def differences(results: Results, folder: Path) -> list[str]:
    """What `publish` would change, as lines to print."""
    lines = []
    for path, content in render(results).items():
        file = folder / path
        if not file.is_file():
            lines.append(f"{file} is missing.")
        elif (old := file.read_bytes()) != content:
            lines.append(f"{file} differs.")
            if file.suffix in (".csv", ".md"):
                before, after = (b.decode(errors="replace").splitlines() for b in (old, content))
                lines += islice(difflib.unified_diff(before, after, n=0, lineterm=""), 2, 22)
    return lines
