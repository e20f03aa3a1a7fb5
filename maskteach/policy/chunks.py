"""A function over a large batch, in pieces, so that its intermediate values never fill the memory.

`torch.utils.checkpoint` does the like, but imports the compiler, which takes more memory than it saves here.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

MOST_VALUES = 2**19


def in_chunks(function: Callable[..., Tensor], large: Tensor, *others: Tensor) -> Tensor:
    """`function(large, *others)`, where all have the batch last, and `large` needs no gradient."""
    if large.numel() <= MOST_VALUES:
        return function(large, *others)
    result: Tensor = _Recomputed.apply(function, large, *others)  # type: ignore[no-untyped-call]
    return result


def _pieces(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    size = max(MOST_VALUES * tensors[0].shape[-1] // tensors[0].numel(), 1)
    return zip(*(torch.split(tensor, size, -1) for tensor in tensors), strict=True)


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        ctx.function = function
        ctx.save_for_backward(*inputs)
        return torch.cat([function(*piece) for piece in _pieces(*inputs)], -1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if not grad.any():
            return (None,) * (len(ctx.saved_tensors) + 1)
        found = []
        for large, *others, by_result in _pieces(*ctx.saved_tensors, grad):
            leaves = [each.detach().requires_grad_() for each in others]
            with torch.enable_grad():
                total = (ctx.function(large, *leaves) * by_result).sum()
            found.append(torch.autograd.grad(total, leaves, materialize_grads=True))
        return None, None, *(torch.cat(parts, -1) for parts in zip(*found, strict=True))
