"""Loops that numba compiles, for what lies between a network's matrix products."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit

from maskteach.masks.layout import Array
from maskteach.policy.ensemble import NORM_EPS

ZERO = np.float32(0)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Sums may be reordered, which lets them use vector instructions. NaN still spreads, so that a run notices it."""
    kernel = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)
    with suppress(RuntimeError):  # no folder for the cache can be written, so each process compiles anew
        kernel.enable_caching()
    return kernel


@compiled
def activate(linear: Array, bias: Array, scales: Array, outputs: Array) -> None:
    """Bias, LayerNorm and ReLU. `linear` is left normalised."""
    members, batch, width = linear.shape
    for member in range(members):
        for row in range(batch):
            total = square = ZERO
            for unit in range(width):
                total += linear[member, row, unit] + bias[member, unit]
            mean = total / np.float32(width)
            for unit in range(width):
                value = linear[member, row, unit] + bias[member, unit] - mean
                linear[member, row, unit] = value
                square += value * value
            scale = scales[member, row] = np.float32(1 / np.sqrt(square / width + NORM_EPS))
            for unit in range(width):
                value = linear[member, row, unit] * scale
                linear[member, row, unit] = value
                outputs[member, row, unit] = ZERO if value < ZERO else value


@compiled
def activate_back(grad: Array, normal: Array, scales: Array, by_bias: Array) -> None:
    """Takes `grad` back through `activate`, in place."""
    members, batch, width = grad.shape
    by_bias[:] = 0
    for member in range(members):
        for row in range(batch):
            total = along = ZERO
            for unit in range(width):
                value = grad[member, row, unit] * np.float32(normal[member, row, unit] > ZERO)
                grad[member, row, unit] = value
                total += value
                along += value * normal[member, row, unit]
            total, along, scale = total / np.float32(width), along / np.float32(width), scales[member, row]
            for unit in range(width):
                value = (grad[member, row, unit] - total - along * normal[member, row, unit]) * scale
                grad[member, row, unit] = value
                by_bias[member, unit] += value


@compiled
def tanh_back(grad: Array, outputs: Array, by_bias: Array) -> None:
    """Takes `grad`, of shape (batch, width), back through a Tanh in place, and adds its rows to `by_bias`."""
    for row in range(grad.shape[0]):
        for unit in range(grad.shape[1]):
            grad[row, unit] *= np.float32(1) - outputs[row, unit] * outputs[row, unit]
            by_bias[unit] += grad[row, unit]
