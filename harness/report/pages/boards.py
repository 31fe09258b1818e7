"""All that is said of each benchmark, alike in HTML, Markdown and LaTeX, and their overview."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.analysis.results import Results
from harness.analysis.verdicts import NOT_HELD_OUT, Verdicts, chosen_on_test, verdicts
from harness.report.pages import methods, terms
from harness.report.pages.finding import finding
from harness.report.pages.methods.facts import Facts
from harness.report.pages.methods.wording import capital
from harness.report.pages.sections import (
    Section,
    Value,
    in_prose,
    own_flags,
    rank_of,
    ranking,
    score_of,
    sections,
)

MAX_TARGETS = 3  # Of one benchmark, in the overview.
MARKS = {
    "*": "clearly beats the baseline that the benchmark's finding names",
    "†": "clearly beats its untrained twin",
}


@dataclass(frozen=True)
class Table:
    """Rows of the leaderboard, without those that are not applicable."""

    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    entries: pd.DataFrame

    @classmethod
    def of(cls, results: Results, board: pd.DataFrame, names: str = "model") -> "Table":
        board = board[board["status"] != "not_applicable"]
        header, rows = ranking(results, board, names)
        titles = [name if in_prose(name) == name else capital(in_prose(name)) for name in header]
        return cls(titles, rows, board)

    @property
    def words(self) -> list[str]:
        """What it shows that may need a definition."""
        intervals = any(value.interval for row in self.rows for value in row)
        return [*self.header, *self.entries["metric"].unique(), *["interval"] * intervals]


@dataclass(frozen=True)
class Board:
    section: Section
    account: str
    meaning: str
    """Of the score."""
    finding: str
    verdicts: Verdicts
    held_out: str
    """A sentence that says which scores are held out, if that can be said of any."""
    table: Table
    by_target: Mapping[str, Table]
    absent: Mapping[str, Sequence[str]]
    """The models that are not applicable, by the reason."""
    protocol: Mapping[str, str]
    features: Mapping[str, str]
    """The definitions of its protocol's name, and of the features that it probes."""

    @property
    def name(self) -> str:
        return self.section.benchmark

    @property
    def words(self) -> list[str]:
        section = self.section
        said = self.meaning, self.finding, self.held_out, section.heading, *section.levels
        return [*said, *self.table.words, *self.absent, *self.protocol.values()]


def boards(results: Results) -> Iterator[Board]:
    for section in sections(results):
        name = section.benchmark
        rows = results.leaderboard[results.leaderboard["benchmark"] == name]
        stored = [cell.record for cell in results.select(benchmark=name) if cell.stored]
        fullest = max(stored, key=lambda r: (r.status == "ok", bool(r.scored)), default=None)
        found, table = verdicts(results, name), Table.of(results, rows)
        targets = table.entries.groupby("target", sort=False)
        yield Board(
            section=section,
            account=methods.account(fullest) if fullest else "",
            meaning=terms.score_meaning(results, name),
            finding=" ".join(finding(results, name, rows, found)),
            verdicts=found,
            held_out=_held_out(results, Facts(fullest), section, found) if fullest else "",
            table=table,
            by_target={
                str(t): table if len(targets) == 1 else Table.of(results, own) for t, own in targets
            },
            absent=_absences(results, name),
            protocol=terms.protocol_definition(results, name),
            features=dict(terms.feature_definitions(results, name)),
        )


def _held_out(results: Results, facts: Facts, section: Section, found: Verdicts) -> str:
    leaks = {"shuffled folds", "repeated stimuli"} & set(section.flags)
    fitted = facts.fitted and facts.metric != "rank_sum"
    if leaks or not (fitted and found.models) or chosen_on_test(results, section.benchmark):
        return ""
    if found.leaked:
        return f"Only the scores without the flag “{NOT_HELD_OUT}” are held out."
    return "Scores are held out."


@dataclass(frozen=True)
class Standing:
    """One model's cell of the overview."""

    score: Value
    rank: str
    first: bool
    """Whether no other model is ranked above it, while some are below."""
    marks: str
    flags: Sequence[str]


@dataclass(frozen=True)
class Column:
    board: Board
    target: str
    """Empty where the benchmark has one ranking."""
    metric: str
    cells: Mapping[str, Standing]
    """By model. One that is not applicable has none."""


def overview(results: Results, every: Sequence[Board]) -> list[Column]:
    return [
        Column(
            board,
            target * (target != "all"),
            in_prose(table.entries["metric"].iloc[0])
            + ", lower is better" * results.lower_is_better(board.name),
            {row.model: _standing(results, board, row) for row in table.entries.itertuples()},
        )
        for board in every
        for target, table in list(board.by_target.items())[:MAX_TARGETS]
    ]


def _standing(results: Results, board: Board, row: Any) -> Standing:
    found, model = board.verdicts, row.model
    gains = [found.gains.get((a, b, row.target)) for a, b in found.twins if a == model]
    marks = "*" * found.above.get((model, row.target), False) + "†" * (set(gains) == {1})
    first = row.status == "ok" and row.rank == 1 and model not in found.leaked
    first = first and row.rank_worst < len(found.models) + len(found.leaked)
    score, flags = score_of(row, interval=False), own_flags(results, board.name, model)
    return Standing(score, rank_of(row).text, first, marks, flags)


def overview_legend(columns: Sequence[Column]) -> str:
    cells = [cell for column in columns for cell in column.cells.values()]
    used, models = {mark for c in cells for mark in c.marks}, {m for c in columns for m in c.cells}
    cut = dict.fromkeys(c.board.name for c in columns if len(c.board.by_target) > MAX_TARGETS)
    sentences = [
        "Scores compare only within a column.",
        *["Bold means that some models are ranked below, and none above."]
        * any(c.first for c in cells),
        *(f"A model with {mark} {meaning}." for mark, meaning in MARKS.items() if mark in used),
        *["A dash means not applicable."] * any(len(c.cells) < len(models) for c in columns),
        *(f"Of {name}, only the first {MAX_TARGETS} targets are here." for name in cut),
    ]
    return " ".join(sentences)


def _absences(results: Results, benchmark: str) -> dict[str, list[str]]:
    """The models that are not applicable, by the reason."""
    cells, found = results.select(benchmark=benchmark), dict[str, list[str]]()
    reasons = {cell.model: cell.record.reason for cell in cells if cell.status == "not_applicable"}
    for model, reason in reasons.items():
        found.setdefault(reason or "The record gives no reason.", []).append(model)
    return found
