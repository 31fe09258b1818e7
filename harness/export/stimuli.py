"""A benchmark's items and folds as files, to compute activations from elsewhere."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from harness.base.file_names import file_stem
from harness.base.ownership import OwnedFolder, begins_with
from harness.data.stimuli import Stimuli
from harness.data.task import Task
from harness.plan.cells import blaming, tasks_of
from harness.report.pages.escape import csv_text
from harness.suite.loading import Suite

_COLUMNS = ["id", "document", "text", "onset", "offset"]


def item_table(stimuli: Stimuli) -> pd.DataFrame:
    rows = [
        (item.id, document.id, text, item.onset, item.offset)
        for document in stimuli.documents
        for item, text in zip(document.items, document.parts, strict=True)
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.astype({"onset": float, "offset": float})


def write_stimuli(suite: Suite, folder: Path) -> list[str]:
    """Gives a line on each benchmark. No model is opened, so its files need not exist yet."""
    files: dict[str, str] = {}
    lines = []
    with suite.scope.entered():
        for entry in suite.benchmarks:
            with blaming(suite, entry):
                tasks = tasks_of(entry)
            items = pd.concat([item_table(task.stimuli) for task in tasks]).drop_duplicates()
            stem = file_stem(entry.name)
            exact = json.dumps({"tasks": [*map(_exact, tasks)]}, ensure_ascii=False, indent=1)
            files |= {f"{stem}.csv": csv_text(items), f"{stem}.json": exact}
            files[f"{stem}.folds.csv"] = csv_text(_folds(tasks))
            simulated = "simulated " if any(task.simulated for task in tasks) else ""
            lines.append(f"{entry.name}: {len(items):,} {simulated}items in {folder / stem}.csv.")
            if files[f"{stem}.csv"] != items.to_csv(index=False, lineterminator="\n"):
                lines.append(
                    "  There, an apostrophe stands before text that a spreadsheet would run. "
                    f"{stem}.json has the exact text."
                )
    OwnedFolder(folder, _is_export).write({name: text.encode() for name, text in files.items()})
    return lines


def _is_export(file: Path) -> bool:
    """The first release kept no ledger. Its three files are known by agreeing with each other."""
    stem = file.name.split(".")[0]
    with suppress(OSError, ValueError, KeyError, TypeError):
        tasks = json.loads(file.with_name(f"{stem}.json").read_bytes())["tasks"]
        documents = [document for task in tasks for document in task["documents"]]
        if file.name != f"{stem}.csv":
            return file.suffix == ".json" or begins_with(file, "task,row,group,fold0")
        texts = {
            d["text"][i["start"] : i["end"]].lstrip("'") for d in documents for i in d["items"]
        }
        table = pd.read_csv(file, dtype=str, keep_default_na=False)
        return list(table) == _COLUMNS and set(table["text"].str.lstrip("'")) == texts
    return False


def _folds(tasks: Sequence[Task]) -> pd.DataFrame:
    """Each row's part in each fold: `train`, `test` or none."""
    tables = []
    for task in tasks:
        columns = {"task": task.name, "row": task.rows, "group": task.groups}
        for index, fold in enumerate(task.folds):
            parts = dict.fromkeys(fold.train, "train") | dict.fromkeys(fold.test, "test")
            columns[f"fold{index}"] = [parts.get(row, "") for row in task.rows]
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def _exact(task: Task) -> dict[str, Any]:
    return {
        "name": task.name,
        "documents": [asdict(document) for document in task.stimuli.documents],
        "rows": list(task.rows),
        "groups": [str(group) for group in task.groups],
        "folds": [asdict(fold) for fold in task.folds],
    }
