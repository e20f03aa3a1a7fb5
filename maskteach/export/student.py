"""The student's network, its loss and its training."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from maskteach.export.interface import Interface
from maskteach.masks.layout import Array
from maskteach.policy.optimizer import FlatAdam
from maskteach.runs.snapshot import CLIP

PADDING = -1e9
LAYERS = (96, 96, 96)
BATCH = 256
LEARNING_RATE = 0.015
BLUR = 0.1
"""The standard deviation of a label over an ordered dimension, whose commands run from -1 to 1."""


@dataclass(frozen=True)
class Examples:
    """What the agent did, or would have done. The dimensions are the interface's, in the env's order."""

    observations: Array
    choices: Array
    """Shape (example, dimension)."""
    masks: Array
    """Shape (example, dimension, choice)."""

    def __len__(self) -> int:
        return len(self.choices)

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Student(nn.Module):
    """From raw observations to logits of shape (batch, dimension, choice). It has no memory."""

    mean: Tensor
    scale: Tensor
    valid: Tensor

    def __init__(self, interface: Interface, observations: Array, allowed: Array | None = None) -> None:
        """The normaliser is fitted to `observations` once, so that later rounds do not shift the inputs.

        `allowed` has the shape of `interface.valid`, and says what it may ever choose.
        """
        super().__init__()
        self.allowed = interface.valid if allowed is None else allowed
        self.space = interface.observation_space
        if isinstance(self.space, spaces.Box):
            spread = observations.std(0, dtype=float)
            mean, scale = observations.mean(0, dtype=float), 1 / np.where(spread > 1e-6, spread, 1)
        else:
            mean, scale = np.zeros(self.space.n), np.ones(self.space.n)
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))
        self.register_buffer("valid", torch.tensor(interface.valid))
        self.layers = nn.ModuleList(
            nn.Linear(*sizes) for sizes in pairwise([len(mean), *LAYERS, interface.valid.size])
        )

    def forward(self, observations: Tensor) -> Tensor:
        if isinstance(self.space, spaces.Discrete):
            observations = nn.functional.one_hot(observations.long() - self.space.start, int(self.space.n))
        values = ((observations.float() - self.mean) * self.scale).clamp(-CLIP, CLIP)
        *hidden, last = self.layers
        for layer in hidden:
            values = torch.relu(layer(values))
        logits: Tensor = last(values).view(-1, *self.valid.shape)
        return logits.masked_fill(~self.valid, PADDING)

    def choose(self, observations: Array) -> Array:
        with torch.no_grad():
            logits = self(torch.as_tensor(observations)).numpy()
        return np.asarray(np.where(self.allowed, logits, -np.inf).argmax(2))


def valid_action_loss(logits: Tensor, masks: Tensor, valid: Tensor) -> Tensor:
    """The binary cross-entropy between the sigmoid of the logits and the masks, averaged over real choices."""
    losses = nn.functional.binary_cross_entropy_with_logits(logits, masks.float(), reduction="none")
    return (losses * valid).sum() / (len(logits) * valid.sum())


def soft_labels(examples: Examples, valid: Array, ordered: Sequence[bool]) -> Array:
    """Shape (example, dimension, choice). An ordered choice shares its weight with its allowed neighbours."""
    distance = np.arange(valid.shape[1], dtype=np.float32) - examples.choices[..., None].astype(np.float32)
    width = np.where(ordered, BLUR * (valid.sum(1) - 1) / 2, 0).clip(min=1e-3).astype(np.float32)
    weights = np.exp(-0.5 * (distance / width[:, None]) ** 2) * examples.masks
    weights[weights < 1e-6] = 0  # denormal numbers would slow every update down
    labels: Array = weights / weights.sum(2, keepdims=True)
    return labels


def fit(student: Student, examples: Examples, ordered: Sequence[bool], updates: int, weight: float) -> None:
    """Minimises the cross-entropy to the agent's choices, plus `weight` times the valid-action loss."""
    observations, masks = torch.as_tensor(examples.observations), torch.as_tensor(examples.masks)
    labels = torch.as_tensor(soft_labels(examples, student.valid.numpy(), ordered))
    optimizer = FlatAdam(student.parameters(), LEARNING_RATE)
    for update in range(updates):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((update + 1) / 20, 1 - update / updates)
        rows = torch.randint(len(examples), (BATCH,))
        logits = student(observations[rows])
        loss = -(labels[rows] * logits.log_softmax(2)).sum(2).mean()
        if weight:
            loss = loss + weight * valid_action_loss(logits, masks[rows], student.valid)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
