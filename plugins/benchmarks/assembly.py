"""Turns an assembly into a task, given what its fields mean. Brain-Score's datasets are cases."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from harness.api import (
    Benchmark,
    DataCard,
    Document,
    InputError,
    Options,
    Protocol,
    Source,
    Stimuli,
    Targets,
    Task,
)

from .missing_values import MissingValues, without_codes
from .netcdf import Assembly, read_assembly
from .own_data import OwnData
from .protocols import (
    BRAINSCORE_LINEAR,
    BRAINSCORE_RIDGE,
    SCHRIMPF2021,
    WITH_SUBJECTS,
    WITH_SUBJECTS_V2,
)


class Layout(Options):
    """What the fields of an assembly mean."""

    text: str = "stimulus"
    """The field of the presentations that has their text."""
    id: str = "stimulus_id"
    """The field that has a distinct id for each presentation."""
    group: tuple[str, ...] = ()
    """The fields that together name a passage. Its rows are read as one text, in file order, and
    are held out together. Default: each row stands alone."""
    hold_out: tuple[str, ...] = ()
    """The fields that name what folds hold out, such as a topic. Default: `group`."""
    order: tuple[str, ...] = ()
    """Numeric fields that rise through a passage, against which the file's order is checked."""
    neuroid: str = "neuroid_id"
    """The field that has an id for each neuroid: a voxel, electrode or region."""
    subject: str | None = None
    """The field of the neuroids that names their subject. Ceilings need it."""
    region: str | None = None
    """The field of the neuroids that names their region."""
    coordinates: tuple[str, str, str] | None = None
    """The three fields of the neuroids that give their place."""

    def task(self, data: Assembly, source: Source, protocol: Protocol, **more: Any) -> Task:
        """The setting `ceilings` has those published for the official data, by the task's name.

        With `rows_by_id`, shuffled folds are drawn over the rows sorted by their ids as text.
        """
        published = protocol.settings.get("ceilings", {}).get(more.get("name", ""))
        stimuli = self._stimuli(data)
        if protocol.settings.get("rows_by_id") and protocol.folds.shuffled:
            data = data.select_rows(np.argsort(data.row_ids(self.id)))
        ids = data.row_ids(self.id)
        if units := self.hold_out or self.group:
            groups = data.row_labels(*units)
        else:  # Rows with the same text are held out together, or each would give the other away.
            first: dict[str, str] = {}
            texts = data.row_labels(self.text)
            groups = [first.setdefault(text, id) for text, id in zip(texts, ids, strict=True)]
        return Task(
            stimuli=stimuli,
            rows=ids,
            groups=groups,
            targets=self._targets(data),
            protocol=protocol,
            ceiling=published if source.official and not protocol.fit_changed else None,
            ceiling_method="published",
            sources=[source],
            domain="brain",
            **more,
        )

    def _targets(self, data: Assembly) -> Targets:
        axes = [data.column(name) for name in self.coordinates or ()]
        if any(axis.dtype.kind not in "fiu" for axis in axes):
            raise InputError(f"{data.path}: the fields {self.coordinates} must hold numbers.")
        return Targets(
            data.values,
            data.column_labels(self.neuroid),
            subjects=data.column_labels(self.subject) if self.subject else None,
            regions=data.column_labels(self.region) if self.region else None,
            coordinates=np.array(axes).T if axes else None,
        )

    def _stimuli(self, data: Assembly) -> Stimuli:
        """A document for each passage. A wrong order would go unnoticed, so it is checked."""
        ids, texts = data.row_ids(self.id), data.row_labels(self.text)
        places = list(zip(*map(data.row, self.order), strict=True))
        members: dict[str, list[int]] = defaultdict(list)
        for row, document in enumerate(data.row_labels(*self.group) if self.group else ids):
            rows = members[document]
            if places and rows and places[row] < places[rows[-1]]:
                raise InputError(
                    f"{data.path}: {ids[row]!r} comes after {ids[rows[-1]]!r} in the file, but "
                    f"before it by {' and '.join(self.order)}. Put the rows in reading order."
                )
            rows.append(row)
        return Stimuli(
            tuple(
                Document.from_parts(name, [(ids[row], texts[row]) for row in rows])
                for name, rows in sorted(members.items())
            )
        )


def experiment_of(data: Assembly, field: str, name: str, subject: str | None) -> Assembly:
    """One experiment's rows. Subjects who took no part are NaN throughout, which is no fault."""
    data.row(field)
    part = data.where(field, [name])
    recorded = ~np.isnan(part.values).all(axis=0)
    if subject is None or not recorded.any():
        return part
    return part.select_columns(np.isin(part.column(subject), part.column(subject)[recorded]))


class AssemblyBenchmark(Benchmark, OwnData, MissingValues, Layout):
    """Any NetCDF file in Brain-Score's layout: one variable of `presentation` by `neuroid`."""

    protocols = (WITH_SUBJECTS, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE, SCHRIMPF2021, WITH_SUBJECTS_V2)

    path: Path
    """The file."""
    where: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Keeps the presentations or neuroids with these values, as in `{atlas: language}`."""
    experiment: str | None = None
    """A field of the presentations. Each of its values is fitted on its own, and has its rows."""
    simulated: bool = False
    """Marks the results as coming from simulated responses."""

    @field_validator("where", mode="before")
    @classmethod
    def _as_text(cls, where: Any) -> Any:
        if not isinstance(where, dict):
            return where
        return {
            field: [
                str(value) for value in (values if isinstance(values, list | tuple) else [values])
            ]
            for field, values in where.items()
        }

    def data_card(self) -> DataCard:
        return self._card(target="recording site")

    def tasks(self, protocol: Protocol) -> list[Task]:
        data, source = read_assembly(self.path), Source.of(self.path)
        data = replace(data, values=without_codes(data.values, self.missing_values))
        for field, values in self.where.items():
            data = data.where(field, values)
        parts = {"": data}
        if self.experiment:
            names = sorted(set(data.row_labels(self.experiment)))
            parts = {n: experiment_of(data, self.experiment, n, self.subject) for n in names}
        return [
            self.task(part, source, protocol, name=name, simulated=self.simulated)
            for name, part in parts.items()
        ]
