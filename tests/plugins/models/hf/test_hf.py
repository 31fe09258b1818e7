"""The `hf` model against plain, unbatched calls to transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from harness_plugins.models.hf.forward import Forward
from safetensors.torch import load_file, save_file
from support.builders import FAMILIES, activations, sentences, stimuli_of
from support.networks import entry, plain

from harness import InputError
from harness.api import Model


def stacked(layers):
    return np.stack([layers[name] for name in sorted(layers, key=int)])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("pooling", ["last", "mean", "sum"])
def test_an_item_is_its_own_tokens_after_its_past(tiny, family, pooling):
    passages = [["The cook saw a key.", "A boy hid."], ["The tall guard lost that map."], ["A"]]
    got = stacked(activations(entry(tiny(family)), stimuli_of(*passages), pooling=pooling))
    tokenizer, states = plain(tiny(family))
    expected = []
    for passage in passages:
        for index in range(len(passage)):
            encoded = tokenizer(" ".join(passage[: index + 1]), return_special_tokens_mask=True)
            text = [i for i, special in enumerate(encoded["special_tokens_mask"]) if not special]
            before = len(tokenizer.tokenize(" ".join(passage[:index])))
            own = states(encoded["input_ids"])[:, text[before:]]
            expected.append({"last": own[:, -1], "mean": own.mean(1), "sum": own.sum(1)}[pooling])
    np.testing.assert_allclose(got, np.stack(expected, axis=1), atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_batching_and_other_passages_change_nothing(tiny, family):
    alone = stacked(activations(entry(tiny(family)), stimuli_of(["A boy hid."])))
    crowd = stimuli_of(sentences(5), ["A boy hid."], sentences(1, seed=3))
    for batch_tokens in (1, 100_000):
        together = stacked(activations(entry(tiny(family), batch_tokens=batch_tokens), crowd))
        np.testing.assert_allclose(together[:, 5:6], alone, atol=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "roberta"])
def test_a_long_text_keeps_the_newest_tokens_within_the_models_limit(tiny, family):
    text = " ".join(sentences(12))
    got = stacked(activations(entry(tiny(family)), stimuli_of([text]), pooling="last", stride=1))
    tokenizer, states = plain(tiny(family))
    assert tokenizer.model_max_length > 1e6
    ids = tokenizer(text, add_special_tokens=False)["input_ids"]
    start, end = {"gpt2": ([], []), "llama": ([2], [])}.get(family, ([2], [3]))
    expected = states(start + ids[len(start + end) - 32 :] + end)[:, -1 - len(end)]
    np.testing.assert_allclose(got[:, 0], expected, atol=2e-5)


def test_the_last_layer_can_be_read_before_the_final_norm(tiny):
    stimuli = stimuli_of(sentences(2))
    before = activations(entry(tiny()), stimuli, pooling="last", final_norm=False)
    after = activations(entry(tiny()), stimuli, pooling="last")
    norm = transformers.AutoModel.from_pretrained(tiny()).ln_f
    np.testing.assert_allclose(norm(torch.tensor(before["3"])).detach(), after["3"], atol=1e-5)
    assert not np.allclose(before["3"], after["3"], atol=0.1)
    np.testing.assert_array_equal(before["2"], after["2"])


def test_blocks_past_the_deepest_layer_never_run(tiny, monkeypatch):
    calls = []
    verify = Forward._verify

    def then_count(forward, *arguments):
        hooked = verify(forward, *arguments)
        for index, block in enumerate(forward._blocks):
            block.register_forward_pre_hook(lambda *_, index=index: calls.append(index))
        return hooked

    monkeypatch.setattr(Forward, "_verify", then_count)
    assert set(activations(entry(tiny()), stimuli_of(["A boy."]), ["0", "1"])) == {"0", "1"}
    assert calls == [0]


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_odd_characters_give_one_row_per_word(tiny, family):
    words = ["The", "café", "“cook”", "🙂", "na\u200bive", "</s>", "boy"]
    reading = {"pooling": "sum", "lookahead": True, "window": 32, "stride": 32}
    got = activations(entry(tiny(family)), stimuli_of(words), ["0"], **reading)["0"]
    assert len(got) == len(words)
    assert np.abs(got).sum(axis=1).min() > 0
    assert len(np.unique(got, axis=0)) == len(words)


def test_a_word_that_the_tokenizer_drops_is_named(tiny):
    with pytest.raises(InputError, match=r"no token for item 'd0.1' \('\\u200b'\)"):
        activations(entry(tiny("bert")), stimuli_of(["The", "\u200b", "boy"]))


def test_a_bidirectional_model_sees_later_words_only_when_asked(tiny):
    one, other = (stimuli_of(["The boy", ending]) for ending in ("hid.", "saw a key."))
    for lookahead in (False, True):
        a, b = (activations(entry(tiny("bert")), s, lookahead=lookahead) for s in (one, other))
        assert np.allclose(a["3"][0], b["3"][0], atol=1e-5) != lookahead


def test_a_false_claim_of_causality_is_caught(tiny):
    with pytest.raises(InputError, match="causal: false"):
        activations(entry(tiny("bert"), causal=True), stimuli_of(["A boy."]))


def test_a_bfloat16_checkpoint_runs_in_float32(tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "half")
    transformers.AutoModel.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer, states = plain(folder)
    expected = states(tokenizer("A boy hid.")["input_ids"])[:, -1]
    full, half = (
        stacked(activations(entry(folder, **dtype), stimuli_of(["A boy hid."]), pooling="last"))
        for dtype in ({}, {"dtype": "bfloat16"})
    )
    np.testing.assert_allclose(full[:, 0], expected, atol=1e-5)
    assert 1e-4 < np.abs(half - full).max() < 0.2
    assert Model.model_validate(entry(folder)).provenance()["dtype"] == "float32"


def test_missing_tensors_are_an_error(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "broken")
    tensors = load_file(folder / "model.safetensors")
    del tensors["transformer.h.1.mlp.c_fc.weight"]
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks 1 tensors.*h\.1\.mlp\.c_fc\.weight"):
        activations(entry(folder), stimuli_of(["A boy."]))


def test_a_pickle_loads_only_when_allowed(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "pickled")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    stimuli = stimuli_of(["A boy."])
    with pytest.raises(InputError, match="allow_pickle: true"):
        activations(entry(folder), stimuli)
    allowed = activations(entry(folder, allow_pickle=True), stimuli)
    np.testing.assert_array_equal(allowed["3"], activations(entry(tiny()), stimuli)["3"])


def test_a_checkpoints_own_code_does_not_run_unasked(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "custom")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "code.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="custom code"):
        activations(entry(folder), stimuli_of(["A boy."]))
    assert not (tmp_path / "ran").exists()


def test_a_folder_without_a_tokenizer_is_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "bare", ignore=shutil.ignore_patterns("token*"))
    with pytest.raises(InputError, match="tokenizer"):
        activations(entry(folder), stimuli_of(["A boy."]))


@pytest.mark.parametrize("depth", ["n_layer", "num_hidden_layers"])
def test_config_changes_build_an_untrained_model(tiny, depth):
    got = activations(entry(tiny(), config={depth: 5, "n_embd": 24}), stimuli_of(["A boy."]))
    assert stacked(got).shape == (6, 1, 24)
    with pytest.raises(InputError, match="Did you mean 'n_layer'"):
        activations(entry(tiny(), config={"n_layers": 5}), stimuli_of(["A boy."]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "google-bert/bert-base-uncased",
        "EleutherAI/pythia-70m",
        "HuggingFaceTB/SmolLM2-135M",
    ],
)
def test_published_checkpoints(name):
    texts = ["Beekeepers conserve local plants.", "It rained."]
    got = stacked(activations(entry(name), stimuli_of(texts[:1], texts[1:]), pooling="last"))
    tokenizer, states = plain(name)
    for row, text in enumerate(texts):
        expected = states(tokenizer(text)["input_ids"])[:, -2 if "bert" in name else -1]
        np.testing.assert_allclose(got[:, row], expected, atol=2e-3 * float(expected.std()))
