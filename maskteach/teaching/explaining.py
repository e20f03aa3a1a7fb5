"""A mask in words: what forbids each choice, and what the lesson remembers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.layout import Layout, choices_in
from maskteach.teaching.compiler.compiled import CompiledLesson
from maskteach.teaching.masker import Allowance, Masker


class Explaining(ABC):
    """The base of Teacher."""

    layout: Layout
    masker: Masker
    compiled: CompiledLesson | None
    mirror: bool

    @abstractmethod
    def bits(self) -> int: ...

    @abstractmethod
    def action_names(self) -> list[str]: ...

    @abstractmethod
    def allowances(self, dimension: int, earlier: Sequence[int] = ()) -> list[Allowance]: ...

    @property
    def phase(self) -> str:
        """The phase that the episode is in; empty if there are none."""
        return self.masker.phase

    @property
    def is_mirrored(self) -> bool:
        return self.mirror and self.masker.swapped

    def choice_name(self, dimension: int, choice: int) -> str:
        return "/".join(
            self.compiled.choice_names[dimension].get(choice, ()) if self.compiled else ()
        ) or str(choice)

    def forbidders(self, dimension: int, choice: int, earlier: Sequence[int] = ()) -> list[str]:
        """The rules that forbid a choice now, given the choices of earlier dimensions."""
        if not 0 <= choice < self.layout.sizes[dimension]:
            return [f"the action space, which runs from 0 to {self.layout.sizes[dimension] - 1}"]
        return self._forbidden(dimension, earlier).get(choice, [])

    def _forbidden(self, dimension: int, earlier: Sequence[int]) -> dict[int, list[str]]:
        """Each forbidden choice, with what forbids it."""
        everything = self.layout.everything[dimension]
        forbidden = everything & ~self.layout.options(self.bits(), dimension, earlier)
        found: dict[int, list[str]] = {choice: [] for choice in choices_in(forbidden)}
        for label, bits, _ in self.allowances(dimension, earlier):
            for choice in choices_in(forbidden & ~bits):
                found[choice].append(label)
        others = [each.label for each in self.masker.advice(dimension, earlier)]
        others = others or ["the rules that depend on it, which would leave a later action no choice"]
        return {choice: labels or others for choice, labels in found.items()}

    def explain(self, action: Any = None) -> str:
        """Which rule forbids an action now; with no action, why each forbidden choice is.

        Args:
            action: One choice for each dimension, counted from 0.
        """
        names = self.action_names()
        place = f"in phase {self.phase}, " if self.phase else ""
        recalled = ", ".join(f"{name} = {value:g}" for name, value in self.masker.recalled().items())
        if action is not None:
            choices = np.round(action).astype(int).ravel().tolist()
            if len(choices) != len(names):
                raise MaskError(f"an action has {len(names)} choice(s), not {len(choices)}")
            for dimension, choice in enumerate(choices):
                if labels := self.forbidders(dimension, choice, choices[:dimension]):
                    chosen = f"{names[dimension]} = {self.choice_name(dimension, choice)}"
                    because = ", ".join(
                        filter(None, [recalled, *self._ages(names[dimension], dimension, [choice])])
                    )
                    return (
                        f"{place}{chosen} is forbidden by {' and '.join(labels)}{because and f' ({because})'}"
                    )
            return f"{place}{choices} is allowed"
        lines = [f"phase {self.phase}"] if self.phase else []
        lines += [f"memory: {recalled}"] if recalled else []
        for dimension, name in enumerate(names):
            allowed = choices_in(self.layout.options(self.bits(), dimension))
            lines.append(f"{name}: allowed {', '.join(self.choice_name(dimension, c) for c in allowed)}")
            reasons: dict[str, list[str]] = {}
            for choice, labels in self._forbidden(dimension, ()).items():
                for label in labels:
                    reasons.setdefault(label, []).append(self.choice_name(dimension, choice))
            lines += [f"  {label} forbids {', '.join(choices)}" for label, choices in reasons.items()]
            lines += [f"  {age}" for age in self._ages(name, dimension, list(self._forbidden(dimension, ())))]
        return "\n".join(lines)

    def _ages(self, action: str, dimension: int, choices: Sequence[int]) -> list[str]:
        """If the lesson reads a `since`, its value for each of these choices that has been made."""
        ages = self.masker.ages(action)
        return [
            f"since({action}, {self.choice_name(dimension, choice)}) = {ages[choice]:g}"
            for choice in choices
            if 0 <= choice < len(ages) and ages[choice] >= 0
        ]
