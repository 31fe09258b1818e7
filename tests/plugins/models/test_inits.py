import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.builders import activations, sentences, stimuli_of

from harness import InputError
from harness.api import Model, Request


def weights(folder, init=None, seed=0, **options):
    model = Model.model_validate({"use": "hf", "checkpoint": folder, "init": init, **options})
    module = model._architecture.build(model.init, seed, "float32")
    assert not any(child.training for child in module.modules())
    return dict(module.named_parameters())


@pytest.mark.parametrize("family", ["gpt2", "bert", "gpt_neox", "llama"])
@pytest.mark.parametrize("init", ["untrained", "untrained-2021", "gaussian"])
def test_weights_depend_on_the_seed_alone(tiny, family, init):
    trained, first = weights(tiny(family)), weights(tiny(family), init)
    other = weights(tiny(family), init, seed=1)
    torch.rand(7)
    state = torch.get_rng_state()
    again = weights(tiny(family), init)
    assert torch.equal(state, torch.get_rng_state())
    for name, tensor in first.items():
        assert torch.equal(tensor, again[name])
        if tensor.ndim > 1:
            assert not torch.equal(tensor, trained[name])
            assert not torch.equal(tensor, other[name])


def test_untrained_needs_no_weight_file(tiny, tmp_path):
    bare = shutil.copytree(tiny(), tmp_path / "m", ignore=shutil.ignore_patterns("*.safetensors"))
    entries = [{"use": "hf", "checkpoint": str(f), "init": "untrained"} for f in (bare, tiny())]
    a, b = (activations(entry, stimuli_of(sentences(2))) for entry in entries)
    np.testing.assert_array_equal(a["3"], b["3"])


def test_2021_does_not_scale_the_output_projections(tiny):
    today, old = (
        weights(tiny(), i, config={"n_embd": 64}) for i in ("untrained", "untrained-2021")
    )
    assert today["h.0.mlp.c_proj.weight"].std() == pytest.approx(0.02 / 6**0.5, rel=0.05)
    for name, tensor in old.items():
        if tensor.ndim > 1:
            assert tensor.std() == pytest.approx(0.02, rel=0.06)
        else:
            assert (tensor == name.endswith("weight")).all()


@pytest.mark.parametrize(
    ("options", "prefixes"),
    [
        ({}, "h.0."),
        ({"blocks": [1, 2]}, ("h.1.", "h.2.")),
        ({"blocks": "all", "embeddings": True}, ("h.", "w")),
        ({"embeddings": True}, ("h.0.", "w")),
        ({"tensors": "transformer.h.[12].mlp.*"}, ("h.1.mlp", "h.2.mlp")),
        ({"tensors": "*.attn.*", "blocks": [2], "embeddings": True}, ("h.2.attn", "w")),
        ({"exclude": ["*.ln_*", "*.attn.*"]}, "h.0.mlp"),
    ],
)
def test_gaussian_redraws_just_the_chosen_tensors(tiny, options, prefixes):
    base, new = weights(tiny(), "untrained-2021"), weights(tiny(), {"use": "gaussian", **options})
    changed = [name for name in base if not torch.equal(base[name], new[name])]
    assert changed == [name for name in base if name.startswith(prefixes)]
    values = torch.cat([new[name].flatten() for name in changed])
    assert values.std() == pytest.approx(0.2, rel=0.05)
    assert abs(values.mean()) < 0.02


@pytest.mark.parametrize("base", ["untrained", "pretrained"])
def test_gaussian_leaves_the_rest_as_its_base_has_it(tiny, base):
    stored = Path(tiny(), "model.safetensors").read_bytes()
    init = {"use": "gaussian", "base": base, "tensors": ["h.1.ln_2.weight"], "mean": 3, "std": 0}
    new, old = weights(tiny(), init), weights(tiny(), None if base == "pretrained" else base)
    assert [name for name in old if not torch.equal(old[name], new[name])] == init["tensors"]
    assert new["h.1.ln_2.weight"].tolist() == [3] * 16
    assert Path(tiny(), "model.safetensors").read_bytes() == stored
    [line] = Model.model_validate({"use": "hf", "checkpoint": tiny(), "init": init}).details()
    assert line.endswith(f"(16 values) of the {base} weights from N(3, 0²): h.1.ln_2.weight")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tensors": ["wte.*", "*.mpl.*"]}, r"`tensors`: There is no tensor \*\.mpl"),
        ({"tensors": "h.1.*", "blocks": [0]}, "`tensors` inside `blocks`: There is no tensor"),
        ({"exclude": "*.norm"}, "`exclude`: There is no tensor"),
        ({"exclude": "h.0.*"}, "leaves no tensor"),
    ],
)
def test_a_glob_that_selects_nothing_is_refused_by_the_check(tiny, options, message):
    entry = {"use": "hf", "checkpoint": tiny(), "init": {"use": "gaussian", **options}}
    with pytest.raises(InputError, match=message):
        Model.model_validate(entry).check(Request(stimuli_of(["A boy."])))


def test_a_block_that_does_not_exist_is_refused(tiny):
    entry = {"use": "hf", "checkpoint": tiny(), "init": {"use": "gaussian", "blocks": [3]}}
    with pytest.raises(InputError, match=r"no block 3\. They are 0 to 2"):
        activations(entry, stimuli_of(["A boy."]))


def test_random_embedding_gives_each_word_one_vector():
    stimuli = stimuli_of(["The cat.", "the", "CAT"], ["dog"])
    rows = activations({"use": "random_embedding", "width": 50}, stimuli)["0"]
    np.testing.assert_allclose(rows[0], (rows[1] + rows[2]) / 2, atol=1e-6)
    alone = [
        activations({"use": "random_embedding", "width": 50}, stimuli_of(["dog"]), seed=s)["0"]
        for s in (0, 1)
    ]
    np.testing.assert_array_equal(alone[0][0], rows[3])
    assert not np.allclose(alone[0], alone[1])


def test_surface_features():
    entry = {"use": "features", "features": ["word_count", "char_count", "position"]}
    rows = activations(entry, stimuli_of(["One two. ", "Three"], ["Four five six"]))["0"]
    assert rows.tolist() == [[2, 8, 0], [1, 5, 1], [3, 13, 0]]
