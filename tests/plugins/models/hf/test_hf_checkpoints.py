"""Checkpoint folders as training and copying leave them."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers
from safetensors.torch import load_file, save_file
from support.builders import activations, response_table, save_tiny_model, stimuli_of
from support.networks import entry

from harness import InputError
from harness.api import Model

STIMULI = stimuli_of(["The cook saw a key.", "A boy hid."])
TABLE = {"use": "table", "path": "table.csv", "responses": "roi_a", "group": "passage"}


def with_lora(folder):
    peft = pytest.importorskip("peft")
    transformers.set_seed(0)
    settings = peft.LoraConfig(init_lora_weights=False, target_modules=["v_proj", "down_proj"])
    return peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(folder), settings)


def test_an_adapter_beside_the_weights_is_applied_and_has_a_key_of_its_own(tiny):
    tuned = with_lora(tiny("llama"))
    tuned.save_pretrained(shutil.copytree(tiny("llama"), "beside"))
    tuned.merge_and_unload().save_pretrained(shutil.copytree(tiny("llama"), "merged"))
    base, beside, merged = map(entry, (tiny("llama"), "./beside", "./merged"))
    assert Model.model_validate(beside).fingerprint() != Model.model_validate(base).fingerprint()
    layers = ["3", "surprisal"]
    found, expected, before = (activations(e, STIMULI, layers) for e in (beside, merged, base))
    for layer in layers:
        np.testing.assert_allclose(found[layer], expected[layer], atol=1e-4)
        assert not np.allclose(found[layer], before[layer], atol=1e-2)


def test_an_adapter_alone_is_refused_with_the_call_that_merges_it(tiny):
    with_lora(tiny("llama")).save_pretrained("adapter")
    with pytest.raises(InputError, match="merge_and_unload"):
        activations(entry("./adapter"), STIMULI)


def test_an_added_token_without_an_embedding_is_refused_where_the_text_has_it(tiny):
    tokenizer = transformers.AutoTokenizer.from_pretrained(shutil.copytree(tiny(), "model"))
    tokenizer.add_tokens(["zebra"])
    tokenizer.save_pretrained("model")
    found, expected = (activations(entry(folder), STIMULI) for folder in ("./model", tiny()))
    np.testing.assert_array_equal(found["3"], expected["3"])
    with pytest.raises(InputError, match="'zebra' was added to the tokenizer"):
        activations(entry("./model"), stimuli_of(["A zebra hid."]))


@pytest.mark.parametrize(
    ("rows", "options", "noted"),
    [(800, {}, True), (512, {}, False), (800, {"init": "untrained"}, False)],
)
def test_a_tokenizer_much_smaller_than_the_trained_table_is_noted(rows, options, noted):
    save_tiny_model("gpt2", "model", vocab_size=rows)
    notes = Model.model_validate(entry("./model", **options)).notes(STIMULI)
    assert ["500 tokens, but the model has 800 embeddings" in n for n in notes] == [True] * noted


def test_weights_that_diverged_are_named(tiny):
    file = Path(shutil.copytree(tiny(), "model"), "model.safetensors")
    tensors = load_file(file)
    tensors["transformer.h.1.mlp.c_fc.weight"][0, 0] = math.nan
    save_file(tensors, file, {"format": "pt"})
    with pytest.raises(InputError, match=r"h\.1\.mlp\.c_fc\.weight holds NaN"):
        activations(entry("./model"), STIMULI)


def test_a_clone_without_git_lfs_is_refused_before_any_work(tiny, command, suite_file):
    file = Path(shutil.copytree(tiny(), "model"), "model.safetensors")
    file.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    response_table().to_csv("table.csv", index=False)
    status, _, error = command("run", suite_file([entry("./model")], [TABLE]), "--out", "out")
    assert status == 2
    assert "git lfs pull" in " ".join(error.split())
