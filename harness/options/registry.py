"""Finds plugins through entry points and local files, and imports them on demand."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import pluggy

from harness.base.errors import InputError, suggest
from harness.options import hooks

LOCAL_PREFIX = "harness_local_"


@dataclass(frozen=True)
class Offer:
    """One name that a distribution or a local file provides."""

    kind: str
    name: str
    target: Any
    origin: str


class Registry:
    """Every installed plugin, and those of the given files.

    A broken entry point or a contested name is listed in `problems`, and stops only the suites
    that need it.
    """

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self._offers: dict[tuple[str, str], list[Offer]] = defaultdict(list)
        self._broken: list[str] = []
        for point in sorted(entry_points(group="harness"), key=lambda point: point.value):
            origin = point.dist.name if point.dist else point.value
            try:
                self._add(point.load(), origin)
            except (Exception, SystemExit) as error:
                self._broken.append(
                    f"The plugin {point.value} of {origin} failed to load: {error!r}"
                )
        for file in files:
            try:
                self._add(_import_file(file), file.name)
            except (Exception, SystemExit) as error:
                raise InputError(f"{file}: the plugin file failed to load: {error!r}") from error

    def _add(self, module: object, origin: str) -> None:
        manager = pluggy.PluginManager("harness")
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        offers = [
            Offer(kind, name, target, origin)
            for kind in (*hooks.KINDS, "suite")
            for answer in getattr(manager.hook, f"harness_{kind}s")()
            for name, target in answer.items()
        ]
        if not offers:
            raise ValueError("it offers nothing; mark its hooks with @harness.hookimpl")
        for offer in offers:
            self._offers[offer.kind, offer.name].append(offer)

    @property
    def problems(self) -> list[str]:
        return self._broken + [_clash(same) for same in self._offers.values() if len(same) > 1]

    def offers(self, kind: str) -> list[Offer]:
        found = [o for same in self._offers.values() for o in same if o.kind == kind]
        return sorted(found, key=lambda offer: offer.name)

    def find(self, kind: str, name: str) -> Offer:
        same = self._offers.get((kind, name))
        if not same:
            hint = suggest(name, (offer.name for offer in self.offers(kind)))
            raise InputError(" ".join([f"No {kind} is named {name!r}.", hint, *self._broken]))
        if len(same) > 1:
            raise InputError(_clash(same))
        return same[0]

    def load(self, kind: str, name: str) -> Any:
        offer = self.find(kind, name)
        try:
            return resolve_name(offer.target) if isinstance(offer.target, str) else offer.target
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The {kind} {name!r} of {offer.origin} failed to import: {error!r}"
            ) from error


def _clash(same: list[Offer]) -> str:
    origins = " and ".join(offer.origin for offer in same)
    return f"The {same[0].kind} {same[0].name!r} is claimed by {origins}. Rename or remove one."


def _import_file(file: Path) -> ModuleType:
    # Compiled from source each time: bytecode is keyed by whole seconds and can miss an edit.
    source = file.read_bytes()
    module = ModuleType(f"{LOCAL_PREFIX}{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    with _beside(file):
        exec(compile(source, file, "exec"), module.__dict__)
    return module


@contextmanager
def _beside(file: Path) -> Iterator[None]:
    """Let a plugin file import the files beside it, as they are now and not as last imported."""

    def neighbours() -> dict[str, ModuleType]:
        loaded = ((path, sys.modules.get(path.stem)) for path in file.parent.glob("*.py"))
        return {p.stem: m for p, m in loaded if m and getattr(m, "__file__", None) == str(p)}

    before, path, bytecode = neighbours(), sys.path, sys.dont_write_bytecode
    sys.path, sys.dont_write_bytecode = [*path, str(file.parent)], True
    invalidate_caches()
    try:
        for name in before:
            del sys.modules[name]
        yield
    finally:
        sys.path, sys.dont_write_bytecode = path, bytecode
        sys.modules.update(before)
