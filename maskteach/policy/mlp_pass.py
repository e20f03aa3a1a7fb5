"""The forward and backward pass of TaughtPolicy's actor or critic, in memory that is set aside once."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from maskteach.masks.layout import Array
from maskteach.policy.kernels import activate, activate_back, tanh_back

_tensor = (
    torch.from_numpy
)  # numpy's BLAS would spread a product over all cores, whatever torch's thread count


class MlpPass:
    """Linear layers with Tanh, or with LayerNorm and ReLU, between them. The modules are the reference.

    Args:
        layers: The output layer is the last.
        layer_norm: Which of the two stands between them.
        grads: For each parameter, the tensor that `backward` adds its gradient to.
        rows: The most inputs that it is given at once.
    """

    def __init__(
        self, layers: list[nn.Linear], layer_norm: bool, grads: Mapping[Tensor, Tensor], rows: int
    ) -> None:
        self._layer_norm = layer_norm
        self._weights = [layer.weight.detach() for layer in layers]
        self._biases = [layer.bias.detach().numpy() for layer in layers]
        self._grads = [(grads[layer.weight], grads[layer.bias].numpy()) for layer in layers]
        self._outputs, self._normalized, self._by_outputs = (
            [np.zeros((rows, layer.out_features), np.float32) for layer in layers] for _ in range(3)
        )
        self._scales = np.zeros((len(layers), rows), np.float32)

    def forward(self, inputs: Array) -> Array:
        """From the shape (rows, features) to (rows, outputs). The next call overwrites the result."""
        self._inputs, rows = inputs, len(inputs)
        for index, (weight, bias) in enumerate(zip(self._weights, self._biases, strict=True)):
            outputs, is_hidden = self._outputs[index][:rows], index < len(self._weights) - 1
            if is_hidden and self._layer_norm:
                linear = self._normalized[index][:rows]
                torch.mm(_tensor(inputs), weight.T, out=_tensor(linear))
                activate(linear[None], bias[None], self._scales[index, :rows][None], outputs[None])
            else:
                torch.addmm(_tensor(bias), _tensor(inputs), weight.T, out=_tensor(outputs))
                if is_hidden:
                    np.tanh(outputs, out=outputs)
            inputs = outputs
        return inputs

    def backward(self, grad: Array) -> None:
        """Takes the gradient of the last `forward`'s result back to the parameters."""
        rows, by_bias = len(grad), grad.sum(0)
        for index in reversed(range(len(self._weights))):
            inputs = self._outputs[index - 1][:rows] if index else self._inputs
            weight_grad, bias_grad = self._grads[index]
            weight_grad.addmm_(_tensor(grad.T), _tensor(inputs))
            bias_grad += by_bias
            if not index:
                break
            by_inputs = self._by_outputs[index - 1][:rows]
            torch.mm(_tensor(grad), self._weights[index], out=_tensor(by_inputs))
            grad, by_bias = by_inputs, np.zeros(inputs.shape[1], np.float32)
            if self._layer_norm:
                normalized, scales = self._normalized[index - 1][:rows], self._scales[index - 1, :rows]
                activate_back(grad[None], normalized[None], scales[None], by_bias[None])
            else:
                tanh_back(grad, inputs, by_bias)
