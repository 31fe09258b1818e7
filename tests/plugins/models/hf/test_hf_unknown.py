"""Text that a tokenizer turns into its unknown token."""

import json
import shutil
from pathlib import Path

import pytest
from support.builders import response_table, sentences, stimuli_of
from support.networks import entry

from harness.api import Finding, Model

TABLE = {"use": "table", "path": "table.csv", "responses": "roi_a", "group": "passage"}


def notes(model, *texts):
    return Model.model_validate(model).notes(stimuli_of(texts))


@pytest.mark.parametrize("options", [{}, {"init": "untrained"}, {"use": "static_embedding"}])
def test_unknown_words_are_counted_and_named(tiny, options):
    [note] = notes(entry(tiny("bert"), **options), "A кот hid.", "The кот saw дом.", "A кот hid.")
    assert note.label == "unknown words"
    assert "12 of 29 characters" in note and "'кот', 'дом'." in note


def test_a_rare_unknown_sign_is_a_note_but_no_flag(tiny):
    [note] = notes(entry(tiny("llama")), *sentences(10), "It costs 5 €.")
    assert "'€'" in note and not isinstance(note, Finding)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_known_text_has_no_note_even_where_it_spells_the_unknown_token(tiny, family):
    assert not notes(entry(tiny(family)), *sentences(20), "A <unk> hid.")


def test_a_tokenizer_of_bytes_knows_every_word(tiny):
    assert not notes(entry(tiny("gpt2")), "кот 猫 €")


def test_an_unknown_token_that_the_settings_do_not_name_is_found(tiny):
    file = Path(shutil.copytree(tiny("bert"), "model"), "tokenizer_config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"unk_token": None}))
    assert "'кот'" in notes(entry("./model"), "A кот hid.")[0]


def test_validate_warns_and_the_score_is_flagged(tiny, command, suite_file, run):
    table = response_table()
    table["text"] = table["text"].str.replace("e", "е")  # The second is Cyrillic.
    table.to_csv("table.csv", index=False)
    models = [entry(tiny(family), name=family, layers=[1]) for family in ("bert", "gpt2")]
    status, printed, _ = command("validate", suite_file(models, [TABLE]))
    assert status == 0
    assert "bert: Warning (unknown words)" in printed and "gpt2: Warning" not in printed
    cells = run(models, [TABLE | {"folds": {"count": 2, "inner": 2}}]).cells
    assert [cell.record.flags for cell in cells] == [["unknown words"], []]
