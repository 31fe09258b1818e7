"""Products that go to oneDNN equal torch's own. The tests choose it on any processor."""

import pytest
import torch
import transformers

from harness.solvers import devices

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")


@pytest.fixture
def calls(monkeypatch):
    seen, onednn = [], devices._onednn
    monkeypatch.setattr(devices, "onednn_pays", lambda: True)
    monkeypatch.setattr(devices, "_ONEDNN_FROM", 1)
    monkeypatch.setattr(devices, "_onednn", lambda *given: seen.append(given) or onednn(*given))
    return seen


LAYOUTS = [lambda x: x, lambda x: x.T.contiguous().T, lambda x: x.repeat(2, 2)[::2, 1::2]]


@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("second", LAYOUTS)
def test_a_product_is_the_same_in_any_layout(calls, first, second):
    torch.manual_seed(0)
    x, weight, bias = first(torch.randn(37, 50)), second(torch.randn(21, 50)), torch.randn(42)[::2]
    expected = x.double() @ weight.double().T + bias
    torch.testing.assert_close(devices.linear(x, weight, bias), expected.float(), rtol=0, atol=2e-5)
    assert len(calls) == 1


def test_gradients_and_other_precisions_stay_with_torch(calls):
    x, weight = torch.ones(3, 4), torch.ones(2, 4, requires_grad=True)
    devices.linear(x, weight).sum().backward()
    assert (weight.grad == 3).all()
    assert devices.linear(x.double(), x.double()).dtype == torch.float64
    assert not calls


@pytest.mark.parametrize("kind", ["gpt2", "bert"])
@torch.inference_mode()
def test_a_network_gives_what_it_gives_alone(calls, kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 50}
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    tokens = torch.randint(50, (2, 9))
    expected = network.eval()(tokens)[0]
    with devices.faster_products():
        torch.testing.assert_close(network(tokens)[0], expected)
    assert len(calls) >= 8


def test_an_operator_that_has_changed_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"sse4a": 1, "avx512_f": 1})
    assert devices.onednn_pays.__wrapped__()
    monkeypatch.setattr(devices, "_onednn", lambda x, weight, _: x @ weight.T)
    assert not devices.onednn_pays.__wrapped__()
