"""Lags, punctuation, word frequencies and counts of tokens."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from support.builders import response_table, score, stimuli_of
from transformers import AutoTokenizer
from wordfreq import zipf_frequency

from harness import InputError
from harness.api import Document, Feature, Stimuli


def columns(entry, *passages):
    return Feature.model_validate(entry).columns(stimuli_of(*passages))


@given(
    st.lists(st.lists(st.text("ab", min_size=1, max_size=5), min_size=1, max_size=6), min_size=1),
    st.lists(st.integers(0, 7), min_size=1, unique=True),
)
def test_lags_never_cross_the_start_of_a_document(passages, lags):
    expected = [
        [len(words[i - lag]) if i >= lag else 0 for lag in lags]
        for words in passages
        for i in range(len(words))
    ]
    assert columns({"use": "char_count", "lags": lags}, *passages).tolist() == expected


def test_a_number_of_lags_includes_the_item_itself():
    found = columns({"use": "char_count", "lags": 2}, ["a", "bb", "ccc"])
    assert found.tolist() == [[1, 0, 0], [2, 1, 0], [3, 2, 1]]


@pytest.mark.parametrize("lags", [-1, 21, [], [1, 1], [-1], "two"])
def test_other_lags_are_refused(lags):
    with pytest.raises(ValidationError, match="lags"):
        Feature.model_validate({"use": "char_count", "lags": lags})


def test_lags_of_a_feature_a_model_and_a_control_are_the_same_columns(run):
    table = response_table()
    table["before"] = table.text.str.len().groupby(table.passage).shift(1, fill_value=0)
    table["roi_a"] += table.before / 10
    table.to_csv("t.csv", index=False)
    length, before = {"use": "char_count"}, {"use": "column", "name": "before"}
    models = {
        "column": {"features": [before]},
        "feature": {"features": [length | {"lags": [1]}]},
        "entry": {"features": [length], "lags": [1]},
        "plain": {"features": [length]},
    }
    controls = {
        "column": before,
        "feature": length | {"lags": [1]},
        "model": {"model": "plain", "lags": [1]},
        "plugin": {"use": "features", "features": [length], "lags": [1]},
    }
    entry = {"use": "table", "path": "t.csv", "responses": "roi_a", "group": "passage", "folds": 3}
    results = run(
        [{"name": name, "use": "features", **own} for name, own in models.items()],
        [entry | {"name": name, "controls": [own]} for name, own in controls.items()],
    )
    by_model = [score(results, benchmark="column", model=name) for name in models]
    assert by_model[:3] == pytest.approx([by_model[0]] * 3) and abs(by_model[3] - by_model[0]) > 0.1
    by_control = [
        score(results, benchmark=k, model="plain", metric="r2_controls") for k in controls
    ]
    assert by_control == pytest.approx([by_control[0]] * 4)


def test_sentence_ends_and_other_punctuation():
    text = "Mr. Li came, he said. 'Help!' she cried; 'Why?' Then rain. it fell (hard) 好。 stop"
    words = text.split()
    marked = {
        name: [word for word, on in zip(words, columns(name, words), strict=True) if on]
        for name in ("sentence_final", "punctuation")
    }
    assert marked["sentence_final"] == ["said.", "'Why?'", "rain.", "好。", "stop"]
    assert marked["punctuation"] == ["Mr.", "came,", "'Help!'", "cried;", "(hard)"]


def test_marked_sentences_need_no_punctuation():
    items = stimuli_of(["we", "ran", "they", "hid", "too"]).documents[0].items
    stimuli = Stimuli((Document("d", "we ran they hid too", items, sentences=(0, 7)),))
    assert Feature.model_validate("sentence_final").values(stimuli).tolist() == [0, 1, 0, 0, 1]


def test_word_frequencies_follow_the_language_and_ignore_case_and_marks():
    the, marked, rare, unknown, both, mark = columns(
        "wordfreq", ["the", '"The,', "boar", "qzxqzx", "the boar", "--"]
    )[:, 0]
    assert the == marked > 7 > 4 > rare > unknown == mark == 0
    assert both == pytest.approx((the + rare) / 2)
    german = "Der Fuchs lief langsam durch einen dunklen Wald und suchte nach Futter".split()
    found = columns({"use": "wordfreq", "language": "DE-at"}, german)[:, 0]
    assert found.tolist() == [zipf_frequency(word, "de") for word in german]
    [finding] = Feature.model_validate("wordfreq").notes(stimuli_of(german))
    assert finding.label == "rare words"
    assert not Feature.model_validate({"use": "wordfreq", "language": "de"}).notes(
        stimuli_of(german)
    )


def test_token_count_of_a_named_checkpoint(tiny):
    words = ["the", "zyxwv", "miller."]
    tokenizer = AutoTokenizer.from_pretrained(tiny("bert"))
    found = columns({"use": "token_count", "checkpoint": tiny("bert")}, words)
    assert found[:, 0].tolist() == [len(tokenizer.tokenize(word)) for word in words]


def test_models_cannot_be_controls_where_only_surprisal_is_read(run, tiny):
    words = {"word": "the fox ran far".split() * 15, "zone": [*range(1, 21)] * 3}
    table = pd.DataFrame(words).assign(item=np.repeat([1, 2, 3], 20), meanItemRT=np.arange(60) % 7)
    table.to_csv("t.tsv", sep="\t", index=False)
    entry = {"use": "futrell2018", "path": "t.tsv", "metric": "regression"}
    with pytest.raises(InputError, match="only features can be its controls"):
        run([{"use": "hf", "checkpoint": tiny()}], [entry | {"controls": ["token_count"]}])
