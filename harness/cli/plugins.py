"""Commands about plugins."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.base.errors import InputError, suggest
from harness.options.hooks import KINDS


def list_plugins(
    kind: Annotated[str | None, Argument(help=f"{', '.join(KINDS)} or suite.")] = None,
) -> None:
    """List the installed plugins, each with its distribution."""
    from harness.options.registry import Registry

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


def describe(name: Annotated[str, Argument(help="A name from `harness list`.")]) -> None:
    """Show a plugin's options and citation."""
    from harness.cli.describe import describe_name

    print(describe_name(name))


def schema(
    plugins: Annotated[
        list[Path] | None,
        Option("--plugin", metavar="FILE", help="A local plugin file to include. It runs as code."),
    ] = None,
) -> None:
    """Print the JSON Schema of suites, with every installed plugin's options, for an editor.

    Save it as suite.schema.json. An editor with the YAML language server then completes and checks
    any suite whose first line is `# yaml-language-server: $schema=suite.schema.json`.
    """
    from harness.cli.describe import load_plugins
    from harness.cli.schema import suite_schema
    from harness.options.registry import Registry

    registry = Registry(file.absolute() for file in plugins or ())
    print(json.dumps(suite_schema(load_plugins(registry)), indent=1))


def new_plugin(name: Annotated[str, Argument(help="The package's name, such as my-lab.")]) -> None:
    """Write an installable package to ./NAME, with working plugins, a suite and tests."""
    from harness.cli.scaffold import write_package

    folder = write_package(name)
    print(f"Wrote {folder}. Install it, test it and run it:\n")
    print(f'  cd {folder}\n  pip install -e ".[test]"\n  pytest\n  harness run suite.yaml')
