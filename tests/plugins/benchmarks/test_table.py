"""Tables as people save them give the clean table's task, or a message that names the cause."""

import csv
import json
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.builders import LENGTH, response_table, score

from harness import InputError
from harness.api import Benchmark, Finding, Protocol
from harness.extraction.passes import text_as_read

ENTRY = {"use": "table", "path": "t.csv", "responses": ["roi_a", "roi_b"], "group": "passage"}


@pytest.fixture
def clean():
    table = response_table()
    table.loc[:4, "text"] = ["NA", "null", 'She said, "no; never".', "A café in Málaga.", "1,5"]
    return table


def task(**options):
    return Benchmark.model_validate(ENTRY | options).tasks(Protocol())[0]


def save(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return {}


def binary(name, write):
    write(name)
    return {"path": name}


def from_r(table, separator=" ", quote=True):
    """As write.table writes it: the rows have names, above which the header has no cell."""

    def cell(value):
        is_text = quote and isinstance(value, str)
        return '"' + value.replace('"', '\\"') + '"' if is_text else str(value)

    rows = [table.columns, *([str(i + 1), *row] for i, row in enumerate(table.values))]
    return save("".join(separator.join(map(cell, row)) + "\n" for row in rows))


VARIANTS = {
    "R": from_r,
    "R with commas": lambda t: from_r(t, ","),
    "R with tabs": lambda t: from_r(t, "\t"),
    "R with tabs unquoted": lambda t: from_r(t, "\t", quote=False),
    "tabs": lambda t: save(t.to_csv(index=False, sep="\t")),
    "tabs unquoted": lambda t: save(
        "\n".join("\t".join(map(str, r)) for r in [t.columns, *t.values])
    ),
    "semicolons and decimal commas": lambda t: save(t.to_csv(index=False, sep=";", decimal=",")),
    "quoted decimal commas": lambda t: save(t.to_csv(index=False, decimal=",")),
    "bom and crlf": lambda t: save(t.to_csv(index=False, lineterminator="\r\n"), "utf-8-sig"),
    "title": lambda t: save("Study 1, final\n\n" + t.to_csv(index=False)),
    "sep line": lambda t: save("sep=;\n" + t.to_csv(index=False, sep=";")),
    "empty rows": lambda t: save(t.to_csv(index=False).replace("\n003", "\n\n,,,\n003") + ",,,\n"),
    "header case": lambda t: save(t.rename(columns=lambda c: f" {c.upper()} ").to_csv(index=False)),
    "index and quotes": lambda t: save(t.to_csv(quoting=csv.QUOTE_ALL)),
    "trailing commas": lambda t: save(t.to_csv(index=False, lineterminator=",,\n")),
    "decomposed accents": lambda t: save(unicodedata.normalize("NFD", t.to_csv(index=False))),
    "stated encoding": lambda t: save(t.to_csv(index=False), "cp1252") | {"encoding": "cp1252"},
    "xlsx": lambda t: binary(
        "t.XLSX", lambda p: t.to_excel(Path(p), index=False, startrow=2, engine="openpyxl")
    ),
    "parquet": lambda t: binary("t.parquet", t.to_parquet),
    "pattern": lambda t: save(t.to_csv(index=False)) | {"responses": "roi_*"},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_task(clean, variant):
    got = task(**VARIANTS[variant](clean))
    assert got.stimuli.texts == tuple(clean["text"])
    assert got.groups == clean["passage"].tolist()
    np.testing.assert_array_equal(got.targets.values, clean[["roi_a", "roi_b"]])
    clean.to_csv("clean.csv", index=False)
    assert got.fingerprint() == task(path="clean.csv").fingerprint()


HEAD = "passage,text,roi_a,roi_b\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (HEAD, "no rows under the header"),
        ("passage,texts,roi_a,roi_b\n1,a,1,2\n", "column 'text'. Did you mean 'texts'"),
        (HEAD + "1,a,1,2\n\n1,b,high,2\n", "line 4: 'roi_a' has 'high', which is not a number"),
        (HEAD + "1,a,1,2\n1,,1,2\n", "line 3: 'text' is empty"),
        (HEAD + "1,a,1,2\n,b,1,2\n", "line 3: 'passage' is empty"),
        (HEAD + "1,Well, no,1,2\n", "line 2: 5 cells stand under a header of 4"),
        (HEAD + "1,a,1,2,5\n2,b,1,2,5\n", "line 2: 5 cells .*Put quotes .*name the rows, as in R"),
        ("A remark\n" * 60 + HEAD + "1,a,1,2\n", "header is in row 61, but only the first 50"),
        (HEAD + '1,a,1,2\n1,"Open,1,2\n1,b,1,2\n', "line 3: a quotation mark"),
        (HEAD + '1,a,"1,234",2\n', "line 2: the comma in 1,234 may mark decimals or thousands"),
        (HEAD + '1,a,"0,5",1.234\n', "the comma in 0,5 .*line 2 has 1.234"),
        (HEAD + "1,a,,2\n1,b,1,NA\n", "line 2: 'roi_a' is missing"),
        (HEAD + "1,a,,\n", "no value under roi_a, roi_b"),
        ("passage,text,roi_a,roi_b,roi_a\n1,a,1,2,3\n", "2 columns are named 'roi_a'"),
        (HEAD + "1,caf\udce9,1,2\n", "Save it as UTF-8, or give its `encoding`"),
    ],
)
def test_a_fault_is_named_with_its_place(text, message):
    Path("t.csv").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        task()


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_an_ambiguous_comma_follows_the_option(clean, decimal, value):
    clean.assign(roi_a="1,234", roi_b=7).to_csv("t.csv", index=False)
    assert task(decimal=decimal).targets.values[0, 0] == value


