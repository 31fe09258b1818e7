"""Commands that take a suite."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

SuiteName = Annotated[str, Argument(help="A suite file, or a built-in name such as demo.")]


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


def validate(
    suite: SuiteName,
    no_data: Annotated[
        bool, Option("--no-data", help="Check names and options only: open no data or model.")
    ] = False,
) -> None:
    """Check a suite, its data and its models without scoring."""
    from harness.checks import check_cells
    from harness.plan import plan_cells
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


def fetch(suite: SuiteName) -> None:
    """Download a suite's data and models, so that it can run offline."""
    from harness.plan import fetch_suite
    from harness.suite import load_suite

    for name in fetch_suite(load_suite(suite)):
        print(f"{name}: ready")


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


COMMANDS: dict[str, Callable[..., None]] = {
    "run": run,
    "validate": validate,
    "fetch": fetch,
    "cache": cache,
}
