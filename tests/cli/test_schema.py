"""`harness schema`, as an independent validator reads it."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from support.builders import ARRAYS_PLUGIN, LENGTH

from harness import InputError
from harness.cli.describe import load_plugins
from harness.cli.schema import suite_schema
from harness.options.registry import Registry
from harness.options.yamlfile import read_yaml
from harness.suite.loading import load_suite

HF = "use: hf, checkpoint: a/b"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(json.dumps(suite_schema(load_plugins(Registry()))))
    return Draft7Validator(schema)


def suite_with(text):
    return {"models": [LENGTH], "benchmarks": ["simulated"]} | yaml.safe_load(text)


@pytest.mark.parametrize("offer", Registry().offers("suite"), ids=lambda offer: offer.name)
def test_a_built_in_suite_fits(validator, offer):
    validator.validate(read_yaml(offer.target)[0])


@pytest.mark.parametrize(
    "text",
    [
        "models: random_embedding",
        "models: [{use: features, features: word_count, name: 18, texts: other.csv}]",
        f"models: [{{{HF}, init: untrained, layers: [0, h.1], context: {{words: 3}}}}]",
        f"models: [{{{HF}, transforms: {{use: pca, components: 3}}}}]",
        f"models: [{{{HF}, init: {{use: gaussian, std: '{{s}}'}}, matrix: {{s: [1, 2]}}}}]",
        f"models: [{{{HF}, init: {{i}}, matrix: {{i: [gaussian, untrained]}}}}]",
        "models: [{use: tuned, checkpoint: a/b, lora: true}]",
        "benchmarks: [{use: alice, folds: 3, metric: {scorers: [pove]}, controls: word_count}]",
        "benchmarks: [{use: probe, corpus: gum, targets: [pos12], metric: {use: ridge}}]",
    ],
)
def test_what_loads_fits(validator, text):
    load_suite(suite_with(text))
    validator.validate(suite_with(text))


@pytest.mark.parametrize(
    "text",
    [
        "modles: []",
        "models: []",
        "models: [hf]",
        "models: [{use: hff}]",
        "models: [{checkpoint: a/b}]",
        f"models: [{{{HF}, layer: 3}}]",
        f"models: [{{{HF}, pooling: middle}}]",
        f"models: [{{{HF}, init: ridge}}]",
        f"models: [{{{HF}, init: {{use: gaussian, std: -1}}}}]",
        f"models: [{{{HF}, init: {{use: gaussian, name: a}}}}]",
        "benchmarks: [{use: alice, folds: {cuont: 3}}]",
        "benchmarks: [{use: alice, seeds: [0]}]",
        "benchmarks: [{use: alice, metric: pove}]",
        "benchmarks: [{use: probe, corpus: {sorce: gum}, targets: [pos12]}]",
    ],
)
def test_what_does_not_load_does_not_fit(validator, text):
    with pytest.raises(InputError):
        load_suite(suite_with(text))
    assert not validator.is_valid(suite_with(text))


def test_the_command_adds_local_plugins_and_names_broken_ones(command, validator):
    Path("broken.py").write_text(
        "import harness\n@harness.hookimpl\ndef harness_inits(): return {'late': 'gone:Late'}"
    )
    status, out, error = command("schema", "--plugin", ARRAYS_PLUGIN, "--plugin", "broken.py")
    assert (status, "'late' of broken.py failed to import" in error) == (0, True)
    Draft7Validator.check_schema(schema := json.loads(out))
    suite = suite_with("models: [{use: layers, path: x.npy}]")
    assert Draft7Validator(schema).is_valid(suite) and not validator.is_valid(suite)
    assert "The number of passages, of four sentences each." in out
