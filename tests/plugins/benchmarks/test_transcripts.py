"""Aligners' files, written as their source code writes them, give the words at the right times."""

import csv
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness_plugins.benchmarks.timeseries.benchmark import TimeSeries
from praatio import textgrid
from support.builders import score
from support.paths import ROOT
from support.stories import story, tasks_of

import harness
from harness import InputError
from harness.api import Feature, Finding, Reading, Stimuli, Tokenizer, compile_passes
from harness.extraction.passes import text_as_read

UNTIMED = [20, 21, 90]


def talk():
    """Two people take turns of nine words, with no silence between the words."""
    words = story(120).reset_index(drop=True).rename(columns={"onset": "start"})
    words["end"] = words.start.shift(-1, fill_value=words.start.max() + 0.5)
    words["word"] = words.word.str.strip(".,")
    return words.assign(speaker=np.where(words.index // 9 % 2, "Bo", "Ann"))


def mfa_tiers(words):
    for speaker, own in words.groupby("speaker"):
        spans = [(w.start, w.end, w.word) for w in own.itertuples()]
        yield speaker, "words", [(0.0, spans[0][0], "<eps>"), *spans]
        yield speaker, "phones", [(a, b, "AH0") for a, b, _ in spans]


def mfa_textgrid(words):
    grid = textgrid.Textgrid()
    for speaker, kind, spans in mfa_tiers(words):
        grid.addTier(textgrid.IntervalTier(f"{speaker} - {kind}", spans, 0, words.end.max()))
    grid.save("w.TextGrid", "long_textgrid", includeBlankSpaces=True)
    return "w.TextGrid"


def mfa_json(words):
    tiers = {f"{s} - {k}": {"type": "interval", "entries": own} for s, k, own in mfa_tiers(words)}
    return saved({"start": 0, "end": words.end.max(), "tiers": tiers})


def mfa_csv(words):
    rows = [(*span, kind, speaker) for speaker, kind, spans in mfa_tiers(words) for span in spans]
    return written([("Begin", "End", "Label", "Type", "Speaker"), *rows])


def timed(words):
    for w in words.itertuples():
        yield {"word": w.word} | ({} if w.Index in UNTIMED else {"start": w.start, "end": w.end})


def gentle_json(words):
    own = [w | {"case": "success" if "end" in w else "not-found-in-audio"} for w in timed(words)]
    own.insert(5, {"case": "not-found-in-transcript", "word": "uh", "start": 3.0, "end": 3.1})
    return saved({"transcript": "\n".join(words.word), "words": own})


def gentle_csv(words):
    return written(
        (w["word"], w["word"].lower() if "end" in w else None, w.get("start"), w.get("end"))
        for w in timed(words)
    )


def whisperx_json(words):
    own = list(timed(words))
    parts = [own[first : first + 9] for first in range(0, len(own), 9)]
    segments = [{"text": " " + " ".join(w["word"] for w in part), "words": part} for part in parts]
    return saved({"segments": segments, "word_segments": own, "language": "en"})


def whisperx_table(words):
    pd.DataFrame(timed(words)).assign(score=0.9, speaker=words.speaker).to_csv("w.csv")
    return "w.csv"


def speaker_by_speaker(words):
    words.drop(columns="duration").sort_values("speaker", kind="stable").to_csv("w.csv")
    return "w.csv"


def saved(data):
    Path("w.json").write_text(json.dumps(data), encoding="utf-8")
    return "w.json"


def written(rows):
    with Path("w.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return "w.csv"


def task_of(words, count=None, **options):
    """With a row of noise for each word."""
    if count is None:
        timing = {"rows": "words", **options}
        count = len(TimeSeries.timed_rows(Path(words), timing).stimuli)
    np.save("r.npy", np.random.default_rng(0).normal(size=(count, 2)))
    entry = {"use": "timeseries", "words": words, "responses": "r.npy", "rows": "words"}
    return tasks_of(entry | {"folds": {"count": 3, "inner": 2, "gap": 0}} | options)[0]


def read(words, **options):
    """The document that an encoder would read."""
    return TimeSeries.timed_rows(Path(words), {"tr": 2, **options}).stimuli.documents[0]


def times(document):
    return np.array([(item.onset, item.offset) for item in document.items])


def evenly(texts, header=("word", "onset", "offset")):
    return written([header, *((text, 1 + i / 2, 1.25 + i / 2) for i, text in enumerate(texts))])


MERGED = "Merged the words of 2 speakers"
FORMATS = {
    mfa_textgrid: [MERGED, "<eps> (2)"],
    mfa_json: [MERGED, "<eps> (2)"],
    mfa_csv: [MERGED, "<eps> (2)"],
    gentle_json: ["3 of the", "not-found-in-transcript (1)"],
    gentle_csv: ["3 of the"],
    whisperx_json: ["3 of the"],
    whisperx_table: ["3 of the"],
    speaker_by_speaker: [MERGED],
}


@pytest.mark.parametrize("write", FORMATS, ids=lambda write: write.__name__)
def test_each_format_recovers_a_response_at_its_delay(write):
    words = talk()
    middles = (words.start + words.end) / 2
    planted = np.histogram(middles + 3, np.arange(121), weights=words.word.str.len())[0]
    np.save("r.npy", planted[:, None] + np.random.default_rng(0).normal(0, 0.5, (120, 1)))
    entry = {"use": "timeseries", "words": write(words), "responses": "r.npy", "tr": 1}
    [task] = tasks_of(entry | {"resample": "bin-sum", "delays": [1, 2, 3, 4, 5]})

    [document] = task.stimuli.documents
    assert document.text == " ".join(words.word) and task.protocol.reading.join == "space"
    assert times(document) == pytest.approx(words[["start", "end"]].to_numpy(), abs=1e-9)
    features = task.features(np.array([[len(text)] for text in task.stimuli.texts]))
    r = np.corrcoef(features.T, task.targets.values[:, 0:1].T)[-1, :-1]
    assert r[2] > 0.9 and np.delete(r, 2).max() < 0.6
    for part in FORMATS[write]:
        assert part in " ".join(task.notes)


def test_the_guide_leads_from_a_transcript_to_scores(command):
    text, said = (ROOT / "docs" / "transcripts.md").read_text(encoding="utf-8"), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)[:3]:
        if language != "sh":
            Path(block.split()[1]).write_text(block, encoding="utf-8")
            continue
        for program, *arguments in map(str.split, block.splitlines()):
            if program == "python":
                runpy.run_path(*arguments)
            else:
                status, out, errors = command(*arguments)
                assert status == 0, errors
                said += " ".join(out.split())
    assert "the river, and then 12 of us" in said and "[Music] (1)" in said and "no time" in said
    results = harness.load("results/talk")
    assert score(results, target="STG") > 0.8 and abs(score(results, target="V1")) < 0.2


def test_marks_are_dropped_and_counted_unless_skip_replaces_them():
    evenly(["<eps>", "a", "<SIL>", "(b)", "[laughter].", "{NS}", "ns", "sp", "<eps>", "c"] * 10)
    task = task_of("w.csv", count=100)  # The responses may have rows for the marks too.
    assert task.stimuli.texts == ("a", "(b)", "ns", "c") * 10
    assert "Dropped 60 marks that are no words: <eps> (20), <SIL> (10)" in task.notes[0]
    task = task_of("w.csv", skip=["<eps>", "a"])
    assert task.stimuli.texts[:3] == ("<SIL>", "(b)", "[laughter].")
    assert "Read these as words, as `skip` lacks them: <SIL> (10)" in task.notes[1]


@pytest.mark.parametrize(
    "header, options",
    [
        (("word", "start", "end"), {}),
        (("Label", "Begin", "End"), {}),
        (("text", "xmin", "xmax"), {}),
        (("token", "Start Time", "End Time"), {}),
        (("word", "word_onset", "word_offset"), {}),
        (("word", "onset", "stop"), {}),
        (("word", "start_s", "end_s"), {"onset": "start_s"}),
        (("w", "t0", "t1"), {"text": "w", "onset": "t0", "offset": "t1"}),
    ],
)
def test_columns_are_found_by_their_usual_names(header, options):
    assert times(read(evenly("abc", header), **options))[1].tolist() == [1.5, 1.75]


def test_columns_that_may_mean_something_else_are_not_guessed():
    written([("word", "onset", "end", "dur"), ("a", 1, 0, 0.25), ("b", 2, 1, 0.5)])
    assert times(read("w.csv")).tolist() == [[1, 1], [2, 2]]
    assert times(read("w.csv", offset="dur")).tolist() == [[1, 1.25], [2, 2.5]]
    for rows, message in [
        ([("word", "start", "begin"), ("a", 1, 1)], r"2 columns \(start, begin\).*`onset`"),
        ([("start", "end", "text"), (0, 4000, "So we went home.")], "4 words each.*the JSON"),
        ([("word", "when", "a", "b"), ("a", 1, 2, 3)], "no header row has a column 'onset'"),
        ([("My story", "", "", ""), ("A", "a", 1, 2)], "line 1: 'My story' is not one word"),
        ([("Ann", "a", 1, 2), ("Ann", "b", 2, 3)], "no header row has a column 'word'"),
    ]:
        with pytest.raises(InputError, match=message):
            read(written(rows))


def test_untimed_words_share_the_time_between_their_neighbours():
    rows = [("So", "", ""), ("a", 2, 2.5), ("b", 3, 3.5), ("1", "", ""), (",", "", "")]
    rows += [
        ("2", "", ""),
        ("c", 4.5, 5),
        ("d", 5.5, 6),
        ("e", 6.5, 7),
        ("f", 7.5, 8),
        ("3", "", ""),
    ]
    found = times(read(written([("word", "start", "end"), *rows])))
    assert found[[0, 3, 4, 5, 10]].tolist() == [[1, 2], [3.5, 4], [4, 4], [4, 4.5], [8, 9]]
    found = times(read(written([("word", "start"), *(row[:2] for row in rows)])))
    assert found[[0, 3, 4, 5, 10]].T.tolist() == [[1, 3.5, 3.5, 4, 8.5]] * 2


def test_many_untimed_words_are_flagged_and_most_are_refused():
    words = talk()[["word", "start"]]
    words.assign(start=words.start.mask(words.index % 4 == 1)).to_csv("w.csv")
    assert "untimed words" in [n.label for n in task_of("w.csv").notes if isinstance(n, Finding)]
    words.assign(start=words.start.mask(words.index > 9)).to_csv("w.csv")
    with pytest.raises(InputError, match=rf"line 12: .* {len(words) - 10} of the {len(words)} w"):
        read("w.csv")


def test_a_segment_that_whisperx_could_not_align_keeps_its_words():
    first = {"text": "a b", "words": [{"word": " a", "start": 0}, {"word": " b", "start": 0.5}]}
    document = read(
        saved({"segments": [first, {"text": "1 2", "start": 4, "end": 6, "words": []}]})
    )
    assert document.text == "a b 1 2" and times(document)[2:].tolist() == [[4, 5], [5, 6]]


@pytest.mark.parametrize(
    "data, message",
    [
        ({"segments": [{"text": "a b", "start": 0, "end": 1}]}, "none of its 1 segments has `w"),
        ({"results": []}, "no `tiers`, `words` or `segments`"),
        ({"words": [{"text": "a"}]}, "not laid out as an aligner writes it"),
        ({"tiers": {"phones": {"type": "interval", "entries": []}} | {"x": {"type": ""}}}, "0 of"),
        (3, "not laid out"),
    ],
)
def test_other_json_is_refused(data, message):
    with pytest.raises(InputError, match=rf"w\.json.*{message}"):
        read(saved(data))


def test_overlaps_keep_the_transcripts_order_and_their_own_times():
    words = talk()[["word", "start", "end", "speaker"]]
    words.loc[9:11, ["start", "end"]] -= 1.5
    words.loc[len(words)] = ["Yes", words.start.max() - 2, words.start.max() - 1.8, "Cy"]
    words.to_csv("w.csv")
    document = read("w.csv")
    assert document.parts == words.word.tolist()
    assert times(document) == pytest.approx(words[["start", "end"]].to_numpy())
    assert "2 words start before the word ahead" in task_of("w.csv").notes[0]


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda t: pd.concat([t, t[:30]]), r"starts at 0\.\d+ s, but the word before it at 11\d"),
        (lambda t: t.sample(frac=1, random_state=0), "Sort the words by onset"),
        (lambda t: t.assign(start=t.start % 4, end=t.start % 4), r"\d+ of the \d+ words step back"),
        (lambda t: pd.concat(t.assign(speaker=s) for s in "AB"), "if 'A', 'B' are merged"),
    ],
)
def test_gross_disorder_is_refused(spoil, message):
    spoil(talk().drop(columns="duration")).to_csv("w.csv", index=False)
    with pytest.raises(InputError, match=message):
        read("w.csv")


