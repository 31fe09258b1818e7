"""The examples whose error differs most between two models, and the features that they have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.analysis.changes.participants import Seeds, parcels_of, task_arrays
from harness.records.pairs import Pair, matching

DRAWS = 1000


@dataclass(frozen=True, eq=False)
class Examples:
    table: pd.DataFrame
    """One row per example, in the order in which they were held out."""
    features: pd.DataFrame
    """For the same examples, each feature's sum over their items."""
    notes: Sequence[str]


def changed_examples(sides: Sequence[Seeds], pair: Pair) -> Examples | None:
    """`None` where the metric made no predictions, or no subject has the regions."""
    cells = [cell for seeds in sides for cell in seeds]
    subjects, regions = zip(*parcels_of(cells[0]), strict=True)
    wanted = matching("subject", pair.subjects, subjects), matching("region", pair.regions, regions)
    # What is kept of the examples is no part of a benchmark's identity, so records may differ.
    source = next((c for c in cells if task_arrays(c, 0, "row_items")), cells[0])
    frames, squares, features, notes = [], [], [], []
    for task in range(len(source.record.benchmark.tasks)):
        own = task_arrays(source, task, "row", "feature_", "parcels", "target_parcels")
        chosen = np.isin(own["parcels"][:, 0], wanted[0]) & np.isin(own["parcels"][:, 1], wanted[1])
        if "row_errors" not in own or not chosen.any():
            continue
        voxels = np.bincount(own["target_parcels"]) * chosen  # Errors are kept as parcels' means.
        errors = (task_arrays(cell, task, "row_errors")["row_errors"] for cell in cells)
        squares.append(np.array([each.astype(float) @ voxels for each in errors]).T)
        facts = {"example": "rows", "fold": "row_folds", "items": "row_items", "text": "row_texts"}
        frame = pd.DataFrame({name: own[key] for name, key in facts.items() if key in own})
        features.append(
            pd.DataFrame(own.get("row_features"), frame.index, own.get("feature_names"))
        )
        # Subjects of several tasks share an example if it has the same name and content.
        content = pd.concat([frame.drop(columns="fold"), features[-1]], axis=1, ignore_index=True)
        frame["key"] = pd.util.hash_pandas_object(content, index=False)
        frames.append(frame.assign(turn=frame.groupby("key").cumcount()))
        notes += own.get("feature_notes", np.array([])).tolist()
    if not frames:
        return None
    rows = pd.concat(frames, ignore_index=True)
    totals = pd.DataFrame(np.vstack(squares)).groupby([rows["key"], rows["turn"]]).sum()
    a, b = np.split(np.sqrt(totals.to_numpy()), [len(sides[0])], axis=1)
    if [cell.seed for cell in sides[0]] != [cell.seed for cell in sides[1]]:
        a, b = a.mean(axis=1, keepdims=True), b.mean(axis=1, keepdims=True)
    measures = {"distance_a": a, "distance_b": b, "change": (a - b) / np.where(b > 0, b, np.nan)}
    means = pd.DataFrame({name: x.mean(axis=1) for name, x in measures.items()}, totals.index)
    table = rows.drop_duplicates("key").join(means.groupby("key").mean(), on="key")
    # An example that B predicts exactly has no ratio, and has changed if A does not.
    from_nothing = table["change"].isna() & (table["distance_a"] > table["distance_b"])
    table["changed"] = (table["change"].abs() >= pair.threshold) | from_nothing
    return Examples(
        table.drop(columns=["key", "turn"]),
        pd.concat(features, ignore_index=True).loc[table.index].fillna(0),
        list(dict.fromkeys(notes)),
    )


def prevalence(examples: Examples, block: int) -> pd.DataFrame:
    """Each feature's mean per item among the changed examples and the rest, with its bootstrap."""
    table, names = examples.table, examples.features.columns
    if names.empty:
        return pd.DataFrame()
    blocks = [table["fold"], table.groupby("fold").cumcount() // block]
    sums = pd.concat([table["items"], examples.features.astype(float)], axis=1)
    parts = []
    for name, members in (("changed", table["changed"]), ("unchanged", ~table["changed"])):
        totals = sums[members & (table["items"] > 0)].groupby(blocks).sum().to_numpy()
        if (count := len(totals)) == 0:
            return pd.DataFrame()
        random = np.random.RandomState(0)  # The legacy stream never changes, so nor do reports.
        drawn = np.array(
            [totals[random.randint(count, size=count)].sum(axis=0) for _ in range(DRAWS)]
        )
        shares = drawn[:, 1:] / drawn[:, :1]
        columns = {
            "prevalence": totals[:, 1:].sum(axis=0) / totals[:, 0].sum(),
            "bootstrap_mean": shares.mean(axis=0),
            "bootstrap_sd": shares.std(axis=0) if count > 1 else np.nan,
        }
        size = {"examples": members.sum(), "blocks": count}
        parts.append(pd.DataFrame({"feature": names, "set": name, **size, **columns}))
    return pd.concat(parts).sort_values(["feature", "set"], ignore_index=True)
