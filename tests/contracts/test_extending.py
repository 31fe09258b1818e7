"""Outside packages: that of the tutorial, that of `harness new-plugin`, and the API they use."""

import re
import runpy
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.builders import response_table, score
from support.paths import ROOT
from support.stories import FEW, story, tasks_of, values_of, write_textgrid

import harness
from harness import InputError, api, testing
from harness.base.locations import cache_dir, data_dir
from harness.options import plugin as options

PAGE = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", PAGE, re.DOTALL))
TEXTGRID = "DownTheRabbitHoleFinal_exp120_pad_1.TextGrid"


@pytest.fixture
def install(monkeypatch):
    """Does what pip would for the project in a folder. .ci/example-plugin uses pip itself."""
    modules = []

    def install(folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        root = (folder / "src" if (folder / "src").exists() else folder).absolute()
        (info := root / "outside-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1\n")
        points = project["entry-points"]["harness"]
        lines = ["[harness]", *(f"{name} = {module}" for name, module in points.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))
        modules.extend(points.values())
        monkeypatch.syspath_prepend(root)
        options._installed.cache_clear()

    yield install
    options._installed.cache_clear()
    for name in [name for name in sys.modules if name.split(".")[0] in modules]:
        del sys.modules[name]


@pytest.fixture
def tutorial(install):
    for name, text in FILES.items():
        Path(name).write_text(text)
    install(Path())


def with_tiny_model(suite, tiny):
    return yaml.safe_load(Path(suite).read_text().replace("distilbert/distilgpt2", tiny()))


def test_the_tutorials_init_and_dataset_reach_the_leaderboard(tutorial, tiny):
    Path("copy/6mm").mkdir(parents=True)
    write_textgrid(Path("copy", TEXTGRID), story(200), tiers=("words",))
    for seed in (18, 22):
        responses = np.random.default_rng(seed).normal(size=(90, 6))
        np.savetxt(f"copy/6mm/s{seed}-timecourses.txt", responses)
    dataset = {"use": "rabbit_hole", "path": "copy"}
    testing.check_benchmark(dataset)
    runpy.run_path("test_lab.py")["test_init"]()

    suite = with_tiny_model("suite.yaml", tiny) | {"benchmarks": [dataset | {"folds": FEW}]}
    results = harness.run(suite, out="out", progress=False)
    assert not results.failed
    assert score(results, model="trained") != score(results, model="shuffled")
    board = Path("out/leaderboard.md").read_text(encoding="utf-8")
    assert "shuffled" in board and "rabbit" in board
    [task] = tasks_of(dataset)
    assert task.protocol.folds.gap == 5
    assert len(task.sources) == 3


@pytest.mark.parametrize("plugin", ["lab_init.py", "lab_data.py"])
def test_each_takes_under_50_lines_with_its_package_and_suite(plugin):
    assert sum(FILES[name].count("\n") for name in (plugin, "pyproject.toml", "suite.yaml")) < 50


def test_the_tutorials_dataset_is_the_built_in_one(tutorial, real_data):
    shutil.copytree(real_data("alice"), "alice")
    runpy.run_path("test_lab.py")["test_dataset"]()
    [ours], [theirs] = (
        tasks_of({"use": "rabbit_hole", "path": "alice", "detrend": 0}),
        tasks_of({"use": "alice", "path": "alice", "subjects": ["s18", "s22"]}),
    )
    np.testing.assert_array_equal(values_of(ours), values_of(theirs))
    assert [s.test.tolist() for s in ours.splits] == [s.test.tolist() for s in theirs.splits]
    assert [s.train.tolist() for s in ours.splits] == [s.train.tolist() for s in theirs.splits]
    assert ours.stimuli.texts == theirs.stimuli.texts


def dataset(names=(), pattern="a.csv", **reader):
    """Its files are at hand, so their address is never used."""
    (home := data_dir() / "set").mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(("a.csv", "b.csv")):
        response_table(seed=seed).to_csv(home / name, index=False)

    class Mine(api.Dataset):
        downloads = tuple(
            api.Download("set", name, "http://127.0.0.1/", f"sha256:{api.file_digest(home / name)}")
            for name in names
        )

        def options(self, folder):
            return {"path": folder / pattern, "responses": "roi_*", **reader}

    return Mine


@pytest.mark.parametrize("names, official", [([], None), (["a.csv"], True), (["b.csv"], False)])
def test_a_dataset_is_official_only_in_its_pinned_files(names, official):
    cls = dataset(names)
    [task] = cls(path=None if names else data_dir() / "set").tasks(cls.protocols[0])
    assert [source.official for source in task.sources] == [official]
    assert [protocol.name for protocol in cls.protocols][:3:2] == ["blocked", "brainscore-ridge"]


def test_a_datasets_faults_are_named():
    with pytest.raises(InputError, match=r"It has no download\. Give `path`"):
        dataset()().tasks(api.Protocol())
    with pytest.raises(InputError, match=r"Mine\.options: table, grup: .* mean 'group'"):
        dataset(["a.csv"], grup="passage")().tasks(api.Protocol())
    divided = dataset(["a.csv", "b.csv"])()
    (spare := cache_dir() / "data/set").mkdir(parents=True)
    (data_dir() / "set/b.csv").rename(spare / "b.csv")
    with pytest.raises(InputError, match="divided between"):
        divided.tasks(api.Protocol())


@pytest.mark.heavy
def test_a_new_package_passes_its_tests_and_runs_its_suite(command, install, tiny, tmp_path):
    assert command("new-plugin", "My-Lab2")[0] == 0
    install(Path("My-Lab2"))
    own = runpy.run_path("My-Lab2/tests/test_plugins.py")
    for kind in ("model", "init", "feature", "metric", "benchmark"):
        own[f"test_{kind}"]()
    own["test_vowels_predict_the_responses"](tmp_path)
    results = harness.run(with_tiny_model("My-Lab2/suite.yaml", tiny), progress=False)
    assert [cell.status for cell in results.cells] == ["ok"] * 6
    assert score(results, model="vowels", benchmark="neighbours") > 0.5


@pytest.mark.parametrize(
    "name, message",
    [
        ("a/b", "cannot name a package"),
        ("2d", "cannot name a package"),
        ("zoë", "cannot name a package"),
        ("JSON", "already has something named 'json'"),
        ("class", "already has something named 'class'"),
        ("taken", "taken exists"),
    ],
)
def test_a_bad_name_writes_nothing(command, name, message):
    Path("taken").mkdir()
    status, _, error = command("new-plugin", name)
    assert (status, message in error) == (2, True)
    assert list(Path().rglob("*")) == [Path("taken")]
