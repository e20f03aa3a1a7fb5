"""TaughtPolicy's usual network, forward and backward, in numpy.

On so small a network torch spends its time dispatching operations, not computing. This gives the same
numbers as the modules and TaughtDistribution, which remain the reference and serve every other case.
Arrays have the batch last, as there.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from maskteach.masks.layout import Array
from maskteach.policy.distribution import FORBIDDEN, SPREAD_LIMITS, Head

Layer = tuple[Array, Array]
_NORM_EPS = 1e-5
_LEAST_LOGIT = -50.0  # below this, products would be subnormal numbers, which are slow


def plain_layers(network: nn.Module, layer_norm: bool) -> list[nn.Linear] | None:
    """The linear layers of a network that repeats Linear, Tanh (or Linear, LayerNorm, ReLU); else None."""
    kinds = [type(module) for module in network.children()]
    block = [nn.Linear, nn.LayerNorm, nn.ReLU] if layer_norm else [nn.Linear, nn.Tanh]
    if type(network) is not nn.Sequential or kinds != block * (len(kinds) // len(block)):
        return None
    if any(isinstance(m, nn.LayerNorm) and (m.elementwise_affine or m.eps != _NORM_EPS) for m in network):
        return None
    layers = [module for module in network if isinstance(module, nn.Linear)]
    return layers if all(layer.bias is not None for layer in layers) else None


def _product(left: Array, right: Array) -> Array:
    if left.size * right.shape[1] <= 1 << 17:
        product: Array = left @ right
        return product
    # numpy's BLAS would spread a product of this size over all cores, whatever torch's thread count.
    return torch.mm(torch.from_numpy(left), torch.from_numpy(right)).numpy()


@dataclass(slots=True)
class _Pass:
    activations: list[Array]
    """The input of each layer, and then the output."""
    norms: list[tuple[Array, Array]]
    """With LayerNorm, each hidden layer's normalised values and what they were multiplied by."""


def _run(layers: list[Layer], inputs: Array, layer_norm: bool) -> _Pass:
    activations, norms = [inputs], []
    for weight, bias in layers:
        output = _product(weight, activations[-1])
        output += bias
        if len(activations) == len(layers):
            pass
        elif layer_norm:
            output -= np.einsum("ob->b", output) / len(output)
            scale = (np.einsum("ob,ob->b", output, output) / len(output) + _NORM_EPS) ** -0.5
            output *= scale
            norms.append((output, scale))
            output = np.maximum(output, 0)
        else:
            np.tanh(output, out=output)
        activations.append(output)
    return _Pass(activations, norms)


def _run_back(layers: list[Layer], forward: _Pass, grad: Array) -> list[Array]:
    """The gradients of each layer's weight and bias, in the layers' order."""
    grads: list[Array] = []
    for index in reversed(range(len(layers))):
        inputs = forward.activations[index]
        grads[:0] = _product(grad, inputs.T), np.einsum("ob->o", grad)
        if not index:
            break
        grad = _product(layers[index][0].T, grad)
        if forward.norms:
            normalized, scale = forward.norms[index - 1]
            grad *= inputs > 0
            along = np.einsum("ob,ob->b", grad, normalized) / len(grad)
            grad -= np.einsum("ob->b", grad) / len(grad)
            grad -= normalized * along
            grad *= scale
        else:
            grad *= 1 - inputs * inputs
    return grads


@dataclass(slots=True)
class _Softmax:
    actor: _Pass
    distance: Array
    """Of each ordered dimension's commands from its mean."""
    sharpness: Array
    logits: Array
    """Less their largest, so at most 0."""
    weights: Array
    total: Array


