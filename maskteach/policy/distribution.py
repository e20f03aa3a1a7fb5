"""One distribution over all action dimensions, centred on the mask."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from torch import Tensor, nn

from maskteach.errors import MaskError
from maskteach.masks.layout import Layout
from maskteach.policy.chunks import in_chunks

FORBIDDEN = -1e30
"""Added to the logit of a forbidden choice. Finite, so that 0 * log(0) is 0 in the entropy."""
LARGEST_LOGIT = 1e20
SPREAD_LIMITS = (-6.0, 3.0)


class Grid(nn.Module):
    """The constant tables that put some dimensions on one grid, padded to the largest.

    Tensors here have the shape (dimension, choice, batch): with the batch last, a softmax over a few
    choices runs on whole vector registers. Ordered dimensions come first; `order` lists them all.
    """

    commands: Tensor
    gather: Tensor
    valid: Tensor
    order_index: Tensor
    spread_index: Tensor

    def __init__(self, layout: Layout, dimensions: Sequence[int], ordered: Sequence[int]) -> None:
        super().__init__()
        spreads = {dimension: index for index, dimension in enumerate(ordered)}
        free = [dimension for dimension in dimensions if dimension not in spreads]
        self.order = [*(dimension for dimension in dimensions if dimension in spreads), *free]
        self.ordered = len(dimensions) - len(free)
        self.widest = max(layout.sizes[dimension] for dimension in dimensions)
        self.free_shape = len(free), max((layout.sizes[dimension] for dimension in free), default=0)
        self.logits = self.free_shape[0] * self.free_shape[1]
        sizes = torch.tensor([layout.sizes[dimension] for dimension in self.order])[:, None]
        offsets = torch.tensor([layout.offsets[dimension] for dimension in self.order])[:, None]
        choices = torch.arange(self.widest)[None, :]
        tables = {
            "commands": (2 * choices / (sizes - 1).clamp(min=1) - 1)[: self.ordered, :, None],
            "gather": (offsets + torch.minimum(choices, sizes - 1)).ravel(),
            "valid": (choices < sizes).float()[:, :, None],
            "order_index": torch.tensor(self.order),
            "spread_index": torch.tensor(
                [spreads[each] for each in self.order[: self.ordered]], dtype=torch.long
            ),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)


class Head(nn.Module):
    """All dimensions on one grid; or, where that would be mostly padding, those of like size on one each."""

    inverse_index: Tensor

    def __init__(self, layout: Layout, ordered: Sequence[int]) -> None:
        super().__init__()
        sizes, groups = layout.sizes, defaultdict(list)
        is_even = len(sizes) * max(sizes) <= 2 * sum(sizes) + 512
        for dimension, size in enumerate(sizes):
            groups[0 if is_even else (size - 1).bit_length()].append(dimension)
        self.layout, self.grids = layout, [Grid(layout, group, ordered) for group in groups.values()]
        for index, grid in enumerate(self.grids):
            self.add_module(str(index), grid)
        self.outputs = len(ordered) + sum(grid.logits for grid in self.grids)
        """A shift for each ordered dimension, and then each grid's logits."""
        self.places = {
            each: (at, row) for at, grid in enumerate(self.grids) for row, each in enumerate(grid.order)
        }
        """For each dimension, its grid and its row there."""
        depths = [0] * len(sizes)
        for parent, child in layout.links:
            depths[child] = depths[parent] + 1
        self.depth = max(depths)
        self.register_buffer("inverse_index", torch.tensor(list(self.places)).argsort(), persistent=False)


def _gaussian(mask: Tensor, commands: Tensor, shift: Tensor, sharpness: Tensor) -> Tensor:
    centre = (mask * commands).sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1)
    return (commands - (centre + shift)).square() * sharpness


def _log_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """No logit is large enough to outweigh the mask."""
    return torch.log_softmax(logits.clamp(-LARGEST_LOGIT, LARGEST_LOGIT) + (1 - mask) * FORBIDDEN, 1)


