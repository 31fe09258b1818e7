"""`assembly`, and the datasets in Brain-Score's layout, on small files."""

import hashlib
import shutil

import numpy as np
import pytest
import torch
import transformers
import xarray
from harness_plugins.benchmarks import blank2014, pereira2018
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold
from support import netcdf_files as files
from support.builders import LENGTH, activations, score

from harness import InputError
from harness.api import FoldPlan
from harness.plan.cells import load_benchmark
from harness.suite.loading import load_suite

PUBLISHED = ["brainscore-linear", "brainscore-ridge", "schrimpf2021"]
BUILDERS = {
    "pereira2018": files.pereira,
    "blank2014": files.blank,
    "fedorenko2016": files.fedorenko,
    "tuckute2024": files.tuckute,
}


def tasks(entry):
    return load_benchmark(
        load_suite({"models": [LENGTH], "benchmarks": [entry]}).benchmarks[0]
    ).tasks


def sha1(path):
    return hashlib.sha1(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("dataset", BUILDERS)
def test_every_protocol_finds_the_planted_signal(run, tmp_path, dataset):
    entry = {"use": dataset, "path": BUILDERS[dataset](tmp_path / "data.nc")}
    names = ["blocked", *PUBLISHED[: 2 if dataset == "tuckute2024" else 3]]
    results = run([LENGTH], [entry | {"name": name, "protocol": name} for name in names])
    for name in names:
        assert score(results, benchmark=name) > 0.4
    assert results.scores.target.str.startswith("subject:").any()
    for cell in results.cells:
        assert cell.record.benchmark.sources[0].official is False
        assert (cell.record.ceiling is None) == (
            dataset == "tuckute2024" or "needs 3 subjects" in " ".join(cell.record.notes)
        )


def test_pereiras_context_is_a_passage_a_label_or_a_topic(tmp_path):
    entry = {"use": "pereira2018", "path": files.pereira(tmp_path / "data.nc")}
    sizes = {
        name: [len(task.stimuli.documents[0].items) for task in tasks(entry | {"protocol": name})]
        for name in ("blocked", "brainscore-linear", "schrimpf2021")
    }
    assert sizes == {"blocked": [2, 2], "brainscore-linear": [4, 2], "schrimpf2021": [4, 4]}
    first, second = tasks(entry)
    assert (len(first.targets), len(second.targets), first.notes) == (12, 18, ())


def test_schrimpf2021_draws_blanks_folds_over_ids_sorted_as_text(tmp_path):
    entry = {"use": "blank2014", "path": files.blank(tmp_path / "data.nc")}
    [today], [task] = (tasks(entry | {"protocol": name}) for name in PUBLISHED[::2])
    assert today.rows[:3] == ("s0", "s1", "s2") and task.rows[:3] == ("s0", "s1", "s10")
    assert task.stimuli.documents == today.stimuli.documents  # The stories are still read in order.
    places = [today.rows.index(row) for row in task.rows]
    assert np.array_equal(task.targets.values, today.targets.values[places])
    random, expected = np.random.RandomState(1), [set() for _ in range(5)]
    for story in range(4):
        ids = np.array(sorted(f"s{row}" for row in range(story, 48, 4)))
        folds = KFold(5, shuffle=True, random_state=random).split(ids)
        for held_out, (_, test) in zip(expected, folds, strict=True):
            held_out.update(ids[test])
    assert [set(fold.test) for fold in task.folds] == expected


def test_schrimpf2021_is_a_median_of_medians_over_merged_experiments(run, tmp_path):
    path = files.pereira(tmp_path / "data.nc")
    entry = {"use": "pereira2018", "path": path, "protocol": "schrimpf2021", "ceiling": 0.5}
    results = run([LENGTH], [entry])

    data, means = xarray.load_dataarray(path), np.full((2, 18), np.nan)
    for index, width in enumerate((12, 18)):
        y = data.values[index::2, :width]
        x = np.array([[len(t.split()), len(t)] for t in data.stimulus.values[index::2]])
        folds = []
        for train, test in KFold(5, shuffle=True, random_state=1).split(x):
            predicted = LinearRegression().fit(x[train], y[train]).predict(x[test])
            folds.append(
                [np.corrcoef(p, o)[0, 1] for p, o in zip(predicted.T, y[test].T, strict=True)]
            )
        means[index, :width] = np.mean(folds, axis=0)
    subjects = np.median(np.nanmean(means, axis=0).reshape(3, 6), axis=1)
    rows = results.scores.query("target == 'all' and layer == 'best'").set_index("metric")
    expected = [np.median(subjects), 1.4826 * median_abs_deviation(subjects)]
    np.testing.assert_allclose(rows.score[["r", "r_mad"]], expected, atol=1e-9)
    np.testing.assert_allclose(rows.normalized[["r", "r_mad"]], np.divide(expected, 0.5), atol=1e-9)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_schrimpf2021_reads_the_last_token_of_separately_tokenised_parts(tiny, tmp_path, family):
    entry = {"use": "blank2014", "path": files.blank(tmp_path / "data.nc")}
    [task] = tasks(entry | {"protocol": "schrimpf2021", "window": 32})
    model = {"use": "hf", "checkpoint": tiny(family)}
    found = activations(model, task.stimuli, ["3"], **dict(task.protocol.reading))["3"]

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny(family))
    network = transformers.AutoModel.from_pretrained(tiny(family)).eval()
    start, tokens = [2] if family == "bert" else [], []
    for row, part in enumerate(task.stimuli.documents[0].parts):
        tokens += tokenizer(part.strip(), add_special_tokens=False).input_ids
        states = network(torch.tensor([start + tokens[len(start) - 32 :]])).last_hidden_state
        np.testing.assert_allclose(found[row], states[0, -1].detach(), atol=1e-4)
    assert len(tokens) > 32


