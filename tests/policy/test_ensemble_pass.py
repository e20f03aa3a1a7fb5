"""The compiled passes against autograd."""

import pytest
import torch

from maskteach.policy.ensemble import Ensemble
from maskteach.policy.ensemble_pass import EnsemblePass


@pytest.mark.parametrize("sizes", [(5, 1), (5, 32, 1), (5, 32, 24, 1), (5, 32, 24, 16, 3)])
def test_outputs_and_gradients_are_autograds(sizes):
    torch.manual_seed(0)
    ensemble = Ensemble(2, sizes)
    passes = EnsemblePass(ensemble, 64)
    for _ in range(2):  # the second time, with parameters that have moved and memory that has been used
        for param in ensemble.parameters():
            param.data.add_(0.1 * torch.randn_like(param))
        inputs, by_outputs = torch.randn(64, 5, requires_grad=True), torch.randn(2, 64, sizes[-1])
        outputs = ensemble(inputs)
        by_inputs, *by_params = torch.autograd.grad(outputs, [inputs, *ensemble.parameters()], by_outputs)
        passes.inputs[:], passes.by_outputs[:] = inputs.detach().numpy(), by_outputs.numpy()
        for found, wanted in (
            (passes.run(), outputs),
            (passes.by_parameters(), torch.cat([each.ravel() for each in by_params])),
            (passes.by_inputs(3), by_inputs[:, 3:]),
        ):
            assert (torch.as_tensor(found) - wanted).norm() < 1e-5 * wanted.norm()
