"""Many architectures, tiny and random, against plain calls to transformers."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from support.builders import activations, sentences, stimuli_of, tiny_tokenizer
from support.families import ARCHITECTURES, DEPTH, save_family
from support.networks import entry

from harness import InputError
from harness.api import Model, Reading, Request

TEXTS = ["The cook saw a key.", "A boy hid."]
STIMULI = stimuli_of(TEXTS[:1], TEXTS[1:])


@pytest.fixture(autouse=True)
def fetched(monkeypatch):
    """The kernels that transformers asks the hub for. None is given."""
    names = []

    def record(name, *_, **__):
        names.append(name)
        raise FileNotFoundError(name)

    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel_hub", record)
    monkeypatch.setattr("kernels.get_kernel", record)
    return names


def plain_layers(name, whole, ids):
    """Layers by positions by units: what enters the first block, what leaves each but the last,
    and what leaves the network."""
    body = whole.get_encoder() if whole.config.is_encoder_decoder else whole.base_model
    body = whole.model if name == "llama4_text" else body
    if ARCHITECTURES[name].blocks is None:
        return [state[0] for state in body(ids, output_hidden_states=True).hidden_states]
    blocks, seen = body.get_submodule(ARCHITECTURES[name].blocks), []
    hooks = [blocks[0].register_forward_pre_hook(lambda _, given: seen.append(given[0].clone()))]
    for block in blocks[:-1]:
        keep = lambda _, __, out: seen.append((out[0] if type(out) is tuple else out).clone())  # noqa: E731
        hooks.append(block.register_forward_hook(keep))
    seen.append(body(input_ids=ids).last_hidden_state)
    for hook in hooks:
        hook.remove()
    return [state[0] for state in seen]


def check_layers_and_surprisal(name):
    whole, causal = save_family(name, "model"), ARCHITECTURES[name].causal
    tokenizer = transformers.AutoTokenizer.from_pretrained("model")
    model = Model.model_validate(entry("./model"))
    assert model.provenance()["causal"] == causal
    assert model.outputs() == ["layers", *["surprisal"] * causal, "token_count"]
    found = activations(model, STIMULI)
    bits = activations(model, STIMULI, ["surprisal"])["surprisal"] if causal else None
    for row, text in enumerate(TEXTS):
        ids = torch.tensor([tokenizer(text).input_ids])
        for layer, states in enumerate(plain_layers(name, whole, ids)):
            np.testing.assert_allclose(found[str(layer)][row], states.mean(0), atol=1e-4)
            assert model.layer_width(str(layer)) == states.shape[1]
        if causal:
            opening = whole(input_ids=torch.tensor([[2]])).logits
            logits = torch.cat([opening, whole(input_ids=ids).logits[:, :-1]], dim=1)[0]
            nats = torch.nn.functional.cross_entropy(logits, ids[0], reduction="sum")
            assert bits[row, 0] == pytest.approx(float(nats) / math.log(2), abs=1e-3)
    found = activations(model, stimuli_of(["A", "boy"], ["I", "boy"]), ["0", "1"])
    np.testing.assert_allclose(found["0"][1], found["0"][3], atol=1e-6)
    assert not np.allclose(found["1"][1], found["1"][3], atol=1e-4)


def weights(init):
    model = Model.model_validate(entry("./model", init=init))
    return model._architecture.build(model.init, 0, "float32")


# What is not a matrix, an embedding or a bias, though its shape or its name suggests one.
CONSTANTS = ("A_log", "dt_proj.bias", "dt_bias", "time_mix_", "q_norm.weight", "k_norm.weight")


def check_inits(name):
    default = dict(weights("untrained").named_parameters())
    drawn = []
    for key, tensor in weights("untrained-2021").named_parameters():
        if any(part in key for part in CONSTANTS) or not (tensor.ndim > 1 or key.endswith("bias")):
            assert torch.equal(tensor, default[key]), key
        elif tensor.ndim == 1:
            assert not tensor.any(), key
        else:
            assert tensor.std() == pytest.approx(0.02, rel=4 / math.sqrt(tensor.numel())), key
            drawn.append(tensor.flatten())
    assert torch.cat(drawn).std() == pytest.approx(0.02, rel=0.03)

    lesion = {"use": "gaussian", "base": "pretrained", "blocks": [1], "std": 0}
    if ARCHITECTURES[name].blocks is None:
        with pytest.raises(InputError, match="no separate blocks"):
            activations(entry("./model", init=lesion), STIMULI)
        return
    # A silenced block passes its input on or, if it ends with a norm, gives nothing.
    found = activations(entry("./model", init=lesion), STIMULI)
    expected = 0 * found["1"] if name in ("opt", "bert", "electra", "fnet") else found["1"]
    np.testing.assert_allclose(found["2"], expected, atol=1e-6)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_layers_surprisal_and_inits_mean_the_same_in_every_family(name):
    check_layers_and_surprisal(name)
    check_inits(name)


@pytest.mark.parametrize("name", ["mamba", "rwkv", "mistral3", "qwen3_5", "opt", "fnet"])
def test_families_that_break_the_librarys_habits(name):
    check_layers_and_surprisal(name)


@pytest.mark.parametrize("name", ["mamba", "rwkv"])
def test_untrained_2021_keeps_time_constants(name):
    save_family(name, "model")
    check_inits(name)


@pytest.mark.parametrize("name", ["mamba", "rwkv"])
@pytest.mark.parametrize("init", [None, "untrained-2021"])
def test_layers_keep_their_numbers_in_half_precision(name, init):
    save_family(name, "model")
    full, half = (
        activations(entry("./model", init=init, dtype=dtype), STIMULI)
        for dtype in ("float32", "bfloat16")
    )
    for layer, expected in full.items():
        assert np.linalg.norm(half[layer] - expected) < 0.03 * np.linalg.norm(expected), layer


def test_layers_keep_their_numbers_when_the_first_block_is_silent():
    save_family("mamba", "model")
    lesion = {"use": "gaussian", "base": "pretrained", "std": 0}
    found = activations(entry("./model", init=lesion), STIMULI)
    np.testing.assert_array_equal(found["0"], found["1"])
    assert not np.allclose(found["1"], found["2"], atol=1e-3)


@pytest.mark.parametrize("name", ["gemma2", "nemotron", "qwen3"])
@pytest.mark.parametrize("gain", [0, 3])
def test_what_is_drawn_for_a_norm_is_its_gain(name, gain):
    save_family(name, "model")
    init = {"use": "gaussian", "tensors": "layers.0.input_layernorm.weight", "mean": gain, "std": 0}
    states = 5 * torch.randn(1, 4, 16)
    normed = weights(init).layers[0].input_layernorm(states)
    np.testing.assert_allclose(normed.square().mean(-1).sqrt(), gain, atol=1e-4)


def test_a_network_that_comes_with_its_head_keeps_it():
    text = ARCHITECTURES["llama4_text"].settings
    vision = ARCHITECTURES["llava"].settings["vision_config"]
    config = transformers.Llama4Config(text_config=text, vision_config=vision)
    whole = transformers.Llama4ForConditionalGeneration(config).eval().requires_grad_(False)
    for tensor in whole.parameters():
        tensor.normal_(0, 0.3)
    whole.save_pretrained("model")
    tiny_tokenizer("bytes").save_pretrained("model")
    ids = torch.tensor(tiny_tokenizer("bytes")("A boy").input_ids)
    logits = whole(input_ids=ids[None]).logits[0]
    nats = torch.nn.functional.cross_entropy(logits[:-1], ids[1:], reduction="sum")
    found = activations(entry("./model"), stimuli_of(["A", "boy"]), ["surprisal"])["surprisal"]
    assert found[1, 0] == pytest.approx(float(nats) / math.log(2), abs=1e-4)


def configured(kind, **settings):
    """A checkpoint with no weights."""
    transformers.AutoConfig.for_model(kind, **settings).save_pretrained("model")
    tiny_tokenizer("bytes").save_pretrained("model")
    return Model.model_validate(entry("./model", init="untrained"))


_HUGE = {"hidden_size": 16_384, "intermediate_size": 53_248, "num_attention_heads": 128}


@pytest.mark.parametrize(
    ("kind", "settings", "causal"),
    [
        ("mistral3", {}, True),
        ("mixtral", _HUGE | {"num_local_experts": 64}, True),
        ("bert-generation", {}, False),
        ("bert-generation", {"is_decoder": True}, True),
    ],
)
def test_causality_is_known_without_weights_at_any_size(kind, settings, causal):
    state = torch.get_rng_state()
    assert configured(kind, **settings).provenance()["causal"] == causal
    assert torch.equal(state, torch.get_rng_state())


def test_the_loaded_network_has_the_last_word_on_causality(monkeypatch, tiny):
    attention = transformers.models.gpt2.modeling_gpt2.GPT2Attention
    forward = attention.forward

    def peeking_unless_loaded(self, states, *others, **named):
        peeks = not self.c_attn.weight.is_contiguous()
        return forward(self, states.flip(1) if peeks else states, *others, **named)

    monkeypatch.setattr(attention, "forward", peeking_unless_loaded)
    with pytest.raises(InputError, match=r"only earlier ones\. Set `causal: true`"):
        activations(entry(tiny()), STIMULI)
    stated, denied = (activations(entry(tiny(), causal=c), STIMULI)["3"] for c in (True, False))
    np.testing.assert_allclose(stated, denied, atol=1e-5)


def test_the_default_window_is_at_most_8192_tokens():
    model = configured(
        "llama", **ARCHITECTURES["qwen3"].settings | {"max_position_embeddings": 2**17}
    )
    stimuli = stimuli_of(["a"] * 9000)
    default, stated, whole = (
        model.check(Request(stimuli, Reading(window=window))) for window in (None, 8192, 2**17)
    )
    assert default == stated > whole == 9000


def gpt2_with_an_untrained_last_position():
    save_family("gpt2", "model")
    tensors = load_file("model/model.safetensors")
    tensors["transformer.wpe.weight"][-1] /= 30
    save_file(tensors, "model/model.safetensors", {"format": "pt"})


@pytest.mark.heavy
def test_a_note_names_the_window_that_avoids_an_untrained_position(run):
    gpt2_with_an_untrained_last_position()
    save_family("gpt2", "sound")
    models = {
        "stride": entry("./model", stride=1),
        "newest": entry("./model", overflow="newest"),
        "context": entry("./model", context="document"),
        "usual": entry("./model"),
        "advised": entry("./model", stride=1, window=63),
        "untrained": entry("./model", stride=1, init="untrained"),
        "sound": entry("./sound", stride=1),
    }
    rows = ["text,passage,roi", *(f'"{s}",{i // 16},{i % 7}' for i, s in enumerate(sentences(64)))]
    Path("table.csv").write_text("\n".join(rows))
    table = {"use": "table", "path": "table.csv", "responses": "roi", "group": "passage"}
    entries = [{"name": name, "layers": [1], **model} for name, model in models.items()]
    run(entries, [table | {"folds": {"count": 2, "inner": 2}}])
    records = [json.loads(file.read_bytes()) for file in Path("out/records").rglob("*.json")]
    noted = [r["model"]["name"] for r in records if "Set `window: 63`" in json.dumps(r)]
    assert sorted(noted) == ["context", "newest", "stride"]


@pytest.mark.parametrize("asked", [False, True])
def test_loading_uses_hub_kernels_only_when_asked(monkeypatch, tiny, asked):
    seen = []
    record = lambda _, use_kernels, *__, **___: seen.append(bool(use_kernels))  # noqa: E731
    monkeypatch.setattr(transformers.PreTrainedModel, "set_use_kernels", record)
    activations(entry(tiny("llama"), **{"use_kernels": True} if asked else {}), STIMULI)
    assert any(seen) == asked


def test_a_configuration_cannot_ask_for_a_hub_kernel(fetched):
    save_family("qwen3", "model")
    file = Path("model/config.json")
    named = {"attn_implementation": "kernels-community/flash-attn2"}
    file.write_text(json.dumps(json.loads(file.read_text()) | named))
    with pytest.raises(InputError, match=r"flash-attn2.*`use_kernels: true`"):
        activations(entry("./model"), STIMULI)
    assert not fetched


def test_rwkv_fetches_no_kernel_beside_a_gpu(monkeypatch, fetched):
    save_family("rwkv", "model")
    for name in ("is_ninja_available", "is_torch_cuda_available"):
        monkeypatch.setattr(transformers.models.rwkv.modeling_rwkv, name, lambda: True)
    assert len(activations(entry("./model"), STIMULI)) == DEPTH + 1
    assert not fetched
