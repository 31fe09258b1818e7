"""Every reader of users' files, on every way of saving them: the clean result, or the cause."""

import json
import re
import unicodedata
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness_plugins.benchmarks.continuous.confounds import read_confounds
from harness_plugins.benchmarks.continuous.responses import Responses, open_responses
from harness_plugins.benchmarks.continuous.words import table_words, textgrid_words
from harness_plugins.corpora.corpus import Corpus
from harness_plugins.models.baselines.word_vectors import read_vectors
from support.builders import activations
from support.corpus_files import CONLLU, GOLD, TREES

from harness.api import Benchmark, Document, Feature, InputError, Stimuli, TableFormat
from harness.options.yamlfile import read_yaml
from harness.suite.texts import Replacement

WORDS = ["Zoë", "saw", "the", "café", "close", "today"]
NUMBERS = [[0.5, 1.25], [-1.5, 1034.75], [2.25, 0.5], [0.75, -3.5]]
ROWS = "".join(f"{a},{b}\n" for a, b in NUMBERS)
LABELS = list(zip(WORDS, ["bon", "très mal"] * 3, strict=True))
STIMULI = Stimuli((Document.from_parts("d", [(word, "Déjà vu.") for word in WORDS]),))
GRID = '"ooTextFile short"\n"TextGrid"\n\n0\n6\n<exists>\n1\n"IntervalTier"\n"words"\n0\n6\n6\n'


def task(**entry):
    benchmark = Benchmark.model_validate(entry)
    [task] = benchmark.tasks(benchmark.protocols[0])
    return task.stimuli.texts, task.groups, task.targets.values.tolist()


def table(path, **options):
    return task(use="table", path=path, responses=["ifg", "région"], **options)


def labelled(path, **options):
    return task(use="text_task", train=str(path), test=str(path), **options)


def corpus(path, **options):
    [file] = Corpus(source=path, **options).read()
    return [(s.words, s.text, s.spans, s.labels) for s in file.sentences]


def timed(words):
    return words.texts, words.onsets.tolist(), words.offsets.tolist()


def word_times(path, **options):
    return timed(table_words(path, TableFormat(**options), "word", "onset", (), 1)[None])


def bare(path, **options):
    return open_responses(path, form=TableFormat(**options)).load().tolist()


def named(path, **options):
    file = open_responses(path, form=TableFormat(**options))
    return file.columns(["IFG", unicodedata.normalize("NFD", "région")]).load().tolist()


def confounds(path, **options):
    scans = Responses(path, (4, 1), lambda: None)
    return read_confounds(path, ["ifg", "RÉ*"], TableFormat(**options), scans).tolist()


def replaced(path, **options):
    return Replacement(path=path, **options).apply(STIMULI).texts


def vectors(path):
    return {word: row.tolist() for word, row in read_vectors(path, {"zoë", "café"}).items()}


def function_words(path):
    return Feature.model_validate({"use": "function_content", "function_words": path})._listed


FILES = {
    "table.csv": (
        table,
        "text,IFG,région\n"
        + "".join(f"{w},{a},{b}\n" for w, (a, b) in zip(WORDS, NUMBERS, strict=False)),
    ),
    "words.csv": (
        word_times,
        "word,onset,duration\n" + "".join(f"{w},{i}.5,0.25\n" for i, w in enumerate(WORDS)),
    ),
    "task.csv": (labelled, "sentence,label\n" + "".join(f"{w},{c}\n" for w, c in LABELS)),
    "texts.csv": (replaced, "id,text\n" + "".join(f"{w},{c}\n" for w, c in LABELS)),
    "bold.csv": (named, "IFG,région\n" + ROWS),
    "confounds.csv": (confounds, "IFG,région\n" + ROWS),
    "bare.txt": (bare, ROWS.replace(",", " ")),
    "task.jsonl": (
        labelled,
        "".join(f'{{"sentence": "{w}", "label": "{c}"}}\n' for w, c in LABELS),
    ),
    "trees.mrg": (corpus, TREES.replace("Ann", "Zoë")),
    "ud.conllu": (corpus, CONLLU.replace("chat", "café")),
    "a.gold_conll": (corpus, GOLD.replace("dear", "Zoë")),
    "plain.txt": (corpus, "Zoë saw the café. It was\nclosed today.\n\nWhy?\n"),
    "story.TextGrid": (
        lambda path: timed(textgrid_words(path)),
        "File type = " + GRID + "".join(f'{i}\n{i + 1}\n"{w}"\n' for i, w in enumerate(WORDS)),
    ),
    "vectors.txt": (vectors, "".join(f"{w} {i}.5 -1 2\n" for i, w in enumerate(WORDS))),
    "function.txt": (function_words, "à\nthe\nof\n"),
    "suite.yaml": (lambda path: read_yaml(path)[0], "name: a b\nmodels:\n  - use: hf\n"),
}
TABLES = [name for name in FILES if name.endswith(".csv")]
TAKE_AN_ENCODING = set(FILES) - {"story.TextGrid", "vectors.txt", "function.txt", "suite.yaml"}