class _Part:
    """The network's outputs and the masks for one grid."""

    mask: Tensor

    def __init__(self, grid: Grid, shifts: Tensor, logits: Tensor, sharpness: Tensor) -> None:
        self.grid, self.shift, self.sharpness = (
            grid,
            shifts[grid.spread_index, None],
            sharpness[grid.spread_index],
        )
        if grid.logits:  # ONNX's tools fail on some work on empty tensors
            free = logits.view(*grid.free_shape, logits.shape[1])
            self.free = nn.functional.pad(free, (0, 0, 0, grid.widest - grid.free_shape[1]))

    def log_probs(self, mask: Tensor) -> Tensor:
        ordered = _gaussian(mask[: self.grid.ordered], self.grid.commands, self.shift, self.sharpness)
        return _log_softmax(torch.cat([ordered, self.free]) if self.grid.logits else ordered, mask)

    def following(self, row: int, table: Tensor, chances: Tensor) -> tuple[Tensor, Tensor]:
        """The marginal and the entropy of a dependent dimension, whose parent's choices have these chances."""
        size, is_ordered = table.shape[2], row < self.grid.ordered

        def joint(table: Tensor, chances: Tensor, outputs: Tensor, sharpness: Tensor) -> Tensor:
            # Here the choices come last, since a piece of the batch is too short to fill a vector register.
            mask = table.permute(2, 0, 1).flatten(0, 1).to(chances.dtype)
            logits = outputs.T.repeat_interleave(len(table), 0)
            if is_ordered:
                sharpness = sharpness.repeat_interleave(len(table))[:, None]
                logits = _gaussian(mask, self.grid.commands[row, :size, 0], logits, sharpness)
            rows = (
                _log_softmax(logits, mask).clamp(min=-60).view(-1, len(table), size)
            )  # else subnormal, and slow
            both = chances.T[:, :, None] * rows.exp()
            return torch.cat([both.sum(1).T, -(both * rows).sum((1, 2))[None]])

        outputs = self.shift[row] if is_ordered else self.free[row - self.grid.ordered, :size]
        sharpness = self.sharpness[row, 0].expand(len(table)) if is_ordered else chances[0].detach()
        result = in_chunks(joint, table.permute(1, 2, 0), chances[: table.shape[1]], outputs, sharpness)
        return result[:-1], result[-1]


