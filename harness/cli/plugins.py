"""Commands about plugins."""

import sys
from collections.abc import Callable
from typing import Annotated

from typer import Argument

from harness.errors import InputError, suggest
from harness.hooks import KINDS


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


def describe(name: Annotated[str, Argument(help="A name from `harness list`.")]) -> None:
    """Show a plugin's options and citation."""
    from harness.describe import describe_name

    print(describe_name(name))


COMMANDS: dict[str, Callable[..., None]] = {"list": list_plugins, "describe": describe}
