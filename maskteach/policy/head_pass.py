"""TaughtDistribution's draws, chances and gradients, in compiled loops. The distribution is the reference."""

import numpy as np
import torch

from maskteach.masks.layout import Array
from maskteach.policy.distribution import SPREAD_LIMITS, Head
from maskteach.policy.kernels import ZERO, compiled

_LEAST_LOGIT = -50.0  # below this, products would be subnormal numbers, which are slow
_INFINITY = np.float32(np.inf)
_FREE = -1  # in place of a spread's index, for a dimension whose choices are no commands


class HeadPass:
    """For a head without dependent masks, and up to `rows` observations at a time.

    Outputs have the shape (rows, the head's outputs), masks (rows, flags), and choices (rows, dimensions).
    """

    def __init__(self, head: Head, log_spread: Array, rows: int) -> None:
        layout, self._log_spread = head.layout, log_spread
        self._table = np.zeros((len(layout.sizes), 4), np.int64)
        """For each dimension: its first flag, its size, its first output, and the index of its spread."""
        self._commands = np.zeros(layout.flat_width, np.float32)
        first_logit = len(log_spread)
        for grid in head.grids:
            for row, dimension in enumerate(grid.order):
                start, size = layout.offsets[dimension], layout.sizes[dimension]
                if row < grid.ordered:
                    spread = int(grid.spread_index[row])
                    self._table[dimension] = start, size, spread, spread
                    self._commands[start : start + size] = grid.commands[row, :size, 0].numpy()
                else:
                    self._table[dimension] = start, size, first_logit, _FREE
                    first_logit += grid.free_shape[1]
        self._logits, self._weights = np.zeros((2, rows, layout.flat_width), np.float32)
        self._means = np.zeros((rows, len(layout.sizes)), np.float32)

    def _weigh(self, outputs: Array, masks: Array) -> tuple[Array, Array]:
        """Each choice's logit, less its dimension's largest, and its weight. A forbidden one has 0 and 1."""
        logits, weights = self._logits[: len(masks)], self._weights[: len(masks)]
        self._sharpness = -0.5 * np.exp(-2 * self._log_spread.clip(*SPREAD_LIMITS))
        _fill_logits(self._table, self._commands, self._sharpness, outputs, masks, self._means, logits)
        torch.clamp(torch.from_numpy(logits), _LEAST_LOGIT, out=torch.from_numpy(weights)).exp_()
        return logits, weights

    def draw(self, outputs: Array, masks: Array) -> tuple[Array, Array]:
        """Choices from torch's generator, and their log-probabilities: not finite where nothing can be drawn."""
        logits, weights = self._weigh(outputs, masks)
        luck = torch.rand(len(masks), len(self._table)).numpy()
        choices, log_probs = np.zeros(luck.shape, np.int64), np.zeros(len(masks), np.float32)
        _draw(self._table, masks, logits, weights, luck, choices, log_probs)
        return choices, log_probs

    def evaluate(self, outputs: Array, masks: Array, choices: Array) -> tuple[Array, Array]:
        """The log-probability and the entropy of each row."""
        logits, weights = self._weigh(outputs, masks)
        log_probs, entropies = np.zeros((2, len(masks)), np.float32)
        self._mean_logits = np.zeros(choices.shape, np.float32)
        _evaluate(self._table, masks, logits, weights, choices, self._mean_logits, log_probs, entropies)
        return log_probs, entropies

    def backward(
        self, choices: Array, by_log_prob: Array, by_entropy: float, by_outputs: Array, by_spread: Array
    ) -> None:
        """After `evaluate`: writes the gradient of the outputs, and adds to that of the spreads."""
        by_outputs[:] = 0
        is_learned = self._log_spread == self._log_spread.clip(*SPREAD_LIMITS)
        by_spread += is_learned * _backward(
            self._table,
            self._commands,
            self._sharpness,
            self._means,
            self._logits,
            self._weights,
            self._mean_logits,
            choices,
            by_log_prob,
            np.float32(by_entropy),
            by_outputs,
        )


# The loops over choices count in unsigned numbers, or numba's test for a negative index would keep them scalar.


