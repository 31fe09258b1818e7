"""A comparison's files: a folder with its tables, its figures and a page that shows them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from harness.analysis.changes.tables import Changes, benchmarks_of, find_changes
from harness.analysis.leaderboard import flags
from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.records.pairs import Pair
from harness.report.changes.verdict import verdict
from harness.report.gallery import Gallery, Job
from harness.report.ownership import report_folder
from harness.report.pages.escape import csv_text
from harness.report.pages.sections import digits_of, in_prose, number
from harness.report.pages.site import Listed, Shown, render_page, slug
from harness.report.pages.terms import definitions

TABLES = ("participants", "regions", "voxels", "curves", "examples", "prevalence")
_OWN_FILE = re.compile(rf"({'|'.join(TABLES)}|map-\d+)\.(csv|png|svg|pdf)")
EXAMPLES_SHOWN = 5
REGIONS_SHOWN = 100


def listed(results: Results) -> Iterator[Listed]:
    seen = Counter[str]()
    for pair in results.pairs:
        for benchmark in benchmarks_of(results, pair):
            seen[name := _folder(pair, benchmark)] += 1
            yield Listed(pair, benchmark, f"changes/{name}" + f".{seen[name]}" * (seen[name] > 1))


def _folder(pair: Pair, benchmark: str) -> str:
    parts = slug(pair.a), "vs", slug(pair.b), slug(benchmark), pair.metric and slug(pair.metric)
    return ".".join(filter(None, parts))


def report_files(
    results: Results, entry: Listed, compared: Sequence[Listed], gallery: Gallery, inputs: Any
) -> dict[str, bytes]:
    """A comparison that cannot be made says why on its page, and holds up no other. Its figures
    go into the gallery, where `inputs` stands for its records."""
    try:
        changes = find_changes(results, entry.pair, entry.benchmark)
        files = _files(
            changes, "../../", _draw(changes, gallery, f"{entry.folder}/", inputs), compared
        )
    except InputError as error:
        values = vars(entry) | {"changes": None, "error": str(error), "compared": compared}
        page = render_page("changes.html", results, "../../", **values)
        files = {"index.html": page.encode()}
    return {f"{entry.folder}/{name}": content for name, content in files.items()}


class ChangesPage(Changes):
    """A comparison that can also be written out."""

    @classmethod
    def of(cls, changes: Changes) -> Self:
        return cls(**{field.name: getattr(changes, field.name) for field in fields(changes)})

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the tables, the figures and a page into a folder of their own within this one."""
        own = Path(folder, _folder(self.pair, self.benchmark))
        owned, gallery = report_folder(own), Gallery()
        files = _files(self, None, _draw(self, gallery, "", None), ()) | gallery.files
        # A figure of other options must not pass for one of these.
        owned.remove(
            f for f in own.glob("*") if _OWN_FILE.fullmatch(f.name) and f.name not in files
        )
        owned.write(files)
        return own


def participant_rows(changes: Changes) -> tuple[list[str], list[list[str]]]:
    """The header and rows that the page and the terminal show."""
    people = changes.participants
    names = [row.participant + " (also MEG)" * row.meg for row in people.itertuples()]
    return _rows(changes, "Participant", people.set_axis(names))


def _region_rows(changes: Changes) -> tuple[list[str], list[list[str]]]:
    """Over all participants' voxels, with the largest differences first."""
    table, means = changes.regions, ["score_a", "score_b", "difference"]
    table = table.assign(**{name: table[name] * table["voxels"] for name in means})
    table = table.groupby(table["region"].replace("", "no region")).sum(numeric_only=True)
    table[means] = table[means].div(table["voxels"], axis=0)
    table = table.sort_values("difference", key=lambda x: -x.abs(), kind="stable")
    return _rows(changes, "Region", table)


def _rows(changes: Changes, kind: str, table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    a, b, digits = changes.pair.a, changes.pair.b, digits_of(changes.metric)
    return [kind, "Difference", a, b, "Voxels", f"{a} better", f"{b} better"], [
        [
            row.Index,
            *(number(x, digits=digits).text for x in (row.difference, row.score_a, row.score_b)),
            f"{row.voxels:,}",
            *(f"{x:,}" if row.tested else "not tested" for x in (row.a_better, row.b_better)),
        ]
        for row in table.itertuples()
    ]


def _files(
    changes: Changes, root: str | None, figures: Iterable[Shown], compared: Sequence[Listed]
) -> dict[str, bytes]:
    """`root` leads to the report that the page is part of, if any."""
    tables = {f"{name}.csv": table for name in TABLES if len(table := getattr(changes, name))}
    found = changes.results.findings(changes.benchmark, changes.pair.a, changes.pair.b)
    marks = {"flags": "; ".join(found)} if found else {}
    files = {name: csv_text(table.assign(**marks)).encode() for name, table in tables.items()}
    shown = [replace(each, stem=each.stem.rpartition("/")[2]) for each in figures]
    said, (header, regions) = verdict(changes), _region_rows(changes)
    terms = definitions(
        [said, changes.metric, "layer fold interval", *(each.caption for each in shown)]
    )
    page = render_page(
        *("changes.html", changes.results, root),
        changes=changes,
        pair=changes.pair,
        benchmark=changes.benchmark,
        flags=dict.fromkeys([*flags(changes.results, changes.benchmark), *found]),
        participants=participant_rows(changes),
        examples=_extremes(changes.examples).to_dict("records"),
        figures=shown,
        compared=compared,
        verdict=said,
        metric=in_prose(changes.metric),
        regions=(header, regions[:REGIONS_SHOWN]),
        region_count=len(regions),
        terms=terms,
        data=list(tables),
    )
    return files | {"index.html": page.encode()}


def _extremes(examples: pd.DataFrame) -> pd.DataFrame:
    """Both ends, since a distance can grow without limit but shrink by 100% at most."""
    if examples.empty:
        return examples
    ends = (examples[sign * examples["change"] > 0].head(EXAMPLES_SHOWN) for sign in (-1, 1))
    return pd.concat(ends).sort_values("change", kind="stable")


def _draw(changes: Changes, gallery: Gallery, start: str, inputs: Any) -> Iterable[Shown]:
    if not gallery.formats:
        return ()
    from harness.report.changes.figures import change_figures

    return gallery.show([Job(start, partial(change_figures, changes), inputs)])