def test_unquoted_tabs_keep_quotations_that_span_rows(clean):
    clean.loc[5:6, "text"] = ['"It began', 'and ended"']
    VARIANTS["tabs unquoted"](clean)
    assert task().stimuli.texts == tuple(clean["text"])


def test_a_workbook_with_two_fitting_sheets_needs_one_named(clean):
    with pd.ExcelWriter("t.xlsx") as book:
        clean.to_excel(book, sheet_name="pilot")
        clean[:40].to_excel(book, sheet_name="main")
    with pytest.raises(InputError, match="'pilot', 'main' all fit"):
        task(path="t.xlsx")
    assert len(task(path="t.xlsx", sheet="main").rows) == 40


def test_a_passage_is_its_rows_in_file_order_and_a_row_without_responses_is_context(clean):
    clean.loc[8, ["roi_a", "roi_b"]] = np.nan
    clean.iloc[np.argsort(clean.index % 4, kind="stable")].to_csv("t.csv", index=False)
    got = task()
    assert got.stimuli.documents[2].text == " ".join(clean["text"][8:12])
    assert "002.0" not in got.rows
    assert list(got.notes) == ["1 rows have no response, and are not scored."]


def test_shuffled_rows_are_flagged_and_shown_until_order_mends_them(clean, command):
    table = clean.assign(place=clean.index % 4 + 1)
    table.to_csv("t.csv", index=False)
    expected = task()
    table.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    assert not expected.notes and not task(order="place").notes
    assert task(order="place").stimuli.documents == expected.stimuli.documents
    [note] = task().notes
    assert isinstance(note, Finding) and "set `order: place`" in note
    Path("s.yaml").write_text(json.dumps({"models": [LENGTH], "benchmarks": [ENTRY]}))
    status, out, _ = command("validate", "s.yaml")
    assert status == 0 and task().stimuli.documents[0].text[:60] in " ".join(out.split())


