"""GLUE-style classification or regression, to check that tuning did no harm."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from harness.api import (
    Benchmark,
    DataCard,
    Document,
    Exclusion,
    Finding,
    Fold,
    FoldPlan,
    InputError,
    Protocol,
    Source,
    Stimuli,
    Table,
    TableFormat,
    Targets,
    Task,
    digest,
    listing,
    suggest,
    suite_path,
)

from .json_rows import read_json
from .own_data import OwnData

MAX_CLASSES = 200
_HIDDEN = "If its labels are hidden, as in GLUE's test splits, score another: `test: validation`."
_JSON = (".json", ".jsonl")


class TextTask(Benchmark, OwnData, TableFormat):
    """Texts or pairs of texts with a class or a number, in a training and a test split.

    A model's layers are read out by ridge regression. `tuned` trains on the task itself.
    """

    version = 2
    protocols = (Protocol(name="fixed-split", folds=FoldPlan(inner=3)),)

    dataset: str | None = None
    """A dataset on the Hugging Face hub, such as `nyu-mll/glue`, or a folder in its layout."""
    subset: str | None = None
    """The dataset's configuration, such as `sst2`."""
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    train: str = "train"
    """A split of `dataset` or, without one, a file: CSV, TSV, xlsx, Parquet or JSON lines."""
    test: str = "validation"
    """The same, for the rows that are scored."""
    text: tuple[str, ...] = Field(("sentence",), min_length=1, max_length=2)
    """The column of texts, or two columns, which are joined by a space."""
    label: str = "label"
    """The column to predict."""
    task: Literal["classification", "regression"] = "classification"
    """Whether labels are classes or numbers."""
    max_train: int = Field(10_000, ge=10, le=1_000_000)
    """A larger training split is sampled down to this many rows, the same for every model."""
    simulated: bool = False
    """Marks the results as coming from simulated data."""

    def data_card(self) -> DataCard:
        row = "text" if len(self.text) == 1 else "text pair"
        return self._card(row=row, target="class" if self.task == "classification" else "label")

    def tasks(self, protocol: Protocol) -> list[Task]:
        plan = protocol.folds
        if plan.model_copy(update={"inner": 3, "seed": 0}) != self.protocols[0].folds:
            raise InputError(
                "The splits make one fold, so `folds` may set only `inner` and `seed`."
            )
        tables = self._table(self.train), self._table(self.test)
        total, notes = len(tables[0]), list[str]()
        sample = np.sort(np.random.RandomState(0).permutation(total)[: self.max_train])
        if len(sample) < total:
            note = f"Trained on {len(sample):,} of the {total:,} rows (`max_train`)."
            why = "of the training split, drawn at random"
            notes.append(Exclusion(note, total - len(sample), "row", why))
        kept = np.concatenate([sample, total + np.arange(len(tables[1]))])
        every = [text for table in tables for text in self._texts(table)]
        texts = [every[row] for row in kept]
        ids = [f"train.{row + 1}" if row < total else f"test.{row - total + 1}" for row in kept]
        train, test = tuple(ids[: len(sample)]), tuple(ids[len(sample) :])
        known = set(texts[: len(sample)])
        if repeats := sum(text in known for text in texts[len(sample) :]):
            note = f"Leakage: {repeats:,} of the {len(test):,} test texts are trained on."
            notes.append(Finding("repeated stimuli", note))
        groups, inner = [digest(text)[:12] for text in texts], tuple[Fold, ...]()
        if plan.inner:
            nested = plan.model_copy(update={"count": max(plan.inner, 2), "inner": 0})
            inner = nested.divide(train, groups[: len(sample)])
        if self.task == "classification":
            targets = self._classes(tables, kept, len(sample))
            if "metric" not in protocol.overrides:
                protocol = protocol.model_copy(update={"metric": "ridge_classifier"})
        else:
            targets = Targets(np.vstack([self._numbers(t) for t in tables])[kept], [self.label])
        documents = (
            Document.from_parts(i, [(i, text)]) for i, text in zip(ids, texts, strict=True)
        )
        return [
            Task(
                stimuli=Stimuli(tuple(documents)),
                targets=targets,
                protocol=protocol,
                domain="text",
                groups=groups,
                folds=[Fold(train, test, inner)],
                sources=[] if self.dataset else [Source.of(table.path) for table in tables],
                simulated=self.simulated,
                notes=notes,
            )
        ]

    def _texts(self, table: Table) -> list[str]:
        columns = [table.texts(name, required=True) for name in self.text]
        return [" ".join(parts) for parts in zip(*columns, strict=True)]

    def _numbers(self, table: Table) -> np.ndarray:
        values = table.numbers([self.label])
        for row in np.flatnonzero(~np.isfinite(values[:, 0]))[:1]:
            raise InputError(f"{table.place(row)}: {self.label!r} is missing. Remove the row.")
        if np.ptp(values) == 0:
            raise InputError(f"{table.path}: {self.label!r} is always {values[0, 0]:g}. {_HIDDEN}")
        return values

    def _classes(self, tables: Sequence[Table], kept: np.ndarray, trained: int) -> Targets:
        every = [label for table in tables for label in table.texts(self.label, required=True)]
        labels = np.array([_class_name(label) for label in every])[kept]
        classes = np.unique(labels[:trained])
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"{tables[0].path}: {self.label!r} has {len(classes):,} classes, and needs 2 to "
                f"{MAX_CLASSES}: {listing(classes)}. For numbers, set `task: regression`."
            )
        for row in np.flatnonzero(~np.isin(labels[trained:], classes))[:1]:
            raise InputError(
                f"{tables[1].place(row)}: no training row has the class "
                f"{str(labels[trained + row])!r}, only {listing(classes)}. {_HIDDEN}"
            )
        return Targets((labels[:, None] == classes).astype(float), classes.tolist())

    def _table(self, split: str) -> Table:
        names = [*self.text, self.label]
        if self.dataset is None:
            path = suite_path(split)
            if not path.is_file():
                raise InputError(
                    f"{path}: no such file. Give files as `train` and `test`, or name a `dataset`."
                )
            if path.suffix.lower() in _JSON:
                return read_json(path, names, self.encoding)
            return self.read_table(path, names)
        path, folder = Path(self.dataset) / split, suite_path(self.dataset)
        source = str(folder) if folder.is_dir() else self.dataset
        rows = _load(path, source, name=self.subset, revision=self.revision, split=split)
        header = rows.column_names
        for name in (name for name in names if name not in header):
            raise InputError(f"{path}: no column {name!r}. {suggest(name, header)}")
        columns = rows.select_columns(list(dict.fromkeys(names))).to_dict()
        return Table(path, list(columns), range(1, len(rows) + 1), list(columns.values()))


def _class_name(label: str) -> str:
    """One name however it was typed: `Yes.` is `yes`, and a spreadsheet's 1.0 is 1."""
    label = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"^(-?\d+)[.,]0+$|(?<=\w)\.$", r"\1", label)


def _load(place: Path, source: str, **options: Any) -> Any:
    import datasets

    datasets.disable_progress_bars()
    try:
        return datasets.load_dataset(source, **options)
    except Exception as error:  # Its errors share no base class.
        cause = " ".join(str(error.__cause__ or error).split())[:300] or "no rows"
        raise InputError(f"{place}: cannot load it ({cause}). Check its name and form.") from error
