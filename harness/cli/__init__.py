"""The command line. Commands import what they need, so that `--help` and `list` start at once."""

import atexit
import gc
import io
import sys

import typer

from harness.base.errors import InputError
from harness.cli import encoders, plugins, results, suites

app = typer.Typer(
    help="Score every layer of language models against brain recordings and linguistic features. "
    "Start with `harness run demo`. Exit status: 0 done, 1 a cell failed or an expected score "
    "was missed, 2 bad suite or input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (
    *(suites.init, suites.run, suites.validate, suites.fetch, suites.stimuli, suites.cache),
    *(results.leaderboard, results.compare, encoders.fit, encoders.predict),
    *(plugins.list_plugins, plugins.describe, plugins.schema, plugins.new_plugin),
):
    app.command("list" if command is plugins.list_plugins else None)(command)


def main() -> None:
    # Imports make a million lasting objects. Searching them for garbage would cost a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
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
