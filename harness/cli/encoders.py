"""Commands that fit an encoder, and put it to work."""

import io
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from unicodedata import normalize

from typer import Argument, Option

from harness.base.errors import InputError, blaming, listing, suggest
from harness.cli.suites import Device, SuiteName

if TYPE_CHECKING:
    import pandas as pd


def fit(
    suite: SuiteName,
    out: Annotated[Path, Option(help="The folder to save the encoder in.")] = Path("encoder"),
    model: Annotated[str | None, Option(help="Its name, if the suite has several.")] = None,
    benchmark: Annotated[str | None, Option(help="Its name, if the suite has several.")] = None,
    device: Device = "auto",
) -> None:
    """Fit one model (its first seed) on all rows of one benchmark, and save that encoder."""
    from harness.encoders.fitting import fit_encoder
    from harness.encoders.storage import check_folder
    from harness.interactive.prepared import Prepared
    from harness.suite.loading import load_suite

    loaded = load_suite(suite)
    entry, data = (
        _one(loaded.models, model, "model"),
        _one(loaded.benchmarks, benchmark, "benchmark"),
    )
    check_folder(out)
    entry = replace(entry, seeds=entry.seeds[:1], save=frozenset())
    alone = replace(loaded, benchmarks=(data,), expect=(), compare=())
    encoder = fit_encoder(Prepared(alone, device, cache=True, models=[entry]))
    encoder.save(out)
    print(f"{encoder}.", *encoder.notes, f"Use it with: harness predict {out} FILE", sep="\n")


def _one(entries: Iterable[Any], name: str | None, kind: str) -> Any:
    named = {entry.name: entry for entry in entries}
    if name is None and len(named) > 1:
        raise InputError(f"The suite has the {kind}s {listing(named)}. Choose one with --{kind}.")
    if name is not None and name not in named:
        raise InputError(f"The suite has no {kind} {name!r}. {suggest(name, named)}")
    return named[name or next(iter(named))]


def predict(
    encoder: Annotated[Path, Argument(help="A folder that `harness fit` wrote.")],
    file: Annotated[Path, Argument(help="A .txt file with a text on each line, or a table.")],
    out: Annotated[Path | None, Option(help="A CSV file. Default: standard output.")] = None,
    text: Annotated[str, Option(help="The table's column of texts.")] = "text",
    timed: Annotated[
        bool, Option("--timed", help="The file has timed words, as a `timeseries` takes them.")
    ] = False,
    regions: Annotated[bool, Option("--regions", help="Give each region's mean.")] = False,
    drivers: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="Give the N phrases that most raise and lower each region."
        ),
    ] = None,
    plugin: Annotated[list[Path] | None, Option(help="A local file of plugins.")] = None,
    device: Device = "auto",
) -> None:
    """Predict the responses to new texts, or to timed words."""
    from harness.base.locations import replacing
    from harness.base.ownership import OwnedFolder
    from harness.encoders.encoder import By
    from harness.encoders.loading import load_encoder

    if timed and drivers:
        raise InputError("--drivers takes plain texts. Remove --timed.")
    if out:
        OwnedFolder(out.parent).check([out])
    texts = () if timed else _texts(file, text)
    loaded = load_encoder(encoder, None, device, plugin or ())
    print(f"{loaded}.", file=sys.stderr)
    by: By = "region" if regions else "target"
    tables: Iterable[pd.DataFrame]
    if drivers:
        tables = [loaded.drivers(texts, top=drivers)]
    else:
        parts = [loaded.predict(file, by=by)] if timed else loaded.stream(texts, by=by)
        tables = (part.reset_index() for part in parts)
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # It is data, so no letter may be replaced.
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.writelines(_csv(tables))
        return
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as opened:
        opened.writelines(_csv(tables))
    OwnedFolder(out.parent).adopt([out])


def _texts(file: Path, column: str) -> Iterable[str]:
    """A file of lines is checked to its end first, and is never held whole."""
    from harness.files.tables import TableFormat

    def lines() -> Iterator[str]:
        fix = "Check the path, and save it as UTF-8"
        with blaming(file, fix=fix), file.open(encoding="utf-8-sig") as opened:
            yield from (normalize("NFC", line) for line in opened if line.strip())

    if file.suffix.lower() not in (".txt", ""):
        return TableFormat().read_table(file, [column]).texts(column, required=True)
    if not sum(1 for _ in lines()):
        raise InputError(f"{file}: the file is empty.")
    return lines()


def _csv(tables: Iterable["pd.DataFrame"]) -> Iterator[str]:
    from harness.report.pages.escape import csv_text

    return (csv_text(table, header=index == 0) for index, table in enumerate(tables))