@given(st.lists(st.integers(0, 12), min_size=40, max_size=80))
def test_stratified_folds_are_those_of_scikit_learn_0_21(labels):
    labels = np.array([*labels, *[3] * 5])
    random, expected = np.random.RandomState(1), np.zeros(len(labels), int)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        padded = np.zeros(max(len(members), 5))
        for fold, (_, test) in enumerate(KFold(5, shuffle=True, random_state=random).split(padded)):
            expected[members[test[test < len(members)]]] = fold
    plan = FoldPlan(method="stratified", count=5, inner=0, seed=1)
    folds = plan.divide([str(row) for row in range(len(labels))], labels.astype(str))
    assert [list(map(int, fold.test)) for fold in folds] == [
        np.flatnonzero(expected == fold).tolist() for fold in range(5)
    ]


def test_numbered_groups_fold_as_in_scikit_learn(tmp_path):
    path = files.fedorenko(tmp_path / "data.nc")
    [task] = tasks({"use": "fedorenko2016", "path": path, "protocol": "brainscore-ridge"})
    splitter = GroupKFold(10, shuffle=True, random_state=1234)
    expected = splitter.split(np.zeros(96), groups=np.arange(96) // 8)
    assert [split.test.tolist() for split in task.splits] == [test.tolist() for _, test in expected]


def test_brainscores_cache_serves_and_only_its_fit_has_the_published_ceiling(
    run, tmp_path, monkeypatch
):
    name, made = blank2014._FILE[0], tmp_path / "made.nc"
    files.blank(made)
    monkeypatch.setattr(blank2014, "_FILE", (name, sha1(made)))
    with pytest.raises(InputError, match=f"put it at .*blank2014.{name}"):
        tasks("blank2014")
    monkeypatch.delenv("BRAINIO_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / ".brainio" / sha1(made)).mkdir(parents=True)
    shutil.move(made, folder / name)

    linear = {"use": "blank2014", "protocol": "brainscore-linear"}
    changes = {
        "same": {},
        "reading": {"pooling": "mean"},
        "2021": {"protocol": "schrimpf2021"},
        "ridge": {"protocol": "brainscore-ridge"},
        "folds": {"folds": 3},
        "method": {"ceiling": "leave-one-subject-out"},
        "number": {"ceiling": 0.5},
        "none": {"ceiling": "none"},
    }
    results = run([LENGTH], [linear | {"name": key} | more for key, more in changes.items()])
    records = [cell.record for cell in results.cells]
    assert [record.ceiling_method for record in records] == [
        *["published"] * 3,
        *["extrapolation"] * 2,
        *("leave-one-subject-out", "given", ""),
    ]
    assert [record.ceiling for record in records[:3]] == [0.21026591, 0.21026591, 0.200405]
    assert records[0].benchmark.sources[0].official


def test_pereiras_constants_hold_only_where_they_were_published(tmp_path, monkeypatch):
    entry = {"use": "pereira2018", "path": files.pereira(tmp_path / "data.nc")}
    for network in ("language", "auditory"):
        monkeypatch.setitem(pereira2018._SHA1, network, sha1(tmp_path / "data.nc"))

    def ceilings(**changes):
        return [task.ceiling for task in tasks(entry | changes)]

    assert ceilings(protocol="brainscore-ridge") == [0.1337, 0.1352]
    assert ceilings(protocol="schrimpf2021") == [0.318567] * 2
    assert ceilings(protocol="schrimpf2021", experiment="243sentences") == [None]
    assert ceilings(protocol="brainscore-ridge", network="auditory") == [None, None]
    assert ceilings() == [None, None]


def test_an_assembly_reports_regions_and_subjects(run, tmp_path):
    results = run(
        [LENGTH], [files.lab_entry(tmp_path / "lab.nc", where={"subject": ["018", "020"]})]
    )
    assert set(results.scores.target) == {"all", "front", "back", "subject:018", "subject:020"}


def test_other_ways_to_save_an_assembly_give_the_same_task(tmp_path):
    entry = files.lab_entry(tmp_path / "lab.nc", where={"place": [0, 1, 2]})
    data = xarray.load_dataarray(entry["path"])
    data = data.assign_coords(passage=data.passage.astype(float), roi=data.roi.astype("S"))
    data.T.expand_dims("time_bin").rename("other").to_netcdf("other.nc", format="NETCDF3_64BIT")
    [clean], [other] = tasks(entry), tasks(entry | {"path": "other.nc"})
    assert len(clean.rows) == 36
    assert clean.fingerprint() == other.fingerprint()


def test_repeated_texts_are_held_out_together(tmp_path):
    values, rows, columns = files.lab()
    rows["stimulus"][30] = rows["stimulus"][2]
    [task] = tasks(files.lab_entry(tmp_path / "lab.nc", (values, rows, columns), group=[]))
    assert task.groups[30] == task.groups[2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"group": "pasage"}, "presentations have no field 'pasage'. Did you mean 'passage'"),
        ({"subject": "passage"}, "neuroids have no field 'passage'"),
        ({"id": "place"}, "'place' must differ from row to row"),
        ({"where": {"roi": "frnt"}}, "'roi' is nowhere 'frnt'. Did you mean 'front'"),
        ({"group": "place", "order": "falling"}, "'s4' comes after 's0' in the file"),
        ({"hold_out": "holes"}, "'holes' lacks 1 of its 48 values"),
        ({"coordinates": ["roi", "roi", "roi"]}, "must hold numbers"),
        ({"path": "absent.nc"}, "absent.nc: no such file"),
        ({"path": "cut.nc"}, "cut.nc: not a readable NetCDF file"),
        ({"path": "cube.nc"}, r"dimensions are .*time \(2\)"),
    ],
)
def test_a_fault_in_an_assembly_is_named(tmp_path, changes, message):
    values, rows, columns = files.lab()
    rows |= {"falling": -np.arange(48), "holes": [np.nan, *range(47)]}
    entry = files.lab_entry(tmp_path / "lab.nc", (values, rows, columns))
    (tmp_path / "cut.nc").write_bytes((tmp_path / "lab.nc").read_bytes()[:500])
    xarray.load_dataarray(entry["path"]).expand_dims(time=2).to_netcdf("cube.nc")
    with pytest.raises(InputError, match=message):
        tasks(entry | changes)
