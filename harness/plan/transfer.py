"""`train_on`: joins two benchmarks' tasks into one, whose single fold trains on the first and tests
on the second. Whatever works on a task then works across datasets."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.base.errors import InputError, listing, suggest
from harness.base.findings import Exclusion
from harness.data import overlap
from harness.data.folds import Fold, FoldApart
from harness.data.protocol import MEASURED, Protocol
from harness.data.reading import Reading
from harness.data.stimuli import Document, Stimuli
from harness.data.targets import Targets
from harness.data.task import Task, Timeline
from harness.suite.keys import TrainOn

ALL = "all"
_SAMPLING = "tr", "resample", "delays", "step"


@dataclass(frozen=True, eq=False)
class _BothRows:
    """Turns the items of both tasks into their rows, each by its own transform."""

    source: Task
    tested: Task

    def __call__(self, items: np.ndarray, /) -> np.ndarray:
        cut = len(self.source.stimuli)
        return np.vstack([self.source.features(items[:cut]), self.tested.features(items[cut:])])


def trained_on(sources: Sequence[Task], tested: Task, how: TrainOn) -> Task:
    source, name = _only(sources, tested, how.benchmark), how.benchmark
    if source.protocol.missing == "auto":  # Its targets are averaged, which any gap allows.
        source = replace(source, protocol=source.protocol.model_copy(update={"missing": "skip"}))
    source = source.screened()

    def there(ids: Sequence[str]) -> list[str]:
        return [f"{name}/{each}" for each in ids]

    usable, notes = _unshared(source, tested, name)
    training = set(there(np.asarray(source.rows)[usable]))

    def within(ids: Sequence[str]) -> tuple[str, ...]:
        return tuple(each for each in there(ids) if each in training)

    inner = [Fold(within(fold.train), within(fold.test)) for fold in source.folds]
    if not (inner := [fold for fold in inner if len(fold.train) > 1 and len(fold.test) > 2]):
        raise InputError(f"{notes[-1]} Too few are left. Train on a benchmark with other text.")
    targets, unmatched = _joined_targets(source, tested, how)
    facts = {"train_on": {"name": name, "training": len(training), "tested": len(tested.rows)}}
    timeline = None
    if source.timeline and tested.timeline:
        runs = [*there(source.timeline.runs), *tested.timeline.runs]
        timeline = Timeline(runs, np.concatenate([source.timeline.times, tested.timeline.times]))
    return Task(
        stimuli=_joined_stimuli(source.stimuli, tested.stimuli, name),
        targets=targets,
        protocol=_protocol(source.protocol, tested.protocol, name).model_copy(
            update={"settings": facts}
        ),
        name=tested.name,
        rows=[*there(source.rows), *tested.rows],
        to_rows=_BothRows(source, tested) if source.to_rows or tested.to_rows else None,
        timeline=timeline,
        preparation=tested.preparation,
        groups=[*there(source.groups), *tested.groups],
        folds=[FoldApart(within(source.rows), tuple(tested.rows), tuple(inner))],
        domain=tested.domain,
        sources=[*source.sources, *tested.sources],
        simulated=source.simulated or tested.simulated,
        notes=[*tested.notes, *notes, *unmatched],
    )


def _only(sources: Sequence[Task], tested: Task, name: str) -> Task:
    if len(sources) > 1:
        raise InputError(
            f"`train_on` needs one set of rows, and {name!r} has {len(sources)}. Choose one "
            "experiment there, or subjects who have the same runs."
        )
    [source] = sources
    for task in (source, tested):
        if (
            task.domain not in (*MEASURED, None)
            or task.output != "layers"
            or task.protocol.predictor
        ):
            raise InputError("`train_on` fits layers to responses. Use `blocked-v2` on both sides.")
    ours, theirs = (t.features(np.ones((len(t.stimuli), 1))).shape[1] for t in (tested, source))
    timings = source.timing or {}, tested.timing or {}
    if ours != theirs or any(timings[0].get(k) != timings[1].get(k) for k in _SAMPLING):
        raise InputError(
            f"{name!r} turns words into rows in another way, so its weights do not apply here. "
            "Both need the same `tr`, `resample` and `delays`, or neither may have scans."
        )
    return source


def _unshared(source: Task, tested: Task, name: str) -> tuple[np.ndarray, list[str]]:
    """A mask of the source's rows that draw on no text of the tested task, and notes."""
    known = overlap.phrases([(tested.stimuli, np.ones(len(tested.stimuli), bool))])
    shared = overlap.covered(source.stimuli, known)
    if not (_is_running_text(source) or _is_running_text(tested)):
        shared |= np.isin(_bare(source.stimuli), _bare(tested.stimuli))
    usable = ~(np.abs(source.features(shared[:, None].astype(float))) > 1e-9).any(axis=1)
    notes = [
        f"Fitted on {usable.sum():,} rows of {name}, where penalties and the layer were chosen "
        "too, and tested on all rows here. Each dataset's responses were z-scored."
    ]
    if count := np.count_nonzero(~usable):
        note = f"Left out {count:,} rows of {name}, whose text occurs here too."
        notes.append(Exclusion(note, count, "row", f"of {name} whose text was also tested"))
    return usable, notes


