"""The teacher's step. Training, scoring and a loaded agent all go through this one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from maskteach.errors import MaskError
from maskteach.masks.own import OwnMask
from maskteach.teaching.masker import Info
from maskteach.teaching.rewards import BONUS, COST, FinalInfo
from maskteach.teaching.teacher import Teacher

NO_MASK = (
    "there is nothing to mask with: no lesson was given, and the env has no action_masks(), "
    'info["action_mask"] or obs["action_mask"]'
)


class EnvTeacher(Teacher):
    """A teacher beside one env: it also reads that env's own mask, and adds the lesson's part of the reward."""

    needs_mask = False
    """Whether to object when neither a lesson nor the env gives a mask."""
    own_return = 0.0
    """The env's own rewards in this episode, summed."""
    last_return = 0.0
    """The env's own return of the latest episode that has ended."""
    decisions = 0
    _is_shaped = False

    @cached_property
    def own_mask(self) -> OwnMask:
        """Reads the observation and info, until it is replaced by one that knows the env."""
        return OwnMask(self.codec.env_sizes)

    def begin(self, obs: Any, info: Info) -> None:
        """Takes in what the env's `reset` gave."""
        self.own_return, self.decisions, self._is_shaped = 0.0, 0, False
        self.reset(obs, info)
        self.read_own_mask(obs, info)

    def follow(
        self, choices: Sequence[int], obs: Any, reward: float, done: bool, info: dict[str, Any]
    ) -> tuple[float, bool, dict[str, Any]]:
        """Takes in the policy's choices and what the env's `step` gave for them.

        Returns what the lesson adds to the reward, whether it ends the episode, and the info to pass on.
        """
        bonus, ends = self.step(choices, obs, info)
        if not (done or ends):  # after the last step the env's mask may well be empty
            self.read_own_mask(obs, info)
        self.own_return += reward
        self.decisions += 1
        if bonus:
            info, self._is_shaped = info | {BONUS: bonus}, True
        if cost := self.masker.cost:
            info, self._is_shaped = info | {COST: cost}, True
        if (
            done or ends
        ):  # a monitor beneath the teacher stands beneath any wrapper that reshapes rewards, too
            self.last_return = float(info["episode"]["r"]) if "episode" in info else self.own_return
            info = FinalInfo.of(info, self.last_return) if self._is_shaped else info
        return bonus - cost, ends, info

    def read_own_mask(self, obs: Any, info: Info) -> None:
        if (own := self.own_mask.read(obs, info)) is not None:
            self.restrict(own)
        elif self.needs_mask and self.lesson is None:
            raise MaskError(NO_MASK)
