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
from maskteach.policy.distribution import FORBIDDEN, SPREAD_LIMITS, Grid

Layer = tuple[Array, Array]
_NORM_EPS = 1e-5
_LARGEST = 1e6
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


def fingerprint(root: nn.Module) -> list[Any] | None:
    """What changes when any module or parameter is replaced, moved or set up otherwise. None if one has a hook."""
    if torch.nn.modules.module._has_any_global_hook():  # type: ignore[no-untyped-call]
        return None
    found: list[Any] = []
    modules = [root]
    for module in modules:
        state = module.__dict__
        if (
            state["_forward_hooks"]
            or state["_forward_pre_hooks"]
            or state["_backward_hooks"]
            or state["_backward_pre_hooks"]
        ):
            return None
        found += module, type(module), len(state), state.get("eps")
        for param in state["_parameters"].values():
            found += id(param), type(param) is nn.Parameter and param.data_ptr()
        modules += state["_modules"].values()
    return found


def is_overridden(module: nn.Module) -> bool:
    """Whether an instance has its own version of a method of its class, or a parameter that is not plain."""
    has_own = any(callable(getattr(type(module), name, None)) for name in vars(module))
    params = module.parameters(recurse=False)
    return has_own or any(type(each) is not nn.Parameter or each.dtype != torch.float32 for each in params)


def is_recorded() -> bool:
    """Whether torch is tracing, compiling or transforming, and so has to see every operation."""
    is_tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    return bool(is_tracing or torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active())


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
        grid: Grid,
        actor: list[nn.Linear],
        critic: list[nn.Linear],
        log_spread: Tensor,
        layer_norm: bool,
    ) -> None:
        self.grid, self._layer_norm = grid, layer_norm
        self.params = [*(p for layer in (*actor, *critic) for p in (layer.weight, layer.bias)), log_spread]
        *arrays, self._log_spread = (param.detach().numpy() for param in self.params)
        layers = [(weight, bias[:, None]) for weight, bias in zip(arrays[::2], arrays[1::2], strict=True)]
        self._actor, self._critic = layers[: len(actor)], layers[len(actor) :]
        self._commands, self._gather, self._valid = (
            grid.commands.numpy(),
            grid.gather.numpy(),
            grid.valid.numpy(),
        )
        self._order, self._inverse = np.array(grid.order), np.argsort(grid.order)
        self._rows = np.arange(len(grid.order))[:, None]

    def _softmax(self, actor: _Pass, masks: Array) -> _Softmax:
        grid, ordered = self.grid, self.grid.ordered
        outputs = actor.activations[-1]
        mask = masks.T[self._gather].reshape(-1, grid.widest, len(masks)) * self._valid
        commands = mask[:ordered]
        centre = np.einsum("dcb,dc->db", commands, self._commands[..., 0]) / np.maximum(commands.sum(1), 1)
        distance = self._commands - (centre + outputs[:ordered])[:, None]
        spread = np.minimum(np.maximum(self._log_spread, SPREAD_LIMITS[0]), SPREAD_LIMITS[1])
        sharpness = -0.5 * np.exp(-2 * spread)[:, None, None]
        logits = (1 - mask) * FORBIDDEN
        logits[:ordered] += distance * distance * sharpness
        logits[ordered:, : grid.free_shape[1]] += outputs[ordered:].reshape(*grid.free_shape, len(masks))
        logits -= logits.max(1, keepdims=True)
        weights = np.exp(np.maximum(logits, _LEAST_LOGIT))
        weights *= mask
        return _Softmax(actor, distance, sharpness, logits, weights, weights.sum(1))

    def _log_prob(self, softmax: _Softmax, choices: Array) -> Array:
        chosen = softmax.logits[self._rows, choices, np.arange(choices.shape[1])]
        log_prob: Array = (chosen - np.log(softmax.total)).sum(0)
        return log_prob

    def act(self, obs: Array, masks: Array, deterministic: bool) -> tuple[Array, Array] | None:
        """Actions and their log-probabilities, or None if a mask is empty or a number is out of all bounds."""
        if not np.abs(obs).max() < _LARGEST:
            return None
        actor = _run(self._actor, obs.T, self._layer_norm)
        if not np.abs(actor.activations[-1]).max() < _LARGEST:
            return None
        if not (softmax := self._softmax(actor, masks)).total.min() > 0:
            return None
        running, ordered = softmax.weights.cumsum(1), self.grid.ordered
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
        actor, critic = (_run(layers, inputs, self._layer_norm) for layers in (self._actor, self._critic))
        softmax = self._softmax(actor, masks)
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
        ordered, free = self.grid.ordered, self.grid.free_shape[1]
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
    """`Fused.evaluate` as one node of torch's graph. `by_modules` gives the same, for gradients of gradients."""

    @staticmethod
    def forward(
        ctx: Any, fused: Fused, inputs: tuple[Array, Array, Array], by_modules: Any, *params: Tensor
    ) -> tuple[Tensor, ...]:
        results, ctx.saved = fused.evaluate(*inputs)
        ctx.fused, ctx.by_modules = fused, by_modules
        return tuple(map(torch.from_numpy, results))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        if not torch.is_grad_enabled():
            return (
                None,
                None,
                None,
                *map(torch.from_numpy, ctx.fused.backward(ctx.saved, *(g.numpy() for g in grads))),
            )
        learned = [param for param in ctx.fused.params if param.requires_grad]
        found = iter(
            torch.autograd.grad(ctx.by_modules(), learned, grads, create_graph=True, allow_unused=True)
        )
        return None, None, None, *(next(found) if param.requires_grad else None for param in ctx.fused.params)
