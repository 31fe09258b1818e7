"""What was really scored in a cell, after screening, for its methods paragraph."""

import re
from collections.abc import Sequence

import numpy as np

from harness.base.findings import Exclusion
from harness.contracts.kinds import Learner
from harness.data.task import Task
from harness.extraction.instances import SeededModel
from harness.records.format import Excluded, Scored, ScoredTask

_STOP = re.compile(r"[.!?。！？]\W*$")


def scored_facts(model: SeededModel, tasks: Sequence[Task]) -> Scored:
    plugin, first = model.entry.plugin, tasks[0]
    own_head = isinstance(plugin, Learner) and plugin.has_head()
    extraction = model.on(first)
    return Scored(
        subjects=len({subject for task in tasks for subject in _subjects(task)}),
        item=_item(first.stimuli.texts),
        tasks=[*map(_counts, tasks)],
        exclusions=[
            Excluded(task=index, count=note.number, of=note.of, unit=note.unit, why=note.why)
            for index, task in enumerate(tasks)
            for note in task.notes
            if isinstance(note, Exclusion)
        ],
        output=extraction.output,
        own_head=own_head,
        reading={} if own_head else dict(plugin.reading_facts(extraction.request)),
    )


def _subjects(task: Task) -> set[str]:
    names = task.trials.subjects if task.trials else task.targets.labels[:, 0]
    return set(np.unique(names).tolist()) - {""}


def _item(texts: Sequence[str]) -> str:
    if np.mean([bool(_STOP.search(text)) for text in texts]) > 0.8:
        return "sentence"
    return "word" if np.mean([len(text.split()) == 1 for text in texts]) > 0.95 else "text"


def _counts(task: Task) -> ScoredTask:
    targets, stimuli = task.targets, task.stimuli
    widths = np.unique_counts(targets.labels[:, 0]).counts
    return ScoredTask(
        documents=len(stimuli.documents),
        items=len(stimuli),
        words=sum(len(text.split()) for text in stimuli.texts),
        tested=len({row for fold in task.folds for row in fold.test}),
        inner=len(task.folds[0].inner),
        trials=len(task.trials.rows) if task.trials else 0,
        subjects=len(_subjects(task)),
        targets=len(targets),
        per_subject=(int(widths.min()), int(widths.max())),
        labels={kind: len(set(own) - {""}) for kind, own in targets.named.items()},
    )
