"""The command line. Commands import what they need, so that `--help` and `list` start at once."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.errors import InputError, suggest
from harness.hooks import KINDS

app = typer.Typer(
    help="Score every layer of language models against brain recordings and linguistic features. "
    "Start with `harness run demo`. Exit status: 0 done, 1 a cell failed or an expected score "
    "was missed, 2 bad suite or input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

SuiteName = Annotated[str, Argument(help="A suite file, or a built-in name such as demo.")]


@app.command()
def run(
    suite: SuiteName,
    out: Annotated[Path | None, Option(help="Default: results/NAME.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the cells, what is cached, and the tokens to read.")
    ] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:1 or mps.")] = "auto",
) -> None:
    """Score what is missing or stale, and write the leaderboard."""
    from harness import terminal
    from harness.preview import preview
    from harness.runner import result_folder, run_suite
    from harness.suite import load_suite

    loaded = load_suite(suite)
    folder = result_folder(loaded, out)
    if dry_run:
        terminal.show_preview(preview(loaded, folder))
        return
    results = run_suite(loaded, out=folder.path, device=device, show_progress=True)
    terminal.show_results(results, folder.path)
    for miss in results.misses:
        print(f"Missed: {miss}")
    if loaded.expect and not results.misses:
        print(f"Every expected score was met ({len(loaded.expect)}).")
    raise typer.Exit(1 if results.failed or results.misses else 0)


@app.command()
def validate(
    suite: SuiteName,
    no_data: Annotated[
        bool, Option("--no-data", help="Check names and options only: open no data or model.")
    ] = False,
) -> None:
    """Check a suite, its data and its models without scoring."""
    from harness.plan import check_cells, plan_cells
    from harness.suite import load_suite

    loaded = load_suite(suite)
    if not no_data:
        with loaded.scope.entered():
            cells = plan_cells(loaded)
            check_cells(loaded, cells)
        for benchmark in {cell.benchmark.entry.name: cell.benchmark for cell in cells}.values():
            for task in benchmark.tasks:
                name = " ".join(filter(None, (benchmark.entry.name, task.name)))
                print(
                    f"{name}: {len(task.rows):,} rows in {len(set(task.groups)):,} groups, "
                    f"{len(task.targets):,} targets, {len(task.folds)} folds."
                )
                for note in task.notes:
                    print(f"  {note}")
    count = sum(len(model.seeds) for model in loaded.models) * len(loaded.benchmarks)
    print(f"{suite} is valid: {count} cells.")


@app.command()
def fetch(suite: SuiteName) -> None:
    """Download a suite's data and models, so that it can run offline."""
    from harness.plan import fetch_suite
    from harness.suite import load_suite

    for name in fetch_suite(load_suite(suite)):
        print(f"{name}: ready")


@app.command("list")
def list_plugins(
    kind: Annotated[str | None, Argument(help=f"{', '.join(KINDS)} or suite.")] = None,
) -> None:
    """List the installed plugins, each with its distribution."""
    from harness.registry import Registry

    kinds = [*KINDS, "suite"]
    if kind is not None:
        if (one := kind.lower().removesuffix("s")) not in kinds:
            raise InputError(f"{kind!r} is no kind of plugin. {suggest(kind, kinds)}")
        kinds = [one]
    registry = Registry()
    for offer in (offer for each in kinds for offer in registry.offers(each)):
        print(f"{offer.kind:<10} {offer.name:<22} {offer.origin}")
    for problem in registry.problems:
        print(f"Warning: {problem}", file=sys.stderr)


@app.command()
def describe(name: Annotated[str, Argument(help="A name from `harness list`.")]) -> None:
    """Show a plugin's options and citation."""
    from harness.describe import describe_name

    print(describe_name(name))


@app.command()
def leaderboard(
    folders: Annotated[list[Path], Argument(help="The --out folders of runs.")],
    out: Annotated[Path | None, Option(help="Default: the folder, if there is just one.")] = None,
    check: Annotated[
        bool, Option("--check", help="Write nothing; exit 1 if the files would change.")
    ] = False,
) -> None:
    """Rebuild the tables, figures and pages from result files alone."""
    from harness import terminal
    from harness.report.publish import differences, publish
    from harness.report.results import load_results

    if out is None and len(folders) > 1:
        raise InputError("Say with --out where the merged leaderboard goes.")
    results, target = load_results(folders), out or folders[0]
    if check:
        changes = differences(results, target)
        print("\n".join(changes) or f"{target} is up to date.")
        raise typer.Exit(1 if changes else 0)
    publish(results, target)
    terminal.show_results(results, target)


def _by_voxel(help: str) -> Any:
    return Option(help=help, rich_help_panel="By voxel and example")


@app.command()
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
    from harness import terminal
    from harness.locations import write_text
    from harness.report.escape import csv_text
    from harness.report.results import load_results

    lists = {"subjects": subjects, "meg": meg, "regions": regions}
    given = {"test": test, "q": q, "sort": sort, "threshold": threshold, "block": block}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    options |= {key: [x.strip() for x in text.split(",")] for key, text in lists.items() if text}
    if options and out is None:
        raise InputError(
            f"--{next(iter(options))} is for the comparison by voxel. Add --out FOLDER."
        )
    results, changes = load_results([folder]), []
    if out is not None:
        from harness.report.changes.tables import asked_changes

        shared = {"benchmark": benchmark, "metric": metric, "layer": layer, "layer_b": layer_b}
        changes = asked_changes(results, {"a": a, "b": b, **shared, **options})
    table = results.compare(
        a,
        b,
        benchmark=benchmark,
        target=target,
        layer=layer,
        layer_b=layer_b,
        metric=metric,
        unit=unit,
    )
    terminal.show_comparison(table)
    if csv is not None:
        write_text(csv, csv_text(table))
    for each in changes:
        terminal.show_changes(each, each.save(out or ""))


@app.command()
def cache(
    older_than: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Remove entries unused for this long.")
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Remove every entry.")] = False,
) -> None:
    """Show the activation cache, or prune it. Datasets and results are never touched."""
    from harness import terminal
    from harness.cache import entries, prune

    if clear or older_than is not None:
        count, size = prune(0 if clear else older_than or 0)
        print(f"Removed {count} entries ({size / 1e6:,.0f} MB).")
    terminal.show_cache(list(entries()))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # No name is worth a crash in an ASCII terminal.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="harness")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {error}. Finished cells are kept: run it again.", file=sys.stderr)
        sys.exit(1)
