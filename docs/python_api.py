"""Prints docs/python-api.md, from the signatures and docstrings of the public names."""

import ast
import inspect
import pkgutil
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from harness.cli.reference import markdown_table
from harness.data.protocol import Protocol
from harness.options.plugin import Options, Plugin
from harness.testing.rules import RULES

_OPENING = """# Python API

Generated from the code by `make reference`. [From Python](python.md) and
[Writing a plugin](plugins.md) show these names in use.

They keep working in later releases, as do the hooks, all that the [reference](reference.md) lists,
and the columns of the [result files](result-files.md). `harness.api` and `harness.solvers` hold
further names, which the built-in plugins use. Those that the first release had keep working too,
but a new plugin should not need them. Everything else is internal."""

# Classes that users get but never import, each with its members that are public.
RETURNED = {
    "Results": (
        "harness.report.opening:OpenResults",
        "scores leaderboard fold_scores gain tracking quality compare changes failed misses cells",
    ),
    "Cell": (
        "harness.analysis.cells:CellResult",
        "model seed benchmark status record arrays table",
    ),
    "Changes": (
        "harness.report.changes.page:ChangesPage",
        "voxels participants regions curves examples prevalence warnings notes save",
    ),
    "Encoder": (
        "harness.encoders.encoder:Encoder",
        "scores notes layer targets predict stream drivers weights save",
    ),
    "Prepared": ("harness.interactive.prepared:Prepared", "score curve callback"),
    "RidgeFit": ("harness.ridge:RidgeFit", "predictions alphas inner_r2"),
}
# The part of `harness.api` that authors need.
FOR_AUTHORS = {
    "Bases of plugins": "Benchmark Model Learner Init Selection Projection Feature SoundFeature "
    "Metric Readout Scorer Decoder Options Added hookimpl",
    "What plugins take and give": "Context Request FitRequest Network Units Split Fit Prediction "
    "FoldScores Fitted Finding DataCard",
    "Tasks": "Task Stimuli Document Item Audio Targets Trials Timeline Fold",
    "Protocols": "Protocol Reading FoldPlan Aggregation blocked_v2",
    "Files": "Download Source TableFormat digest",
}
# These have no docstring of their own.
_VALUES = {
    "hookimpl": "The decorator that marks a function as a hook, such as `harness_models`.",
    "Added": "Wraps the type of an option that a later release adds, as in `Added[int]`. While the "
    "option is at its default it stays out of keys, so that earlier results remain current.",
}

_AUTHORS_NAMES = " ".join(FOR_AUTHORS.values()).split()
_OF_PLUGINS = "version citation unkeyed trusting use fetch"
# Members that only the core calls.
_INTERNAL = (
    "check_timing output_among reported_alone screened fingerprint moved seen fit_changed "
    "overridden changed"
).split()


def python_api() -> str:
    parts = [_OPENING, "## Running and scoring", *_names("harness"), "## What those return"]
    for title, (target, members) in RETURNED.items():
        parts += [f"### {title}", *_class(pkgutil.resolve_name(target), members.split())]
    parts += ["## Figures", *_module("harness.plots")]
    parts += ["## What every plugin has", *_class(Plugin, _OF_PLUGINS.split())]
    for title, names in FOR_AUTHORS.items():
        parts += [f"## {title}", *_names("harness.api", names.split())]
    parts += ["## Recordings and word features", *_names("harness_plugins.bases")]
    parts += ["## Contract checks", *_module("harness.testing"), "### The rules"]
    parts += [markdown_table(("Rule", "Why"), [(f"`{name}`", why) for name, why in RULES.items()])]
    return "\n\n".join(filter(None, parts)) + "\n"


def _module(module: str) -> Iterator[str]:
    yield (pkgutil.resolve_name(module).__doc__ or "").partition("\n\n")[2].strip()
    yield from _names(module)


