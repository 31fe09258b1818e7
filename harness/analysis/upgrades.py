"""Recognises one model or benchmark in records from before and after an upgrade.

Its key differs between them, since a key holds versions and, in the first release, source code.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any

from harness.records.format import Record

Renewed = dict[tuple[str, str], str]
"""By an entry's name and earlier key, the key of the same entry in the latest records."""


def renewed_models(records: Iterable[Record]) -> Renewed:
    """Models with the same options and weights, of which one has earlier versions."""

    def same(old: Record, new: Record) -> bool:
        (before, earlier), (after, later) = _settings(old), _settings(new)
        files = [name for name in old.provenance.keys() & new.provenance.keys() if "sha256" in name]
        weights = all(old.provenance[name] == new.provenance[name] for name in files)
        return before == after and weights and earlier < later

    return _renewed(records, "model", same)


def renewed_benchmarks(records: Iterable[Record]) -> Renewed:
    """A benchmark's key holds across releases, but for two things that the first put in it: a
    control's source code, and made-up responses where a task has none."""

    def given(record: Record) -> list[Any]:
        info, protocol = record.benchmark, record.benchmark.tasks[0].protocol
        changes = {part: (protocol | protocol["reading"]).get(part) for part in info.overrides}
        facts = info.version, info.options, info.protocol, info.sources
        return [info.use, *facts, changes, info.controls]

    def same(old: Record, new: Record) -> bool:
        controls = [control for step in new.benchmark.controls.values() for control in step]
        exempt = any("seed" in each or "checkpoint" in each["options"] for each in controls)
        exempt |= new.benchmark.domain == "text"
        return exempt and bool(new.versions) and not old.versions and given(old) == given(new)

    return _renewed(records, "benchmark", same)


def _renewed(records: Iterable[Record], kind: str, same: Callable[..., bool]) -> Renewed:
    by_name: dict[str, dict[str, Record]] = {}
    for record in sorted(records, key=lambda each: len(each.provenance)):  # The fullest stays.
        entry = getattr(record, kind)
        by_name.setdefault(entry.name, {})[entry.key] = record
    return {
        (name, key): getattr(new, kind).key
        for name, entries in by_name.items()
        for key, old in entries.items()
        for new in sorted(entries.values(), key=lambda each: _settings(each)[1])  # The latest wins.
        if new is not old and same(old, new)
    }


def _settings(record: Record) -> tuple[Any, int]:
    """What the suite said of the model, and a number that rises with any of its versions."""
    uses = {""}  # That of the core's versions.

    def unversioned(part: dict[str, Any]) -> dict[str, Any]:
        uses.add(str(part.get("use", "")))
        return part | {"version": None}

    text = record.model.model_dump_json(include={"use", "options", "layers", "reading", "entry"})
    settings = json.loads(text, object_hook=unversioned)
    own = [n for name, n in record.versions.items() if (name + " ").split(" ")[1] in uses]
    return settings, sum(own)
