"""Placement, and running out of memory."""

import gc

import numpy as np
import pytest
import torch
from harness_plugins.models.hf import forward as hf_forward
from harness_plugins.models.hf import surprisal as hf_surprisal
from harness_plugins.models.hf.placement import moved
from harness_plugins.models.tuning import training
from harness_plugins.models.tuning.encoder import Encoder
from support.builders import SMALL, activations, response_table, sentences, stimuli_of

import harness
from harness import InputError
from harness.api import Model, cache_dir

PASSAGES = stimuli_of(*(sentences(3, seed) for seed in range(8)))
LAYERS = ["0", "1", "2", "3"]
TABLE = {"use": "table", "path": "t.csv", "responses": ["roi_*"], "folds": {"count": 2}}
FULL = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)"),
]


def entry(folder, **options):
    return {"use": "hf", "checkpoint": folder, **options}


def assert_same(found, expected, atol=2e-5):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=atol, rtol=1e-5, err_msg=name)


@pytest.fixture
def scarce(monkeypatch):
    """Makes block 1 of GPT-2 fail above some number of sequences. Gives the numbers tried."""
    tried, start = [], hf_forward.Forward.__init__

    def limit(most, error):
        def guard(_, args):
            tried.append(len(args[0]))
            if len(args[0]) > most:
                raise error

        def guarded(forward, *arguments):
            start(forward, *arguments)
            forward.module.h[1].register_forward_pre_hook(guard)

        monkeypatch.setattr(hf_forward.Forward, "__init__", guarded)
        return tried

    return limit


@pytest.mark.parametrize("error", FULL, ids=["cuda", "mps"])
@pytest.mark.parametrize("layers", [LAYERS, ["surprisal"]], ids=["layers", "surprisal"])
def test_batches_shrink_when_memory_runs_out_and_nothing_is_added_twice(
    tiny, scarce, error, layers
):
    expected = activations(entry(tiny()), PASSAGES, layers)
    tried = scarce(2, error)
    assert_same(activations(entry(tiny()), PASSAGES, layers), expected)
    assert max(tried) > 2 and max(tried[-3:]) <= 2


def test_logits_come_in_smaller_chunks_when_memory_runs_out(tiny, monkeypatch):
    expected = activations(entry(tiny()), PASSAGES, ["surprisal"])
    whole = hf_surprisal.Surprisal._logits

    def limited(forward, states):
        if len(states) > 5:
            raise FULL[0]
        return whole(forward, states)

    monkeypatch.setattr(hf_surprisal.Surprisal, "_logits", limited)
    assert_same(activations(entry(tiny()), PASSAGES, ["surprisal"]), expected)


def test_a_single_pass_that_does_not_fit_says_what_to_change(tiny, scarce):
    scarce(0, FULL[0])
    with pytest.raises(InputError, match=r"single pass of \d+ tokens. Set `dtype: bfloat16`"):
        activations(entry(tiny()), PASSAGES)


def test_other_errors_are_not_taken_for_a_lack_of_memory(tiny, scarce):
    tried = scarce(2, RuntimeError("device-side assert triggered"))
    with pytest.raises(RuntimeError, match="device-side assert"):
        activations(entry(tiny()), PASSAGES)
    assert sum(count > 2 for count in tried) == 1


def test_weights_that_do_not_fit_or_that_mps_cannot_hold_are_refused(monkeypatch):
    with pytest.raises(InputError, match="MPS has no float64"):
        moved(torch.nn.Linear(2, 2).double(), "mps")

    def full(*_):
        raise FULL[0]

    monkeypatch.setattr(torch.nn.Linear, "to", full)
    with pytest.raises(InputError, match=r"do not fit on cuda.*device_map: auto"):
        moved(torch.nn.Linear(2, 2), "cuda")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_close_has_its_own_key_and_gives_float32(tiny, dtype):
    full, half = (Model.model_validate(entry(tiny(), dtype=each)) for each in ("float32", dtype))
    expected, found = (activations(model, PASSAGES)["3"] for model in (full, half))
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert 0 < error < 4 * torch.finfo(getattr(torch, dtype)).eps
    assert found.dtype == np.float32 and full.fingerprint() != half.fingerprint()


def test_an_overflow_of_float16_names_the_cause(tiny):
    huge = {"use": "gaussian", "tensors": "h.1.mlp.*.weight", "std": 500}
    with pytest.raises(InputError, match=r"overflows float16. Set `dtype: bfloat16`"):
        activations(entry(tiny(), dtype="float16", init=huge), PASSAGES)


