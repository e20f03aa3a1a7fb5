"""The optimisers that runs use."""

import numpy as np
import pytest
import torch

from maskteach.policy.optimizer import FlatAdam, Soap


def regression(kind, **options):
    """A linear fit on inputs that are almost the same, which is hard for Adam."""
    torch.manual_seed(0)
    inputs = torch.randn(256, 1) + 0.05 * torch.randn(256, 8)
    targets = inputs @ torch.randn(8, 3)
    layer = torch.nn.Linear(8, 3)
    optimizer = kind(layer.parameters(), 0.02, **options)

    def descend(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            (loss := (layer(inputs) - targets).square().mean()).backward()
            optimizer.step()
        return loss.item()

    return optimizer, descend


def test_soap_undoes_correlated_inputs():
    assert regression(Soap)[1](300) < regression(FlatAdam)[1](300) / 5


@pytest.mark.parametrize("kind", [FlatAdam, Soap])
def test_saved_state_goes_on_exactly(kind):
    (first, descend), (second, again) = regression(kind), regression(kind)
    descend(60)
    second.weights.copy_(first.weights)
    second.load_arrays(first.to_arrays())
    assert descend(50) == again(50)
    np.testing.assert_equal(first.to_arrays(), second.to_arrays())


@pytest.mark.parametrize("kind", [FlatAdam, Soap])
def test_weight_decay_shrinks_matrices_only(kind):
    layer = torch.nn.Linear(2, 2)
    weight, bias = layer.weight.detach().clone(), layer.bias.detach().clone()
    kind(layer.parameters(), 0.1, weight_decay=0.5).step()
    torch.testing.assert_close((layer.weight.data, layer.bias.data), (0.95 * weight, bias))