def read(name, change=lambda text: text, encoding="utf-8", /, **options):
    reader, text = FILES[name]
    Path(name).write_bytes(change(text).encode(encoding))
    return reader(Path(name).absolute(), **options)


def on_line(number, change):
    def changed(text):
        lines = text.splitlines(keepends=True)
        lines[number] = change(lines[number])
        return "".join(lines)

    return changed


ANY_TEXT = {
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "no last line end": str.rstrip,
    "blank lines": lambda text: text + "\n \n\n",
}
ANY_TABLE = {
    "doubled returns": lambda text: text.replace("\n", "\r\r\n"),  # Python's csv on Windows.
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: "Notre étude,,\n\n" + text,
    "capitals": on_line(0, str.upper),
    "empty rows": lambda text: on_line(2, "\n".__add__)(text) + ",,\n,,\n",
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
}


@pytest.mark.parametrize("name", FILES)
def test_how_a_file_was_saved_makes_no_difference(name):
    clean = read(name)
    assert len(clean) > 1
    for way, change in (ANY_TEXT | (ANY_TABLE if name in TABLES else {})).items():
        assert read(name, change) == clean, way


@pytest.mark.parametrize("name", FILES)
def test_utf_16_is_read_or_named(name):
    clean = read(name)
    if name in TAKE_AN_ENCODING:
        for encoding in ("utf-16", "cp1252"):
            assert read(name, str, encoding, encoding=encoding) == clean
    if name.endswith(".TextGrid"):  # Praat's own choice.
        assert read(name, str, "utf-16") == clean
    else:
        with pytest.raises(InputError, match=rf"{name}.*UTF-8"):
            read(name, str, "utf-16")


@pytest.mark.parametrize("name", ["table.csv", "words.csv", "task.csv"])
def test_the_header_of_a_joined_file_is_no_row(name):
    header = FILES[name][1].splitlines(keepends=True)[0]
    assert read(name, on_line(3, f"\ufeff{header}".__add__)) == read(name)


def test_json_keys_and_classes_are_read_however_they_were_typed():
    def as_list(text):
        return json.dumps([json.loads(line) for line in text.splitlines()], indent=1)

    clean = read("task.csv")
    for change in (
        as_list,
        lambda text: text.replace("label", "Label"),
        on_line(0, lambda line: line.replace("bon", "Bon.")),
        on_line(0, lambda line: line.replace("bon", "ｂｏｎ")),
    ):
        assert read("task.jsonl", change) == clean


def test_a_suite_copied_from_a_web_page_has_plain_spaces():
    assert read("suite.yaml", lambda text: text.replace(" ", "\xa0")) == read("suite.yaml")


def titled(text):
    return "My study\n" + text


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("words.csv", lambda t: t + "Total,18,1.5\n", "line 8: this row is the total"),
        ("words.csv", lambda t: t + "Sum,18,\n", "line 8: this row is the total"),
        ("table.csv", lambda t: t.replace("1034.75", '"1,034.75"'), "line 3: .*need `decimal`"),
        ("bold.csv", lambda _: "IFG;région\n0,5;1 000,5\n1,5;1 200,5\n", "line 2: .*not a number"),
        ("bold.csv", on_line(1, "-,-\n".__add__), "line 2: this may be a row of units"),
        ("bare.txt", lambda _: "IFG\n#DIV/0!\n0.5\n1.5\n", "line 2: .*'#DIV/0!'"),
        ("bare.txt", lambda _: "(0.5)\n0.5\n1.5\n", r"line 1: .*'\(0.5\)'"),
        ("bare.txt", lambda _: "1,52\n0,74\n-3,5\n", "line 2: 0,74 may be one number or two"),
        ("task.jsonl", on_line(2, lambda x: x.replace("}", ",}")), "line 3: this is not JSON"),
        ("task.jsonl", on_line(2, lambda _: "3\n"), "line 3: a row is an object"),
        ("task.jsonl", lambda t: t.replace('"bon"', "[1]"), "line 1: 'label' must be one"),
        ("task.jsonl", titled, "line 1: this is not JSON"),
        ("ud.conllu", titled, "line 1: .*'My study'"),
        ("a.gold_conll", titled, "line 1: a row needs"),
        ("story.TextGrid", lambda t: t.replace("\n1\n2\n", "\n1,0\n2,0\n"), "not a readable"),
        ("vectors.txt", titled, "line 1: .*'My study'"),
        ("vectors.txt", lambda t: t.replace(".", ","), "line 1: .*0,5"),
        ("function.txt", lambda _: "\n", "lists no words"),
        ("suite.yaml", titled, "line 2: .*start a title with #"),
        ("suite.yaml", lambda t: f"```yaml\n{t}```", "line 1: .*Markdown fence"),
        ("suite.yaml", lambda t: t + 'path: "C:\\Users\\me"', "line 4: .*single quotes"),
    ],
)
def test_what_cannot_be_read_for_certain_is_named(name, change, message):
    with pytest.raises(InputError, match=rf"{name}.*{message}"):
        read(name, change)


