"""What `syntaxgym` and `blimp` share: finding and choosing suites, and making tasks of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

from pydantic import model_validator

from harness.api import (
    Benchmark,
    FoldPlan,
    InputError,
    Plot,
    Protocol,
    Reading,
    Source,
    Table,
    TableFormat,
    Task,
    listing,
    read_text,
    suggest,
)

from ..json_rows import parse_json, read_json
from ..pins import Pins
from .pair_files import PARADIGM, PHENOMENON, SENTENCES, read_pairs
from .suite_files import read_suite
from .suites import BAD, GOOD, Suite, suite_task

MAX_SUITES = 500
SURPRISAL = Protocol(
    name="surprisal",
    reading=Reading(join="as-written", start_token=True, lookahead=True),
    folds=FoldPlan(inner=0),
    metric="predictions",
    layer_choice="test",
    output="surprisal",
    fallback_output="pseudo_surprisal",
)
_JSON = (".json", ".jsonl", ".ndjson")
_READ = (*_JSON, ".csv", ".tsv", ".xlsx", ".parquet")


class Grammar(Benchmark, TableFormat):
    """Suites of items, each of which a model gets right or wrong by its surprisals."""

    pins: ClassVar[Pins]
    unit: ClassVar[str]
    """What this benchmark calls a suite."""

    path: tuple[Path, ...] = ()
    """Your own files, or folders of them: SyntaxGym's JSON, BLiMP's JSON lines, or tables with a
    pair of sentences on each row. Default: the published files, downloaded."""
    good: str | None = None
    """The column of well-formed sentences. Default: `sentence_good`, `good`, `grammatical` or
    `acceptable`."""
    bad: str | None = None
    """The column of ill-formed sentences. Default: `sentence_bad`, `bad`, `ungrammatical` or
    `unacceptable`."""

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if (self.good is None) != (self.bad is None) or (self.good and self.good == self.bad):
            raise ValueError("Give `good` and `bad` together, and let them name two columns.")
        return self

    def _suites(self, wanted: Sequence[str], skipped: Sequence[str] = ()) -> list[Suite]:
        """Those that are `wanted` or, by default, all but the `skipped`. Downloads only them."""

        def chosen(names: Sequence[str]) -> list[str]:
            for name in (name for name in wanted if name not in names):
                raise InputError(f"There is no {self.unit} {name!r}. {suggest(name, names)}")
            return [name for name in names if (name in wanted if wanted else name not in skipped)]

        files = list(self._files())
        if not files:
            published = {Path(each.name).stem: each for each in self.pins.downloads()}
            files = [published[name].get().path for name in chosen(list(published))]
        found: dict[str, Suite] = {}
        for suite in (suite for file in files for suite in self._read(file)):
            if (first := found.setdefault(suite.name, suite)) is not suite:
                raise InputError(
                    f"{suite.path}: {first.path} has a {self.unit} {suite.name!r} too. Rename one."
                )
        suites = [found[name] for name in chosen(list(found)) or found]
        if len(suites) > MAX_SUITES:
            raise InputError(
                f"{suites[-1].path}: that makes {len(suites):,} {self.unit}s, and the most is "
                f"{MAX_SUITES}. A column {' or '.join(PARADIGM)} must name groups of pairs."
            )
        return suites

    def _files(self) -> Iterator[Path]:
        for path in dict.fromkeys(self.path):
            if not path.exists():
                raise InputError(f"{path}: no such file. Paths start at the suite's folder.")
            if not path.is_dir():
                yield path
                continue
            files = (f for f in sorted(path.iterdir()) if not f.name.startswith((".", "~$")))
            if not (own := [f for f in files if f.suffix.lower() in _READ and f.is_file()]):
                raise InputError(f"{path}: the folder has no file that ends in {listing(_READ)}.")
            yield from own

    def _read(self, path: Path) -> list[Suite]:
        if path.suffix.lower() == ".json":
            text = read_text(path, self.encoding)
            if '"predictions"' in text or '"conditions"' in text:
                if not isinstance(data := parse_json(path, text), dict):
                    raise InputError(f"{path}: a file holds one suite, as one object in braces.")
                return [read_suite(path, data)]
        faults = []
        for columns in [(self.good, self.bad)] if self.good and self.bad else SENTENCES:
            try:
                table = self._table(path, columns)
            except InputError as error:
                faults.append(str(error))
            else:
                return read_pairs(table, *columns)
        # A fault in the rows shows only under the names that the file has.
        other = [each for each in faults if "no column" not in each and "no header" not in each]
        if other or self.good:
            raise InputError((other or faults)[0])
        raise InputError(f"{faults[0]} Name the columns of sentences with `good` and `bad`.")

    def _table(self, path: Path, columns: Sequence[str]) -> Table:
        if path.suffix.lower() in _JSON:
            return read_json(path, columns, self.encoding, optional=(*PARADIGM, *PHENOMENON))
        return self.read_table(path, columns)

    def _tasks(self, suites: Sequence[Suite], protocol: Protocol) -> list[Task]:
        parts = (part for part in protocol.overrides if part not in Reading.model_fields)
        if fixed := [*parts, *{"item_tokens"}.intersection(protocol.overrides)]:
            raise InputError(f"Nothing is fitted here, and all tokens count. Remove `{fixed[0]}`.")
        suites = self._distinctly_named(suites)
        pinned = {each.pin.removeprefix("sha256:") for each in self.pins.downloads()}
        sources = {path: Source.of(path) for path in dict.fromkeys(each.path for each in suites)}
        shared = {"chance": 0.5} if all(suite.of_pairs for suite in suites) else {}
        note = " ".join(filter(None, [protocol.note, *self._notes(suites)]))
        protocol, tasks = protocol.model_copy(update={"note": note}), []
        for suite in suites:
            task, source = suite_task(suite, protocol), sources[suite.path]
            source = replace(source, official=source.sha256 in pinned)
            tasks.append(replace(task, sources=[source], extras={**task.extras, **shared}))
        return [replace(tasks[0], plots=list(self._plots(suites))), *tasks[1:]]

    def _distinctly_named(self, suites: Sequence[Suite]) -> list[Suite]:
        """A phenomenon that is just the suite of its own name is reported once."""
        sizes = Counter(suite.phenomenon for suite in suites)
        alone = {s.name for s in suites if s.name == s.phenomenon and sizes[s.name] == 1}
        for suite in suites:
            if "all" in (suite.name, suite.phenomenon):
                raise InputError(f"{suite.path}: 'all' names the overall score. Use another name.")
            if suite.name in sizes and suite.name not in alone:
                raise InputError(
                    f"{suite.path}: {suite.name!r} names both a {self.unit} and a phenomenon. "
                    "Rename one."
                )
        return [replace(s, phenomenon="") if s.name in alone else s for s in suites]

    def _notes(self, suites: Sequence[Suite]) -> Iterator[str]:
        if len(suites) > 1 and (lone := [s.name for s in suites if len(s.items) == 1]):
            yield f"These have one item, which counts as a whole {self.unit}: {listing(lone, 6)}."
        pairs = ((s.name, n, item) for s in suites if s.of_pairs for n, item in s.items.items())
        if same := [f"{name}.{n}" for name, n, item in pairs if item[GOOD] == item[BAD]]:
            yield f"These pairs have one sentence twice, and count as wrong: {listing(same, 8)}."

    def _plots(self, suites: Sequence[Suite]) -> Iterator[Plot]:
        ordered = sorted(suites, key=lambda suite: (not suite.phenomenon, suite.phenomenon))
        groups: dict[str, list[str]] = {}
        for suite in ordered:
            groups.setdefault(suite.phenomenon, []).append(suite.name)
        rows = {self.unit: tuple(map(tuple, groups.values()))}
        if phenomena := tuple(filter(None, groups)):
            rows = {"phenomenon": (("all",), phenomena)} | rows
        for name, targets in rows.items():
            caption = f"Accuracy for each {name}, with 95% intervals."
            yield Plot(name=name, caption=caption, kind="intervals", targets=targets)