@compiled
def _fill_logits(
    table: Array, commands: Array, sharpness: Array, outputs: Array, masks: Array, means: Array, logits: Array
) -> None:
    for row in range(len(masks)):
        for dimension in range(len(table)):
            start, size = np.uint64(table[dimension, 0]), np.uint64(table[dimension, 1])
            output, spread = np.uint64(table[dimension, 2]), table[dimension, 3]
            if spread == _FREE:
                largest = -_INFINITY
                for choice in range(size):
                    if masks[row, start + choice] and outputs[row, output + choice] > largest:
                        largest = outputs[row, output + choice]
                for choice in range(size):
                    logit = outputs[row, output + choice] - largest
                    logits[row, start + choice] = logit if masks[row, start + choice] else ZERO
                continue
            total = count = ZERO
            for at in range(start, start + size):
                total += commands[at] * np.float32(masks[row, at])
                count += np.float32(masks[row, at])
            mean = means[row, dimension] = total / count + outputs[row, output]
            # The largest logit is that of the nearest allowed command, below the mean or above it.
            first, last = table[dimension, 0], table[dimension, 0] + table[dimension, 1] - 1
            place = first + int((min(mean, 1) + 1) / 2 * (last - first)) if mean > -1 else first
            nearest = _INFINITY
            for way, end in ((-1, first - 1), (1, last + 1)):
                near = place + (way > 0)
                while near != end and not masks[row, near]:
                    near += way
                if near != end:
                    nearest = min(nearest, abs(commands[near] - mean))
            narrowing = sharpness[spread]
            for at in range(start, start + size):
                distance = abs(commands[at] - mean)
                logit = (distance - nearest) * (distance + nearest) * narrowing
                logits[row, at] = logit if masks[row, at] else ZERO


@compiled
def _draw(
    table: Array, masks: Array, logits: Array, weights: Array, luck: Array, choices: Array, log_probs: Array
) -> None:
    for row in range(len(masks)):
        for dimension in range(len(table)):
            start, size = np.uint64(table[dimension, 0]), np.uint64(table[dimension, 1])
            total = ZERO
            for at in range(start, start + size):
                total += weights[row, at] * np.float32(masks[row, at])
            left, chosen = luck[row, dimension] * total, start
            for at in range(start, start + size):
                if masks[row, at] and logits[row, at] > _LEAST_LOGIT:
                    left, chosen = left - weights[row, at], np.uint64(at)
                    if left < 0:
                        break
            choices[row, dimension] = chosen - start
            log_probs[row] += logits[row, chosen] - np.log(total) if total > 0 else np.nan


@compiled
def _evaluate(
    table: Array,
    masks: Array,
    logits: Array,
    weights: Array,
    choices: Array,
    mean_logits: Array,
    log_probs: Array,
    entropies: Array,
) -> None:
    """Leaves the chances in `weights`."""
    for row in range(len(masks)):
        for dimension in range(len(table)):
            start, size = np.uint64(table[dimension, 0]), np.uint64(table[dimension, 1])
            total = weighted = ZERO
            for at in range(start, start + size):
                weight = weights[row, at] * np.float32(masks[row, at])
                total += weight
                weighted += weight * logits[row, at]
            share, log_total = np.float32(1) / total, np.log(total)
            for at in range(start, start + size):
                weights[row, at] *= share * np.float32(masks[row, at])
            mean_logits[row, dimension] = weighted * share
            log_probs[row] += logits[row, start + np.uint64(choices[row, dimension])] - log_total
            entropies[row] += log_total - weighted * share


@compiled
def _backward(
    table: Array,
    commands: Array,
    sharpness: Array,
    means: Array,
    logits: Array,
    chances: Array,
    mean_logits: Array,
    choices: Array,
    by_log_prob: Array,
    by_entropy: float,
    by_outputs: Array,
) -> Array:
    by_spread = np.zeros_like(sharpness)
    for row in range(len(choices)):
        for dimension in range(len(table)):
            start, size = np.uint64(table[dimension, 0]), np.uint64(table[dimension, 1])
            output, spread = np.uint64(table[dimension, 2]), table[dimension, 3]
            chosen, by_chosen = np.uint64(choices[row, dimension]), by_log_prob[row]
            base = by_entropy * mean_logits[row, dimension] - by_chosen
            if spread == _FREE:
                for choice in range(size):
                    by_weight = base - by_entropy * logits[row, start + choice]
                    by_outputs[row, output + choice] = chances[row, start + choice] * by_weight
                by_outputs[row, output + chosen] += by_chosen
                continue
            mean = means[row, dimension]
            distance = commands[start + chosen] - mean
            pull, stretch = by_chosen * distance, by_chosen * distance * distance
            for at in range(start, start + size):
                distance = commands[at] - mean
                by_logit = chances[row, at] * (base - by_entropy * logits[row, at])
                pull += by_logit * distance
                stretch += by_logit * distance * distance
            by_outputs[row, output] = -2 * sharpness[spread] * pull
            by_spread[spread] -= 2 * sharpness[spread] * stretch
    return by_spread
