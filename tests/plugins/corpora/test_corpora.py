"""Corpus readers, natural spacing, and finding a corpus's files."""

import json

import pyarrow
import pyarrow.parquet
import pytest
from harness_plugins.corpora import builtin
from harness_plugins.corpora.corpus import Corpus
from harness_plugins.corpora.plain import split_sentences
from harness_plugins.corpora.stream import read_stream
from hypothesis import given
from hypothesis import strategies as st
from support.builders import LENGTH, tiny_tokenizer
from support.corpus_files import CONLLU, GOLD, TREES, read

from harness.api import Feature, InputError, Reading, Tokenizer, compile_passes
from harness.plan.cells import load_benchmark
from harness.suite.loading import load_suite

TEXT = "Ann's dog doesn't bark. \"well-fed\" ($5)"
DEPTHS = "4 4 4 4 4 5 3 3 3 3 3 3 3 3 3 3".split()


def text_of(stream):
    return stream.stimuli.documents[0].text


def test_trees_become_natural_text_with_tags_and_depths(tmp_path):
    stream = read(tmp_path / "a.mrg", TREES)
    assert text_of(stream) == TEXT
    assert list(stream.stimuli.texts) == stream.words["word"]
    assert stream.words["word"][:7] == ["Ann", "'s", "dog", "does", "n't", "bark", "."]
    assert stream.words["depth"] == DEPTHS
    assert stream.words["order"][6:9] == [6, 0, 1]
    assert stream.words["place"][7] == "a.mrg, line 5"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: " ".join(text.split()),
        lambda text: "# My trees :)\n\n\n" + text.replace("\n\n", "\n") + "\n \n",
        lambda text: text.replace("( (S", "(S").replace("(. .)))", "(. .))"),
        lambda text: text.replace("(ROOT", "( (TOP").replace("-RRB-)))", "-RRB-))))"),
    ],
)
@pytest.mark.parametrize("name", ["a.PTB", "a.txt", "a"])
def test_trees_read_alike_however_they_are_saved(tmp_path, change, name):
    stream = read(tmp_path / name, change(TREES))
    assert (text_of(stream), stream.words["depth"]) == (TEXT, DEPTHS)


def test_markup_and_mistagged_traces_are_no_words(tmp_path):
    trees = """( (CODE <TURN>))
( (S (NP-SBJ *PRO*-1) ('' ") (NNS-4 dogs) ('' ") (-LSB- -LSB-) (SYM \\) (SU /)))"""
    stream = read(tmp_path / "a.mrg", trees)
    assert text_of(stream) == '"dogs" [\\'
    assert stream.words["penn"] == ["''", "NNS", "''", "-LRB-", "SYM"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mrg", TREES.replace("(. .)))", "(. .))"), "a.mrg, line 1: .* never closed"),
        ("a.mrg", TREES[:-2], "line 5: .* never closed"),
        ("a.mrg", TREES.replace("(. .)))", "(. .))))"), r"line 3: '\)' stands outside"),
        ("a.mrg", TREES.replace("(CD 5)", "(CD 5 6)"), r"line 5: .*\(CD 5 6\)"),
        ("a.mrg", TREES.replace("(CD 5)", "(5)"), "line 5: .*TAG word"),
        ("a.mrg", "Title\n" + TREES, "line 1: 'Title' stands outside"),
        ("a.mrg", "(S " * 100_000, "line 1: .* 200 levels"),
        ("a.mrg", "\n", "no words"),
        ("a.conllu", CONLLU.replace("\tobl", ""), "a.conllu, line 8: .* has 9"),
        ("a.conllu", CONLLU.replace("\t", " "), "line 3: .*tabs"),
        ("a.conllu", CONLLU.replace("\n\n", "\n"), "line 13: word 1 stands where word 7"),
        ("a.gold_conll", GOLD.replace("(VP*)", "(VP*"), "line 2: .*brackets"),
        ("a.gold_conll", GOLD.replace("(VP*)", "-"), "line 3: .*parse bit"),
        ("a.gold_conll", GOLD.replace("Dogs", "[WORD]"), "line 2: .*skeleton"),
        ("a.parquet", "not a table", "a.parquet: not a readable table"),
        ("a.csv", "word,tag\n", "no known ending"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_file_is_named_with_its_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, content)


def test_conllu_keeps_its_own_spacing_and_contractions_share_a_span(tmp_path):
    stream = read(tmp_path / "a.conllu", CONLLU)
    assert text_of(stream) == "Il parle du chat. don't!"
    assert stream.words["word"] == ["Il", "parle", "de", "le", "chat", ".", "do", "n't", "!"]
    assert stream.stimuli.texts == ("Il", "parle", "du", "du", "chat", ".", "do", "n't", "!")
    assert len(set(stream.words["document"])) == 2
    assert "penn" not in stream.words


