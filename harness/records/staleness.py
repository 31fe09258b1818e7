"""Why a stored record no longer serves."""

from collections.abc import Mapping

from harness.base.errors import listing
from harness.base.versions import core_versions
from harness.options.plugin import current_scope, declared_versions
from harness.records.format import CellInfo

FIRST_RELEASE = "it was scored by the first release, whose keys held source code and not versions"


def why_stale(old: CellInfo, new: CellInfo) -> str:
    """What differs between a cell's record and the cell as it is now, as a clause."""
    if not old.versions:
        return FIRST_RELEASE
    if other := _other_versions(old.versions, new.versions):
        return other
    changed = [name for name, part in new.parts.items() if old.parts.get(name) != part]
    # A plugin's source is within its other parts, which would then only repeat it.
    edited = [name for name in changed if name.startswith("source of") and name in old.parts]
    return f"the {listing(edited or changed) or 'entry or protocol'} changed"


def why_outdated(record: CellInfo) -> str:
    """Which installed versions are newer than the record's, as a clause. Empty if none is.

    This needs no suite, model or data. A plugin that is not installed cannot be compared.
    """
    if not record.versions:
        return FIRST_RELEASE
    registry, installed = current_scope().registry, core_versions()
    for kind, _, use in (name.partition(" ") for name in record.versions):
        if use in (offer.name for offer in registry.offers(kind)):
            installed |= declared_versions(registry.load(kind, use), use)
    newer = {name: n for name, n in installed.items() if n > record.versions.get(name, 1)}
    return _other_versions(record.versions, newer)


def _other_versions(old: Mapping[str, int], new: Mapping[str, int]) -> str:
    """A base is listed, as `model hf (Pretrained)`, only once its version has passed 1."""
    return listing(
        f"{name} went from version {old.get(name, 1)} to {version}"
        for name, version in new.items()
        if name.partition(" (")[0] in old and old.get(name, 1) != version
    )
