"""A user's own table of texts and responses."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from pydantic import Field, PlainValidator

from harness.api import (
    Added,
    Benchmark,
    DataCard,
    Exclusion,
    Held,
    InputError,
    Protocol,
    Source,
    Stimuli,
    Table,
    TableFormat,
    Targets,
    Task,
    listing,
    suggest,
)

from .long_tables import repeating_column, repeats_within_passages
from .missing_values import MissingValues, without_codes
from .own_data import OwnData
from .protocols import BLOCKED, BLOCKED_V2, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE, variant
from .regression import REGRESSION, regression_task
from .spacing import as_written
from .table_items import ItemColumns, Items

MAX_OTHER_COLUMNS = 500


class TableBenchmark(Benchmark, OwnData, ItemColumns, MissingValues, TableFormat):
    """A CSV, TSV, xlsx or Parquet table of stimuli and the responses to them.

    It has a row for each stimulus or, with `subject`, for each subject and stimulus. Each response
    column gets its own scores, and `all` is their mean. A row with no response is context only.
    """

    version = 2
    protocols = (
        variant(BLOCKED, missing="auto"),
        BRAINSCORE_LINEAR,
        BRAINSCORE_RIDGE,
        variant(BLOCKED_V2, missing="auto"),
        REGRESSION,
    )
    in_memory = MappingProxyType({"data": f"{__name__}:FrameBenchmark"})

    path: Path
    """The table."""
    responses: tuple[str, ...] = Field(min_length=1)
    """The columns to predict: names, or patterns such as `"roi_*"`."""
    bounds: Added[tuple[float | None, float | None] | None] = None
    """The least and the greatest response to keep, such as `[100, 3000]`. Any other is missing."""
    log: Added[bool] = False
    """Whether to take the natural logarithm of the responses, after `bounds`."""
    language: Added[str | None] = None
    """The language of the control `wordfreq`, such as `de`. Default: English."""
    domain: Added[Literal["brain", "behaviour"]] = "brain"
    """What the responses are. The report relates only brain scores to those of probes."""
    simulated: bool = False
    """Marks the results as coming from simulated responses."""

    def data_card(self) -> DataCard:
        return self._card(target="measure")

    def tasks(self, protocol: Protocol) -> list[Task]:
        named = [name for name in self.responses if not set(name) & set("*?[")]
        table = self.read_table(self.path, self._labels + named)
        columns = self._response_columns(table, self._labels)
        values, notes = self._responses(table, columns, protocol)
        others = self._other_columns(table, columns)
        items = self._items(table)
        if self.group and not self.subject:
            self._refuse_long_form(table.texts(self.text), table.texts(self.group), others)
        own = _of_items(others, items)
        notes += [*items.notes, *self._disorder(items, own)]
        notes += _fill_context(own, items.of_row[~np.isnan(values).all(axis=1)])
        stimuli = Stimuli(items.documents, own)
        protocol, joined = as_written(protocol, items.documents)
        subjects = table.texts(self.subject) if self.subject else None
        if self.language:
            controls = _in_language(protocol.controls, self.language)
            protocol = protocol.model_copy(update={"controls": controls})
        facts: dict[str, Any] = {
            "domain": self.domain,
            "sources": [Source.of(self.path)],
            "simulated": self.simulated,
            "notes": [*notes, *joined],
        }
        if protocol.predictor:
            measures = dict(zip(columns, values.T, strict=True))
            facts |= {"subjects": subjects, "places": table.places, "groups": items.groups}
            return [regression_task(stimuli, items.of_row, measures, protocol, **facts)]

        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        rows = rows[np.argsort(items.of_row[rows])] if self.order else rows
        if subjects:
            scored, targets = _by_subject(
                items.of_row[rows], np.array(subjects)[rows], values[rows], columns
            )
        else:
            _check_gaps(table, values, columns, protocol)
            scored = items.of_row[rows]
            targets = Targets(values[rows], columns).labelled({"measure": columns})
        task = Task(
            stimuli=stimuli,
            rows=[stimuli.ids[item] for item in scored],
            places=() if subjects else [table.places[row] for row in rows],
            groups=[items.groups[item] for item in scored],
            targets=targets,
            protocol=protocol,
            **facts,
        )
        return [task]

    def _responses(
        self, table: Table, columns: list[str], protocol: Protocol
    ) -> tuple[np.ndarray, list[str]]:
        """Rows by columns, with NaN for whatever is missing or excluded, and notes on those."""
        values, notes = without_codes(table.numbers(columns), self.missing_values), list[str]()
        blank = np.isnan(values).all(axis=1)
        if self.bounds:
            low = -np.inf if self.bounds[0] is None else self.bounds[0]
            high = np.inf if self.bounds[1] is None else self.bounds[1]
            outside, count = (values < low) | (values > high), np.sum(~np.isnan(values))
            note = f"{outside.sum():,} of {count:,} responses lie outside {low:g} to {high:g}"
            if 2 * outside.sum() > count:
                raise InputError(f"{self.path}: {note}. Give `bounds` in the file's own units.")
            values = np.where(outside, np.nan, values)
            why = f"outside the range {low:g} to {high:g}"
            notes.append(Exclusion(f"{note}, and are not scored.", outside.sum(), "response", why))
        if self.log:
            for row, column in np.argwhere(values <= 0):
                raise InputError(
                    f"{table.place(row)}: {columns[column]!r} is {values[row, column]:g}, which "
                    "has no logarithm. Exclude such values with `bounds` or `missing_values`."
                )
            values = np.log(values)
        if (empty := np.isnan(values).all(axis=1)).all():
            raise InputError(f"{self.path}: there is no value under {listing(columns)}.")
        if empty.any():
            note = f"{empty.sum()} rows have no response, and are not scored."
            # Rows that `bounds` emptied are counted above, and a regression counts its own words.
            if count := np.count_nonzero(blank & (not protocol.predictor)):
                note = Exclusion(note, count, "table row", "with no response")
            notes.append(note)
        return values, notes

    def _response_columns(self, table: Table, labels: list[str]) -> list[str]:
        """Named as the suite names them or, for a pattern, as the file does."""
        taken = {table.find(name) for name in labels}
        found: dict[int, str] = {}
        for pattern in self.responses:
            matches = {i: table.header[i] for i in table.matching(pattern) if i not in taken}
            if (index := table.find(pattern)) is not None:
                if index in taken:
                    raise InputError(f"{pattern!r} cannot be a response and the text, group or id.")
                matches = {index: pattern}
            if not matches:
                hint = suggest(pattern, table.header)
                raise InputError(f"{self.path}: no column matches {pattern!r}. {hint}")
            found |= matches
        if "all" in found.values():
            raise InputError(
                f"{self.path}: `all` names the mean of the columns. Rename that column."
            )
        return list(found.values())

    def _other_columns(self, table: Table, responses: list[str]) -> dict[str, list[Any]]:
        """For controls and features: as numbers where they are, else as text."""
        taken = {table.find(name) for name in (self.text, *responses)}
        counts = Counter(table.header)
        names = [n for i, n in enumerate(table.header) if n and counts[n] == 1 and i not in taken]
        found: dict[str, list[Any]] = {}
        for name in names[:MAX_OTHER_COLUMNS]:
            try:
                cells = without_codes(table.numbers([name]), self.missing_values)[:, 0].tolist()
            except InputError:
                cells = []
            if np.isnan(cells).all():  # Words such as None and NA may be the names of classes.
                cells = table.texts(name)
            found[name] = cells
        return found

    def _refuse_long_form(
        self, texts: list[str], passages: list[str], others: dict[str, list[Any]]
    ) -> None:
        if found := repeating_column(texts, others):
            cause = f"each of the {found[1]:,} values of {found[0]!r} has the same stimuli"
        elif repeats_within_passages(texts, passages):
            cause = f"the sentences repeat within each {self.group!r}"
        else:
            return
        raise InputError(
            f"{self.path}: {cause}, as in a table with a row for each subject and stimulus. A "
            "model would read them over and over, or be tested on what it was trained on. Name "
            "the column of subjects under `subject`."
        )


class FrameBenchmark(TableBenchmark):
    """A `table` whose `data` is a data frame."""

    path: Annotated[Held, PlainValidator(lambda given: Held.frame(given))] = Field(alias="data")  # type: ignore[assignment]


def _of_items(columns: dict[str, list[Any]], items: Items) -> dict[str, list[Any]]:
    """The columns that have one value for each item. A row may leave that value empty."""
    if len(items.firsts) == len(items.of_row):
        return {name: [cells[row] for row in items.firsts] for name, cells in columns.items()}
    by_item = pd.DataFrame(columns).replace("", None).groupby(items.of_row)
    constant = by_item.nunique().max() <= 1
    return {name: own.tolist() for name, own in by_item.first().items() if constant[name]}


def _fill_context(columns: dict[str, list[Any]], scored: np.ndarray) -> list[str]:
    """An item that is only context needs no control. Its empty cells take the column's mean
    or commonest class, which only a lag can reach. Gives a note on the columns so filled."""
    filled = []
    for name, cells in columns.items():
        column = pd.Series(cells)
        empty = column.isna() | (column == "")
        context, known = empty & ~column.index.isin(scored), column[~empty]
        if context.any() and not empty[scored].all():
            usual = known.mean() if is_numeric_dtype(known) else known.mode()[0]
            columns[name] = column.mask(context, usual).tolist()
            filled.append(repr(name))
    note = (
        f"In rows that are only context, empty cells of {listing(filled, 5)} count as the mean or "
        "the commonest class. That matters only to controls with `lags` or `spillover`."
    )
    return [note] if filled else []


def _by_subject(
    items: np.ndarray, subjects: np.ndarray, values: np.ndarray, columns: list[str]
) -> tuple[np.ndarray, Targets]:
    """The items that have a response, and a target for each subject and column."""
    (scored, row_of), (names, owner) = np.unique_inverse(items), np.unique_inverse(subjects)
    wide = np.full((len(scored), len(names), len(columns)), np.nan)
    wide[row_of, owner] = values
    owners, measures = np.repeat(names, len(columns)).tolist(), columns * len(names)
    ids = [f"{subject}/{measure}" for subject, measure in zip(owners, measures, strict=True)]
    targets = Targets(wide.reshape(len(scored), -1), ids, owners, sites=measures)
    return scored, targets.labelled({"measure": measures})


def _check_gaps(table: Table, values: np.ndarray, columns: list[str], protocol: Protocol) -> None:
    partial = ~np.isfinite(values) & ~np.isnan(values).all(axis=1, keepdims=True)
    if protocol.missing == "auto":  # An empty cell is a gap, but an infinite one is a mistake.
        partial = np.isinf(values)
    if partial.any(axis=0).all() and protocol.missing != "skip":
        row, column = np.argwhere(partial)[0]
        raise InputError(
            f"{table.place(row)}: {columns[column]!r} is missing or infinite, and no response "
            "column is complete. Remove the rows with gaps, or set `missing: skip`."
        )


def _in_language(controls: Any, language: str) -> Any:
    """A suite's controls, with this language for each `wordfreq` that names none."""
    if isinstance(controls, list | tuple):
        return [_in_language(each, language) for each in controls]
    given = {"use": controls} if controls == "wordfreq" else controls
    if not isinstance(given, Mapping) or "model" in given:
        return given
    if "use" not in given:
        return {step: _in_language(own, language) for step, own in given.items()}
    return {"language": language, **given} if given["use"] == "wordfreq" else given
