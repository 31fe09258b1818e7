"""The table behind a regression, for users who fit their own models to it."""

import numpy as np
import pandas as pd

from harness.export.stimuli import item_table
from harness.scoring.strategies import Job


def design_table(job: Job) -> pd.DataFrame:
    """A row for each trial that was scored: its word, responses, controls and surprisal."""
    task, trials = job.task, job.task.trials
    rows = trials.rows if trials else np.arange(len(task.rows))
    items = item_table(task.stimuli).set_index("id", drop=False).loc[list(task.rows)].iloc[rows]
    fold = np.full(len(task.rows), pd.NA, object)
    for split in task.splits:
        fold[split.test] = split.index
    columns = {"subject": trials.subjects} if trials else {}
    columns |= {name: items[name].to_numpy() for name in ("document", "id", "text")}
    columns |= {"group": np.asarray(task.groups)[rows], "fold": fold[rows]}

    values = np.asarray(task.targets.values[:, :], float)
    values = values if task.targets.origin is None else values + task.targets.origin
    for name, column in zip(task.targets.ids, values.T, strict=True):
        columns[_unused(name, columns)] = trials.values[name] if trials else column
    for name, column in job.controls.named().items():
        columns[_unused(name, columns)] = column[rows]
    return pd.DataFrame(columns)


def _unused(name: str, taken: dict) -> str:
    return _unused(f"{name}_", taken) if name in (*taken, "model", "seed", "simulated") else name
