"""What `harness validate` says of a benchmark's data, so that a user sees how it was read."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from harness.analysis.verdicts import too_few_groups
from harness.base.errors import listing
from harness.base.findings import Finding
from harness.data.task import Task
from harness.extraction.passes import text_as_read
from harness.plan.cells import Cell

FIRST_DOCUMENTS = 3


def data_summary(cells: Sequence[Cell]) -> Iterator[str]:
    """Lines on each benchmark: its shape, its first text, and then the notes and warnings."""
    for name, loaded in {cell.benchmark.name: cell.benchmark for cell in cells}.items():
        shown = set()
        for index, (task, controls) in enumerate(zip(loaded.tasks, loaded.controls, strict=True)):
            yield (
                f"{' '.join(filter(None, (name, task.name)))}: {_count(len(task.rows), 'row')} "
                f"in {_count(len(set(task.groups)), 'group')}, "
                f"{_count(len(task.targets), 'target')}, {_count(len(task.folds), 'fold')}."
            )
            # Of many tasks without responses, such as BLiMP's paradigms, one shows the form.
            if task.stimuli.text_digest not in shown and not (
                index and task.targets.values is None
            ):
                shown.add(task.stimuli.text_digest)
                yield from (f"  {line}" for line in (*_shape(task), *_first_text(task)))
            yield from (f"  {_worded(note)}" for note in (*task.notes, *controls.notes()))
        if len(loaded.tasks) == 1:
            yield from (f"  {line}" for line in _few_groups(loaded.tasks[0]))
        for cell in (c for c in cells if c.benchmark is loaded and c.seed == c.model.seeds[0]):
            tasks = loaded.tasks if cell.applicable else ()
            for note in dict.fromkeys(note for task in tasks for note in cell.seeded.notes(task)):
                yield f"  {cell.model.name}: {_worded(note)}"


def _worded(note: str) -> str:
    return f"Warning ({note.label}): {note}" if isinstance(note, Finding) else note


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _few_groups(task: Task) -> Iterator[str]:
    """What the finding would say only after the run. A group counts once in each fold's test."""
    groups = np.asarray(task.groups)
    tested = sum(len(set(groups[split.test])) for split in task.splits)
    if len(task.splits) > 1 and too_few_groups(tested):
        needed = next(n for n in count(tested) if not too_few_groups(n))
        yield (
            f"With only {tested} held-out groups, no test will tell models apart. That takes at "
            f"least {needed}."
        )


def _shape(task: Task) -> Iterator[str]:
    stimuli, targets, timeline = task.stimuli, task.targets, task.timeline
    words = np.median([len(text.split()) for text in stimuli.texts])
    items = _count(len(stimuli), "word" if words <= 1 else "text")
    length = f" of about {words:.0f} words" * bool(words > 1)
    documents = _count(len(stimuli.documents), "run" if timeline else "passage")
    yield f"Stimuli: {items}{length}, in {documents}."
    if timeline and task.to_rows:
        step, scans = np.median(np.diff(timeline.times)), len(task.rows)
        yield f"Rows: {scans:,} scans, {step:g} s apart, {scans * step / 60:.1f} minutes in all."
    if targets.values is not None:
        parts = [_count(len(targets), "column")]
        for kind, labels in {"subject": targets.subjects, **targets.named}.items():
            if names := [name for name in dict.fromkeys(() if labels is None else labels) if name]:
                parts.append(
                    f"{_count(len(names), kind).replace('classs', 'classes')} ({listing(names, 6)})"
                )
        yield f"Responses: {'; '.join(parts)}."


def _first_text(task: Task) -> Iterator[str]:
    yield "A model reads, under this protocol:"
    for document in [each for each in task.stimuli.documents if each.items][:FIRST_DOCUMENTS]:
        text = text_as_read(document, task.protocol.reading)
        yield f"  {document.id}: {text[:150] + '...' * (len(text) > 150)!r}"