class Fused:
    """`actor` and `critic` list the linear layers, output layer included."""

    def __init__(
        self,
        head: Head,
        actor: list[nn.Linear],
        critic: list[nn.Linear],
        log_spread: Tensor,
        layer_norm: bool,
    ) -> None:
        self.head, self._layer_norm = head, layer_norm
        self.params = [*(p for layer in (*actor, *critic) for p in (layer.weight, layer.bias)), log_spread]
        self._addresses = [param.data_ptr() for param in self.params]
        *arrays, self._log_spread = (param.detach().numpy() for param in self.params)
        layers = [(weight, bias[:, None]) for weight, bias in zip(arrays[::2], arrays[1::2], strict=True)]
        self._actor, self._critic = layers[: len(actor)], layers[len(actor) :]
        self._grid, self._gather, self._valid = head.grid.numpy(), head.gather.numpy(), head.valid.numpy()
        self._order, self._inverse = head.order_index.numpy(), head.inverse_index.numpy()
        self._rows = np.arange(len(head.order))[:, None]

    def is_current(self) -> bool:
        """False once a parameter has moved in memory, as it does under `to()`."""
        return [param.data_ptr() for param in self.params] == self._addresses

    def _softmax(self, inputs: Array, masks: Array) -> _Softmax:
        head, ordered = self.head, self.head.ordered
        actor = _run(self._actor, inputs, self._layer_norm)
        outputs = actor.activations[-1]
        mask = masks.T[self._gather].reshape(-1, head.widest, len(masks)) * self._valid
        commands = mask[:ordered]
        centre = np.einsum("dcb,dc->db", commands, self._grid[..., 0]) / np.maximum(commands.sum(1), 1)
        distance = self._grid - (centre + outputs[:ordered])[:, None]
        spread = np.minimum(np.maximum(self._log_spread, SPREAD_LIMITS[0]), SPREAD_LIMITS[1])
        sharpness = -0.5 * np.exp(-2 * spread)[:, None, None]
        logits = (1 - mask) * FORBIDDEN
        logits[:ordered] += distance * distance * sharpness
        logits[ordered:, : head.free_shape[1]] += outputs[ordered:].reshape(*head.free_shape, len(masks))
        logits -= logits.max(1, keepdims=True)
        weights = np.exp(np.maximum(logits, _LEAST_LOGIT))
        weights *= mask
        return _Softmax(actor, distance, sharpness, logits, weights, weights.sum(1))

    def _log_prob(self, softmax: _Softmax, choices: Array) -> Array:
        chosen = softmax.logits[self._rows, choices, np.arange(choices.shape[1])]
        log_prob: Array = (chosen - np.log(softmax.total)).sum(0)
        return log_prob

    def act(self, obs: Array, masks: Array, deterministic: bool) -> tuple[Array, Array] | None:
        """Actions and their log-probabilities, or None if some mask is empty."""
        softmax = self._softmax(obs.T, masks)
        if not softmax.total.all():
            return None
        running, ordered = softmax.weights.cumsum(1), self.head.ordered
        if deterministic:
            choices = softmax.logits.argmax(1)
            choices[:ordered] = (running[:ordered] < 0.5 * running[:ordered, -1:]).sum(1)
        else:
            drawn = torch.rand(softmax.total.shape).numpy().astype(float) * running[:, -1]
            choices = (running <= drawn[:, None]).sum(1)
        return choices[self._inverse].T, self._log_prob(softmax, choices)

    def values(self, obs: Array) -> Array:
        return _run(self._critic, obs.T, self._layer_norm).activations[-1].T

    def evaluate(self, obs: Array, actions: Array, masks: Array) -> tuple[tuple[Array, Array, Array], Any]:
        """Values, log-probabilities and entropies, and what `backward` needs."""
        inputs = np.ascontiguousarray(obs.T)
        softmax, critic = self._softmax(inputs, masks), _run(self._critic, inputs, self._layer_norm)
        choices = actions.reshape(len(obs), -1).T[self._order].astype(np.intp)
        mean_logit = np.einsum("dcb,dcb->db", softmax.weights, softmax.logits) / softmax.total
        entropy = (np.log(softmax.total) - mean_logit).sum(0)
        return (critic.activations[-1].T, self._log_prob(softmax, choices), entropy), (
            softmax,
            critic,
            choices,
            mean_logit,
        )

    def backward(self, saved: Any, by_value: Array, by_log_prob: Array, by_entropy: Array) -> list[Array]:
        """The gradient of each of `params`."""
        softmax, critic, choices, mean_logit = saved
        ordered, free = self.head.ordered, self.head.free_shape[1]
        scale = (-by_log_prob / softmax.total)[:, None]
        if by_entropy.any():
            centred = np.maximum(softmax.logits, _LEAST_LOGIT) - mean_logit[:, None]
            scale = scale - centred * (by_entropy / softmax.total)[:, None]
        by_logit = softmax.weights * scale
        by_logit[self._rows, choices, np.arange(len(by_log_prob))] += by_log_prob
        pull = by_logit[:ordered] * softmax.distance
        sharpness = -2 * softmax.sharpness[:, 0]
        by_output = np.concatenate(
            [pull.sum(1) * sharpness, by_logit[ordered:, :free].reshape(-1, len(by_log_prob))]
        )
        by_spread = np.einsum("dcb,dcb->d", pull, softmax.distance) * sharpness[:, 0]
        by_spread *= (SPREAD_LIMITS[0] <= self._log_spread) & (self._log_spread <= SPREAD_LIMITS[1])
        return [
            *_run_back(self._actor, softmax.actor, by_output),
            *_run_back(self._critic, critic, np.ascontiguousarray(by_value.T)),
            by_spread,
        ]


class Evaluate(torch.autograd.Function):
    """`Fused.evaluate` as one node of torch's graph."""

    @staticmethod
    def forward(
        ctx: Any, fused: Fused, inputs: tuple[Array, Array, Array], *params: Tensor
    ) -> tuple[Tensor, ...]:
        results, ctx.saved = fused.evaluate(*inputs)
        ctx.fused = fused
        return tuple(map(torch.from_numpy, results))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *map(torch.from_numpy, ctx.fused.backward(ctx.saved, *(g.numpy() for g in grads)))
