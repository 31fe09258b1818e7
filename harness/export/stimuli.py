"""A benchmark's items and folds as files, to compute activations from elsewhere."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from harness.base.file_names import file_stem
from harness.base.locations import write_text
from harness.data.stimuli import Stimuli
from harness.data.task import Task
from harness.plan.cells import blaming
from harness.report.pages.escape import csv_text
from harness.suite.loading import Suite


def item_table(stimuli: Stimuli) -> pd.DataFrame:
    rows = [
        (item.id, document.id, text, item.onset, item.offset)
        for document in stimuli.documents
        for item, text in zip(document.items, document.parts, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["id", "document", "text", "onset", "offset"])
    return table.astype({"onset": float, "offset": float})


def write_stimuli(suite: Suite, folder: Path) -> Iterator[str]:
    """Gives a line on each benchmark. No model is opened, so its files need not exist yet."""
    with suite.scope.entered():
        for entry in suite.benchmarks:
            with blaming(suite, entry):
                tasks = entry.plugin.tasks(entry.protocol)
            items = pd.concat([item_table(task.stimuli) for task in tasks]).drop_duplicates()
            stem = file_stem(entry.name)
            write_text(path := folder / f"{stem}.csv", text := csv_text(items))
            write_text(folder / f"{stem}.folds.csv", csv_text(_folds(tasks)))
            exact = json.dumps({"tasks": [*map(_exact, tasks)]}, ensure_ascii=False, indent=1)
            write_text(folder / f"{stem}.json", exact)
            simulated = "simulated " if any(task.simulated for task in tasks) else ""
            yield f"{entry.name}: {len(items):,} {simulated}items in {path}."
            if text != items.to_csv(index=False, lineterminator="\n"):
                yield (
                    "  There, an apostrophe stands before text that a spreadsheet would run. "
                    f"{stem}.json has the exact text."
                )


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