GPT2_PARTS = {"transformer.wte": "disk", "wpe": "cpu", "drop": "cpu", "ln_f": "disk"}
GPT2_PARTS |= {"h.0": "cpu", "h.1": "disk", "h.2": "cpu"}


@pytest.mark.parametrize(
    ("family", "init", "placing"),
    [
        ("gpt2", None, {"device_map": GPT2_PARTS}),
        ("gpt2", "untrained", {"device_map": GPT2_PARTS}),
        ("llama", None, {"device_map": "auto", "max_memory": {"cpu": "50KB"}}),
        ("llama", "untrained", {"device_map": "sequential", "max_memory": {"cpu": "50KB"}}),
    ],
)
def test_a_model_spread_over_cpu_and_disk_gives_the_same(tiny, monkeypatch, family, init, placing):
    whole, spread = (
        Model.model_validate(entry(tiny(family), init=init, **p)) for p in ({}, placing)
    )
    offloaded, read = [], hf_forward.Forward.read

    def watched(forward, *arguments):
        offloaded.append({tensor.is_meta for tensor in forward.module.parameters()})
        return read(forward, *arguments)

    monkeypatch.setattr(hf_forward.Forward, "read", watched)
    layers = [*LAYERS, *whole.select_layers(["*.1.mlp"]), "surprisal"]
    assert_same(*(activations(model, PASSAGES, layers) for model in (spread, whole)))
    assert offloaded == [{True, False}, {False}]
    assert spread.fingerprint() == whole.fingerprint()
    gc.collect()
    assert not list(cache_dir().glob("offload*/*"))


@pytest.mark.parametrize(
    ("placing", "message"),
    [
        ({"device_map": {"h.7": "cpu"}}, "no module h.7"),
        ({"device_map": {"h": "cpu"}}, "gives wte.weight no device"),
        ({"device_map": {"": "gpu"}}, "cannot use the device 'gpu'"),
        ({"device_map": {"": 99}}, "cannot use the device 'cuda:99'"),
        ({"device_map": "auto", "max_memory": {"99": "1GB"}}, "cannot use the device 'cuda:99'"),
        ({"device_map": "auto", "max_memory": {"cpu": "plenty"}}, "max_memory.cpu"),
        ({"max_memory": {"cpu": "1GB"}}, "`max_memory` needs `device_map"),
    ],
)
def test_a_bad_placement_is_refused_before_any_scoring(run, tiny, placing, message):
    with pytest.raises(InputError, match=message):
        run([entry(tiny(), **placing)], [SMALL])


def test_tuning_sums_a_batchs_gradient_in_parts_when_memory_runs_out(
    run, tiny, tmp_path, monkeypatch
):
    """Without dropout, whose draws follow the parts, the result is that of whole batches."""
    response_table(24).drop_duplicates("text").to_csv("t.csv", index=False)
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda states, *_, **__: states)
    monkeypatch.setattr(training, "_trainable", lambda module, _: module.requires_grad_(True))
    model = {"use": "tuned", "checkpoint": tiny("bert"), "head_epochs": 1, "full_epochs": 3}
    model |= {"learning_rate": 1e-2}
    [whole] = run([model], [TABLE], out="whole").cells
    sizes, read = [], Encoder.read

    def limited(encoder, module, sequences, *rest):
        sizes.append(len(sequences))
        # One failure comes after a part's gradient has been added.
        if len(sequences) > most or (module.pooler.dense.weight.requires_grad and fail.pop()):
            raise FULL[0]
        return read(encoder, module, sequences, *rest)

    most, fail = 5, [*[False] * 99, True, False]
    monkeypatch.setattr(Encoder, "read", limited)
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "second"))
    [parts] = run([model], [TABLE], out="parts").cells
    assert max(sizes) > most and True not in fail
    np.testing.assert_allclose(parts.table("losses").loss, whole.table("losses").loss, rtol=1e-4)
    np.testing.assert_allclose(*(c.arrays("task0/")["scores/r"] for c in (parts, whole)), atol=1e-3)

    most = 0
    suite = {"models": [model | {"seeds": [1]}], "benchmarks": [TABLE]}
    [cell] = harness.run(suite, out="none", progress=False).failed
    assert "Out of memory on a single example" in cell.record.error


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two cuda devices")
def test_a_model_spread_over_two_gpus_gives_the_cpus_activations(tiny):
    places = {path: int(place == "disk") for path, place in GPT2_PARTS.items()}
    layers = [*LAYERS, "surprisal"]
    found, expected = (
        activations(entry(tiny(), device_map=each), PASSAGES, layers) for each in (places, None)
    )
    assert_same(found, expected, atol=2e-4)
