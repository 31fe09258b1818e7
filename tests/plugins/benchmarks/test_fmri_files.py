"""Simulated fMRI in the files that fMRIPrep, FSL, FreeSurfer, Workbench and MATLAB write."""

import json
import re
import runpy
import shutil
import struct
from pathlib import Path

import h5py
import mne
import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray
import yaml
from harness_plugins.benchmarks.continuous.lookup import read_lookup
from harness_plugins.benchmarks.continuous.responses import open_responses
from nibabel import cifti2, freesurfer, gifti
from nilearn import datasets
from support.builders import score
from support.paths import ROOT
from support.stories import FEW, RATE, bold, story, tasks_of, values_of, write_textgrid

import harness
from harness import InputError
from harness.report.changes import surfaces
from harness.report.changes.figures import change_figures

SCANS, MESH, GRID = 80, 12, (4, 3, 2)
AFFINE = np.array([[3.0, 0, 0, -6], [0, 3, 0, -3], [0, 0, 3, 9], [0, 0, 0, 1]])
LABELS = np.broadcast_to(np.array([2001, 0, 2002, 2101])[:, None, None], GRID).astype("i2")
PARCELS = np.repeat([0, 1, 2], 4)  # The first four vertices are the medial wall.
TIMING = {"RepetitionTime": 2.0, "StartTime": 1.0}
WORDS = {"use": "timeseries", "words": "words_{run}.csv", "high_pass": None, "detrend": 0}
STRUCTURES = {"L": "CortexLeft", "R": "CortexRight"}


@pytest.fixture(autouse=True)
def words():
    for run in (1, 2, 3):
        story(2 * SCANS, run).to_csv(f"words_{run}.csv", index=False)


def signals(run, width, planted=None, seed=0):
    """Noise, but the `planted` columns follow word rate 4 s before scans at 1, 3, ... s."""
    values = 100 + np.random.default_rng([run, seed]).normal(size=(SCANS, width))
    if planted is not None:
        rate = bold(story(2 * SCANS, run), start=1.0)[:, None]
        values[:, planted] = 100 + rate + 0.05 * (values[:, planted] - 100)
    return values.astype("f4")


def sidecar(stem, facts=TIMING):
    Path(f"{stem}.json").write_text(json.dumps(facts))


def save_volume(path, values, affine=AFFINE):
    kind = nibabel.MGHImage if path.endswith(".mgz") else nibabel.Nifti1Image
    kind(values, affine).to_filename(path)


def save_gifti(path, rows, side=None, names=()):
    image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(row) for row in rows])
    image.meta.update({"AnatomicalStructurePrimary": STRUCTURES[side]} if side else {})
    for key, name in enumerate(names):
        image.labeltable.labels.append(label := gifti.GiftiLabel(key))
        label.label = name
    image.to_filename(path)


def save_annot(path, labels, names):
    colours = np.column_stack([10 + 20 * np.arange(len(names))] * 4)
    freesurfer.write_annot(path, labels, colours, names)


def grayordinates(wall=4, voxels=True, size=MESH):
    axis = cifti2.BrainModelAxis
    left, right = (axis.from_surface(np.arange(wall, size), size, x) for x in STRUCTURES.values())
    thalamus = axis.from_mask(LABELS == 2101, "ThalamusLeft", AFFINE)
    return left + right + thalamus if voxels else left + right


def save_cifti(path, values, columns, rows=None):
    rows = rows or cifti2.SeriesAxis(0, 2, len(values))
    cifti2.Cifti2Image(values, (rows, columns)).to_filename(path)


def volumes(runs=(1,)):
    """The signal is in the voxel (2, 1, 0), whose label is 2002."""
    for run in runs:
        save_volume(f"v{run}_bold.nii.gz", signals(run, 24, [14]).T.reshape(*GRID, SCANS))
        sidecar(f"v{run}_bold")
    save_volume("labels.nii", LABELS)
    return WORDS | {"responses": "v{run}_bold.nii.gz", "mask": "labels.nii", "runs": list(runs)}


