"""The rules that plugins are held to, why each matters, and the trial that applies them."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar
from unittest import mock

import numpy as np
from pydantic import ValidationError

from harness.base.digests import digest
from harness.base.errors import InputError, suggest
from harness.options.origin import Origin
from harness.options.plugin import Plugin

P = TypeVar("P", bound=Plugin)
T = TypeVar("T")

RULES = {
    "shapes": "Results are matched to items, rows and targets by position, and must be finite.",
    "key": "The key decides when stored results are used again. Keep state in names that start "
    "with `_`, and give any other object among the options a `fingerprint()`.",
    "determinism": "Results are cached and published, so they must repeat. Seed every generator, "
    "keep nothing from call to call, and use `digest`: `hash` differs in every process.",
    "seeds": "Seeds are reported as independent draws, and a plugin that is not random has "
    "one cache entry for all of them.",
    "batching": "How work is divided is in no key, so it must change no number.",
    "documents": "A document is the unit of context. Whatever crosses from one to another carries "
    "held-out text into training rows, and changes with the rest of the dataset.",
    "reading": "The record states the reading, and the key leaves out what a model says it does "
    "not use. Follow the reading, refuse it in `check`, or set `uses_reading = False`.",
    "future": "A row that hears later sound predicts responses to what nobody has heard yet. Cut "
    "the sound at each row's time before resampling or scaling it, as `Audio.heard` does.",
    "test-rows": "Whatever learns from held-out rows makes scores too high, and nothing in the "
    "results would show it. Fit on `split.train` alone, means and scales included.",
    "inputs": "The same arrays serve every layer, fold and model. Work on a copy.",
    "signal": "The first score ranks models and picks layers, so features that know nothing "
    "must lose. A metric whose score is a loss says so with `FoldScores.lower_is_better`.",
    "architectures": "An init is compared across architectures. GPT-2 has no `Linear` module, so "
    "choose tensors by their shape, or refuse the network in `check`.",
    "protocol": "The record states the suite's changes to the protocol. Give each task the "
    "`protocol` that `tasks` receives, or refuse the change with `InputError`.",
    "folds": "Rows of one group share noise, which a model can learn if they fall on both sides.",
}


class ContractError(AssertionError):
    """A plugin broke the rule named `rule`."""

    def __init__(self, plugin: Plugin, rule: str, finding: str) -> None:
        super().__init__(
            f"The {plugin.kind} {plugin.use} breaks the rule {rule!r}: {finding}\n{RULES[rule]}"
        )
        self.rule = rule


def resolved(kind: type[P], given: Any) -> P:
    """The plugin that an entry means."""
    with Origin(f"The {kind.kind} to check", {}).at(()):
        return kind.model_validate(given)


@dataclass(frozen=True)
class Trial(Generic[P]):
    plugin: P
    skip: Collection[str]

    def require(self, holds: Any, rule: str, finding: str) -> None:
        if not holds and rule not in self.skip:
            raise ContractError(self.plugin, rule, finding)

    def same(self, first: Any, second: Any, rule: str, change: str) -> None:
        """`change` completes the sentence "It differs ..."."""
        found = difference(first, second)
        self.require(not found, rule, f"{found} {change}.")

    def array(self, values: Any, shape: tuple[int | None, ...], what: str) -> np.ndarray:
        """`values`, if they are finite numbers of this shape. `None` is any size but 0."""
        values = np.asarray(values)
        sizes = zip(values.shape, shape, strict=False)
        fits = values.ndim == len(shape) and all(n == m or (m is None and n) for n, m in sizes)
        wanted = str(shape).replace("None", "any")
        self.require(fits, "shapes", f"{what} has shape {values.shape}, not {wanted}.")
        finite = values.dtype.kind in "biuf" and np.isfinite(values).all()
        self.require(finite, "shapes", f"{what} has values that are not finite numbers.")
        return values

    def key(self, value: Any, where: str = "") -> str:
        try:
            return digest(value)
        except TypeError as error:
            self.require(False, "key", f"{where}{error}.")
            return ""

    def repeated(self, compute: Callable[[], T]) -> T:
        """The result of `compute`, which must come again, even where text hashes differently."""
        first = compute()
        modules = {sys.modules.get(cls.__module__) for cls in type(self.plugin).__mro__}
        with ExitStack() as stack:
            for module in modules:
                if module and module.__name__ != "builtins" and not hasattr(module, "hash"):
                    stack.enter_context(mock.patch.object(module, "hash", _salted, create=True))
            second = compute()
        self.same(first, second, "determinism", "from one call to the next")
        return first

    def seeded(self, random: bool, flag: str, first: Any, second: Any) -> None:
        """Given the results for two seeds, and what the plugin says of them through `flag`."""
        if random:
            finding = f"{flag} is true, but two seeds give one result."
            self.require(difference(first, second), "seeds", finding)
        else:
            self.same(first, second, "seeds", f"with the seed, though {flag} is false")

    def rebatched(self) -> Iterator[tuple[P, str]]:
        """The plugin with each whole-number option that is left out of its key made 1."""
        plugin = self.plugin
        for name in sorted(plugin.unkeyed):
            if type(value := getattr(plugin, name, None)) is int:
                try:
                    changed = {name: 1 if value != 1 else 2}
                    other = plugin.configured(plugin.use, dict(plugin) | changed)
                except ValidationError:
                    continue
                yield other, f"with `{name}: {changed[name]}`, which is `unkeyed`"


@contextmanager
def trial_of(plugin: P, skip: Collection[str], *, keyed: bool = True) -> Iterator[Trial[P]]:
    """A trial, with the rules that hold for every kind."""
    skip = [skip] if isinstance(skip, str) else skip
    for name in set(skip) - set(RULES):
        raise InputError(f"There is no rule {name!r} to skip. {suggest(name, RULES)}")
    trial = Trial(plugin, skip)
    before = keyed and trial.key(plugin)
    try:
        yield trial
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise ContractError(plugin, "inputs", "it writes to an array that it is given.") from error
    if keyed:
        trial.require(trial.key(plugin) == before, "key", "its key changes once it has been used.")


@contextmanager
def empty_cache() -> Iterator[None]:
    """Makes a plugin that caches its work do it again."""
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, HARNESS_CACHE_DIR=folder),
    ):
        yield


def read_only(values: np.ndarray) -> np.ndarray:
    view = values.view()
    view.flags.writeable = False
    return view


def difference(first: Any, second: Any, what: str = "the result") -> str:
    """How two arrays, or mappings of them, differ beyond float32 rounding; empty if they do not."""
    if isinstance(first, Mapping):
        if first.keys() != second.keys():
            return f"the names {list(first)} become {list(second)}"
        return next(filter(None, (difference(first[k], second[k], k) for k in first)), "")
    a, b = np.asarray(first), np.asarray(second)
    if a.shape != b.shape:
        return f"the shape of {what} goes from {a.shape} to {b.shape}"
    if a.dtype.kind not in "biuf" or b.dtype.kind not in "biuf":
        return "" if np.array_equal(a, b) else f"{what} changes"
    gap = np.abs(a.astype(float) - b).max(initial=0)
    within = gap <= 1e-4 * np.abs(a.astype(float)).max(initial=0) + 1e-12
    return "" if within else f"{what} changes by up to {gap:.2g}"


def _salted(value: Any) -> int:
    return hash((value, "salt")) if isinstance(value, str | bytes) else hash(value)
