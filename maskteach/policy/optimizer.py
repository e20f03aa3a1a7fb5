"""Optimisers for small networks on the CPU."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maskteach.masks.layout import Array

Job = Callable[[], object]
Both = Callable[[Job, Job], None]
"""Does two jobs that share no data, perhaps at the same time."""


def in_turn(first: Job, second: Job) -> None:
    first()
    second()


class FlatAdam(torch.optim.Optimizer):
    """torch's Adam, on one vector that all parameters are views of.

    A step is a few operations in all, not a few per tensor. It also avoids the methods through which
    torch's optimisers import the compiler, which costs two seconds at start-up. `weight_decay`
    shrinks matrices as AdamW does, and leaves biases and spreads alone.
    """

    BETAS = 0.9, 0.999
    _free: Tensor | None = None
    """1 for each weight that may move, if some may not."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, eps: float = 1e-5, weight_decay: float = 0.0
    ) -> None:
        super().__init__(
            list(params), {"lr": lr, "eps": eps, "betas": self.BETAS, "weight_decay": weight_decay}
        )
        self.params: list[Tensor] = self.param_groups[0]["params"]
        self._gather_weights()
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.count = 0

    def _gather_weights(self) -> None:
        self.weights = torch.nn.utils.parameters_to_vector(self.params).detach()
        for param, part in zip(
            self.params, torch.split(self.weights, [p.numel() for p in self.params]), strict=True
        ):
            param.data = part.view_as(param)
        self._addresses = [param.data_ptr() for param in self.params]

    def hold_at_zero(self, weight: Tensor, columns: list[int]) -> None:
        masks = [torch.ones_like(param) for param in self.params]
        masks[list(map(id, self.params)).index(id(weight))][:, columns] = 0
        self._free = torch.nn.utils.parameters_to_vector(masks)
        self.weights.mul_(self._free)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("FlatAdam takes one group of parameters")
        self.param_groups.append(self.defaults | param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for param in self.params:
            param.grad = None

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        if [param.data_ptr() for param in self.params] != self._addresses:  # copied, or given new data
            self._gather_weights()
        self.apply(
            torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).ravel() for p in self.params])
        )

    def apply(self, grad: Tensor, both: Both = in_turn) -> None:
        """One step, for the gradient of all parameters as one vector, which it may overwrite."""
        group = self.param_groups[0]
        first, second = group["betas"]
        self.count += 1
        if self._free is not None:
            grad.mul_(self._free)
        self.mean.lerp_(grad, 1 - first)
        if group["weight_decay"]:
            for param in self.params:
                if param.dim() > 1 and param.requires_grad:
                    param.data.mul_(1 - min(group["lr"] * group["weight_decay"], 1))
        self._descend(grad, group["lr"] / (1 - first**self.count), second, both)
        if self._free is not None:
            self.weights.mul_(self._free)

    def _descend(self, grad: Tensor, rate: float, decay: float, both: Both) -> None:
        self.weights.addcdiv_(self.mean, self._scale(grad, decay), value=-rate)

    def _scale(self, grad: Tensor, decay: float) -> Tensor:
        """Takes in a gradient, and gives the root of the mean square of each entry."""
        self.square.mul_(decay).addcmul_(grad, grad, value=1 - decay)
        return self.square.sqrt().div_(math.sqrt(1 - decay**self.count)).add_(self.param_groups[0]["eps"])

    def _tensors(self) -> dict[str, Tensor]:
        return {"mean": self.mean, "square": self.square}

    def to_arrays(self) -> dict[str, Array]:
        """A copy of all its state."""
        arrays = {name: tensor.numpy().copy() for name, tensor in self._tensors().items()}
        return arrays | {"count": np.array(self.count)}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(arrays[name]))
        self.count = int(arrays["count"])

    def state_dict(self) -> dict[str, Any]:
        state = {name: torch.from_numpy(array) for name, array in self.to_arrays().items()}
        return {
            "state": {0: state},
            "param_groups": [self.param_groups[0] | {"params": [*range(len(self.params))]}],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.param_groups[0].update(state_dict["param_groups"][0] | {"params": self.params})
        if state := state_dict["state"].get(0):  # models of format 1 were saved without one
            self.load_arrays({name: tensor.cpu().numpy() for name, tensor in state.items()})

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))


