"""Suites are read as people mean them, and faults exit 2 with one message that names the line."""

from pathlib import Path

import pytest

from harness.suite.loading import load_suite

MODEL = "{use: features, features: [word_count]}"


def suite(model=MODEL, benchmark="simulated", top=""):
    Path("s.yaml").write_text(f"models:\n  - {model}\nbenchmarks:\n  - {benchmark}\n{top}")
    return "s.yaml"


@pytest.mark.parametrize("text", ["695e0514", "123456e7", "0012345", "1234567", "1.10", "no"])
def test_text_that_looks_like_a_number_stays_as_typed(text):
    [model] = load_suite(
        suite(f"{{name: {text}, use: hf, checkpoint: a/b, revision: {text}}}")
    ).models
    assert model.name == model.plugin.revision == text


def test_numbers_lists_and_merges():
    Path("s.yaml").write_text(
        "\ufeffmodels:\r\n"
        "  - &base {use: hf, checkpoint: a/b, config: {layer_norm_epsilon: 1e-3, n_layer: 2}}\r\n"
        "  - {<<: *base, name: g, init: {use: gaussian, std: 1e-3, blocks: 1}, layers: [0, 2]}\r\n"
        "benchmarks: simulated\r\n"
    )
    loaded = load_suite("s.yaml")
    base, gaussian = loaded.models
    assert (loaded.name, base.name, loaded.benchmarks[0].name) == ("s", "hf", "simulated")
    assert gaussian.plugin.config == {"layer_norm_epsilon": 0.001, "n_layer": 2}
    assert (gaussian.plugin.init.std, gaussian.plugin.init.blocks) == (0.001, (1,))
    assert gaussian.layers == ("0", "2")


def test_paths_start_at_the_suite_file(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    suite("{use: hf, checkpoint: mine}", "{use: table, path: d/t.csv, responses: a}")
    monkeypatch.chdir(tmp_path / "mine")
    loaded = load_suite("../s.yaml")
    assert loaded.models[0].plugin.checkpoint.resolve() == tmp_path / "mine"
    assert loaded.benchmarks[0].plugin.path.resolve() == tmp_path / "d/t.csv"


BOMB = "a: &a [x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join(['*' + a] * 9)}]\n"
    for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"model": "{use: hff}"}, "line 2: model: No model is named 'hff'. Did you mean 'hf'?"),
        ({"model": "{name: a}"}, "line 2: model: Name a plugin"),
        ({"model": "{use: hf}"}, "line 2: model 'hf', checkpoint: This option is required."),
        (
            {"model": "use: hf\n    checkpoint: a\n    layer: [1]"},
            "line 4: model 'hf', layer: Unknown option. Did you mean 'layers'?",
        ),
        (
            {"model": "use: hf\n    checkpoint: a\n    use: hf"},
            "line 4: the key 'use' already stands on line 2",
        ),
        (
            {"model": "{use: hf, checkpoint: a, init: {use: gaussian, sd: 1}}"},
            "init.sd: Unknown option. Did you mean 'std'?",
        ),
        (
            {"model": "{use: hf, checkpoint: a, init: {use: gaussian, std: -1}}"},
            "init.std: Input should be greater than or equal to 0 (got -1).",
        ),
        ({"model": "{use: hf, checkpoint: a, init: untraned}"}, "Did you mean 'untrained'?"),
        (
            {"model": "{use: hf, checkpoint: a, pooling: max}"},
            "pooling: Input should be 'mean', 'last', 'sum', 'first' or 'mean-all' (got 'max').",
        ),
        ({"model": "{use: hf, checkpoint: a, context: {word: 3}}"}, "Did you mean 'words'?"),
        (
            {"model": "{use: hf, checkpoint: a, seeds: [0, 1]}"},
            "seeds: Nothing in this model is random.",
        ),
        ({"model": "{use: random_embedding, seeds: 3}"}, "seeds: Give a list: [3]"),
        ({"model": "{use: random_embedding, seeds: [1, 1]}"}, "listed only once"),
        (
            {"model": "{use: random_embedding, window: 3}"},
            "window: random_embedding reads no tokens.",
        ),
        (
            {"model": "{use: random_embedding, layers: [3]}"},
            "There is no layer 3. The layers are 0.",
        ),
        ({"model": "{use: hf, checkpoint: ./nowhere}"}, "nowhere has no config.json"),
        ({"model": "{use: features, features: [words_count]}"}, "Did you mean 'word_count'?"),
        ({"model": f"{MODEL}\n  - {MODEL}"}, "line 3: Two models are named 'features'."),
        (
            {"benchmark": "{use: simulated, protocol: block}"},
            "line 4: benchmark 'simulated', protocol: There is no 'block'. Did you mean 'blocked'?",
        ),
        (
            {"benchmark": "{use: simulated, folds: 1}"},
            "folds.count: Input should be greater than or equal to 2",
        ),
        (
            {"benchmark": "{use: simulated, folds: {inner: 0}}"},
            "on inner folds, and this protocol has none",
        ),
        (
            {"benchmark": "{use: simulated, metric: {alphas: []}}"},
            "metric, alphas: The list should have at least 1 item",
        ),
        ({"benchmark": "{use: table, path: no.csv, responses: a}"}, "no.csv: no such file"),
        ({"top": "model: []"}, "line 5: model: Unknown option. Did you mean 'models'?"),
        ({"top": "plugins: [no.py]"}, "no.py: the plugin file failed to load"),
        ({"top": "\tname: a"}, "Indent with spaces"),
        ({"top": "name: [a"}, "line 5: while parsing a flow sequence"),
        ({"top": "name: " + "[" * 5000}, "and 32 levels"),
        ({"top": "name: &a [*a]"}, "at most 200,000 values and 32 levels"),
        ({"top": BOMB}, "at most 200,000 values"),
        ({"top": "#" * 1_000_001}, "at most 1,000,000 bytes"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_fault_exits_2_before_any_work(command, parts, message):
    status, out, error = command("run", suite(**parts), "--out", "out")
    assert message in error
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert error.startswith("Error: s.yaml")
    assert not Path("out").exists()


@pytest.mark.parametrize("text", ["", "- a", "just words"])
def test_a_file_that_is_no_suite(command, text):
    Path("s.yaml").write_text(text)
    assert command("validate", "s.yaml")[::2] == (
        2,
        "Error: s.yaml: A suite is a mapping with the keys `models` and `benchmarks`.\n",
    )


def test_no_data_checks_only_names_and_options(command):
    suite("{use: hf, checkpoint: ./nowhere}", "{use: table, path: no.csv, responses: a}")
    assert command("validate", "s.yaml", "--no-data")[0] == 0
    assert command("validate", "s.yaml")[0] == 2


def test_an_unusable_device_or_out_folder_exits_2(command):
    assert "Cannot use the device 'tpu'" in command("run", suite(), "--device", "tpu")[2]
    assert command("run", suite(), "--out", "s.yaml")[0] == 2
    assert Path("s.yaml").read_text().startswith("models")