def test_one_column_keeps_every_scan():
    def column(_):
        return "1,5\n0,75\n"

    assert read("bare.txt", column, decimal=",") == [[1.5], [0.75]]
    assert read("bare.txt", column, separator=",") == [[1, 5], [0, 75]]
    for mark in ("#N/A", "N/A", "null"):
        got = read("bare.txt", f"{mark}\n0.5\n1.5\n".format)
        np.testing.assert_array_equal(got, [[np.nan], [0.5], [1.5]])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("roi\n0\n", [0]),
        ("a,b\n0,1\n", [0, 1]),
        ("# a b\n17 4\n", [17, 4]),
        (",a,b\n0,1,2\n", [1, 2]),
    ],
)
def test_under_names_whole_numbers_are_the_first_scan(text, first):
    more = re.sub(r"\d+", "0.5", text.splitlines()[1]) + "\n"
    assert read("bare.txt", lambda _: text + more * 2) == [first, *[[0.5] * len(first)] * 2]


@pytest.mark.parametrize("name", ['"{}"', "{}", '"scan {}"'])
@pytest.mark.parametrize("separator", " \t,")
def test_the_names_that_r_gives_to_rows_are_no_column(name, separator):
    rows = [[name.format(i + 1), *map(str, row)] for i, row in enumerate(NUMBERS)]
    text = "\n".join(map(separator.join, [['"left IFG"', '"ATL"'], *rows]))
    Path("r.txt").write_text(text)
    file = open_responses(Path("r.txt"))
    assert (list(file.names), file.load().tolist()) == (["left IFG", "ATL"], NUMBERS)


def precomputed(name, **arrays):
    arrays = {"id": WORDS, "text": STIMULI.texts, "x": np.eye(6)} | arrays
    if name.endswith(".npz"):
        np.savez(name, **arrays)
    else:
        with h5py.File(name, "w") as file:
            file.update(arrays)
    return lambda: activations({"use": "precomputed", "path": name}, STIMULI)["x"]


@pytest.mark.parametrize("name", ["a.npz", "a.h5"])
def test_arrays_are_matched_however_their_labels_were_typed(name):
    def decomposed(texts):
        return [unicodedata.normalize("NFD", f"{text} ") for text in texts]

    labels = {"id": decomposed(WORDS[::-1]), "text": decomposed(STIMULI.texts)}
    np.testing.assert_array_equal(precomputed(name, **labels)(), np.eye(6)[::-1])
    with pytest.raises(InputError, match=rf"{name}: 'id' has the shape \(6, 1\)"):
        precomputed(name, id=np.ones((6, 1)))()
    with pytest.raises(InputError, match=rf"{name}: its text is not UTF-8"):
        precomputed(name, id=np.char.encode(WORDS, "cp1252"))()
    load = precomputed(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-200])
    with pytest.raises(InputError, match=rf"{name}.* cut short"):
        load()


@pytest.mark.parametrize("mark", [".", ","])
def test_numbers_have_the_very_bits_of_float(mark):
    """Keys are made from them. A decimal comma takes the slow path, and a point the fast one."""
    random = np.random.default_rng(0)
    drawn = random.normal(size=2000) * 10.0 ** random.integers(-30, 30, 2000)
    texts = [*map(repr, drawn.tolist()), *(f"{x:.25f}" for x in drawn), "-0", "5e-324", "-inf"]
    rows = "".join(f"w;{text.replace('.', mark)}\n" for text in [*texts, "NA", "", "n/a"])
    Path("a.csv").write_text("word;x\n" + rows)
    got = TableFormat().read_table(Path("a.csv"), ["word", "x"]).numbers(["x"])
    assert got.tobytes() == np.array([*map(float, texts), *[np.nan] * 3]).tobytes()


def test_what_only_python_takes_for_a_number_is_refused():
    with pytest.raises(InputError, match=r"line 3: .*'1_034\.75', which is not a number"):
        read("table.csv", lambda text: text.replace("1034", "1_034"))
    np.testing.assert_array_equal(read("bare.txt", lambda _: "0.5\n-nan\n"), [[0.5], [np.nan]])


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_without_a_header_may_name_its_separator_for_excel(separator):
    Path("align.csv").write_text("sep=,\nA,a,1,2\nfox,fox,2,3\n".replace(",", separator))
    table = TableFormat().read_headless(Path("align.csv"), ["word", "aligned", "onset", "offset"])
    assert (table.texts("word"), table.lines) == (["A", "fox"], [2, 3])