def _names(module: str, names: Sequence[str] = ()) -> Iterator[str]:
    for name in names or sorted(pkgutil.resolve_name(module).__all__, key=str.lower):
        if inspect.ismodule(value := pkgutil.resolve_name(f"{module}:{name}")):
            continue
        yield f"### `{module}.{name}`"
        if name in _VALUES:
            yield _VALUES[name]
        elif inspect.isclass(value):
            yield from _class(value)
        else:
            yield from _function(_source(value))


def _function(node: ast.FunctionDef) -> Iterator[str]:
    """The signature, the docstring, and a table of the parameters under its `Args:`."""
    text, _, arguments = (ast.get_docstring(node) or "").partition("\nArgs:\n")
    yield f"`{_signature(node)}`"
    yield text.strip()
    entries = re.split(r"^(\w+): ", textwrap.dedent(arguments), flags=re.MULTILINE)[1:]
    rows = [(f"`{name}`", text) for name, text in zip(entries[::2], entries[1::2], strict=True)]
    yield markdown_table(("Parameter", "Meaning"), rows)


def _class(cls: type, public: Sequence[str] = ()) -> Iterator[str]:
    """The docstring, and the members that are `public`. By default, those are its fields and its
    documented methods, less those of a base that has its own entry."""
    yield ast.get_docstring(_source(cls)) or ""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("harness")]
    listed = [base for base in ours[1:] if base is Plugin or base.__name__ in _AUTHORS_NAMES]
    if listed and listed[0] is not Options:
        yield f"It also has the members of `{listed[0].__name__}`."
    own = [base for base in reversed(ours) if not any(issubclass(each, base) for each in listed)]
    members = {name: (node, text) for base in own for name, node, text in _members(base)}
    if issubclass(cls, Options) and cls is not Protocol:
        options = [name for name in cls.model_fields if members.pop(name, None)]
        names = ", ".join(f"`{name}`" for name in options)
        yield f"Its options, which the [reference](reference.md) explains: {names}." * bool(names)
    rows, long = [], []
    for name in public or (name for name in members if name[0] != "_" and name not in _INTERNAL):
        node, text = members[name]
        if isinstance(node, ast.AnnAssign):
            rows.append((f"`{name}: {_type(node.annotation)}{_default(node.value)}`", text))
        elif "\nArgs:\n" in text:
            long += [f"#### `{name}`", *_function(node)]
        elif text or public:
            rows.append((f"`{_signature(node)}`", text))
    yield markdown_table(("Member", "Meaning"), rows)
    yield from long


def _members(cls: type) -> Iterator[tuple[str, ast.FunctionDef | ast.AnnAssign, str]]:
    """Each method with its docstring, and each field with the string under it."""
    for node, below in pairwise([*_source(cls).body, None]):
        if isinstance(node, ast.FunctionDef):
            yield node.name, node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.AnnAssign):
            text = ast.literal_eval(below.value) if isinstance(below, ast.Expr) else ""
            yield ast.unparse(node.target), node, text


@cache
def _source(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _type(annotation: ast.expr | None) -> str:
    """As it is written, but with the names that this page gives to what is returned."""
    text = ast.unparse(annotation) if annotation else "Any"
    for title, (target, _) in RETURNED.items():
        text = text.replace(target.partition(":")[2], title)
    return text


def _default(value: ast.expr | None) -> str:
    if isinstance(value, ast.Call | ast.Lambda):
        return " = ..."
    return f" = {ast.unparse(value)}" if value else ""


def _signature(node: ast.FunctionDef) -> str:
    if any("property" in ast.unparse(each) for each in node.decorator_list):
        return f"{node.name}: {_type(node.returns)}"
    parameters = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args))
    return f"{node.name}({re.sub(r'(?<=[^ =])=', ' = ', parameters)}) -> {_type(node.returns)}"


if __name__ == "__main__":
    sys.stdout.buffer.write(python_api().encode())
