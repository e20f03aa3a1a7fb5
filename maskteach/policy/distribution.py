"""One distribution over all action dimensions, centred on the mask."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from torch import Tensor, nn

from maskteach.errors import MaskError
from maskteach.masks.layout import Layout

FORBIDDEN = -1e30
"""Added to the logit of a forbidden choice. Finite, so that 0 * log(0) is 0 in the entropy."""
SPREAD_LIMITS = (-6.0, 3.0)


class Head(nn.Module):
    """The constant tables that put every dimension on one grid, padded to the largest.

    Tensors here have the shape (dimension, choice, batch): with the batch last, a softmax over a few
    choices runs on whole vector registers. Ordered dimensions come first; `order` lists them all.
    """

    grid: Tensor
    gather: Tensor
    valid: Tensor
    order_index: Tensor
    inverse_index: Tensor

    def __init__(self, layout: Layout, ordered: Sequence[int]) -> None:
        super().__init__()
        self.layout, self.ordered = layout, len(ordered)
        free = [dimension for dimension in range(len(layout.sizes)) if dimension not in ordered]
        self.order = [*ordered, *free]
        self.widest = max(layout.sizes)
        depths = [0] * len(layout.sizes)
        for parent, child in layout.links:
            depths[child] = depths[parent] + 1
        self.depth = max(depths)
        self.free_shape = len(free), max((layout.sizes[dimension] for dimension in free), default=0)
        self.outputs = self.ordered + self.free_shape[0] * self.free_shape[1]
        sizes = torch.tensor([layout.sizes[dimension] for dimension in self.order])[:, None]
        offsets = torch.tensor([layout.offsets[dimension] for dimension in self.order])[:, None]
        choices = torch.arange(self.widest)[None, :]
        tables = {
            "grid": (2 * choices / (sizes - 1).clamp(min=1) - 1)[: self.ordered, :, None],
            "gather": (offsets + torch.minimum(choices, sizes - 1)).ravel(),
            "valid": (choices < sizes).float()[:, :, None],
            "order_index": torch.tensor(self.order),
            "inverse_index": torch.tensor(self.order).argsort(),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)


class TaughtDistribution(MaskableDistribution):
    """For an ordered dimension, a Gaussian over its bins, cut off by the mask; else a categorical.

    The Gaussian's mean is the centre of the allowed commands plus the network's output. A dimension
    that depends on an earlier one takes its mask from that link's table, at the earlier choice.
    """

    def __init__(self, head: Head, outputs: Tensor, log_spread: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.head, self.batch = head, len(outputs)
        outputs = outputs.T.contiguous()
        self.shift = outputs[: head.ordered, None]
        self.sharpness = -0.5 * torch.exp(-2 * log_spread.clamp(*SPREAD_LIMITS))[:, None, None]
        free = outputs[head.ordered :].view(*head.free_shape, self.batch)
        self.free = nn.functional.pad(free, (0, 0, 0, head.widest - head.free_shape[1]))
        self.tables: list[Tensor] = []
        self._flat: Tensor | None = None

    def apply_masking(self, masks: Any = None) -> None:
        head, layout = self.head, self.head.layout
        if masks is None:
            raise MaskError(
                "TaughtPolicy does not act without masks: pass action_masks=env.action_masks() to predict(), "
                "and evaluate with sb3-contrib's or maskteach's tools"
            )
        flags = torch.as_tensor(masks, dtype=self.free.dtype, device=self.free.device)
        if flags.numel() != self.batch * layout.width:
            raise MaskError(
                f"the masks have the shape {tuple(flags.shape)}, but {self.batch} observation(s) need {layout.width} "
                f"flags each (sizes {list(layout.sizes)}, dependent pairs {list(layout.links)})"
            )
        flags = flags.reshape(self.batch, layout.width).T.contiguous()
        self.mask = flags.index_select(0, head.gather).view(-1, head.widest, self.batch) * head.valid
        self._flags, self._flat = flags, None
        self.tables = []
        for (parent, child), start in zip(layout.links, layout.table_offsets, strict=False):
            rows, size = layout.sizes[parent], layout.sizes[child]
            table = flags[start : start + rows * size].view(rows, size, self.batch)
            self.tables.append(nn.functional.pad(table, (0, 0, 0, head.widest - size)))

    def check_masks(self) -> None:
        """Refuses masks that no teacher gave, such as additive or empty ones."""
        if ((self._flags != 0) & (self._flags != 1)).any():
            raise MaskError(
                "a mask holds values other than 0 and 1; give one flag per choice, True if allowed"
            )
        empty = (self.mask.sum(1) == 0).any(1)
        if empty.any():
            dimension = self.head.order[int(empty.int().argmax())]
            raise MaskError(f"the mask of dimension {dimension} is empty: no choice is allowed")

    def _gaussian(self, mask: Tensor, rows: slice) -> Tensor:
        grid = self.head.grid[rows]
        centre = (mask * grid).sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1)
        return (grid - (centre + self.shift[rows])).square() * self.sharpness[rows]

    def _log_probs(self, mask: Tensor) -> Tensor:
        logits = torch.cat([self._gaussian(mask[: self.head.ordered], slice(None)), self.free])
        return torch.log_softmax(logits + (1 - mask) * FORBIDDEN, 1)

    def log_probs(self, choices: Tensor | None = None) -> Tensor:
        """Shape (dimension, choice, batch), given `choices` of shape (dimension, batch) where it matters."""
        if not self.tables or choices is None:
            if self._flat is None:
                self._flat = self._log_probs(self.mask)
            return self._flat
        mask, position = self.mask.clone(), self.head.order.index
        for (parent, child), table in zip(self.head.layout.links, self.tables, strict=True):
            rows = choices[position(parent)].expand(1, self.head.widest, -1)
            mask[position(child)] = table.gather(0, rows)[0]
        return self._log_probs(mask)

    def probabilities(self, actions: Tensor) -> list[Tensor]:
        """For each dimension, shape (batch, its size), given the earlier choices in `actions`."""
        table = self.log_probs(self._choices(actions)).exp()[self.head.inverse_index]
        return [part[:size].T for part, size in zip(table, self.head.layout.sizes, strict=True)]

    def _choices(self, actions: Tensor) -> Tensor:
        return actions.long().reshape(self.batch, -1).T.index_select(0, self.head.order_index)

    def log_prob(self, actions: Tensor) -> Tensor:
        choices = self._choices(actions)
        return self.log_probs(choices).gather(1, choices[:, None]).sum((0, 1))

    def entropy(self) -> Tensor:
        log_probs = self.log_probs()
        probs = log_probs.exp()
        if not self.tables:
            return -(probs * log_probs).sum((0, 1))
        # A dependent dimension's entropy is the mean of its rows', weighted by its parent's marginal.
        marginals, entropies = list(probs), list(-(probs * log_probs).sum(1))
        for (parent, child), table in zip(self.head.layout.links, self.tables, strict=True):
            at, ordered = self.head.order.index(child), self.head.ordered
            logits = self._gaussian(table, slice(at, at + 1)) if at < ordered else self.free[at - ordered]
            rows = torch.log_softmax(logits + (1 - table) * FORBIDDEN, 1)
            joint = marginals[self.head.order.index(parent)][: len(table), None] * rows.exp()
            marginals[at], entropies[at] = joint.sum(0), -(joint * rows).sum((0, 1))
        return torch.stack(entropies).sum(0)

    def _pick(self, rule: Callable[[Tensor], Tensor]) -> Tensor:
        # Each pass settles one more level of dependence.
        choices = rule(self.log_probs())
        for _ in range(self.head.depth):
            choices = rule(self.log_probs(choices))
        return choices.index_select(0, self.head.inverse_index).T

    def sample(self) -> Tensor:
        uniform = torch.rand_like(self.mask).clamp_(min=1e-20)
        gumbel = -(-uniform.log_()).log_()
        return self._pick(lambda log_probs: (log_probs + gumbel).argmax(1))

    def mode(self) -> Tensor:
        """The deterministic action: the median command, and the most likely of other choices.

        Where the mask cuts a Gaussian off, its most likely command lies at the edge, far from those that
        training drew on average. A walker that acts on those falls.
        """

        def typical(log_probs: Tensor) -> Tensor:
            medians = (log_probs[: self.head.ordered].exp().cumsum(1) < 0.5).sum(1)
            return torch.cat([medians, log_probs[self.head.ordered :].argmax(1)])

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