class TaughtDistribution(MaskableDistribution):
    """For an ordered dimension, a Gaussian over its bins, cut off by the mask; else a categorical.

    The Gaussian's mean is the centre of the allowed commands plus the network's output. A dimension
    that depends on an earlier one takes its mask from that link's table, at the earlier choice.
    """

    def __init__(self, head: Head, outputs: Tensor, log_spread: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.head, self.outputs, self.batch = head, outputs, outputs.shape[0]
        self.sharpness = -0.5 * torch.exp(-2 * log_spread.clamp(*SPREAD_LIMITS))[:, None, None]
        shifts, *rows = torch.split(
            outputs.T.contiguous(), [len(log_spread), *(grid.logits for grid in head.grids)]
        )
        self.parts = [
            _Part(grid, shifts, own, self.sharpness) for grid, own in zip(head.grids, rows, strict=True)
        ]
        self.tables: list[Tensor] = []
        """For each link, shape (batch, the parent's choice, the child's choice), in the type that the masks have."""
        self._flat: list[Tensor] = []

    def apply_masking(self, masks: Any = None) -> None:
        layout = self.head.layout
        if masks is None:
            raise MaskError(
                "TaughtPolicy does not act without masks: pass action_masks=env.action_masks() to predict(), "
                "and evaluate with sb3-contrib's or maskteach's tools"
            )
        flags = torch.as_tensor(masks, device=self.outputs.device)
        if flags.numel() != self.batch * layout.width:
            raise MaskError(
                f"the masks have the shape {tuple(flags.shape)}, but {self.batch} observation(s) need {layout.width} "
                f"flags each (sizes {list(layout.sizes)}, dependent pairs {list(layout.links)})"
            )
        self._flags = flags = flags.reshape(self.batch, layout.width)
        flat = flags[:, : layout.flat_width].to(self.outputs.dtype).T.contiguous()
        for part in self.parts:
            part.mask = (
                flat.index_select(0, part.grid.gather).view(-1, part.grid.widest, self.batch)
                * part.grid.valid
            )
        self._flat = []
        self.tables = [
            torch.unflatten(flags[:, start:stop], 1, (layout.sizes[parent], layout.sizes[child]))
            for (parent, child), (start, stop) in zip(
                layout.links, pairwise(layout.table_offsets), strict=True
            )
        ]

    def check_masks(self) -> None:
        """Refuses masks that no teacher gave, such as additive or empty ones."""
        if self._flags.dtype != torch.bool and ((self._flags != 0) & (self._flags != 1)).any():
            raise MaskError(
                "a mask holds values other than 0 and 1; give one flag per choice, True if allowed"
            )
        for part in self.parts:
            if (empty := (part.mask.sum(1) == 0).any(1)).any():
                dimension = part.grid.order[int(empty.int().argmax())]
                raise MaskError(f"the mask of dimension {dimension} is empty: no choice is allowed")

    def log_probs(self, choices: Tensor | None = None) -> list[Tensor]:
        """For each grid, shape (dimension, choice, batch), given `choices` of shape (dimension, batch)."""
        if not self.tables or choices is None:
            self._flat = self._flat or [part.log_probs(part.mask) for part in self.parts]
            return self._flat
        masks = [part.mask.clone() for part in self.parts]
        for (parent, child), table in zip(self.head.layout.links, self.tables, strict=True):
            at, row = self.head.places[child]
            masks[at][row, : table.shape[2]] = table[torch.arange(self.batch), choices[parent]].T
        return [part.log_probs(mask) for part, mask in zip(self.parts, masks, strict=True)]

    def probabilities(self, actions: Tensor) -> list[Tensor]:
        """For each dimension, shape (batch, its size), given the earlier choices in `actions`."""
        tables, head = self.log_probs(actions.long().reshape(self.batch, -1).T), self.head
        places = (head.places[dimension] for dimension in range(len(head.places)))
        return [
            tables[at][row, :size].exp().T for (at, row), size in zip(places, head.layout.sizes, strict=True)
        ]

    def log_prob(self, actions: Tensor) -> Tensor:
        choices = actions.long().reshape(self.batch, -1).T
        parts = zip(self.head.grids, self.log_probs(choices), strict=True)
        return reduce(
            torch.add, (table.gather(1, choices[grid.order_index, None]).sum((0, 1)) for grid, table in parts)
        )

    def entropy(self) -> Tensor:
        pairs = [(table.exp(), table) for table in self.log_probs()]
        if not self.tables:
            return -reduce(torch.add, ((probs * table).sum((0, 1)) for probs, table in pairs))
        # A dependent dimension's entropy is the mean of its rows', weighted by its parent's marginal.
        marginals = {each: pairs[at][0][row] for each, (at, row) in self.head.places.items()}
        entropies = list(
            torch.cat([-(probs * table).sum(1) for probs, table in pairs])[self.head.inverse_index]
        )
        for (parent, child), table in zip(self.head.layout.links, self.tables, strict=True):
            at, row = self.head.places[child]
            marginals[child], entropies[child] = self.parts[at].following(row, table, marginals[parent])
        return torch.stack(entropies).sum(0)

    def _pick(self, rule: Callable[[int, Tensor], Tensor]) -> Tensor:
        """`rule` chooses from the log-probabilities of the grid with that number."""
        choices = None
        for _ in range(self.head.depth + 1):  # each pass settles one more level of dependence
            picked = [rule(at, table) for at, table in enumerate(self.log_probs(choices))]
            choices = torch.cat(picked).index_select(0, self.head.inverse_index)
        assert choices is not None
        return choices.T

    def sample(self) -> Tensor:
        gumbels = [-(-torch.rand_like(part.mask).clamp_(min=1e-20).log_()).log_() for part in self.parts]
        return self._pick(lambda at, log_probs: (log_probs + gumbels[at]).argmax(1))

    def mode(self) -> Tensor:
        """The deterministic action: the median command, and the most likely of other choices.

        Where the mask cuts a Gaussian off, its most likely command lies at the edge, far from those that
        training drew on average. A walker that acts on those falls.
        """

        def typical(at: int, log_probs: Tensor) -> Tensor:
            ordered = self.head.grids[at].ordered
            medians = (log_probs[:ordered].exp().cumsum(1) < 0.5).sum(1)
            return torch.cat([medians, log_probs[ordered:].argmax(1)])

        return self._pick(typical)

    def proba_distribution_net(self, *args: Any, **kwargs: Any) -> nn.Module:
        raise NotImplementedError("TaughtPolicy builds its own output layer")

    def proba_distribution(self, outputs: Tensor, log_spread: Tensor) -> Self:
        return type(self)(self.head, outputs, log_spread)

    def actions_from_params(self, outputs: Tensor, log_spread: Tensor, masks: Any) -> Tensor:
        return self.log_prob_from_params(outputs, log_spread, masks)[0]

    def log_prob_from_params(self, outputs: Tensor, log_spread: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        distribution = self.proba_distribution(outputs, log_spread)
        distribution.apply_masking(masks)
        actions = distribution.sample()
        return actions, distribution.log_prob(actions)
