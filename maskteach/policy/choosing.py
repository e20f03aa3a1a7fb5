"""One network for all the choices of an action, and a distribution whose later actions know the earlier ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from torch import Tensor, nn

from maskteach.errors import MaskError
from maskteach.policy.distribution import FORBIDDEN, LARGEST_LOGIT

WIDTH = 32
"""Of the hidden layers that score a choice."""
FURTHEST = 4.0
"""In standard deviations: where a scaled feature levels off."""
MEMORY = 200
"""Over how many minibatches the statistics of the features are kept."""
FIRST_TRUST = 2.0
"""Untrained, the choice of rank r under `prefer` is drawn with a weight of r to the minus this."""
TRUST_GAIN = 10.0
"""The trust moves so much faster than another weight, so that a wrong rule is soon overruled."""


class Scaler(nn.Module):
    """Gives each feature twice, free of its unit: against all that training has seen, and against the other choices.

    The second does not change with the size of an instance. The statistics change only between a rollout's update and
    the next rollout.
    """

    moments: Tensor
    count: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.stack([torch.zeros(columns), torch.ones(columns)]).double())
        self.register_buffer("count", torch.zeros(1))
        self._seen: list[Tensor] = []

    def note(self, allowed: Tensor) -> None:
        """Takes in the features of some allowed choices, in the shape (choices, columns)."""
        allowed = allowed.double()
        self._seen.append(torch.stack([allowed.mean(0), allowed.square().mean(0)]))
        if not self.count:
            self.settle()

    def settle(self) -> None:
        if self._seen:
            self.count += len(self._seen)
            share = len(self._seen) / min(float(self.count), max(MEMORY, len(self._seen)))
            self.moments += share * (torch.stack(self._seen).mean(0) - self.moments)
            self._seen = []

    def absolute(self, values: Tensor) -> Tensor:
        mean, square = self.moments
        spread = (square - mean * mean).clamp(min=0).sqrt() + 1e-4 * square.sqrt() + 1e-30
        return FURTHEST * torch.tanh((values - mean.float()) / (FURTHEST * spread.float()))

    def forward(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """For values (batch, choices, columns): the inputs (batch, choices, 2 * columns), and a summary of the allowed ones."""
        weights = (mask / mask.sum(1, keepdim=True).clamp(min=1))[..., None]
        usual = (values * weights).sum(1, keepdim=True)
        size = (values.abs() * weights).sum(1, keepdim=True) + 1e-30
        absolute = self.absolute(values)
        relative = FURTHEST * torch.tanh(3 * (values - usual) / (FURTHEST * size))
        summary = torch.cat([(absolute * weights).sum(1), weights.amax(1)], 1)
        return torch.cat([absolute, relative], 2), summary


def ranks(preferences: Tensor, mask: Tensor) -> Tensor:
    """For each choice, 1 plus how many different preferences of allowed choices are higher. It has no unit."""
    ordered, order = torch.where(mask > 0, preferences, -torch.inf).sort(1, descending=True)
    steps = torch.cat([torch.ones_like(ordered[:, :1]), (ordered[:, 1:] < ordered[:, :-1]).float()], 1)
    return torch.zeros_like(ordered).scatter(1, order, steps.cumsum(1))


class Scorer(nn.Module):
    """A logit for each choice, from its own inputs and from what all of them share. Untrained, each is 0."""

    def __init__(self, inputs: int, shared: int) -> None:
        super().__init__()
        self.own, self.shared = nn.Linear(inputs, WIDTH), nn.Linear(shared, WIDTH, bias=False)
        norm = nn.LayerNorm(WIDTH, elementwise_affine=False)
        self.hidden = nn.Sequential(norm, nn.ReLU(), nn.Linear(WIDTH, WIDTH), norm, nn.ReLU())
        self.last = nn.Linear(WIDTH, 1, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, inputs: Tensor, shared: Tensor, mask: Tensor) -> Tensor:
        """Only the allowed choices are scored."""
        places = mask.flatten().nonzero()[:, 0]
        rows = torch.div(places, mask.shape[1], rounding_mode="trunc")
        first = self.own(inputs.flatten(0, 1).index_select(0, places)) + self.shared(shared).index_select(
            0, rows
        )
        scores = self.last(self.hidden(first))[:, 0]
        return torch.zeros_like(mask).flatten().scatter(0, places, scores).view_as(mask)


def gaussian_logits(mask: Tensor, shift: Tensor, log_spread: Tensor) -> Tensor:
    """For a command, centred on its mask as in `TaughtDistribution`."""
    commands = torch.linspace(-1, 1, int(mask.shape[1]), device=mask.device)
    centre = (mask * commands).sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1)
    return -0.5 * ((commands - centre - shift) / log_spread.clamp(math.log(0.002), 3).exp()).square()


def masked_log_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    return torch.log_softmax(logits.clamp(-LARGEST_LOGIT, LARGEST_LOGIT) + (1 - mask) * FORBIDDEN, 1)


Pick = Callable[[int, Tensor], Tensor]
"""Gives a dimension's choices (batch,), from its log-probabilities (batch, choices)."""