@pytest.mark.parametrize("kind", ["bytes", "wordpiece", "pieces"])
def test_every_word_aligns_with_any_tokenizer(tmp_path, kind):
    fast = tiny_tokenizer(kind)

    def encode(texts):
        found = fast(texts, add_special_tokens=False, return_offsets_mapping=True)
        return list(zip(found["input_ids"], found["offset_mapping"], strict=True))

    prose = "Café “naïve” 😀 zero\u200bwidth isn’t… fine."
    for name, content in [("a.mrg", TREES), ("a.conllu", CONLLU), ("a.txt", prose)]:
        stimuli = read(tmp_path / name, content).stimuli
        reading = Reading(join="as-written", pooling="last")
        [only] = compile_passes(stimuli, reading, Tokenizer(encode, limit=512, causal=True))
        offsets = encode([stimuli.documents[0].text])[0][1]
        assert sorted(only.items) == list(range(len(stimuli)))
        for index, position in zip(only.items, only.positions, strict=True):
            item = stimuli.documents[0].items[index]
            assert offsets[position][0] < item.end <= offsets[position][1]


def test_gold_conll_gives_unparsed_sentences_no_depth(tmp_path):
    stream = read(tmp_path / "a.v4_gold_conll", GOLD)
    assert text_of(stream) == "Dogs bark. Oh dear"
    assert stream.words["depth"] == ["4", "4", "3", None, None]


def conllu_rows(*rows):
    """A sentence of (form, upos, xpos, feats)."""
    cells = (
        [str(i), form, "_", *tags, "_", "_", "_", "_"] for i, (form, *tags) in enumerate(rows, 1)
    )
    return "".join("\t".join(row) + "\n" for row in cells) + "\n"


TAGGED = conllu_rows(
    ("Dogs", "NOUN", "NNS", "Number=Plur"), ("bark", "VERB", "VBP", "_"), (".", "PUNCT", ".", "_")
)
PARSED = "(TOP (S (NP (NNS Dogs)) (VP (VBP bark)) (. .)))\n"
PARTLY_ANNOTATED = {
    "a.gold_conll": GOLD,
    "flat.parse": PARSED + "(TOP (XX Oh) (XX dear))",
    "predicate.parse": PARSED + "(TOP (XX Oh) (VERB dear))",
    "blank.mrg": PARSED + "(TOP (S (_ Oh) (- dear)))",
    "blank.conllu": TAGGED + conllu_rows(("Oh", "_", "_", "_"), ("dear", "_", "_", "_")),
    "converted.conllu": TAGGED + conllu_rows(("Oh", "X", "XX", "_"), ("dear", "X", "XX", "_")),
}


@pytest.mark.parametrize("name", PARTLY_ANNOTATED)
def test_words_that_nobody_annotated_have_no_class(tmp_path, name):
    stimuli = read(tmp_path / name, PARTLY_ANNOTATED[name]).stimuli
    expected = [
        ("pos12", ["NOUN", "VERB", "."]),
        ("pos51", ["NNS", "VBP", "."]),
        ("function_content", ["content", "content", "punctuation"]),
    ]
    if name.endswith("conllu"):
        expected.append(({"use": "morphology", "feature": "Number"}, ["Plur", "none", "none"]))
    for feature, classes in expected:
        assert Feature.model_validate(feature).values(stimuli).tolist() == [*classes, "", ""]


def test_a_probe_leaves_out_untagged_sentences_and_says_so(tmp_path):
    (tmp_path / "a.gold_conll").write_text("\n\n".join([GOLD] * 20))
    entry = {"use": "probe", "corpus": "a.gold_conll", "targets": ["pos12"], "offsets": [0]}
    suite = load_suite({"models": [LENGTH], "benchmarks": [entry | {"skip": 0}]})
    [task] = load_benchmark(suite.benchmarks[0]).tasks
    assert len(task.rows) == 60 and "X" not in task.tables["tag_shares"].tag.tolist()
    assert any(note.startswith("Left out 40 of 100 words") for note in task.notes)


def test_a_garbled_word_in_an_annotated_sentence_keeps_its_tag(tmp_path):
    stream = read(tmp_path / "a.mrg", "(S (NP (XX do-) (NNS dogs)) (VP (VBP bark)))")
    assert stream.words["penn"] == ["XX", "NNS", "VBP"]


def test_a_treebank_without_its_words_is_refused(tmp_path):
    masked = conllu_rows(("_", "NOUN", "NNS", "_"), ("_", "VERB", "VBP", "_"))
    with pytest.raises(InputError, match=r"a\.conllu, line 5: every word .* Restore the words"):
        read(tmp_path / "a.conllu", TAGGED + masked)


def ontonotes_rows(names):
    tree = "(TOP(S(NP (NNS Dogs) )(VP (VBP bark) )(. /.) ))"
    sentences = [
        (["Dogs", "bark", "/."], ["NNS", "VBP", "."], tree),
        (["Oh", "dear"], ["XX"] * 2, None),
    ]
    return [
        {"words": words, "pos_tags": [names.index(tag) for tag in tags], "parse_tree": tree}
        for words, tags, tree in sentences
    ]