class _Axes:
    """The principal axes of one weight matrix's gradients, on its output side and its input side."""

    def __init__(self, start: int, shape: torch.Size) -> None:
        self.part, self.shape = slice(start, start + shape.numel()), shape
        self.moments = [torch.zeros(size, size) for size in shape]
        self.bases = [torch.eye(size) for size in shape]

    def of(self, vector: Tensor) -> Tensor:
        return vector[self.part].view(self.shape)


class Soap(FlatAdam):
    """SOAP (Vyas et al., 2024): Adam along the principal axes of each weight matrix's gradients.

    Observations and hidden units are strongly correlated, which Adam's one scale for each weight cannot
    undo. With that undone, PPO gets as far in 3 epochs as Adam does in 8.
    """

    BETAS = 0.8, 0.99
    REFRESH = 48
    """Steps between two searches for the axes, which cost as much as many steps."""
    LARGEST = 512
    """A matrix with a longer side, like every other parameter, is left to Adam."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, eps: float = 1e-6, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, lr, eps, weight_decay)
        starts = accumulate((param.numel() for param in self.params), initial=0)
        self._axes = [
            _Axes(first, param.shape[-2:])
            for param, start in zip(self.params, starts, strict=False)
            if param.dim() in (2, 3) and max(param.shape) <= self.LARGEST
            for first in range(
                start, start + param.numel(), param.shape[-2:].numel() or 1
            )  # each of an ensemble
        ]

    def _descend(self, grad: Tensor, rate: float, decay: float, both: Both) -> None:
        step = self.mean.clone()
        both(*(partial(self._onto_axes, half, grad, step, decay) for half in self._halves))
        step.div_(self._scale(grad, decay))
        both(*(partial(self._off_axes, half, step) for half in self._halves))
        self.weights.add_(step, alpha=-rate)

    def _onto_axes(self, matrices: list[_Axes], grad: Tensor, mean: Tensor, decay: float) -> None:
        """Takes in these matrices' gradients, and turns them and their means onto their axes, in place."""
        for axes in matrices:
            matrix, (left, right) = axes.of(grad), axes.bases
            for moment, basis, side in zip(axes.moments, axes.bases, (matrix, matrix.T), strict=True):
                moment.addmm_(side, side.T, beta=decay, alpha=1 - decay)
                if self.count % self.REFRESH == 1 and moment.isfinite().all():
                    basis.copy_(torch.linalg.eigh(moment.double())[1])
            for vector in (matrix, axes.of(mean)):
                torch.mm(left.T @ vector, right, out=vector)

    def _off_axes(self, matrices: list[_Axes], step: Tensor) -> None:
        for axes in matrices:
            matrix = axes.of(step)
            torch.mm(axes.bases[0] @ matrix, axes.bases[1].T, out=matrix)

    @cached_property
    def _halves(self) -> tuple[list[_Axes], list[_Axes]]:
        """The matrices, in two lists of about the same cost."""
        halves: tuple[list[_Axes], list[_Axes]] = [], []
        costs = [0, 0]
        for axes in sorted(self._axes, key=lambda each: -each.shape.numel()):
            lighter = costs.index(min(costs))
            halves[lighter].append(axes)
            costs[lighter] += axes.shape.numel() * sum(axes.shape)
        return halves

    def _tensors(self) -> dict[str, Tensor]:
        return super()._tensors() | {
            f"{name}/{index}/{side}": tensor
            for index, axes in enumerate(self._axes)
            for name, tensors in (("moment", axes.moments), ("basis", axes.bases))
            for side, tensor in enumerate(tensors)
        }
