"""Alice on its real files; Wehbe and LeBel on simulated files in their documented layouts."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness_plugins.benchmarks import alice, wehbe2014
from scipy.stats import zscore
from support.builders import score
from support.dataset_files import AAL, LENGTHS, WEHBE, write_lebel, write_wehbe
from support.stories import RATE, tasks_of, values_of

from harness import InputError


def test_alice_pins_every_file_and_says_where_to_put_one_that_cannot_be_downloaded():
    downloads = alice.PINS.downloads()
    assert len({d.pin for d in downloads}) == len(downloads) == 29
    assert downloads[0].url.endswith("/alice_data_shared/6mm/s18-timecourses.txt")
    assert "/alice_stim_shared/DownTheRabbitHole" in downloads[-1].url
    with pytest.raises(InputError, match=r"put it at .*s18-timecourses\.txt"):
        tasks_of("alice")


def test_alice_leaves_out_s33_and_word_rate_predicts_it(run, real_data, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA_DIR", str(real_data("alice").parent))
    [task] = tasks_of("alice")
    assert (len(task.stimuli), task.targets.values.shape) == (2127, (362, 27 * 6))
    assert "Left out subjects with no usable target: s33." in task.notes
    assert all(source.official for source in task.sources)
    assert score(run([RATE], ["alice"])) == pytest.approx(0.14, abs=0.04)


def test_alice_is_aligned_as_its_authors_aligned_it(real_data):
    [task] = tasks_of({"use": "alice", "path": str(real_data("alice")), "resample": "spm"})
    theirs = np.loadtxt(real_data("alice/s18-rate.txt"))
    ours = task.features(np.ones((len(task.stimuli), 1)))[:, 0]
    assert np.corrcoef(ours, theirs)[0, 1] > 0.98  # One scan off gives 0.8.


@pytest.mark.slow
def test_alice_agrees_with_an_independent_analysis(run, real_data):
    gpt2 = {"use": "hf", "checkpoint": "openai-community/gpt2", "layers": [0, 3, 6, 9, 12]}
    models = [gpt2 | {"name": "trained"}, gpt2 | {"name": "untrained", "init": "untrained"}]
    results = run(models, [{"use": "alice", "path": str(real_data("alice"))}])
    reference = {
        "trained": [0.08, 0.13, 0.14, 0.16, 0.17],
        "untrained": [0.01, 0.12, 0.12, 0.13, 0.12],
    }
    for model, expected in reference.items():
        found = [score(results, model=model, layer=str(layer)) for layer in gpt2["layers"]]
        assert found == pytest.approx(expected, abs=0.04)


def test_wehbe_reads_regions_coordinates_and_words(run):
    grid = write_wehbe("subject_1.mat", 8)
    write_wehbe("subject_2.mat", 12, dash="--")
    [task] = tasks_of(WEHBE)
    assert list(task.notes) == [
        "Left out the first 20 and the last 15 rows of each run.",
        # Words were shown at a fixed rate.
        "These controls are the same for every row, and so control nothing: word_count.",
    ]
    assert task.targets.values.shape == (1211, 20)
    assert [len(fold.train) for fold in sorted(task.folds, key=lambda f: f.test)] == [
        1211 - scans for scans in (305, 317, 244, 345)
    ]
    assert task.targets.regions[:4] == [AAL[-1], *AAL[:3]]
    assert task.targets.coordinates[:8] == pytest.approx((grid + 1) * [-3, 3, 3] + [78, -115, -53])
    assert task.stimuli.texts[:2] == ("Well--", "'so...") and len(task.stimuli) == 5174
    assert [d.items[0].onset for d in task.stimuli.documents] == [20, 700, 1404, 1962]
    assert task.extras["times"][[0, 305]].tolist() == [40, 720]
    length = RATE | {"features": ["char_count"]}
    results = run([length], [WEHBE | {"regions": "temporal_*", "subjects": [2]}])
    assert score(results, target="Temporal_Mid_L") > 0.7
    assert abs(score(results, target="Temporal_Mid_R")) < 0.1
    assert "Precentral_L" not in set(results.scores.target)


def test_wehbe_story_features_line_up_with_the_words(real_data):
    marks = np.loadtxt(real_data("wehbe2014/fixation_items.txt"), dtype=int)
    write_wehbe("subject_1.mat", 4, marks)
    shutil.copyfile(real_data("wehbe2014/story_features.mat"), "story_features.mat")
    [task] = tasks_of(WEHBE)
    annotations = task.stimuli.annotations
    assert (len(annotations), len(task.stimuli)) == (195, 4975)
    assert {"Part_of_speech/CC", "Dependency_role/CC"} < set(annotations)
    # A word's place in its sentence is 0 just at the fixation marks, which are gone.
    assert min(annotations["Word_Num/sentence_length"]) == 1
    whole = wehbe2014.story_features(Path("story_features.mat"), 5176)
    assert np.count_nonzero(whole["Motion/move"]) == 1715
    with pytest.raises(InputError, match=r"story_features\.mat: NNSE has 5176 rows.* 5000 items"):
        wehbe2014.story_features(Path("story_features.mat"), 5000)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"data": np.ones((1300, 4))}, "`data` has 1300 rows, but `time` 1351"),
        ({"data": np.ones((1351, 5))}, "`data` has 5 columns, but `colToCoord` 4"),
        ({"meta": {"coordToCol": np.ones((3, 4, 5))}}, "column 2 where `coordToCol` has 1"),
    ],
)
def test_wehbe_refuses_a_file_that_contradicts_itself(changes, message):
    write_wehbe("subject_3.mat", 4, **changes)
    with pytest.raises(InputError, match=rf"subject_3\.mat: .*{message}"):
        tasks_of(WEHBE)


@pytest.mark.parametrize("folder", ["derivative", "derivatives"])
def test_lebel_follows_the_published_pipeline(folder):
    [task] = tasks_of(write_lebel(folder))
    assert all(text == text.lower() and "{" not in text for text in task.stimuli.texts)
    items, expected = np.random.default_rng(0).normal(size=(len(task.stimuli), 2)), []
    rest = items
    for document, length in zip(task.stimuli.documents, LENGTHS.values(), strict=True):
        own, rest = np.split(rest, [len(document.items)])
        middles = np.array([(item.onset + item.offset) / 2 for item in document.items])
        lag = (2.0 * np.arange(length - 5)[:, None] - 9 - middles) / 2
        rows = zscore(((np.sinc(lag) * np.sinc(lag / 3) * (np.abs(lag) <= 3)) @ own)[10:-5])
        expected.append(np.hstack([np.pad(rows[:-d], [(d, 0), (0, 0)]) for d in (1, 2, 3, 4)]))
    assert task.features(items) == pytest.approx(np.vstack(expected), abs=1e-5)
    with h5py.File(f"ds003020/{folder}/preprocessed_data/UTS04/life.hf5") as file:
        assert values_of(task)[90:190, 6:] == pytest.approx(zscore(file["data"][()]), abs=1e-5)
    [fold] = task.folds
    assert (len(fold.train), len(fold.test), len(fold.inner)) == (270, 110, 50)
    for inner in fold.inner:
        starts = [fold.train.index(row) for row in inner.test[::40]]
        assert inner.test == sum((fold.train[start : start + 40] for start in starts), ())
    assert task.protocol.metric["alphas"][::9] == [10**2, 1000**2]


def test_lebel_scores_under_both_protocols(run):
    entry = write_lebel() | {"folds": {"inner": 2}}
    Path("ds003020/derivative/preprocessed_data/UTS04/life.hf5").unlink()
    blocked = entry | {"name": "blocked", "protocol": "blocked"}
    scores = run([RATE], [entry, blocked]).scores.query("layer == 'best' and metric == 'r'")
    scores = scores.set_index(["benchmark", "target"])
    assert (scores.score > 0.7).all() and "subject:UTS04" in scores.loc["lebel2023"].index
    assert scores.normalized["lebel2023", "all"] == pytest.approx(0.95, abs=0.08)
    assert scores.normalized["blocked"].isna().all()


def test_lebel_leaves_out_only_the_stories_that_a_subject_is_known_to_lack():
    entry, gap = write_lebel(subjects=["UTS09"]), "fromboyhoodtofatherhood"
    [whole] = tasks_of(entry)
    asked = entry | {"stories": [*entry["stories"], gap]}
    [task] = tasks_of(asked)
    assert task.rows == whole.rows and f"Left out {gap} for UTS09" in " ".join(task.notes)
    with pytest.raises(InputError, match="UTS09 has no story to train on"):
        tasks_of(entry | {"stories": [gap]})
    Path("ds003020/derivative/preprocessed_data/UTS09/life.hf5").unlink()
    with pytest.raises(InputError, match=r"life\.hf5: no such file, so UTS09 has 3 of the 4"):
        tasks_of(asked)


def test_lebel_names_what_is_missing_or_inconsistent():
    entry, root = write_lebel(subjects=["UTS01"]), Path("ds003020/derivative")
    with pytest.raises(InputError, match="protocol: blocked"):
        tasks_of(entry | {"folds": 5})
    (root / "respdict.json").write_text(json.dumps(LENGTHS | {"souls": 105}))
    with pytest.raises(InputError, match=r"souls\.hf5 has 80 scans, but respdict.json implies 85"):
        tasks_of(entry)
    life = root / "preprocessed_data/UTS01/life.hf5"
    life.unlink()
    with pytest.raises(InputError, match=r"life\.hf5: no such file, so UTS01 has 3 of the 4"):
        tasks_of(entry)
    life.symlink_to("annex/object")
    with pytest.raises(InputError, match=r"life\.hf5: only a link .*datalad get"):
        tasks_of(entry)