def test_a_table_is_not_sorted_under_responses_that_follow_its_rows():
    with pytest.raises(InputError, match="Sort the words by onset"):
        task_of(speaker_by_speaker(talk()))


@pytest.mark.parametrize("write", [mfa_textgrid, mfa_json, mfa_csv])
def test_tier_chooses_among_speakers(write):
    words = talk()
    assert read(write(words), tier="bo - words").parts == list(words.word[words.speaker == "Bo"])
    with pytest.raises(InputError, match=r"1 tier named 'Cy'.*'Ann - words', 'Ann - phones'"):
        read(write(words), tier=["Ann - words", "Cy"])
    path = write(pd.concat(words.assign(speaker=name) for name in ("old", "new")))
    with pytest.raises(InputError, match=f"{len(words)} of the {2 * len(words)} words overlap"):
        read(path)
    assert len(read(path, tier=["old - words", "new - words"]).items) == 2 * len(words)


TEXTS = [
    "小猫|在|窗边|睡觉|。|我|用|iPhone| 15|拍照|，|好|。",
    "猫|が|「|窓|」|で|寝る|。",
    "แมว|นอน|หลับ",
    "고양이가| 창가에서| 잔다|.",
    'She| said|,| "|no|"| (|twice|)| -| and| left|...| "Why|?|"| The| 猫| sat|.',
    "Er| sagte|:| „|nein|“|.| ¿|Qué|?",
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_model_reads_the_text_as_it_was_written(text):
    parts = [part.strip() for part in text.split("|")]
    document = read(evenly(parts))
    assert (document.text, document.parts) == (text.replace("|", ""), parts)


def test_the_default_reading_puts_no_spaces_back():
    parts = ["小猫", "在", "窗边", "睡觉", "。"] * 20
    for options, mark in ({}, ""), ({"join": "as-written"}, ""), ({"spaces": True}, " "):
        task = task_of(evenly(parts), len(parts), **options)
        assert text_as_read(task.stimuli.documents[0], task.protocol.reading) == mark.join(parts)


def test_without_spaces_the_items_are_the_words_of_contexts_and_features():
    def letters(texts):
        return [([*map(ord, text)], [(i, i + 1) for i in range(len(text))]) for text in texts]

    stimuli = Stimuli((read(evenly(["小猫", "在", "窗边", "睡觉"])),))
    reading = Reading.model_validate({"join": "as-written", "context": {"words": 1}})
    passes = compile_passes(stimuli, reading, Tokenizer(letters, 99, causal=False))
    seen = {"".join(map(chr, each.tokens)) for each in passes}
    assert seen == {"小猫", "小猫在", "在窗边", "窗边睡觉"}
    assert Feature.model_validate("word_length").values(stimuli).tolist() == [2, 1, 2, 2]


def test_running_text_gives_the_words_their_punctuation_and_spaces():
    def words(labels):
        return [{"word": w, "start": i / 2, "end": i / 2 + 0.5} for i, w in enumerate(labels)]

    text = '"A hard-boiled [noise] reporter,"\r\n\r\nhe said -- "that\'s me."\n'
    document = read(saved({"transcript": text, "words": words(re.findall(r"[\w']+", text))}))
    assert document.text == '"A hard-boiled reporter," he said -- "that\'s me."'
    curly = {"transcript": text.replace("'", "’"), "words": words(re.findall(r"[\w']+", text))}
    assert read(saved(curly)).text == document.text
    assert document.parts[:4] == ['"A', "hard-", "boiled", 'reporter,"']
    segments = [
        {"text": "我用iPad 看书", "words": words("我用iPad看书")}
    ]  # A word for each letter.
    assert read(saved({"segments": segments})).text == "我用iPad 看书"


def test_an_encoder_reads_new_words_as_it_read_those_it_was_fitted_on():
    evenly(["a", "<eps>", ",", "b"], ("word", "start", "end"))
    old = {"text": "word", "onset": "start", "tier": None, "time_unit": "s", "skip": None}
    document = read("w.csv", **old, lowercase=False)  # All that an older encoder stores.
    assert document.text == "a <eps> , b" and times(document)[0].tolist() == [1, 1]
    new = TimeSeries.model_validate({"words": "w", "responses": "r", "tr": 2})._word_options()
    document = read("w.csv", **new)
    assert document.text == "a, b" and times(document)[0].tolist() == [1, 1.25]