def hemispheres(runs=(1,), size=MESH, planted=(9,), space="", wall=0.0):
    """The signal is in the right hemisphere."""
    for run in runs:
        for side, own in (("L", None), ("R", list(planted))):
            values = signals(run, size, own, ord(side))
            values[:, :4] = wall
            save_gifti(f"g{run}_hemi-{side}{space}_bold.func.gii", values, side)
            sidecar(f"g{run}_hemi-{side}{space}_bold")
    responses = f"g{{run}}_hemi-{{hemi}}{space}_bold.func.gii"
    return WORDS | {"responses": responses, "runs": list(runs)}


def dense(runs=(1,)):
    """The signal is in the right hemisphere's vertex 9, and in the second voxel."""
    for run in runs:
        save_cifti(f"c{run}_bold.dtseries.nii", signals(run, 22, [13, 17]), grayordinates())
        sidecar(f"c{run}_bold")
    return WORDS | {"responses": "c{run}_bold.dtseries.nii", "runs": list(runs)}


def parcellated(runs=(1,)):
    """The header alone gives the clock."""
    axis = grayordinates()
    parcels = cifti2.ParcelsAxis.from_brain_models([("one", axis[:3]), ("two", axis[3:6])])
    for run in runs:
        series = cifti2.SeriesAxis(1, 2, SCANS)
        save_cifti(f"p{run}.ptseries.nii", signals(run, 2, [1]), parcels, series)
    return WORDS | {"responses": "p{run}.ptseries.nii", "runs": list(runs)}


def overlays(runs=(1,)):
    for run in runs:
        for side, own in (("lh", [5]), ("rh", None)):
            values = signals(run, MESH, own, len(own or ())).T.reshape(MESH, 1, 1, SCANS)
            save_volume(f"{side}.{run}.mgz", values)
            sidecar(f"{side}.{run}")
    return WORDS | {"responses": "{hemi}.{run}.mgz", "runs": list(runs)}


def only(entry):
    [task] = tasks_of(entry)
    return task


def follows_words(task):
    """The targets that hold the planted signal, at the times of the task's rows."""
    rate = bold(story(2 * SCANS, 1), start=task.extras["times"][0])
    return [i for i, own in enumerate(values_of(task).T) if np.corrcoef(own, rate)[0, 1] > 0.9]


def planted_regions(entry):
    task = only(entry)
    return [task.targets.regions[index] for index in follows_words(task)]


def refused(entry, *parts):
    with pytest.raises(InputError) as error:
        tasks_of(entry)
    for part in parts:
        assert part in str(error.value)


def test_each_format_recovers_a_signal_in_its_place_and_at_its_time(run):
    expected = {
        volumes: ["8"],
        hemispheres: ["R9of12"],
        dense: ["R9of12", "3,-3,12"],
        parcellated: ["two"],
        overlays: ["L5of12"],
    }
    one_lag = {"delays": [2], "trim": [3, 0], "controls": []}
    one_lag |= {"folds": FEW, "leak_check": None}
    entries = [write() | one_lag | {"name": write.__name__} for write in expected]
    early = entries[0] | {"name": "early", "start": 0}
    results, best = run([RATE], [*entries, early]), {}
    for name, places in [*((w.__name__, x) for w, x in expected.items()), ("early", ["8"])]:
        [cell] = results.select(benchmark=name)
        arrays = cell.arrays("task0/")
        r = arrays["scores/r"][0].mean(axis=0)
        assert arrays["targets"][r > 0.6].tolist() == places
        best[name] = r.max()
        if name == "volumes":
            assert arrays["coordinates"][r > 0.6].tolist() == [[0, 0, 9]]
        if name == "dense":
            facts = [arrays[f"layout/{x}"][r > 0.6].tolist() for x in ("hemisphere", "vertex")]
            assert facts == [["R", ""], [9, -1]]
    assert best.pop("early") < 0.93 and min(best.values()) > 0.96


