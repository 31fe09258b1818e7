"""Reading times against surprisal."""

import numpy as np
import pandas as pd
import pytest
from support import netcdf_files as files
from support.builders import LENGTH, activations, score, sentences, stimuli_of

from harness import InputError
from harness.plan.cells import load_benchmark
from harness.suite.loading import load_suite


@pytest.fixture(scope="module")
def corpus(tiny):
    """Three stories, whose times fall with the tiny model's surprisal."""
    table = pd.DataFrame(
        {"item": story, "word": word, "place": place}
        for story in (1, 2, 10)
        for sentence in sentences(4, story)
        for place, word in enumerate(sentence.split(), start=1)
    )
    table["zone"] = table.groupby("item").cumcount() + 1
    stimuli = stimuli_of(*(story.word for _, story in table.groupby("item")))
    bits = activations({"use": "hf", "checkpoint": tiny()}, stimuli, ["surprisal"])["surprisal"]
    noise = np.random.default_rng(0).normal(size=len(table))
    return table.assign(bits=bits[:, 0], meanItemRT=(400 - bits[:, 0] + noise).round(3))


def test_the_table_in_any_order_gives_the_plain_correlation(run, tiny, corpus):
    corpus.sort_values("word").to_csv("times.tsv", sep="\t", index=False)
    models = [{"name": name, "use": "hf", "checkpoint": tiny(name)} for name in ("gpt2", "bert")]
    entry = {"use": "futrell2018", "path": "times.tsv"}
    results = run([*models, LENGTH], [entry, entry | {"name": "fit", "protocol": "blocked"}])
    within = corpus[corpus.place > 1]
    found = score(results, benchmark="futrell2018")
    assert found == pytest.approx(np.corrcoef(within.bits, within.meanItemRT)[0, 1], abs=1e-5)
    assert found < 0
    assert [cell.status for cell in results.cells] == ["ok", "ok", *["not_applicable", "ok"] * 2]


def test_brainscores_protocol_reads_one_text_and_drops_the_sign(run, tiny, corpus):
    random = np.random.default_rng(0)
    times = corpus.meanItemRT.to_numpy()[:, None] + random.normal(0, 5, (len(corpus), 20))
    times[random.random(times.shape) < 0.2] = np.nan
    rows = {"word": corpus.word.tolist(), "story_id": corpus["item"], "word_id": corpus.zone}
    rows |= {"word_within_sentence_id": corpus.place}
    path = files.write("times.nc", times, rows, {"subject_id": range(20)}, along="subject")
    model = {"use": "hf", "checkpoint": tiny()}
    entry = {"use": "futrell2018", "path": path, "protocol": "brainscore-pearsonr"}
    results = run([model], [entry])

    bits = activations(model, stimuli_of(corpus.word), ["surprisal"])["surprisal"][:, 0]
    r = np.corrcoef(bits[corpus.place > 1], np.nanmean(times, axis=1)[corpus.place > 1])[0, 1]
    assert score(results) == pytest.approx(-r, abs=1e-5)
    random, halves = np.random.RandomState(0), []
    for _ in range(10):
        half = random.choice(20, 10, replace=False)
        means = [np.nanmean(part, axis=1) for part in (times[:, half], np.delete(times, half, 1))]
        halves.append(2 * np.corrcoef(means)[0, 1] / (1 + np.corrcoef(means)[0, 1]))
    record = results.cells[0].record
    assert (record.ceiling, record.ceiling_method) == (
        pytest.approx(np.median(halves)),
        "split-half",
    )


@pytest.mark.parametrize(("rows", "message"), [([0, 1, 1], "2 to zone 2"), ([0, 2], "1 to zone 3")])
def test_a_repeated_or_missing_word_is_named(run, corpus, rows, message):
    corpus.iloc[rows].to_csv("times.csv", index=False)
    with pytest.raises(InputError, match=f"times.csv, line .*item 1 goes from zone {message}"):
        run([LENGTH], [{"use": "futrell2018", "path": "times.csv"}])


def test_the_real_table_has_the_corpus(real_data):
    entry = {"use": "futrell2018", "path": str(real_data("naturalstories/processed_wordinfo.tsv"))}
    suite = load_suite({"models": [LENGTH], "benchmarks": [entry]})
    [task] = load_benchmark(suite.benchmarks[0]).tasks
    assert (len(task.stimuli), len(set(task.groups))) == (10_256, 10)
    assert len(task.stimuli) - len(task.rows) == 480  # Sentences. Brain-Score's file marks 481.
    assert task.sources[0].official
