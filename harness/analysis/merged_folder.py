"""Writes merged records as a folder that stands on its own, whole or compact."""

import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness.analysis.merging import Merged
from harness.analysis.out_folder import differences
from harness.base.errors import InputError
from harness.base.locations import replacing
from harness.records.folder import (
    ResultFolder,
    StoredRecord,
    is_record_file,
    read_record,
    record_stem,
)
from harness.records.format import Record, ScoreRow, record_text
from harness.records.group_scores import NEEDED_ARRAYS


def _files(merged: Merged, compact: bool) -> Iterator[tuple[str, bytes]]:
    """Each file of the merged folder by its path: the records, and last the list of cells."""
    records = [stored for stored in merged.records if stored is not None]
    stems = Counter(record_stem(stored.record) for stored in records)
    for stored in records:
        record, arrays = stored.record, b""
        if compact and not record.compact:
            record, arrays = _compacted(stored)
        elif record.arrays_sha256 is not None:
            arrays = stored.path.with_suffix(".npz").read_bytes()
        stem = record_stem(record)
        stem += f".{record.key[:8]}" * (stems[stem] > 1)
        if arrays:
            yield f"records/{stem}.npz", arrays
        yield f"records/{stem}.json", record_text(record).encode()
    manifest = merged.manifest.model_copy(update={"compact": compact})
    yield "manifest.json", manifest.model_dump_json(indent=1).encode()


def _compacted(stored: StoredRecord) -> tuple[Record, bytes]:
    """Just what the rankings and their figures need: nothing by voxel or row, of each subject
    only the chosen layer, and of each region's other layers only the headline."""
    record = stored.record
    tested = {"unique_r2", "partial_r", *(detail.metric for detail in record.targets.values())}
    arrays: dict[str, Any] = stored.arrays(only=f"{NEEDED_ARRAYS}|tables/")
    for name in list(arrays):
        by_metric = re.fullmatch(r"\w+/(?:group_scores|weights)/(.*)", name)
        if by_metric and by_metric[1] not in tested:
            del arrays[name]
        elif by_metric and "/weights/" in name:  # Tests ask only whether a metric has any.
            arrays[name] = arrays[name][:, :0]

    def is_kept(row: ScoreRow) -> bool:
        own = record.targets.get(row.target)
        if row.layer == "best" or own is None or "all" not in record.targets:
            return True
        return not own.subject and (not own.region or row.metric == own.metric)

    scores = list(filter(is_kept, record.scores))
    buffer = io.BytesIO()
    if arrays:
        np.savez_compressed(buffer, **arrays)
    sha256 = hashlib.sha256(buffer.getvalue()).hexdigest() if arrays else None
    changes = {"compact": True, "scores": scores, "arrays_sha256": sha256}
    return record.model_copy(update=changes), buffer.getvalue()


def is_compact(out: Path, *, asked: bool) -> bool:
    """A compact folder stays so, and one that holds whole records never becomes so."""
    (folder := ResultFolder(out)).check()
    if manifest := folder.manifest():
        already = manifest.compact
    else:  # Its writing may have been cut short.
        already = asked and all(read_record(file).record.compact for file in folder.files())
    if asked and not already:
        raise InputError(
            f"{out} holds whole records, which --compact would cut down. Give --out a new folder."
        )
    return already


def write_merged(merged: Merged, out: Path, *, compact: bool) -> None:
    """As after a run, other records there are kept but not shown. A compact folder drops them."""
    written = set()
    for path, content in _files(merged, compact):
        written.add(file := out / path)
        if not file.is_file() or file.read_bytes() != content:
            with replacing(file) as scratch:
                scratch.write_bytes(content)
    for file in _others(out, written) if compact else ():
        file.unlink()


def merged_differences(merged: Merged, out: Path, *, compact: bool) -> list[str]:
    """What `write_merged` would change, as lines to print."""
    if not compact:  # Whole records may be too many to hold at once.
        return list(differences(out, _files(merged, compact)))
    files = list(_files(merged, compact))
    others = _others(out, {out / path for path, _ in files})
    return [*differences(out, files), *(f"{file} is left over." for file in others)]


def _others(out: Path, wanted: set[Path]) -> list[Path]:
    return sorted(filter(is_record_file, set(out.glob("records/*")) - wanted))
