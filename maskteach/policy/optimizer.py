"""Adam for small networks on the CPU."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class FlatAdam(torch.optim.Optimizer):
    """torch's Adam, on one vector that all parameters are views of.

    A step is a few operations in all, not a few per tensor. It also avoids the methods through which
    torch's optimisers import the compiler, which costs two seconds at start-up.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, eps: float = 1e-5) -> None:
        super().__init__(list(params), {"lr": lr, "eps": eps, "betas": (0.9, 0.999)})
        self.params: list[Tensor] = self.param_groups[0]["params"]
        self.weights = torch.nn.utils.parameters_to_vector(self.params).detach()
        for param, part in zip(
            self.params, torch.split(self.weights, [p.numel() for p in self.params]), strict=True
        ):
            param.data = part.view_as(param)
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.count = 0

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("FlatAdam takes one group of parameters")
        self.param_groups.append(self.defaults | param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for param in self.params:
            param.grad = None

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        first, second = group["betas"]
        grad = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).ravel() for p in self.params])
        self.count += 1
        self.mean.lerp_(grad, 1 - first)
        self.square.mul_(second).addcmul_(grad, grad, value=1 - second)
        scale = self.square.sqrt().div_(math.sqrt(1 - second**self.count)).add_(group["eps"])
        self.weights.addcdiv_(self.mean, scale, value=-group["lr"] / (1 - first**self.count))