def test_a_row_that_is_only_context_needs_no_control(run, clean):
    table = clean.assign(rating=np.arange(48.0) % 5, kind=["x", "y", "x"] * 16)
    table.loc[8, ["roi_a", "roi_b"]] = np.nan
    table.to_csv("full.csv", index=False)
    table.loc[8, ["rating", "kind"]] = np.nan
    table.to_csv("t.csv", index=False)
    entry = ENTRY | {"controls": ["rating", "kind"]}
    scores = run([LENGTH], [entry, entry | {"name": "full", "path": "full.csv"}]).scores
    ours, full = (scores.score[scores.benchmark == name].tolist() for name in ("table", "full"))
    assert ours and ours == full
    table.loc[9, "rating"] = np.nan
    table.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=r"'rating' is empty for item '002\.1'"):
        run([LENGTH], [entry])


@pytest.mark.parametrize("text", ["小猫|在|睡觉|。", "Yes|,| thanks|."])
def test_the_rows_of_a_group_are_joined_as_they_were_written(clean, text):
    parts = [part.strip() for part in text.split("|")]
    clean.loc[:3, "text"] = parts
    clean.to_csv("t.csv", index=False)
    for spaces, expected in (None, text.replace("|", "")), (True, " ".join(parts)):
        got = task(spaces=spaces)
        assert text_as_read(got.stimuli.documents[0], got.protocol.reading) == expected


def test_without_groups_rows_stand_alone_but_repeats_are_held_out_together(clean):
    clean.loc[40, "text"] = clean.loc[10, "text"]
    clean.to_csv("t.csv", index=False)
    got = task(group=None)
    assert len(got.stimuli.documents) == 48
    assert len(set(got.groups)) == 47
    assert got.groups[10] == got.groups[40]


def test_each_column_has_scores_and_passage_order_does_not_matter(run, clean, tiny):
    models = [LENGTH, {"use": "hf", "checkpoint": tiny(), "layers": [2]}]
    clean.to_csv("t.csv", index=False)
    first = run(models, [ENTRY])
    a, b = (score(first, model="length", target=name) for name in ("roi_a", "roi_b"))
    assert a > 0.6 > b
    assert score(first, model="length") == pytest.approx((a + b) / 2)
    clean.sort_values("passage", ascending=False, kind="stable").to_csv("t.csv", index=False)
    np.testing.assert_allclose(
        run(models, [ENTRY]).scores["score"], first.scores["score"], atol=1e-6
    )


def test_folds_too_small_for_a_correlation_are_refused(run):
    response_table(12).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="holds out only 1 of the 12 rows"):
        run([LENGTH], [ENTRY | {"group": None}])


def test_contiguous_folds_refuse_scattered_groups_and_count_the_blocks_of_one_text(run):
    table, contiguous = response_table(), {"folds": {"method": "contiguous", "count": 6}}
    table.iloc[np.argsort(table.index % 4, kind="stable")].to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="Contiguous folds would leak"):
        run([LENGTH], [ENTRY | contiguous])
    with pytest.raises(InputError, match="`gap` is for"):
        run([LENGTH], [ENTRY | {"folds": {"gap": 2}}])
    table.assign(passage="story").to_csv("t.csv", index=False)
    results = run([LENGTH], [ENTRY | contiguous])
    assert results.cells[0].record.benchmark.tasks[0].groups == 6
    assert results.leaderboard["ci_low"].notna().all()


def test_what_a_few_passages_cannot_show_is_said(run):
    table = response_table(20)
    table.assign(roi_b=table["passage"].astype(int)).to_csv("t.csv", index=False)
    run([LENGTH, "random_embedding"], [ENTRY])
    text = Path("out/leaderboard.md").read_text()
    assert "do not vary within a test fold" in text
    assert "With only 5 held-out groups, no test can tell the models apart." in text


def test_a_last_row_of_totals_is_refused(clean):
    clean.loc[48] = ["999", "Total", *clean[["roi_a", "roi_b"]].sum()]
    clean.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="line 50: this row is the total of the others"):
        task()
