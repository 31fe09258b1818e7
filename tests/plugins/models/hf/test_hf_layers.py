"""Module paths as layers, against plain forward hooks."""

import numpy as np
import pytest
import torch
import transformers
from harness_plugins.models.hf.architecture import Architecture
from harness_plugins.models.hf.forward import Forward
from support.builders import SMALL, activations, stimuli_of

from harness import InputError
from harness.api import Model

MODULES = {
    "gpt2": ["wpe", "h.*.attn", "h.*.mlp.act", "h.*.mlp", "ln_f"],
    "gpt_neox": ["layers.*.attention", "layers.*.mlp.act", "layers.*.mlp"],
    "llama": ["layers.*.self_attn", "layers.*.mlp.act_fn", "layers.*.mlp"],
    "bert": ["encoder.layer.*.attention.output.dense", "encoder.layer.*.intermediate"],
    "roberta": ["embeddings", "encoder.layer.*.attention.self", "encoder.layer.*.output"],
    "distilbert": ["transformer.layer.*.attention", "distilbert.transformer.layer.1.ffn"],
    "albert": ["embeddings", "encoder.embedding_hidden_mapping_in", "encoder"],
}


def model_of(folder, **options):
    return Model.model_validate({"use": "hf", "checkpoint": folder, **options})


@pytest.mark.parametrize("family", MODULES)
def test_modules_match_plain_hooks(tiny, family):
    model, texts = model_of(tiny(family)), ["The tall guard lost that map.", "A boy hid."]
    layers = model.select_layers([*MODULES[family], "2"])
    assert model._architecture._trace is not None
    got = activations(model, stimuli_of(*([text] for text in texts)), layers)

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny(family))
    network, seen = transformers.AutoModel.from_pretrained(tiny(family)).eval(), {}
    for path in set(layers) - {"2"}:
        network.get_submodule(path).register_forward_hook(
            lambda _, __, out, path=path: seen.update(
                {path: out if torch.is_tensor(out) else out[0]}
            )
        )
    for row, text in enumerate(texts):
        encoded = tokenizer(text, return_special_tokens_mask=True, return_tensors="pt")
        with torch.no_grad():
            seen["2"] = network(encoded["input_ids"], output_hidden_states=True).hidden_states[2]
        for name in layers:
            expected = seen[name][encoded["special_tokens_mask"] == 0].mean(0)
            np.testing.assert_allclose(got[name][row], expected, atol=2e-5)
            assert model.layer_width(name) == len(expected)


def test_globs_mean_what_they_look_like(tiny):
    gpt2, bert = (model_of(tiny(family)).select_layers for family in ("gpt2", "bert"))
    mlps = ["h.0.mlp", "h.1.mlp", "h.2.mlp"]
    assert gpt2(["h.*.mlp"]) == gpt2(["*.mlp"]) == gpt2(["transformer.h.*.mlp", "h.1.mlp"]) == mlps
    assert gpt2(["h.*"]) == ["h.0", "h.1", "h.2"]
    assert gpt2(["*"]) == ["0", "1", "2", "3"]
    in_order = ["wte", "0", "h.0.mlp", "1", "h.1.attn", "h.1.mlp.act", "h.1.mlp.c_proj", "h.1.mlp"]
    assert gpt2(in_order[::-1]) == in_order
    assert bert(["bert.encoder.layer.*.output"]) == [f"encoder.layer.{n}.output" for n in range(3)]


BAD = [
    ("gpt2", "h.*.mpl", r"no layer h\.\*\.mpl.*0 to 3.*Did you mean 'h\.\*\.mlp'"),
    ("gpt2", "4", "no layer 4. The layers are 0 to 3"),
    ("gpt2", "h", "h is never called"),
    ("bert", "pooler", "pooler does not give one state per token"),
    ("albert", "*.ffn", "called 3 times"),
]


@pytest.mark.parametrize(("family", "layer", "message"), BAD)
def test_unreadable_modules_are_refused_without_weights(tiny, monkeypatch, family, layer, message):
    monkeypatch.delattr(Architecture, "build")
    with pytest.raises(InputError, match=message):
        model_of(tiny(family)).select_layers([layer])


@pytest.mark.parametrize(("family", "layer", "message"), BAD[2:])
def test_or_on_loading_where_a_pass_needs_values(tiny, monkeypatch, family, layer, message):
    monkeypatch.setattr(Architecture, "_trace", None)
    model = model_of(tiny(family))
    layers = model.select_layers([layer, "1"])
    with pytest.raises(InputError, match=message):
        activations(model, stimuli_of(["A boy."]), layers)


def test_a_pass_stops_at_the_deepest_module(tiny, monkeypatch):
    calls, read = [], Forward._read_batch

    def watched(forward, *arguments):
        for path, module in forward.module.named_modules():
            module.register_forward_pre_hook(lambda *_, path=path: calls.append(path))
        read(forward, *arguments)

    monkeypatch.setattr(Forward, "_read_batch", watched)
    activations(model_of(tiny()), stimuli_of(["A boy."]), ["1", "h.1.attn"])
    assert calls[-1].startswith("h.1.attn.")


def test_a_lesion_is_scored_by_module_and_enters_no_training_gain(tiny, run):
    from harness.analysis.gain import training_pairs

    base = {"use": "hf", "checkpoint": tiny(), "layers": ["transformer.h.0.mlp", 1]}
    lesion = {"use": "gaussian", "base": "pretrained", "tensors": "h.0.attn.c_proj.*", "std": 0}
    inits = {"whole": None, "lesioned": lesion, "untrained": "untrained"}
    results = run([base | {"name": name, "init": init} for name, init in inits.items()], [SMALL])
    assert set(results.scores["layer"]) == {"h.0.mlp", "1", "best"}
    assert list(training_pairs(results, "simulated")) == [("whole", "untrained")]


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "bert"])
def test_parameters_are_counted_as_transformers_counts_them(tiny, family):
    facts = model_of(tiny(family)).provenance()
    auto = transformers.AutoModel if family == "bert" else transformers.AutoModelForCausalLM
    whole = auto.from_pretrained(tiny(family))
    assert facts["parameters"] == whole.num_parameters()
    inner = whole.base_model.num_parameters(exclude_embeddings=True)
    assert facts["parameters_without_embeddings"] == inner
