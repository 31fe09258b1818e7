"""Commands that read result folders."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.base.errors import InputError
from harness.cli.suites import Figures
from harness.report.formats import EVERY_FORMAT, formats_of


def leaderboard(
    folders: Annotated[list[Path], Argument(help="The --out folders of runs, or of shards.")],
    out: Annotated[
        Path | None,
        Option(help="Merge the records into this folder. Default: the folder, if there is one."),
    ] = None,
    compact: Annotated[
        bool, Option("--compact", help="Keep just the ranking and what it needs, to commit.")
    ] = False,
    check: Annotated[
        bool, Option("--check", help="Write nothing; exit 1 if the files would change.")
    ] = False,
    current: Annotated[
        bool, Option("--current", help="Exit 1 if a record is older than the installed versions.")
    ] = False,
    figures: Figures = EVERY_FORMAT,
) -> None:
    """Rebuild the tables, figures and pages from result files alone, or merge folders of them."""
    from harness.analysis.merged_folder import is_compact, merged_differences, write_merged
    from harness.analysis.merging import merge
    from harness.analysis.out_folder import differences
    from harness.base.ownership import OwnedFolder
    from harness.cli import terminal
    from harness.records.staleness import why_outdated
    from harness.report.ownership import check_report
    from harness.report.publish import publish, render

    formats = formats_of(figures)
    if out is None and len(folders) > 1:
        raise InputError("Say with --out where the merged leaderboard goes.")
    merged, target = merge(folders), out or folders[0]
    records = [stored.record for stored in merged.records if stored and current]
    if outdated := [(record, why) for record in records if (why := why_outdated(record))]:
        for record, why in outdated:
            print("{} (seed {}) on {} is out of date, because {}.".format(*record.names, why))
        print("Nothing was written. Run the suite again to score these cells anew.")
        raise typer.Exit(1)
    compact = is_compact(target, asked=compact)
    copying = any(folder.resolve() != target.resolve() for folder in folders)
    if check:
        changes = merged_differences(merged, target, compact=compact) if copying else []
        changes += differences(target, render(merged.results, formats, compact=compact).items())
        print("\n".join(changes) or f"{target} is up to date.")
        raise typer.Exit(1 if changes else 0)
    cells = [stored.record for stored in merged.records if stored]
    check_report(target, cells, merged.manifest.compare, compact=compact)
    with OwnedFolder(target).held_for("merge") if copying else nullcontext():
        if copying:
            write_merged(merged, target, compact=compact)
        results = merge([target]).results if copying else merged.results
        publish(results, target, formats, compact=compact)
    terminal.show_results(results, target, compact=compact)


def _by_voxel(help: str) -> Any:
    return Option(help=help, rich_help_panel="By voxel and example")


def compare(
    folder: Annotated[Path, Argument(help="The --out folder of a run.")],
    a: Annotated[str, Argument(help="A model's name.")],
    b: Annotated[str, Argument(help="The model to subtract from it.")],
    benchmark: Annotated[str | None, Option(help="Default: every benchmark.")] = None,
    target: Annotated[
        str | None, Option("--target", "--region", help="A region or other target of scores.csv.")
    ] = None,
    layer: Annotated[str, Option(help="The layer of both models.")] = "best",
    layer_b: Annotated[str | None, Option(help="B's layer, if it is not A's.")] = None,
    metric: Annotated[str | None, Option(help="Such as r2 or unique_r2.")] = None,
    unit: Annotated[str, Option(help="What the test permutes: groups or subjects.")] = "groups",
    csv: Annotated[Path | None, Option(dir_okay=False, help="Also write the table here.")] = None,
    out: Annotated[Path | None, _by_voxel("Write tables, maps and a page to this folder.")] = None,
    subjects: Annotated[str | None, _by_voxel("Only these participants: a,b or patterns.")] = None,
    meg: Annotated[str | None, _by_voxel("Participants to mark as having given MEG.")] = None,
    test: Annotated[str | None, _by_voxel("The voxel test: folds (default) or paper.")] = None,
    q: Annotated[float | None, _by_voxel("The false discovery rate. Default: 0.01.")] = None,
    sort: Annotated[str | None, _by_voxel("Sort curves on other-folds (default) or paper.")] = None,
    regions: Annotated[str | None, _by_voxel("Where examples' changes are measured.")] = None,
    threshold: Annotated[float | None, _by_voxel("The change that counts. Default: 0.1.")] = None,
    block: Annotated[int | None, _by_voxel("Examples to a bootstrap block. Default: 10.")] = None,
) -> None:
    """Compare two models: the paired difference, its interval, and a permutation test.

    With --out, also where in the brain and on which examples they differ.
    """
    from harness.analysis.changes.tables import asked_changes
    from harness.analysis.comparison import COLUMNS
    from harness.analysis.merging import merge
    from harness.base.locations import write_text
    from harness.base.ownership import OwnedFolder, begins_with
    from harness.cli import terminal
    from harness.report.changes.page import ChangesPage
    from harness.report.pages.escape import csv_text

    lists = {"subjects": subjects, "meg": meg, "regions": regions}
    given = {"test": test, "q": q, "sort": sort, "threshold": threshold, "block": block}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    options |= {key: [x.strip() for x in text.split(",")] for key, text in lists.items() if text}
    if options and out is None:
        raise InputError(
            f"--{next(iter(options))} is for the comparison by voxel. Add --out FOLDER."
        )
    if csv is not None:
        header = ",".join(COLUMNS) + "\n"
        OwnedFolder(
            csv.parent, lambda file: begins_with(file, header), "choose another --csv"
        ).check([csv])
    results = merge([folder]).results
    shared: dict[str, Any] = {"a": a, "b": b, "benchmark": benchmark, "metric": metric}
    shared |= {"layer": layer, "layer_b": layer_b}
    changes = [] if out is None else asked_changes(results, shared | options)
    table = results.compare(**shared, target=target, unit=unit)
    terminal.show_comparison(table)
    if csv is not None:
        write_text(csv, csv_text(table))
    for each in changes:
        terminal.show_changes(each, ChangesPage.of(each).save(out or ""))
