"""Pieman and the concepts: on simulated files in their layouts, and on the real ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness_plugins.benchmarks import pereira2018_concepts, pieman
from scipy.stats import zscore
from support.builders import score
from support.dataset_files import write_concepts, write_pieman
from support.stories import tasks_of, values_of

from harness import InputError

LETTERS = {"use": "features", "features": ["char_count"]}
CONCEPTS = "pereira2018_concepts"


@pytest.fixture
def official(real_data, monkeypatch):
    def task(name):
        monkeypatch.setenv("HARNESS_DATA_DIR", str(real_data(name).parent))
        [task] = tasks_of(name)
        assert all(source.official for source in task.sources)
        return task

    return task


@pytest.mark.parametrize(("module", "count"), [(pieman, 64), (pereira2018_concepts, 15)])
def test_every_file_is_pinned_and_the_lack_of_a_licence_is_stated(command, module, count):
    name, downloads = module.PINS.dataset, module.PINS.downloads()
    assert len({each.pin for each in downloads}) == len(downloads) == count
    with pytest.raises(InputError, match=f"put it at .*{name}"):
        tasks_of(name)
    with pytest.raises(InputError, match="There is no subject 'nobody'"):
        tasks_of({"use": name, "subjects": ["nobody"]})
    _, text, _ = command("describe", name)
    assert "states no licence" in text and "the default first: blocked-v2, blocked." in text


def test_pieman_reads_words_parcels_and_networks(run):
    entry = write_pieman()
    [task] = tasks_of(entry)
    assert task.stimuli.texts[1:3] == ("null", "I'm")
    assert (task.rows[0], task.rows[-1]) == ("pieman:scan20", "pieman:scan289")
    assert task.targets.regions[:2] == ["medial-frontal", "visual-association"]
    assert task.targets.sites == [f"parcel{node}" for node in range(1, 7)] * 3
    first = np.load(min(Path("pieman/extract_ts").iterdir()))
    np.testing.assert_allclose(values_of(task)[:, :6], zscore(first[20:290, :6]), atol=1e-5)
    assert not any(source.official for source in task.sources)
    results = run([LETTERS | {"features": ["word_count", "char_count"]}], [entry])
    found = {
        target: score(results, target=target, metric="partial_r")
        for target in ("medial-frontal", "default-mode")
    }
    assert found["medial-frontal"] > 0.4 and abs(found["default-mode"]) < 0.1
    assert "group-mean" in set(results.scores["target"])


def test_pieman_names_a_damaged_file():
    entry = write_pieman()
    Path("pieman/align.csv").write_text("one,one,soon,later\n")
    with pytest.raises(InputError, match=r"align\.csv: cannot read it"):
        tasks_of(entry)


def test_concepts_are_lone_words_with_z_scored_voxels_and_records_hold_none_of_them(run):
    entry = write_concepts()
    [task] = tasks_of(entry)
    table = pd.read_csv("concepts/scaled_1000_pereira_targets_M02.txt", sep=" ", index_col="word")
    assert [document.text for document in task.stimuli.documents] == table.index.tolist()
    np.testing.assert_allclose(values_of(task)[:, 5:], zscore(table), atol=1e-5)
    assert task.targets.subjects == ["M01"] * 5 + ["M02"] * 5 and not task.fits_group
    results = run([LETTERS], [entry])
    assert score(results) > 0.3 and abs(score(results, metric="partial_r")) < 0.1
    record = results.cells[0].record.model_dump_json()
    assert not [word for word in table.index if len(word) > 5 and word in record]


def test_concepts_refuse_a_group_fit_and_files_of_other_words():
    entry = write_concepts()
    with pytest.raises(InputError, match="Remove `aligned`"):
        tasks_of(entry | {"aligned": True})
    path = Path("concepts/scaled_1000_pereira_targets_M02.txt")
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *reversed(rows)]))
    with pytest.raises(InputError, match=r"M02\.txt: its words are not those of M01"):
        tasks_of(entry)


def test_the_real_pieman_has_its_62_listeners(official, real_data):
    task = official("pieman")
    listed = pd.read_csv(real_data("pieman/pieman_participants.csv"))["participant_id"]
    assert set(task.targets.subjects) == set(listed) and len(listed) == 62
    assert (len(task.stimuli), task.targets.values.shape) == (957, (270, 62 * 268 - 117))
    assert set(task.targets.regions) == set(pieman.NETWORKS)
    assert task.stimuli.documents[0].text.isascii() and "wouldn't" in task.stimuli.texts


def test_the_real_concepts_have_15_people(official):
    task = official(CONCEPTS)
    assert task.targets.values.shape == (180, 15_000) and len(set(task.targets.subjects)) == 15
    assert task.stimuli.texts[0] == "ability"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "checkpoint", "layer", "expected", "within"),
    [
        ("alice", "openai-community/gpt2", 12, 0.139, 0.03),
        ("pieman", "openai-community/gpt2", 8, 0.035, 0.01),
        (CONCEPTS, "distilbert/distilgpt2", 4, 0.048, 0.015),
    ],
)
def test_partial_r_agrees_with_an_independent_analysis(
    run, real_data, name, checkpoint, layer, expected, within
):
    benchmark = {"use": name, "path": str(real_data(name)), "protocol": "blocked-v2"}
    results = run([{"use": "hf", "checkpoint": checkpoint, "layers": [layer]}], [benchmark])
    [row] = results.leaderboard.itertuples()
    assert row.ci_low > 0 and row.score == pytest.approx(expected, abs=within)