class ChoiceDistribution(MaskableDistribution):
    """The dimensions are chosen in turn. `play` takes the masks and a way to pick, and gives the choices and each one's table.

    Its entropy is that of each dimension after the latest choices that it has drawn, or been asked about.
    """

    def __init__(
        self, play: Callable[[Tensor, Pick], tuple[Tensor, list[Tensor]]], ordered: Sequence[int]
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._play, self._ordered = play, ordered
        self._masks = torch.empty(0)
        self._latest: tuple[Tensor, list[Tensor]] | None = None

    def apply_masking(self, masks: Any = None) -> None:
        if masks is None:
            raise MaskError(
                "TaughtPolicy does not act without masks: pass action_masks=env.action_masks() to predict(), "
                "and evaluate with sb3-contrib's or maskteach's tools"
            )
        self._masks, self._latest = torch.as_tensor(masks), None

    def _picked(self, pick: Pick) -> Tensor:
        self._latest = self._play(self._masks, pick)
        return self._latest[0]

    def sample(self) -> Tensor:
        return self._picked(
            lambda _, table: (table - (-torch.rand_like(table).clamp(min=1e-20).log()).log()).argmax(1)
        )

    def mode(self) -> Tensor:
        """The median command, and the most likely of other choices."""
        return self._picked(
            lambda at, table: (table.exp().cumsum(1) < 0.5).sum(1) if at in self._ordered else table.argmax(1)
        )

    def _tables(self, actions: Tensor) -> tuple[Tensor, list[Tensor]]:
        if self._latest is None or self._latest[0] is not actions:
            choices = actions.long().reshape(actions.shape[0], -1)
            self._picked(lambda at, _: choices[:, at])
        assert self._latest is not None
        return self._latest

    def log_prob(self, actions: Tensor) -> Tensor:
        choices, tables = self._tables(actions)
        return torch.cat([table.gather(1, choices[:, at, None]) for at, table in enumerate(tables)], 1).sum(1)

    def probabilities(self, actions: Tensor) -> list[Tensor]:
        """For each dimension, shape (batch, its size), given the earlier choices in `actions`."""
        return [table.exp() for table in self._tables(actions)[1]]

    def entropy(self) -> Tensor:
        tables = self._tables(self.sample() if self._latest is None else self._latest[0])[1]
        return -torch.stack([(table.exp() * table).sum(1) for table in tables]).sum(0)

    def proba_distribution_net(self, *args: Any, **kwargs: Any) -> nn.Module:
        raise NotImplementedError("its policy builds the layers")

    def proba_distribution(self, *args: Any, **kwargs: Any) -> Self:
        raise NotImplementedError("its policy makes a new one")

    def actions_from_params(self, *args: Any, **kwargs: Any) -> Tensor:
        raise NotImplementedError("its policy makes a new one")

    def log_prob_from_params(self, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        raise NotImplementedError("its policy makes a new one")
