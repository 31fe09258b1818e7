"""The protocol `regression`, for responses to single words. docs/reading.md has the method."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.api import (
    Aggregation,
    Exclusion,
    FoldPlan,
    InputError,
    Protocol,
    Reading,
    Stimuli,
    Targets,
    Task,
    Trials,
)

BASELINE = "char_count", "wordfreq", "position", "sentence_final", "punctuation", "token_count"
REGRESSION = Protocol(
    name="regression",
    reading=Reading().changed(
        {
            "start_token": True,
            "word_boundary": True,
            "default_window": 1000,
            "bidirectional_context": {"words": 32},
        }
    ),
    folds=FoldPlan(inner=3),
    metric="regression",
    aggregation=Aggregation(overall=False),
    controls=[{"use": name} for name in BASELINE],
    missing="skip",
    predictor="surprisal",
    spillover=2,
)


def regression_task(
    stimuli: Stimuli,
    items: np.ndarray,
    measures: Mapping[str, np.ndarray],
    protocol: Protocol,
    *,
    subjects: Sequence[str] | None = None,
    places: Sequence[str] = (),
    groups: Sequence[str] = (),
    notes: Sequence[str] = (),
    **facts: Any,
) -> Task:
    """From observations in any order: each one's item (its position in `stimuli`), its value under
    each measure, its subject and its place in the file. `groups` has an entry for each item."""
    values = pd.DataFrame(measures).replace([-np.inf, np.inf], np.nan)
    ranks = np.concatenate([np.arange(len(document.items)) for document in stimuli.documents])
    seen = values.notna().any(axis=1).to_numpy()
    kept = np.flatnonzero(seen & (ranks[items] >= protocol.spillover))
    if len(kept) == 0:
        raise InputError(
            f"No response has {protocol.spillover} items before it in its document, as `spillover` "
            "needs. Name the column of sentences or stories under `group`, or set `spillover: 0`."
        )
    if early := len(set(items[seen])) - len(set(items[kept])):
        note = f"{early:,} words begin a document and lack spillover, so are not scored."
        why = "too near the start of a text to have all the earlier words that spillover needs"
        notes = [*notes, Exclusion(note, early, "word", why)]
    if unread := len(stimuli) - len(set(items[seen])):
        note = f"{unread:,} of {len(stimuli):,} words have no response, and are context only."
        notes = [*notes, Exclusion(note, unread, "word", "with no response")]
    owners = np.asarray(subjects if subjects is not None else [""] * len(items), dtype=str)
    kept = kept[np.lexsort([owners[kept], items[kept]])]
    scored, rows = np.unique(items[kept], return_inverse=True)
    values, places = values.iloc[kept], [places[row] for row in kept.tolist()] if places else ()
    trials = Trials(
        rows=rows,
        subjects=owners[kept],
        values={name: values[name].to_numpy() for name in measures},
        places=places,
    )
    if len(measures) == 1:  # Measures of different kinds have no mean.
        aggregation = protocol.aggregation.model_copy(update={"overall": True})
        protocol = protocol.model_copy(update={"aggregation": aggregation})
    targets = Targets(values.groupby(rows).mean().to_numpy(), list(measures))
    return Task(
        stimuli=stimuli,
        rows=[stimuli.ids[item] for item in scored],
        places=places if subjects is None else (),
        groups=[groups[item] for item in scored] if groups else (),
        targets=targets.labelled({"measure": list(measures)}),
        trials=None if subjects is None else trials,
        protocol=protocol,
        notes=notes,
        **facts,
    )
