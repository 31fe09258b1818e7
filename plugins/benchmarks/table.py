"""A user's own table of texts and responses."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from harness.api import (
    Added,
    Benchmark,
    Document,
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
)

from .long_tables import repeating_column, repeats_within_passages
from .missing_values import MissingValues, without_codes
from .protocols import BLOCKED, BLOCKED_V2, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE

MAX_OTHER_COLUMNS = 500


class TableBenchmark(Benchmark, MissingValues, TableFormat):
    """A CSV, TSV, xlsx or Parquet table with a row per stimulus: its text, and responses to it.

    Each response column gets its own scores, and `all` is their mean. A row with no response at
    all is context only.
    """

    protocols = (BLOCKED, BLOCKED_V2, BRAINSCORE_LINEAR, BRAINSCORE_RIDGE)

    path: Path
    """The table."""
    text: str = "text"
    """The column of stimuli."""
    responses: tuple[str, ...] = Field(min_length=1)
    """The columns to predict: names, or patterns such as `"roi_*"`."""
    group: str | None = None
    """The column of passages. A passage's rows are read as one text, in file order, and are held
    out together. Default: each row stands alone."""
    id: str | None = None
    """A column of distinct ids. Default: the group and the row's place in it, or its number."""
    domain: Added[Literal["brain", "behaviour"]] = "brain"
    """What the responses are. The report relates only brain scores to those of probes."""
    simulated: bool = False
    """Marks the results as coming from simulated responses."""

    def tasks(self, protocol: Protocol) -> list[Task]:
        labels = [name for name in (self.text, self.group, self.id) if name]
        named = [name for name in self.responses if not set(name) & set("*?[")]
        table = self.read_table(self.path, labels + named)
        columns = self._response_columns(table, labels)
        values = without_codes(table.numbers(columns), self.missing_values)
        texts = table.texts(self.text, required=True)
        passages = table.texts(self.group, required=True) if self.group else None
        others = self._other_columns(table, columns)
        if passages:
            self._refuse_long_form(texts, passages, others)
        ids = self._ids(table, passages)

        members = defaultdict(list)
        for row, document in enumerate(passages or ids):
            members[document].append(row)
        documents = [
            Document.from_parts(name, [(ids[row], texts[row]) for row in rows])
            for name, rows in members.items()
        ]
        order = [row for rows in members.values() for row in rows]
        scored = np.flatnonzero(~np.isnan(values).all(axis=1))
        if len(scored) == 0:
            raise InputError(f"{self.path}: there is no value under {listing(columns)}.")
        groups = passages or self._own_groups(texts, ids)
        task = Task(
            stimuli=Stimuli(
                tuple(documents),
                {name: [own[row] for row in order] for name, own in others.items()},
            ),
            rows=[ids[row] for row in scored],
            places=[table.place(row).rpartition(", ")[2] for row in scored.tolist()],
            groups=[groups[row] for row in scored],
            targets=Targets(values[scored], columns).labelled({"measure": columns}),
            domain=self.domain,
            protocol=protocol,
            sources=[Source.of(self.path)],
            simulated=self.simulated,
            notes=_notes(table, values, columns, passages, texts, protocol),
        )
        return [task]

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
            "model would read them over and over, or be tested on what it was trained on. Give "
            "each stimulus one row and each subject a column, and list those under `responses`."
        )

    def _ids(self, table: Table, passages: list[str] | None) -> list[str]:
        if self.id is not None:
            ids = table.texts(self.id, required=True)
            first: dict[str, int] = {}
            for row, name in enumerate(ids):
                if first.setdefault(name, row) != row:
                    raise InputError(
                        f"{table.place(row)}: the id {name!r} is that of an earlier row too "
                        f"({table.lines[first[name]]}). Give each stimulus one row."
                    )
            return ids
        if passages is None:
            return [str(row + 1) for row in range(len(table))]
        seen = Counter[str]()
        ids = []
        for passage in passages:
            ids.append(f"{passage}.{seen[passage]}")
            seen[passage] += 1
        return ids

    def _own_groups(self, texts: list[str], ids: list[str]) -> list[str]:
        """A group per text, so that no repeat of a test stimulus is trained on."""
        if self.id is None:  # Named by content, so that sorting the rows changes no fold.
            return [digest(text)[:12] for text in texts]
        smallest = dict(sorted(zip(texts, ids, strict=True), reverse=True))
        return [smallest[text] for text in texts]


def _notes(
    table: Table,
    values: np.ndarray,
    columns: list[str],
    passages: list[str] | None,
    texts: list[str],
    protocol: Protocol,
) -> list[str]:
    missing = np.isnan(values)
    empty = missing.all(axis=1)
    partial = missing & ~empty[:, None]
    if partial.any(axis=0).all() and protocol.missing == "drop":
        row, column = np.argwhere(partial)[0]
        raise InputError(
            f"{table.place(row)}: {columns[column]!r} is missing, and every other response column "
            "has gaps too. Remove the rows with gaps, or set `missing: skip`."
        )
    notes = []
    if empty.any():
        notes.append(f"{empty.sum()} rows have no response, and are not scored.")
    if not passages and (repeats := len(texts) - len(set(texts))):
        notes.append(f"{repeats} rows repeat an earlier row's text. Each shares its group.")
    return notes
