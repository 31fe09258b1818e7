"""The limits of docs/limits.md are the code's, and input past one is refused before it is held."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from harness_plugins.benchmarks import netcdf, selectivity, text_task
from harness_plugins.benchmarks.continuous import new_words
from harness_plugins.benchmarks.continuous.recording import OVERRUN_SECONDS
from harness_plugins.benchmarks.continuous.words import MAX_STEP_BACK
from harness_plugins.benchmarks.grammar import benchmark as grammar
from harness_plugins.benchmarks.grammar import formulas, suite_files
from harness_plugins.benchmarks.table import MAX_OTHER_COLUMNS
from harness_plugins.benchmarks.timeseries.benchmark import MAX_NAMED_REGIONS
from harness_plugins.benchmarks.timeseries.bins import MAX_BINS
from harness_plugins.benchmarks.timeseries.sensors import MAX_EPOCH_SECONDS
from harness_plugins.corpora import stream, tagger, trees
from harness_plugins.corpora.corpus import Corpus
from harness_plugins.metrics import logistic, similarity
from harness_plugins.models.baselines import oasm
from support.paths import ROOT

from harness import InputError
from harness.api import TableFormat
from harness.base import textfile
from harness.contracts import predictions
from harness.data.lags import MAX_LAG
from harness.encoders import drivers
from harness.execution.settings import MAX_JOBS
from harness.files import table_formats as table_files
from harness.files import tables
from harness.options import yamlfile
from harness.scoring import ceilings, examples
from harness.suite import controls, matrix
from harness.suite import loading as suite

PAGE = ROOT / "docs" / "limits.md"
LIMITS = {
    "Bytes in a suite file": yamlfile.MAX_BYTES,
    "Values in a suite": yamlfile.MAX_VALUES,
    "Levels of nesting": yamlfile.MAX_DEPTH,
    "Models, or benchmarks, from sweeps": matrix.MAX_ENTRIES,
    "Variables in a sweep": matrix.MAX_VARIABLES,
    "Characters in a sweep's entries": matrix.MAX_CHARACTERS,
    "Cells": suite.MAX_CELLS,
    "Bytes in a text file": textfile.MAX_BYTES,
    "Cells in a table": table_files.MAX_CELLS,
    "Rows searched for a table's header": tables.MAX_TITLE_ROWS,
    "Characters in a SyntaxGym formula": formulas.MAX_CHARACTERS,
    "Predictions in a SyntaxGym suite": suite_files.MAX_PREDICTIONS,
    "Suites or paradigms in a grammar benchmark": grammar.MAX_SUITES,
    "Test rows in a fold of `two_vs_two` or `rank_accuracy`": predictions.MAX_DECODED,
    "Words in a corpus for an encoder's `drivers`": drivers.MAX_WORDS,
    "Scans that an encoder predicts for one run": new_words.MAX_SCANS,
    "Levels in a parse tree": trees.MAX_DEPTH,
    "Words read from a corpus": stream.MAX_WORDS,
    "Responses in an assembly": netcdf.MAX_VALUES,
    "Columns of a table that can serve as controls": MAX_OTHER_COLUMNS,
    "Seconds by which a word starts before an earlier one": MAX_STEP_BACK,
    "Seconds of words after the last scan": OVERRUN_SECONDS,
    "Seconds in an epoch": MAX_EPOCH_SECONDS,
    "Time bins in an epoch": MAX_BINS,
    "Named columns that are each reported as a region": MAX_NAMED_REGIONS,
    "Earlier items in `lags` or `spillover`": MAX_LAG,
    "Responses for a computed noise ceiling": ceilings.MAX_VALUES,
    "Feature columns of `examples`": examples.MAX_COLUMNS,
    "Workers of `--jobs`": MAX_JOBS,
    "Steps in a ladder of controls": controls.MAX_STEPS,
    "Items for `oasm`": oasm.MAX_ITEMS,
    "Pairs of rows in a fold of `rsa` or `cka`": similarity.MAX_PAIRS,
    "Rows times classes for `logistic`": logistic.MAX_LOGITS,
    "Classes for `selectivity`": selectivity.MAX_CLASSES,
    "Classes for `text_task`": text_task.MAX_CLASSES,
    "Labels that a tagger learns": tagger.MAX_LABELS,
}


def test_the_page_states_the_limits_of_the_code():
    rows = re.findall(r"^\| (.+?) \| ([\d,]+) \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    assert {name: int(number.replace(",", "")) for name, number in rows} == LIMITS


def listed(count):
    return str(list(range(count)))


def swept(options, variables):
    return f"{{use: random_embedding, {options}, matrix: {{{variables}}}}}"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (f"{{use: random_embedding, seeds: {listed(1001)}}}", "100,100 cells pass the limit"),
        (
            swept("width: '{a}{b}{c}'", ", ".join(f"{v}: {listed(1000)}" for v in "abc")),
            "1,000,000,000 combinations pass",
        ),
        (swept("width: 1", ", ".join(f"v{i}: [1]" for i in range(33))), "at most 32 variables"),
        (swept(f"width: '{{a}}{'x' * 10_000}'", f"a: {listed(9000)}"), "50,000,000 characters"),
        (swept(f"width: '{'{a}' * 9000}'", f"a: [{'x' * 9000}]"), "50,000,000 characters"),
        (f"[&a {'x' * 100_000}, {'*a, ' * 200}]", "at most 200,000 values"),
    ],
    ids=["cells", "combinations", "variables", "large entry", "long value", "aliases of a text"],
)
def test_a_suite_past_a_limit_is_refused(command, model, message):
    Path("s.yaml").write_text(f"models:\n  - {model}\nbenchmarks: [{'simulated, ' * 100}]")
    status, _, error = command("validate", "s.yaml", "--no-data")
    assert (status, message in error, len(error) < 300) == (2, True, True), error[:300]


@pytest.mark.parametrize("depth", [200, 201])
def test_a_tree_may_reach_its_limit_and_not_pass_it(depth):
    Path("a.mrg").write_text("(ROOT " + "(NP " * (depth - 2) + "(NN dog" + ")" * depth)
    files = Corpus(source=Path("a.mrg").absolute()).read()
    if depth > trees.MAX_DEPTH:
        with pytest.raises(InputError, match=r"a\.mrg, line 1: .*200 levels"):
            next(files)
    else:
        assert next(files).sentences[0].labels["depth"] == ["200"]


def read_table(name):
    return TableFormat().read_table(Path(name), ["a"])


def test_a_huge_text_file_is_refused_unread():
    with Path("t.csv").open("wb") as file:
        file.truncate(textfile.MAX_BYTES + 1)  # Sparse: it takes no room.
    with pytest.raises(InputError, match=r"t\.csv has 1,000,000,001 bytes"):
        read_table("t.csv")


def test_a_small_file_that_stands_for_a_huge_table_is_refused():
    header = ",".join(["a", *(f"c{index}" for index in range(10_000))])
    Path("t.csv").write_text(header + "\n1" * 5001)
    nulls = pyarrow.table({name: pyarrow.nulls(1_000_001) for name in header.split(",")[:50]})
    pyarrow.parquet.write_table(nulls, "t.parquet")
    for name in ("t.csv", "t.parquet"):
        with pytest.raises(InputError, match=f"{name}: a table may have at most 50,000,000 cells"):
            read_table(name)


def test_a_workbook_is_measured_unpacked_and_a_far_formatted_cell_costs_nothing(monkeypatch):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, 4]):
        book.active.append(row)
    book.active["XFD20000"].number_format = "0.00"
    book.save("t.xlsx")
    assert read_table("t.xlsx").numbers(["a", "b"]).tolist() == [[1, 2], [3, 4]]
    with zipfile.ZipFile("t.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**20))
    monkeypatch.setattr(table_files, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match=r"t\.xlsx unpacks to"):
        read_table("t.xlsx")
