"""What the pretend device refuses, and how often the host would wait for a real one."""

import numpy as np
import pytest
import torch
from harness_plugins.models.tuning import training
from harness_plugins.models.tuning.optimizer import BertAdam
from support.builders import response_table, save_tiny_model
from support.pretend_device import pretending

import harness
from harness.solvers.logistic import Design, fit_logistic

MISTAKES = {
    "two devices": lambda x: x + torch.ones(3),
    "an array": lambda x: (x + 1).numpy(),
    "an index from the device": lambda x: torch.ones(3)[x.long()],
    "a value from the host": lambda x: x.__setitem__(x.long(), torch.ones(3)),
    "a layer left behind": lambda x: torch.nn.Linear(3, 1)(x),
    "a generator": lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
@pytest.mark.parametrize("real", [False, True], ids=["pretend", "real"])
def test_the_pretend_device_refuses_what_a_real_one_does(mistake, real):
    if real and not torch.cuda.is_available():
        pytest.skip("needs a cuda device")
    mistake(torch.zeros(3))
    with torch.device("cpu") if real else pretending("cuda"):
        x = torch.zeros(3, device="cuda")
        with pytest.raises((RuntimeError, TypeError)):
            mistake(x)


def test_only_mps_lacks_float64():
    with pretending("cuda"):
        assert torch.ones(2).to("cuda").double().is_cuda
    with pretending("mps"), pytest.raises(TypeError, match="float64"):
        torch.ones(2).to("mps").double()


def test_the_optimiser_never_waits():
    with pretending("cuda") as device:
        tensors = {name: torch.ones(4, 2, device="cuda") for name in ("dense", "table")}
        optimizer = BertAdam(tensors, {"table": torch.arange(2, device="cuda")})
        for tensor in tensors.values():
            tensor.grad = torch.ones_like(tensor)
        optimizer.step(0.1)
        assert device.waits == []
        assert all(tensor.max() < 1 for tensor in tensors.values()) and len(device.waits) == 2


def test_a_step_of_tuning_waits_no_more_for_a_deeper_network(monkeypatch):
    response_table(24).drop_duplicates("text").to_csv("t.csv", index=False)
    table = {"use": "table", "path": "t.csv", "responses": ["roi_*"], "folds": {"count": 2}}
    waits, train = {}, training.Trainer._epoch

    def counted(trainer, epoch):
        device.waits.clear()
        train(trainer, epoch)
        waits[depth] = len(device.waits) / trainer._steps

    monkeypatch.setattr(training.Trainer, "_epoch", counted)
    for depth in (1, 4):
        save_tiny_model("gpt2", f"depth-{depth}", num_hidden_layers=depth)
        model = {"use": "tuned", "checkpoint": f"./depth-{depth}", "batch_size": 4}
        suite = {"models": [model | {"head_epochs": 0, "full_epochs": 1}], "benchmarks": [table]}
        with pretending("cuda") as device:
            assert not harness.run(suite, out="out", device="cuda", progress=False).failed
    assert waits[1] == waits[4] < 8


def test_a_step_of_the_probes_waits_no_more_for_more_targets():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(80, 6)), random.integers(4, size=(60, 10))
    with pretending("cuda") as device:
        design = Design(features, np.arange(60), np.arange(60, 80), "cuda")
        device.waits.clear()
        fits = fit_logistic(design, labels, c=1, tolerance=1e-6, max_steps=50)
    steps = max(fit.steps for fit in fits)
    assert steps > 3 and len(device.waits) <= 4 * steps + 3 * len(fits)
