"""Prints docs/reference.md, from the command line, the keys of a suite and the plugins' options."""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

import typer
from pydantic import BaseModel

from harness import cli
from harness.cli.describe import load_plugins, options_of
from harness.data.protocol import OVERRIDABLE, Protocol
from harness.data.reading import Reading
from harness.options.hooks import KINDS
from harness.options.registry import Registry
from harness.suite.keys import BenchmarkKeys, ModelKeys, SuiteFile

_OPENING = """# Reference

Generated from the code by `make reference`. `harness describe NAME` shows the same for any
installed plugin, with its citation. A list of one may be written as its value alone.

YAML is read by what each option wants: `1e-3` is a number, while a revision such as `695e0514` and
a subject such as `018` stay text. Anchors and `<<` work, and a repeated or unknown key is an error.
A command exits with status 0 when it is done, 1 if a cell failed or a check missed, and 2 for a bad
suite or input. Progress goes to standard error.

[Commands](#commands) · [The suite](#the-suite) · {kinds} ·
[Groups of options](#groups-of-options)"""


def reference() -> str:
    built_in = [pair for pair in load_plugins(Registry()) if pair[0].origin == "lm-brain-harness"]
    groups: list[type[BaseModel]] = []
    links = " · ".join(f"[{kind.title()}s](#{kind}s)" for kind in KINDS)
    parts = [_OPENING.format(kinds=links), "## Commands", *_commands(), "## The suite"]
    parts += [_options(SuiteFile, groups)]
    parts += ["### Any model's entry", _options(ModelKeys, groups)]
    parts += ["### Any benchmark's entry", _options(BenchmarkKeys, groups)]
    parts += ["These change its protocol. The defaults are those of `blocked`."]
    parts += [_options(Protocol, groups, only=OVERRIDABLE)]
    parts += ["### The reading", _summary(Reading), _options(Reading, groups)]
    for kind in KINDS:
        parts.append(f"## {kind.title()}s")
        for offer, cls in (pair for pair in built_in if pair[0].kind == kind):
            parts += [f"### `{offer.name}`", _summary(cls), _options(cls, groups)]
            if protocols := getattr(cls, "protocols", ()):
                names = ", ".join(f"`{protocol.name}`" for protocol in protocols)
                parts.append(f"Protocols, the default first: {names}.")
    parts.append("## Groups of options")
    for group in groups:  # It grows as groups name others.
        parts += [f"### {_title(group)}", _summary(group), _options(group, groups)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _commands() -> Iterator[str]:
    group: Any = typer.main.get_command(cli.app)
    for name, command in group.commands.items():
        yield f"### `harness {name}`"
        yield inspect.cleandoc(command.help)
        rows = [
            (f"`{each.opts[0]}`" if each.opts[0][0] == "-" else each.name.upper(), each.help or "")
            for each in command.params
        ]
        yield markdown_table(("Argument", "Meaning"), rows)


def _options(cls: type[BaseModel], groups: list[type[BaseModel]], only: Any = None) -> str:
    """A table of the options. Any group of options that it links to is added to `groups`."""

    def link(group: type[BaseModel]) -> str:
        if group not in groups:
            groups.append(group)
        return f"[{_title(group)}](#{_title(group).replace(' ', '-')})"

    rows = []
    for name, kind, default, text in options_of(cls, link, only):
        shown = f"`{default.removeprefix('default ')}`" if " " in default else default
        rows.append((f"`{name}`", kind, "" if shown == "optional" else shown, text))
    return markdown_table(("Option", "Type", "Default", "Meaning"), rows)


def _title(group: type[BaseModel]) -> str:
    words = "".join(f" {c.lower()}" if c.isupper() else c for c in group.__name__.strip("_"))
    return f"{words.strip()} options"


def _summary(cls: type[BaseModel]) -> str:
    return inspect.cleandoc(cls.__doc__ or "")


def markdown_table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = [header, ["---"] * len(header), *rows] if rows else []
    cells = ([" ".join(cell.replace("|", r"\|").split()) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
