"""Word features, on a corpus's own words and on stimuli without annotation."""

import random
from math import log

import numpy as np
import pytest
from harness_plugins.corpora.tagger import trained_tagger
from support.builders import SMALL, stimuli_of
from support.corpus_files import CONLLU, TREES, read

from harness.api import Feature, InputError, cache_dir


def feature(use, **options):
    return Feature.model_validate({"use": use, **options})


@pytest.mark.parametrize(
    ("use", "options", "expected"),
    [
        ("pos51", {}, "NNP POS NN VBZ RB VB ."),
        ("pos12", {}, "NOUN PRT NOUN VERB ADV VERB ."),
        ("pos7", {}, "noun other noun verb adverb verb other"),
        ("function_content", {}, "content function content content content content punctuation"),
        ("tree_depth", {"clip": 4}, "4 4 4 4 4 4 3"),
        ("word_order", {"clip": 4}, "0 1 2 3 4 4 4"),
        ("word_length", {}, "3.0 2.0 3.0 4.0 3.0 4.0 1.0"),
    ],
)
def test_features_of_a_treebank(tmp_path, use, options, expected):
    stimuli = read(tmp_path / "a.mrg", TREES).stimuli
    assert " ".join(map(str, feature(use, **options).values(stimuli)[:7])) == expected
    assert not feature(use, **options).notes(stimuli)


def test_function_words_from_a_list(tmp_path):
    (tmp_path / "stop.txt").write_text("Does, n’t\n")
    listed = feature("function_content", function_words="stop.txt")
    values = listed.values(read(tmp_path / "a.mrg", TREES).stimuli)
    assert np.flatnonzero(values == "function").tolist() == [3, 4]


def test_features_of_conllu(tmp_path):
    stimuli = read(tmp_path / "a.conllu", CONLLU).stimuli
    assert " ".join(feature("pos12").values(stimuli)) == "PRON VERB ADP DET NOUN . VERB PRT ."
    assert feature("conllu", column="deprel").values(stimuli)[:2].tolist() == ["nsubj", "root"]
    assert feature("morphology", feature="tense").values(stimuli)[:2].tolist() == ["none", "Pres"]
    with pytest.raises(InputError, match="Did you mean 'Number'"):
        feature("morphology", feature="Numbr").values(stimuli)
    for use in ("tree_depth", "pos51"):
        with pytest.raises(InputError, match=f"a.conllu, line 3: 'Il' has no .* {use} needs"):
            feature(use).values(stimuli)


def test_tags_of_another_tag_set_are_not_taken_for_penn_tags(tmp_path):
    stimuli = read(tmp_path / "a.mrg", "(S (ART Der) (NN Hund) (VVFIN bellt))").stimuli
    with pytest.raises(InputError, match="no Penn or UPOS tag"):
        feature("pos12").values(stimuli)


def test_ngrams_against_counts_by_hand(tmp_path):
    stimuli = read(tmp_path / "a.txt", "a b a b A b").stimuli

    def values(use, **options):
        return feature(use, corpus="a.txt", **options).values(stimuli)

    assert values("unigram")[:2] == pytest.approx([-log(3 / 9), -log(4 / 9)])
    assert values("unigram", smoothing=False)[:2] == pytest.approx([-log(2 / 6), -log(3 / 6)])
    assert values("unigram", smoothing=False, lowercase=True)[0] == pytest.approx(-log(3 / 6))
    assert np.exp(-values("bigram", smoothing=False)) * 6 == pytest.approx([1, 2, 1, 2, 1, 1])
    assert np.exp(-values("trigram", smoothing=False, lowercase=True)) * 6 == pytest.approx(
        [1, 1, 2, 2, 2, 2]
    )


def test_a_corpus_edited_in_place_is_counted_again(tmp_path):
    for text, share in [("a b b b", 1 / 4), ("a a a b", 3 / 4)]:
        (tmp_path / "a.txt").write_text(text)
        counted = feature("unigram", corpus="a.txt", smoothing=False)
        assert counted.values(stimuli_of(["a"])) == pytest.approx([-log(share)])


def test_longer_items_pool_their_words_without_punctuation(tmp_path):
    (tmp_path / "a.txt").write_text("a a a b , ,")
    stimuli = stimuli_of(["a b,", "zebra", ",", ""])
    a, b, unseen, comma = (-log(count / 9) for count in (4, 2, 1, 3))
    for pooling, first in [("mean", (a + b) / 2), ("sum", a + b), ("last", b)]:
        columns = feature("unigram", corpus="a.txt", pooling=pooling).columns(stimuli)
        assert columns[:, 0] == pytest.approx([first, unseen, comma, 0])
    assert "lacks 20%" in feature("unigram", corpus="a.txt").notes(stimuli)[0]
    with pytest.raises(InputError, match="lacks the n-gram that ends at 'zebra'"):
        feature("unigram", corpus="a.txt", smoothing=False).columns(stimuli)
    with pytest.raises(InputError, match="needs a corpus"):
        feature("unigram").columns(stimuli)


def test_ngrams_run_across_items_but_not_across_documents(tmp_path):
    (tmp_path / "a.txt").write_text("x a b a b")
    values = feature("bigram", corpus="a.txt").values(stimuli_of(["a", "b", "a"], ["b"]))
    assert values[1] < values[2] < values[3] == values[0]


def test_a_tagger_labels_bare_stimuli_and_is_cached_as_json():
    stimuli = stimuli_of(["The tall farmer", "slowly lifted a drum."])
    with pytest.raises(InputError, match=r"these stimuli lack.*corpus:"):
        feature("pos12").columns(stimuli)
    trained_tagger.cache_clear()
    state = random.getstate()
    first = feature("pos12", corpus="simulated", pooling="sum").columns(stimuli)
    # The columns are ., ADJ, ADV, DET, NOUN and VERB.
    assert first.tolist() == [[0, 1, 0, 1, 1, 0], [0, 0, 1, 1, 1, 1]]
    assert random.getstate() == state
    [file] = cache_dir().rglob("tagger.json")
    whole = file.read_bytes()
    for content in (whole, whole[:100]):
        file.write_bytes(content)
        trained_tagger.cache_clear()
        again = feature("pos12", corpus="simulated", pooling="sum").columns(stimuli)
        assert (again == first).all() and file.read_bytes() == whole


def test_every_feature_predicts_responses_and_the_record_says_model_labelled(run):
    counted = "unigram bigram trigram tree_depth pos51 pos12 pos7 function_content".split()
    features = ["word_order", "word_length", *({"use": u, "corpus": "simulated"} for u in counted)]
    results = run([{"use": "features", "features": features}], [SMALL])
    notes = [note for note in results.cells[0].record.notes if "model-labelled" in note]
    assert [note.split(":")[0] for note in notes] == counted[3:]
    assert all("held-out words" in note for note in notes)
