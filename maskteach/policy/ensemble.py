"""Several small MLPs of one shape, run as one, with their gradients written out.

Autograd's bookkeeping would take longer than the arithmetic. `forward` alone is the reference.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_EPS = 1e-5
_norm_backward = torch.ops.aten.native_layer_norm_backward.default
_relu_backward = torch.ops.aten.threshold_backward.default

Tape = list[tuple[Tensor, ...]]
"""For each layer, its input; for a hidden one, also its output before LayerNorm, with mean and scale."""


class Ensemble(nn.Module):
    """Each hidden layer is Linear, LayerNorm and ReLU. Inputs are (batch, features); outputs have the member first."""

    weight_0: nn.Parameter

    def __init__(self, members: int, sizes: Sequence[int], last_gain: float = 1.0) -> None:
        super().__init__()
        self.members = members
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            bound = (last_gain if index == len(sizes) - 2 else 1) / math.sqrt(inputs)
            weight = torch.empty(members, inputs, outputs).uniform_(-bound, bound)
            self.register_parameter(f"weight_{index}", nn.Parameter(weight))
            self.register_parameter(f"bias_{index}", nn.Parameter(torch.zeros(members * outputs)))
        self._layers: list[tuple[Tensor, Tensor]] = []
        self._address = 0

    def _current(self) -> list[tuple[Tensor, Tensor]]:
        """The weights and biases, ready for `baddbmm`, and outside autograd."""
        if (address := self.weight_0.data_ptr()) != self._address:
            values = [param.detach() for param in self.parameters()]
            self._layers = [
                (w, b.view(self.members, 1, -1)) for w, b in zip(values[::2], values[1::2], strict=True)
            ]
            self._address = address
        return self._layers

    def forward(self, inputs: Tensor) -> Tensor:
        params = list(self.parameters())
        values = inputs.expand(self.members, -1, -1)
        for index, (weight, bias) in enumerate(zip(params[::2], params[1::2], strict=True)):
            if index:
                values = nn.functional.layer_norm(values, [int(weight.shape[1])], eps=_EPS).relu()
            values = values @ weight + bias.view(self.members, 1, -1)
        return values

    def run(self, inputs: Tensor) -> tuple[Tensor, Tape]:
        """What `forward` gives, and what `back` needs."""
        *hidden, (last_weight, last_bias) = self._current()
        values = inputs.expand(self.members, -1, -1)
        tape: Tape = []
        for weight, bias in hidden:
            linear = torch.baddbmm(bias, values, weight)
            normal, mean, scale = torch.native_layer_norm(linear, linear.shape[2:], None, None, _EPS)
            tape.append((values, linear, mean, scale))
            values = normal.relu_()
        return torch.baddbmm(last_bias, values, last_weight), [*tape, (values,)]

    def back(self, tape: Tape, grad: Tensor, inputs: slice | None = None) -> Tensor:
        """From the gradient of the outputs to that of all parameters as one vector, or to that of some inputs."""
        layers = self._current()
        found: list[Tensor] = []
        for index in reversed(range(len(layers))):
            values, weight = tape[index][0], layers[index][0]
            if inputs is None:
                found += grad.sum(1).view(-1), torch.bmm(values.mT, grad).view(-1)
            if index:
                grad = grad * weight.mT if weight.shape[2] == 1 else torch.bmm(grad, weight.mT)
                _, linear, mean, scale = tape[index - 1]
                grad = _relu_backward(grad, values, 0)
                grad = _norm_backward(
                    grad, linear, linear.shape[2:], mean, scale, None, None, (True, False, False)
                )[0]
        return (
            torch.cat(found[::-1]) if inputs is None else torch.bmm(grad, layers[0][0][:, inputs].mT).sum(0)
        )