@pytest.mark.parametrize("names", [["XX", ".", "NNS", "VBP"], ["VBP", "NNS", "XX", "."]])
def test_saved_ontonotes_is_decoded_through_its_tag_names(tmp_path, names):
    tags = {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}
    described = json.dumps({"info": {"features": {"sentences": [{"pos_tags": tags}]}}})
    table = pyarrow.table({"sentences": [ontonotes_rows(names)]})
    pyarrow.parquet.write_table(table, tmp_path / "bare.parquet")
    with pytest.raises(InputError, match=r"row 1, sentence 1: .* does not name its tag numbers"):
        read(tmp_path / "bare.parquet")
    named = table.replace_schema_metadata({"huggingface": described})
    pyarrow.parquet.write_table(named, tmp_path / "a.parquet")
    found, expected = read(tmp_path / "a.parquet"), read(tmp_path / "a.gold_conll", GOLD)
    assert all(found.words[name] == expected.words[name] for name in ("word", "penn", "depth"))


def test_ontonotes_as_the_datasets_library_saves_it(tmp_path):
    import datasets

    names, text = ["VBP", "NNS", "XX", "."], datasets.Value("string")
    sentence = {"words": [text], "pos_tags": [datasets.ClassLabel(names=names)], "parse_tree": text}
    features = datasets.Features({"sentences": [sentence]})
    saved = datasets.Dataset.from_dict({"sentences": [ontonotes_rows(names)]}, features)
    datasets.DatasetDict(train=saved).save_to_disk(tmp_path / "folder")
    saved.to_parquet(tmp_path / "a.parquet")
    for name in ("folder", "a.parquet"):
        assert read(tmp_path / name).words["penn"] == ["NNS", "VBP", ".", None, None]


def test_plain_text_is_split_as_a_treebank_splits_it(tmp_path):
    text = "A title\n\nMr. Li can't pay $3.50\nat 5 o'clock. \"Why?\" she asked. It's the U.S. way!"
    words = read(tmp_path / "a.txt", text).words
    assert " ".join(words["word"]) == (
        "A title Mr. Li ca n't pay $ 3.50 at 5 o'clock . \" Why ? \" she asked . "
        "It 's the U.S. way !"
    )
    starts = [word for word, order in zip(words["word"], words["order"], strict=True) if not order]
    assert starts == ["A", "Mr.", '"', "It"]
    assert words["place"][-1] == "a.txt, line 4"


def test_plain_text_keeps_its_invisible_marks(tmp_path):
    stream = read(tmp_path / "a.txt", "A  👨\u200d💻\tsat.")
    assert text_of(stream) == "A 👨\u200d💻 sat."
    assert list(stream.stimuli.texts) == stream.words["word"] == ["A", "👨", "💻", "sat", "."]


@given(st.text("an't’s .!?\"U1,-\né😀_", max_size=40))
def test_splitting_keeps_every_visible_character_once(text):
    spans = [span for sentence in split_sentences(text) for span in sentence]
    assert "".join(text[start:end] for start, end in spans) == "".join(text.split())


def test_a_folder_or_glob_is_read_in_path_order_without_its_licence(tmp_path):
    folder = tmp_path / "my [trees]"
    for name, word in [("b.mrg", "two"), ("a/z.mrg", "one"), (".old/c.mrg", "hidden")]:
        read(folder / name, f"(NP (CD {word}))")
    (folder / "LICENSE.txt").write_text("Free.")
    (folder / "notes.txt").write_text("Notes.")
    assert text_of(read(folder)) == text_of(read(folder / "**/*.mrg")) == "one two"
    assert text_of(read(folder, files="B*")) == "two"
    assert text_of(read(folder, format="text")) == "Notes."
    (folder / "c.conllu").write_text(CONLLU)
    with pytest.raises(InputError, match=r"mixes formats.*conllu, penn"):
        read(folder)
    with pytest.raises(InputError, match=r"no such file.*gum, masc"):
        read(tmp_path / "gun")


def test_the_sentence_limit_reads_no_further_file(tmp_path):
    (tmp_path / "a.mrg").write_text(TREES)
    (tmp_path / "b.mrg").write_text("(broken")
    assert len(read_stream(Corpus.model_validate("*.mrg"), 2).stimuli) == len(DEPTHS)


def test_built_in_corpora_are_pinned_and_say_where_to_put_a_file():
    sets = [("gum", "penn"), ("gum", "conllu"), ("masc", "penn")]
    assert [len(builtin.downloads(*each)) for each in sets] == [96, 96, 44]
    with pytest.raises(InputError, match=r"Could not download .*/1/ptb/110CYL068.mrg.*put it at"):
        read_stream(Corpus.model_validate("masc"), 1)


@pytest.mark.slow
def test_real_corpora_load_and_both_forms_of_gum_agree(real_data, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA_DIR", str(real_data("gum").parent))
    trees, conllu = read("gum"), read("gum", format="conllu")
    assert len(trees.stimuli) == 87_391
    assert trees.words["order"] == conllu.words["order"]
    for name, count in [("masc", 77_400), ("ewt", 25_147), ("naturalstories", 11_729)]:
        assert len(read(real_data(name)).stimuli) == count