def _is_running_text(task: Task) -> bool:
    """Whether its items are the words of sentences. Any two such texts share single words."""
    texts = pd.Series(task.stimuli.texts)
    ends = texts.str.contains(r"\w[.!?]\W*$").mean()
    return task.timeline is not None or (texts.str.contains(" ").mean() < 0.5 and 0 < ends < 0.5)


def _bare(stimuli: Stimuli) -> list[str]:
    return [re.sub(r"[\W_]+", "", text.casefold()) for text in stimuli.texts]


def _protocol(source: Protocol, tested: Protocol, name: str) -> Protocol:
    """The tested benchmark's, with any change that the suite made to the reading of either."""
    changes = {k: getattr(source.reading, k) for k in source.overrides if k in Reading.model_fields}
    for key in changes.keys() & set(tested.overrides):
        if changes[key] != getattr(tested.reading, key):
            raise InputError(
                f"A fit has one reading, but {name!r} has another `{key}`. Remove one."
            )
    for key in {"folds", "ceiling"} & set(tested.overrides):
        raise InputError(f"With `train_on`, all rows are tested in one fit. Remove `{key}` here.")
    gaps = tested.missing or (None if tested.aligned else source.missing)
    own = {"ceiling": None, "leak_check": None, "reading": tested.reading.changed(changes)}
    return tested.model_copy(update=own | {"folds": source.folds, "missing": gaps})


def _joined_stimuli(source: Stimuli, tested: Stimuli, name: str) -> Stimuli:
    def renamed(document: Document) -> Document:
        items = tuple(replace(item, id=f"{name}/{item.id}") for item in document.items)
        return replace(document, id=f"{name}/{document.id}", items=items)

    ours = tested.annotations
    columns = {key: [*own, *ours[key]] for key, own in source.annotations.items() if key in ours}
    return Stimuli((*map(renamed, source.documents), *tested.documents), columns)


def _joined_targets(source: Task, tested: Task, how: TrainOn) -> tuple[Targets, list[str]]:
    """The tested targets that have a partner, with that partner's responses above their own."""
    from scipy.sparse import csr_array

    partners = _partners(source.targets, tested.targets, how.targets)
    if not partners:
        raise InputError(
            f"No target here ({listing(tested.targets.ids, 6)}) has the name of one in "
            f"{how.benchmark!r} ({listing(source.targets.ids, 6)}). Pair them, as in "
            f"`train_on: {{benchmark: {how.benchmark}, targets: {{HERE: THERE}}}}`."
        )
    sizes = [len(own) for own in partners.values()]
    at = np.concatenate([*partners.values()]), np.repeat(np.arange(len(sizes)), sizes)
    members = csr_array((np.ones(sum(sizes)), at), (len(source.targets), len(sizes)))
    sums, counts = np.zeros((2, len(source.rows), len(sizes)))
    for columns, y in source.targets.chunks():
        sums += np.nan_to_num(_zscored(y)) @ members[columns]
        counts += np.isfinite(y).astype(float) @ members[columns]
    there = sums / np.where(counts > 0, counts, np.nan)
    targets = tested.targets.select(np.array([*partners]))
    here = np.hstack([_zscored(y) for _, y in targets.chunks()])
    values = np.vstack([_zscored(there), here], dtype=np.float32)
    unmatched = np.delete(np.asarray(tested.targets.ids), [*partners])
    note = f"Left out {len(unmatched):,} targets with no partner: {listing(unmatched, 6)}."
    note = Exclusion(note, len(unmatched), "target", f"with no counterpart in {how.benchmark}")
    return replace(targets, values=values, key=None), [note] * bool(len(unmatched))


def _partners(there: Targets, here: Targets, given: Mapping[str, str]) -> dict[int, list[int]]:
    """For each column here, the columns there whose mean it is fitted to."""
    by_id = {pair: [i] for i, pair in enumerate(zip(there.labels[:, 0], there.ids, strict=True))}
    by_name: dict[str, list[int]] = defaultdict(list, {ALL: [*range(len(there))]})
    for index, (id, region) in enumerate(zip(there.ids, there.labels[:, 1], strict=True)):
        for name in {str(region), id} - {"", ALL}:
            by_name[name].append(index)
    ours = [ALL, *here.ids, *filter(None, here.labels[:, 1].tolist())]
    for names, known, side in ((given, ours, "here"), (given.values(), by_name, "there")):
        for name in set(names) - set(known):
            hint = suggest(name, dict.fromkeys(known))
            raise InputError(f"`train_on`: there is no target or region {name!r} {side}. {hint}")
    found = {}
    for index, (id, (subject, region)) in enumerate(zip(here.ids, here.labels, strict=True)):
        if given:
            found[index] = by_name.get(given.get(id) or given.get(region) or given.get(ALL, ""))
        else:
            found[index] = by_id.get((subject, id)) or by_name.get(region)
    return {index: own for index, own in found.items() if own}


def _zscored(values: np.ndarray) -> np.ndarray:
    """A missing value stays missing, and a constant column becomes zeros."""
    known = np.ma.masked_invalid(np.asarray(values, float))
    spread = known.std(axis=0)
    return ((known - known.mean(axis=0)) / np.ma.where(spread > 0, spread, 1)).filled(np.nan)