def test_the_sidecar_gives_the_clock_unless_the_suite_does():
    entry = volumes((1, 2))
    sidecar("v2_bold", TIMING | {"StartTime": 0.5})
    task = only(entry)
    assert task.extras["times"][[0, 1, SCANS]].tolist() == [1, 3, 0.5]
    assert "first scan is at 0.5, 1 s" in " ".join(task.notes)
    assert "v2_bold.json" in [source.path.name for source in task.sources]
    for start in (0, -3):
        task = only(entry | {"start": start, "tr": 2})
        assert task.extras["times"][[0, SCANS]].tolist() == [start, start]
        assert "1 s in v1_bold.json was not added" in " ".join(task.notes)
    timing = only(entry | {"runs": [1]}).timing
    assert (timing["tr"], timing["start"]) == (2, 1)


@pytest.mark.parametrize(
    "facts, options, parts",
    [
        (TIMING, {"tr": 1.5}, ["v1_bold.json gives 2 s", "`tr` is 1.5 s"]),
        ({"RepetitionTime": 1.9}, {}, ["v2_bold.json gives 1.9 s", "v1_bold.json gives 2 s"]),
        ({"RepetitionTime": 2000}, {}, ["2000 s", "in seconds"]),
        ({"RepetitionTime": "2 s"}, {}, ["RepetitionTime is '2 s'"]),
        ({"VolumeTiming": [0, 2, 7]}, {}, ["evenly spaced"]),
        (None, {}, ["Give `tr`", "no v2_bold.json"]),
        (None, {"tr": 2}, ["first scan at 1 s", "no v2_bold.json"]),
    ],
)
def test_clocks_that_disagree_are_refused(facts, options, parts):
    entry = volumes((1, 2))
    sidecar("v2_bold", facts) if facts else Path("v2_bold.json").unlink()
    refused(entry | options, *parts)


def test_confounds_may_differ_by_run_but_must_match_somewhere():
    entry = volumes((1, 2)) | {"confounds": "c{run}.tsv"}
    motion, spike = np.random.default_rng(0).normal(size=SCANS), 1.0 * (np.arange(SCANS) == 40)
    tables = [pd.DataFrame({"x": motion, "cor_00": np.nan}), pd.DataFrame({"x": motion})]
    tables[1]["motion_outlier00"], tables[1]["cor_00"] = spike, motion**2

    def save():
        for run, table in enumerate(tables, 1):
            table.to_csv(f"c{run}.tsv", sep="\t", na_rep="n/a", index=False)

    save()
    task = only(entry | {"confound_columns": ["motion_outlier*", "cor_*"]})
    for run, removed in ((1, []), (2, [spike, motion**2])):
        x, y = np.column_stack([np.ones(SCANS), *removed]), signals(run, 24)[:, 0].astype(float)
        rest = y - x @ np.linalg.lstsq(x, y)[0]
        own = values_of(task)[SCANS * (run - 1) : SCANS * run, 0]
        assert own == pytest.approx(rest / rest.std(), abs=1e-4)
    assert "motion_outlier* are in 1 of the 2 files" in " ".join(task.notes)
    refused(entry | {"confound_columns": ["x", "motoin*"]}, "no column matches 'motoin*'")
    refused(entry | {"confound_columns": "motion_outlier00"}, "c1.tsv", '"motion_outlier00*"')

    trimmed = entry | {"confound_columns": "x", "trim": [3, 0]}
    whole = values_of(only(trimmed)).copy()
    tables[0].loc[:2, "x"] = np.nan
    save()
    assert values_of(only(trimmed)) == pytest.approx(whole, abs=1e-5)
    refused(trimmed | {"trim": [2, 0]}, "c1.tsv", "'x' has no value in row 3")


