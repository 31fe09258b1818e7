"""Commands that take a suite."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.report.formats import EVERY_FORMAT

SuiteName = Annotated[str, Argument(help="A suite file, or a built-in name such as demo.")]
Device = Annotated[str, Option(help="auto (CUDA if there is one), cpu, cuda, cuda:1 or mps.")]
Figures = Annotated[
    str,
    Option(
        metavar="FORMATS", help="The figures' formats, such as png,pdf, or none for no figures."
    ),
]


def init(
    kind: Annotated[str, Argument(help="sentences, story, reading-times or probes.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A file that does not exist. Default: KIND.yaml.")
    ] = None,
) -> None:
    """Write a commented suite to start from."""
    from harness.cli.starters import write_starter

    file = write_starter(kind, out)
    print(f"Wrote {file}. Its comments say what to change. Then check it, and run it:\n")
    print(*(f"  harness {step} {shlex.quote(str(file))}" for step in ("validate", "run")), sep="\n")


def run(
    suite: SuiteName,
    out: Annotated[Path | None, Option(help="Default: results/NAME.")] = None,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="Show the cells, what globs match, and the tokens and disk needed. It fetches "
            "data and tokenizers, but no weights.",
        ),
    ] = False,
    device: Device = "auto",
    memory: Annotated[
        str | None,
        Option(metavar="SIZE", help="For working arrays. Default: HARNESS_MEMORY, or 4GB."),
    ] = None,
    jobs: Annotated[int, Option(help="Workers on this machine, which share its threads.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on a running Dask cluster.")
    ] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Score one of N shares, for a job array.")
    ] = None,
    wait: Annotated[
        float, Option(metavar="MINUTES", help="Stop when a cluster has had no worker this long.")
    ] = 60,
    figures: Figures = EVERY_FORMAT,
) -> None:
    """Score what is missing or stale, and write the leaderboard."""
    from harness.cli import terminal
    from harness.execution.preview import preview
    from harness.execution.settings import Settings
    from harness.runner import run_suite
    from harness.suite.loading import load_suite

    settings = Settings(out, device, True, memory, jobs, scheduler, shard, wait, figures)
    loaded = load_suite(suite)
    if dry_run:
        terminal.show_preview(preview(loaded, settings))
        return
    results = run_suite(loaded, settings)
    terminal.show_results(results, settings.folder(loaded).path)
    if shard:
        print(f"This is shard {shard}. Merge them all with `harness leaderboard DIR... --out DIR`.")
    for miss in results.misses:
        print(f"Missed: {miss}")
    if loaded.expect and not results.misses and not shard:
        print(f"Every expected score was met ({len(loaded.expect)}).")
    raise typer.Exit(1 if results.failed or results.misses else 0)


def validate(
    suite: SuiteName,
    no_data: Annotated[
        bool, Option("--no-data", help="Check names and options only: open no data or model.")
    ] = False,
) -> None:
    """Check a suite and its models without scoring, and show how its data were read."""
    from harness.cli.data_summary import data_summary
    from harness.plan.cells import plan_cells
    from harness.plan.checks import check_cells
    from harness.suite.loading import load_suite

    loaded = load_suite(suite)
    if not no_data:
        with loaded.scope.entered():
            cells = plan_cells(loaded)
            check_cells(loaded, cells)
            print(*data_summary(cells), sep="\n")
    count = sum(len(model.seeds) for model in loaded.models) * len(loaded.benchmarks)
    print(f"{suite} is valid: {count} cell{'s' * (count != 1)}.")


def fetch(suite: SuiteName) -> None:
    """Download a suite's data and models, so that it can run offline."""
    from harness.plan.cells import fetch_suite
    from harness.suite.loading import load_suite

    for name in fetch_suite(load_suite(suite)):
        print(f"{name}: ready")


def stimuli(
    suite: SuiteName,
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("stimuli"),
) -> None:
    """Write each benchmark's ids, texts, times and folds, to compute activations elsewhere."""
    from harness.export.stimuli import write_stimuli
    from harness.suite.loading import load_suite

    for line in write_stimuli(load_suite(suite), out):
        print(line)


def cache(
    older_than: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Remove entries unused for this long.")
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Remove every entry.")] = False,
) -> None:
    """Show or prune cached activations, ceilings and weights. Datasets and results stay."""
    from harness.cli import terminal
    from harness.extraction.cache import entries, prune

    if clear or older_than is not None:
        count, size = prune(0 if clear else older_than or 0)
        print(f"Removed {count} entries ({size / 1e6:,.0f} MB).")
    terminal.show_cache(list(entries()))
