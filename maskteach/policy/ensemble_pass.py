"""An Ensemble's forward and backward pass, in memory that is set aside once.

torch does the matrix products. What lies between them is compiled by numba, since torch's LayerNorm and
autograd's bookkeeping would take longer than the products. `Ensemble.forward` is the reference.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from maskteach.masks.layout import Array
from maskteach.policy.ensemble import Ensemble
from maskteach.policy.kernels import ZERO, activate, activate_back, compiled


@compiled
def _to_one(inputs: Array, weight: Array, outputs: Array) -> None:
    """The product of a layer with one output, at which torch is slow."""
    members, batch, width = inputs.shape
    for member in range(members):
        for row in range(batch):
            total = ZERO
            for unit in range(width):
                total += inputs[member, row, unit] * weight[member, unit]
            outputs[member, row, 0] = total


@compiled
def _to_one_back(grad: Array, inputs: Array, weight: Array, by_inputs: Array, by_weight: Array) -> None:
    members, batch, width = inputs.shape
    by_weight[:] = 0
    for member in range(members):
        for row in range(batch):
            factor = grad[member, row, 0]
            for unit in range(width):
                by_inputs[member, row, unit] = factor * weight[member, unit]
                by_weight[member, unit] += factor * inputs[member, row, unit]


class _Shared(NamedTuple):
    """One piece of memory, as torch and numpy see it."""

    tensor: Tensor
    transposed: Tensor
    array: Array


def _share(tensor: Tensor) -> _Shared:
    return _Shared(tensor, tensor.mT, tensor.numpy())


class _Layer:
    def __init__(self, inputs: _Shared, weight: Tensor, bias: Tensor, gradient: Tensor) -> None:
        members, batch, width = *inputs.tensor.shape[:2], weight.shape[2]
        self.inputs, self.weight, self.bias = inputs, _share(weight), bias.view(members, width).numpy()
        self.linear, self.outputs, self.grad = (_share(torch.zeros(members, batch, width)) for _ in range(3))
        self.scales = np.zeros((members, batch), np.float32)
        self.by_weight = gradient[: weight.numel()].view_as(weight)
        self.by_bias = gradient[weight.numel() :][: bias.numel()].view(members, width).numpy()

    def forward(self) -> None:
        torch.bmm(self.inputs.tensor, self.weight.tensor, out=self.linear.tensor)

    def back_to(self, by_inputs: _Shared) -> None:
        torch.bmm(self.grad.tensor, self.weight.transposed, out=by_inputs.tensor)

    def find_by_weight(self) -> None:
        torch.bmm(self.inputs.transposed, self.grad.tensor, out=self.by_weight)


class _OneOutput(_Layer):
    """Above a hidden layer."""

    def forward(self) -> None:
        _to_one(self.inputs.array, self.weight.array[..., 0], self.linear.array)

    def back_to(self, by_inputs: _Shared) -> None:
        weight, by_weight = self.weight.array[..., 0], self.by_weight.numpy()[..., 0]
        _to_one_back(self.grad.array, self.inputs.array, weight, by_inputs.array, by_weight)

    def find_by_weight(self) -> None:
        """`back_to` has."""


class EnsemblePass:
    """For batches of one size. Fill `inputs`, and `run`; then fill `by_outputs`, and go back.

    What is returned is overwritten by the next call. It follows the parameters as they change in place.
    """

    def __init__(self, ensemble: Ensemble, batch: int) -> None:
        params = [param.detach() for param in ensemble.parameters()]
        self._gradient = rest = torch.zeros(sum(param.numel() for param in params))
        inputs = torch.zeros(batch, params[0].shape[1])
        self.inputs, values = inputs.numpy(), _share(inputs.expand(ensemble.members, -1, -1))
        self._layers: list[_Layer] = []
        for weight, bias in zip(params[::2], params[1::2], strict=True):
            kind = _OneOutput if self._layers and weight.shape[2] == 1 else _Layer
            self._layers.append(layer := kind(values, weight, bias, rest))
            values, rest = layer.outputs, rest[weight.numel() + bias.numel() :]
        self.by_outputs = self._layers[-1].grad.array

    def run(self) -> Array:
        last = self._layers[-1]
        for layer in self._layers:
            layer.forward()
            if layer is not last:
                activate(layer.linear.array, layer.bias, layer.scales, layer.outputs.array)
        outputs: Array = np.add(last.linear.array, last.bias[:, None], out=last.outputs.array)
        return outputs

    def _go_back(self) -> None:
        for layer, below in zip(self._layers[:0:-1], self._layers[-2::-1], strict=True):
            layer.back_to(below.grad)
            activate_back(below.grad.array, below.linear.array, below.scales, below.by_bias)

    def by_parameters(self) -> Tensor:
        """The gradient of all of them, as one vector."""
        self._go_back()
        self.by_outputs.sum(1, out=self._layers[-1].by_bias)
        for layer in self._layers:
            layer.find_by_weight()
        return self._gradient

    def by_inputs(self, start: int) -> Array:
        """The gradient of the inputs from `start` on, summed over the members."""
        self._go_back()
        first = self._layers[0]
        found: Array = torch.bmm(first.grad.tensor, first.weight.transposed[..., start:]).numpy().sum(0)
        return found