def test_a_mask_for_each_run_keeps_what_all_runs_share():
    entry = volumes((1, 2)) | {"mask": "m{run}.nii", "atlas": "labels.nii"}
    masks = np.ones((2, *GRID), "u1")
    masks[0, 0], masks[1, :, 2] = 0, 0
    for run, mask in enumerate(masks, 1):
        save_volume(f"m{run}.nii", mask)
    task = only(entry)
    cells = np.argwhere(masks.all(axis=0) & (LABELS > 0))
    assert task.targets.coordinates.tolist() == (3 * cells + [-6, -3, 9]).tolist()
    assert task.targets.regions == ["label2002"] * 4 + ["label2101"] * 4
    assert "has nothing: label2001" in " ".join(task.notes)
    Path("m2.nii").unlink()
    refused(entry, "m2.nii: no such file")


def turned(codes):
    image, turns = nibabel.Nifti1Image(LABELS, AFFINE), nibabel.orientations
    image = image.as_reoriented(turns.ornt_transform(*map(turns.axcodes2ornt, ("RAS", codes))))
    return np.asarray(image.dataobj), image.affine


@pytest.mark.parametrize(
    "name, values, affine",
    [
        ("floats.nii", LABELS * np.float32(1 + 1e-7), AFFINE),
        ("fourth.nii.gz", LABELS[..., None], AFFINE),
        ("blank.nii", np.where(LABELS, LABELS, np.nan), AFFINE),
        ("fsl.nii.gz", *turned("LAS")),
        ("freesurfer.mgz", *turned("LIA")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_atlas_reads_the_same_however_it_was_saved(name, values, affine):
    save_volume(name, values, affine)
    task = only(volumes() | {"mask": name, "regions": ["a", "b", "c"]})
    assert task.targets.regions == [*"aaaaaabbbbbbcccccc"]
    assert task.targets.coordinates[follows_words(task)].tolist() == [[0, 0, 9]]


def fsl(kind, indices):
    labels = "".join(
        f'<label index="{i}" x="1">{n}</label>' for i, n in zip(indices, "abc", strict=True)
    )
    return f"<atlas><header><type>{kind}</type></header><data>{labels}</data></atlas>"


TABLES = {
    "LUT.txt": "#No. Name R G B A\n\n0 Unknown 0 0 0 0\n"
    "2001  a 1 2 3 0\n2002 b 4 5 6 0\n2101 c 7 8 9 0\n",
    "order.txt": "2101\tc\t1\t2\t3\t0\r\n2001\ta\t1\t2\t4\t0\r\n2002\tb\t1\t2\t5\t0",
    "dseg.tsv": "name\tindex\tcolor\na\t2001\t#ff0000\nb\t2002\t#00ff00\nc\t2101\t#0000ff\n",
    "typed.csv": "\ufeffMy atlas;\nIndex;Label\n2001;a\n2002;b\n2101;c\n;\n",
    "label.xml": fsl("Label", [2001, 2002, 2101]),
    "probabilistic.xml": fsl("Probabilistic", [2000, 2001, 2100]),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_lookup_table_gives_the_same_names(name):
    Path(name).write_text(TABLES[name], encoding="utf-8")
    assert read_lookup(Path(name)) == {2001: "a", 2002: "b", 2101: "c"}


def test_freesurfers_own_table_reads_as_mne_reads_it():
    path = Path(mne.__file__).parent / "data" / "FreeSurferColorLUT.txt"
    expected = {int(label): name for name, label in mne.read_freesurfer_lut()[0].items() if label}
    assert expected.items() <= read_lookup(path).items()


def test_regions_are_a_list_a_mapping_or_a_table():
    entry = volumes()
    Path("dseg.tsv").write_text(TABLES["dseg.tsv"])
    for regions in (["a", "b", "c"], {2101: "c", "2002": "b", 2001: "a"}, "dseg.tsv"):
        assert planted_regions(entry | {"regions": regions}) == ["b"]
    assert only(entry | {"regions": {2001: 44, 2101: 44}}).targets.regions == ["44"] * 12
    refused(entry | {"regions": ["a", "b"]}, "3 labels", "has 2 names")
    refused(entry | {"regions": {1: "a"}}, "labels 2001, 2002, 2101", "names 1")
    Path("short.txt").write_text("2001 a\n2002 b\n")
    refused(entry | {"regions": "short.txt"}, "names 2 labels", "1 of the 3", ": 2101")
    Path("names.txt").write_text("a\nb\nc\n")
    refused(entry | {"regions": "names.txt"}, "names.txt, line 1", "number and then its name")


def test_the_table_of_a_larger_parcellation_is_refused():
    entry = hemispheres(size=60) | {"atlas": "{hemi}.func.gii", "regions": "order.txt"}
    for side, first in (("L", 1), ("R", 51)):
        save_gifti(f"{side}.func.gii", [np.r_[[0] * 10, first : first + 50].astype("f4")])
    Path("order.txt").write_text("".join(f"{n} parcel{n}\n" for n in range(1, 201)))
    refused(entry, "1 to 200", "1 to 100")


def test_regions_are_averaged_before_cleaning_and_without_empty_voxels():
    entry = volumes() | {"regions": [*"abc"], "average_regions": True, "missing_values": -999}
    values = signals(1, 24, [14])
    values[:, 0], values[:, 1] = np.nan, -999
    save_volume("v1_bold.nii.gz", values.T.reshape(*GRID, SCANS))
    means = [values[:, own].mean(axis=1) for own in (slice(2, 6), slice(12, 18), slice(18, 24))]
    np.save("means.npy", np.column_stack(means))
    plain = WORDS | {"words": "words_1.csv", "responses": "means.npy", "tr": 2}
    task = only(entry)
    assert task.targets.ids == task.targets.regions == [*"abc"]
    assert values_of(task) == pytest.approx(values_of(only(plain)), abs=1e-3)


@pytest.mark.parametrize("wall", [0.0, np.nan])
def test_the_medial_wall_is_left_out_and_vertices_keep_their_numbers(wall):
    targets = only(hemispheres(wall=wall)).targets
    assert targets.layout["vertex"].tolist() == [*range(4, MESH)] * 2
    assert targets.regions == ["cortex_left"] * 8 + ["cortex_right"] * 8


@pytest.mark.parametrize("write", [hemispheres, dense])
def test_surface_atlases_name_their_own_regions(write):
    entry, names = write(), ["unknown", "front", "back"]
    for side, short in (("L", "lh"), ("R", "rh")):
        save_annot(f"{short}.aparc.annot", PARCELS, names)
        save_gifti(f"{side}.label.gii", [PARCELS.astype("i4")], side, names)
    table = ["???", "lh-front", "lh-back", "rh-front", "rh-back"]
    rows = cifti2.LabelAxis(["map"], [{key: (x, (0, 0, 0, 1)) for key, x in enumerate(table)}])
    labels = np.r_[PARCELS, np.where(PARCELS, PARCELS + 2, 0)][None].astype("f4")
    save_cifti("atlas.dlabel.nii", labels, grayordinates(wall=0, voxels=False), rows)
    for atlas in ("{hemi}.aparc.annot", "{hemi}.label.gii", "atlas.dlabel.nii"):
        task = only(entry | {"atlas": atlas})
        assert task.targets.regions == np.repeat(table[1:], 4).tolist()
        assert task.targets.ids[follows_words(task)[0]] == "R9of12"
        picked = only(entry | {"mask": atlas, "regions": "back", "average_regions": True})
        assert picked.targets.ids == ["lh-back", "rh-back"]
    refused(entry | {"atlas": atlas, "regions": "lh-bak"}, "Did you mean 'lh-back'")
    refused(entry | {"atlas": atlas, "regions": "order.txt"}, "names its own labels")
    save_annot("rh.own.annot", PARCELS // 2, ["first", "second"])
    assert only(entry | {"atlas": "rh.own.annot"}).targets.regions[0] == "first"


def test_a_cifti_files_voxels_have_structures_and_take_a_volume_atlas():
    entry = dense() | {"tr": 2}
    assert planted_regions(entry) == ["cortex_right", "thalamus_left"]
    assert len(only(entry | {"regions": "cortex_*"}).targets) == 16
    save_volume("labels.nii", LABELS)
    assert planted_regions(entry | {"atlas": "labels.nii", "regions": [*"abc"]}) == ["c"]
    Path("c1_bold.json").unlink()
    refused(entry | {"tr": 1.5}, "c1_bold.dtseries.nii gives 2 s", "1.5 s")


def test_files_of_different_spaces_or_lengths_are_refused_with_both_numbers():
    volume, surface, both = volumes((1, 2)), hemispheres((1, 2)), dense((1, 2))
    for side in ("lh", "rh"):
        save_annot(f"{side}.annot", np.repeat([0, 1], 10), ["unknown", "a"])
    refused(surface | {"atlas": "{hemi}.annot"}, "lh.annot has 20 vertices", "has 12 vertices")
    refused(surface | {"atlas": "labels.nii"}, "volume of shape (4, 3, 2)", "12 vertices")
    refused(volume | {"mask": "v1_bold.nii.gz"}, "1 map, but this has 80")
    refused(
        volume | {"responses": "labels.nii", "runs": [], "words": "words_1.csv", "tr": 2}, "has 1"
    )
    save_volume("v2_bold.nii.gz", np.ones((*GRID, SCANS), "f4"), AFFINE * [2, 1, 1, 1])
    refused(volume, "v2_bold.nii.gz has the affine [[6.0", "v1_bold.nii.gz has [[3.0")
    save_cifti("c2_bold.dtseries.nii", signals(2, 24), grayordinates(wall=3))
    refused(both, "has 9 places", "has 8")

    right = "g2_hemi-R_bold.func.gii"
    save_gifti(right, signals(2, MESH)[:70], "R")
    refused(surface, f"{right} has 70 scans", "has 80")
    save_gifti(right, signals(2, 15), "R")
    refused(surface, "15 vertices", "12 vertices")
    save_gifti(right, signals(2, MESH), "L")
    refused(surface, right, "a left surface")
    save_gifti(right, signals(2, MESH), "R")
    Path(right).write_bytes(Path(right).read_bytes()[:-900])
    refused(surface, f"{right}: cannot read it")
    Path(right).unlink()
    refused(surface, "needs 2 files", "there is L")
    listed = [f"g{{run}}_hemi-{side}_bold.func.gii" for side in "LR"]
    refused(surface | {"responses": listed}, "{hemi} if they are hemispheres")


def test_a_gifti_file_of_one_matrix_and_no_hemisphere_is_read():
    save_gifti("one.gii", [signals(1, MESH, [7]).T])
    save_gifti("roi.shape.gii", [(PARCELS == 1).astype("f4")])
    entry = {"words": "words_1.csv", "responses": "one.gii", "mask": "roi.shape.gii"}
    task = only(WORDS | entry | {"tr": 2, "start": 1})
    assert (len(task.targets), task.targets.ids[follows_words(task)[0]]) == (4, "v7of12")


def test_peoples_own_meshes_are_not_averaged_by_vertex_number():
    for subject, size in (("a", 12), ("b", 14)):
        save_gifti(f"{subject}_hemi-L_space-fsnative.func.gii", signals(1, size))
    entry = {"words": "words_1.csv", "responses": "{subject}_hemi-L_space-fsnative.func.gii"}
    entry |= {"tr": 2, "protocol": "blocked-v2", "aligned": True}
    refused(WORDS | entry, "one subject's alone")


def save_matlab(path, variables, version):
    """Version 7.3 is laid out as MATLAB does it, since no Python library here writes it."""
    if version != "7.3":
        form = "4" if version == "4" else "5"
        return scipy.io.savemat(path, variables, format=form, do_compression=version == "7")

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field in value.items():
                put(node, *field)
        elif isinstance(value, str):
            node, kind = (
                group.create_dataset(name, data=np.array([[*map(ord, value)]], "u2").T),
                "char",
            )
        else:
            value = np.atleast_2d(value)
            kind, stored = ("logical", "u1") if value.dtype == bool else ("double", "f8")
            node = group.create_dataset(name, data=value.T.astype(stored))
        node.attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(path, "w", userblock_size=512) as file:
        file["#refs#/a"] = np.ones((5, 5))  # Where the contents of cells lie.
        for variable in variables.items():
            put(file, *variable)
    return None


@pytest.mark.parametrize("version", ["4", "6", "7", "7.3"])
def test_matlab_files_read_the_same_in_every_version(version):
    def read(variables, variable=None):
        save_matlab("x.mat", {"who": "someone", "tr": 2.0, **variables}, version)
        responses = open_responses(Path("x.mat"), variable)
        return responses.load().reshape(responses.shape).tolist()

    cube = np.arange(24.0).reshape(4, 3, 2)
    table, column = cube[:, :, 0], cube[:, :1, 0]
    assert read({"bold": table}) == table.tolist()
    assert read({"bold": column}) == read({"bold": column.T}) == column.tolist()
    with pytest.raises(InputError, match="no array of numbers"):
        read({})
    with pytest.raises(InputError, match=r"2 arrays \(a \(4, 3\), b \(4, 1\)\)"):
        read({"a": table, "b": column})
    if version != "4":  # Which has only matrices.
        assert read({"bold": cube}) == cube.tolist()
        assert read({"bold": table > 5}) == (table > 5).tolist()
        nested = {"data": {"name": "story", "run": {"bold": table}}}
        assert read(nested) == read(nested | {"b": cube}, "data.run.bold") == table.tolist()
        assert read(nested | {"b": cube}) == cube.tolist()
        with pytest.raises(InputError, match=r"no array 'data\.name'"):
            read(nested, "data.name")


def test_an_object_in_a_matlab_file_is_passed_over():
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    scipy.io.savemat("x.mat", {"bold": np.eye(3)})
    saved = Path("x.mat").read_bytes()
    names = b"".join(element(1, text) for text in (b"who", b"MCOS", b"string"))
    opaque = element(14, element(6, struct.pack("<II", 17, 0)) + names + saved[128:])
    Path("x.mat").write_bytes(saved + opaque)
    assert open_responses(Path("x.mat")).load().tolist() == np.eye(3).tolist()


def test_files_that_matlab_itself_wrote_read_alike():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.is_dir():
        pytest.skip("This SciPy comes without its test files.")
    for name in ("double_4.2c_SOL2", "double_6.1_SOL2", "double_7.4_GLNX86", "hdf5_7.4_GLNX86"):
        values = open_responses(folder / f"test{name}.mat").load()
        assert values == pytest.approx(np.pi / 4 * np.arange(9)[:, None])


def mapped(run, entry):
    """The map of a model that predicts the signal, against one that cannot."""
    other = {"name": "other", "use": "random_embedding", "width": 1}
    quick = {"folds": FEW, "controls": [], "leak_check": None, "metric": {"alphas": [1]}}
    changes = run([RATE, other], [entry | quick]).changes("rate", "other")
    [drawn] = [each for each in change_figures(changes) if each.name == "map-1"]
    return changes.by_participant[0][0], drawn


@pytest.mark.parametrize("given", [False, pytest.param(True, marks=pytest.mark.heavy)])
def test_a_patch_of_cortex_is_drawn_where_it_lies(run, given):
    """The patch is on the outside of the right hemisphere, towards the front."""
    files = datasets.fetch_surf_fsaverage("fsaverage5")
    points = nibabel.load(files["infl_right"]).agg_data("pointset")[:642]
    centre = points[np.argmax(points @ [2, 1, 0])]
    patch = np.flatnonzero(np.linalg.norm(points - centre, axis=1) < 18)
    entry = hemispheres(size=642, planted=patch, space="_space-fsnative" * given)
    if given:
        from scipy.spatial import ConvexHull

        for side in ("left", "right"):
            ball = nibabel.load(files[f"sphere_{side}"]).agg_data("pointset")[:642]
            faces = ConvexHull(ball).simplices
            inward = np.linalg.det(ball[faces]) < 0
            faces[inward] = faces[inward, ::-1]
            shape = nibabel.load(files[f"infl_{side}"]).agg_data("pointset")[:642]
            freesurfer.write_geometry(f"{side[0]}h.inflated", shape, faces)
        entry["surface"] = "{hemi}.inflated"
    participant, drawn = mapped(run, entry)
    assert ("the one given" if given else "fsaverage3") in drawn.caption
    layout = participant.layout
    planted = np.flatnonzero((layout["hemisphere"] == "R") & np.isin(layout["vertex"], patch))
    shown = {v.name: np.isin(v.columns, planted) for v in surfaces.Cortex.of(participant).views}
    assert [name for name, pixels in shown.items() if pixels.any()] == ["right lateral"]
    pixels = shown["right lateral"]
    assert np.nonzero(pixels)[1].mean() > 0.55 * pixels.shape[1]
    red, _, blue, _ = drawn.figure.axes[1].child_axes[3].images[0].get_array()[pixels].mean(axis=0)
    assert red > 2 * blue
    if given:
        refused(entry | hemispheres(), "lh.inflated has 642 vertices", "has 12 vertices")


@pytest.mark.heavy
def test_an_unknown_mesh_is_not_drawn_as_a_brain(run):
    _, drawn = mapped(run, dense())
    assert "not a place in the brain" in drawn.caption and "line of sight" in drawn.caption
    assert "22 vertices and voxels" in drawn.figure.axes[0].get_title("left")


def test_saved_fits_and_encoders_name_their_vertices(run):
    entry = hemispheres() | {"folds": FEW, "controls": []}
    run([RATE], [entry], save=["predictions"])
    [path] = Path("out").rglob("*predictions*.nc")
    names = [f"{side}{vertex}of12" for side in "LR" for vertex in range(4, MESH)]
    assert xarray.load_dataset(path)["target"].values.tolist() == names
    predicted = harness.fit(RATE, entry).predict(Path("words_2.csv"))
    assert set(names) <= set(predicted.columns)


def test_the_guide_leads_from_fmripreps_files_to_scores(command):
    text = (ROOT / "docs" / "fmri-files.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"```(python|yaml|sh)\n(.*?)```", text, re.DOTALL)[:3]:
        if language != "sh":
            Path(block.split()[1]).write_text(block, encoding="utf-8")
            continue
        for program, *arguments in map(str.split, block.splitlines()):
            if program == "python":
                runpy.run_path(*arguments)
            else:
                assert command(*arguments)[0] == 0
    results = harness.load("results/fmriprep")
    assert "Left out 2 missing observations" in " ".join(results.cells[0].record.notes)
    assert score(results, target="STG") > 0.8 and abs(score(results, target="V1")) < 0.15


@pytest.mark.heavy
def test_the_petit_prince_suite_reads_simulated_files_in_its_layout(tiny):
    shutil.copy(ROOT / "examples" / "petit-prince.yaml", ".")
    for folder in ("annotation", "bold"):
        Path("lpp_average_subject_en", folder).mkdir(parents=True)
    for run in (1, 2, 3):
        grid = f"lpp_average_subject_en/annotation/lppEN_section{run}.TextGrid"
        write_textgrid(grid, story(2 * SCANS, run), tiers=["text words"], pause="#")
        values = signals(run, 24, [14]).T.reshape(*GRID, SCANS)
        save_volume(f"lpp_average_subject_en/bold/lpp_en_avg49ss_run{run}_bold.nii.gz", values)
    save_volume("lpp_average_subject_en/mask_lpp_en.nii.gz", np.ones(GRID, "u1"))
    suite = yaml.safe_load(Path("petit-prince.yaml").read_text())
    suite["models"][0] |= {"checkpoint": tiny(), "layers": [1]}
    assert "#" not in only(suite["benchmarks"][0]).stimuli.texts[0]
    voxels = (
        harness.run(suite, out="out", progress=False)
        .changes("gpt2", "word-rate", metric="r")
        .voxels
    )
    assert voxels.query("score_b > 0.6")[[*"xyz"]].values.tolist() == [[0, 0, 9]]
