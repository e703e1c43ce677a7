"""The paper's model under the tools that work on any PyTorch module."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from tfga_nb import TFGANet


def model_and_inputs(batch=2, samples=4_000, **sizes):
    torch.manual_seed(0)
    model = TFGANet.from_preset("paper", **sizes).eval()
    return model, (torch.randn(batch, samples), torch.randn(batch, 64, samples // 125))


@pytest.mark.parametrize("gradients", [True, False])
def test_a_hook_sees_each_linear_layer_once_with_its_true_input_and_output(gradients):
    (model, inputs), seen = model_and_inputs(batch=3, samples=16_000), []
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    for layer in layers:
        layer.register_forward_hook(lambda *call: seen.append(call))
    with torch.set_grad_enabled(gradients):
        model(*inputs)
    assert len(layers) > 60 and sorted(id(layer) for layer, _, _ in seen) == sorted(map(id, layers))
    for layer, (given,), output in seen:
        if layer is not model.mask_head:  # which ends in its ReLU
            assert_close(output, F.linear(given, layer.weight, layer.bias), atol=1e-4, rtol=1e-4)


def test_torch_func_gives_autograds_gradients():
    model, inputs = model_and_inputs(blocks=2)

    def loss(weights, mixture, eeg):
        return torch.func.functional_call(model, weights, (mixture, eeg)).square().mean()

    weights = dict(model.named_parameters())
    expected = torch.autograd.grad(loss(weights, *inputs), list(weights.values()))
    assert_close(tuple(torch.func.grad(loss)(weights, *inputs).values()), expected, atol=1e-4, rtol=1e-2)
    each = torch.func.vmap(torch.func.grad(loss), (None, 0, 0))(weights, *inputs)
    assert_close(tuple(one.mean(dim=0) for one in each.values()), expected, atol=1e-4, rtol=1e-2)
    assert torch.func.jvp(model, inputs, inputs)[1].isfinite().all()


def test_it_compiles_as_one_graph_for_training():
    model, inputs = model_and_inputs(blocks=1, dropout=0.0)
    results = []
    for form in (model.train(), torch.compile(model, fullgraph=True, backend="aot_eager")):
        output = form(*inputs)
        results.append((output, *torch.autograd.grad(output.square().mean(), list(model.parameters()))))
    assert_close(*results, atol=1e-4, rtol=1e-2)
