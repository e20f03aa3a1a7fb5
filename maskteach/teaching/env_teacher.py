"""The teacher's step. Training, scoring and a loaded agent all go through this one."""

from collections.abc import Sequence
from typing import Any

from maskteach.envs.odometer import RESET, Odometer
from maskteach.errors import MaskError
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env
from maskteach.teaching.masker import STEPS, Info
from maskteach.teaching.rewards import BONUS, COST, FinalInfo
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import Teaching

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
    _unread: tuple[Any, Info] | None = None
    """The latest observation and info, until the env's `action_masks()` has been asked for them."""
    _latest: tuple[Any, Info] | None = None
    """The same, whether asked or not; None between episodes."""

    def __init__(self, lesson: Teaching, space: Any, envs: Sequence[Env], **options: Any) -> None:
        self.envs = envs
        super().__init__(lesson, space, **options)
        self._watch(envs[0] if envs else None)

    def _watch(self, env: Env | None) -> None:
        self.own_mask = OwnMask(self.codec.env_sizes, env)
        self._odometer = None if env is None else Odometer(env)

    def use_env(self, env: Env | None) -> None:
        """Goes on with another env, from its next reset. With None, only observations and infos carry its mask."""
        self._watch(env)
        if env is not None and self.masker.reads_env and env not in self.envs[:1]:
            self.envs = [env, *self.envs]
            self.masker = self._masker(self.lesson, None)

    def moves_of_others(self) -> int:
        """What the odometer has counted that this teacher did not follow, if that leaves it behind."""
        moves = self._odometer.take() if self._odometer else 0
        return moves if moves and self._latest and (self.lesson is not None or self.own_mask.seen) else 0

    def abandon(self) -> None:
        """Gives no more masks until the next episode."""
        self._seen = self._latest = self._unread = None
        self._bits = 0

    def begin(self, obs: Any, info: Info) -> None:
        """Takes in what the env's `reset` gave."""
        self.own_return, self.decisions, self._is_shaped = 0.0, 0, False
        self.reset(obs, info)
        self._take_in(obs, info)
        if self._odometer:
            self._odometer.take()

    def follow(
        self, choices: Sequence[int], obs: Any, reward: float, done: bool, info: dict[str, Any]
    ) -> tuple[float, bool, dict[str, Any]]:
        """Takes in the policy's choices and what the env's `step` gave for them.

        Returns what the lesson adds to the reward, whether it ends the episode, and the info to pass on.
        """
        if self._odometer and 1 < (moves := self._odometer.take()) < RESET:
            self.own_mask.check_repeats(moves)
        bonus, ends = self.step(choices, obs, info)
        if done or ends:  # after the last step the env's mask may well be empty
            self._latest = self._unread = None
        else:
            self._take_in(obs, info)
        self.tally[STEPS] += info.get("physics_steps", 1)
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

    def _take_in(self, obs: Any, info: Info) -> None:
        self._latest = obs, info
        if self.own_mask.methods and not self.own_mask.guesses:
            self._unread = self._latest
        else:
            self.read_own_mask(obs, info)

    def hand_out(self) -> int:
        """The mask for a policy that asks now. The env is asked now too, since others may have changed it."""
        if self._latest and (self.own_mask.methods or self.masker.reads_env):
            self._bits *= not self.masker.reads_env
            self.read_own_mask(*self._latest)
            self.bits()
            self.moves_of_others()  # those were its own, to look ahead
        self.was_asked = True
        return self._bits or self.bits()

    def bits(self) -> int:
        if self._unread:
            self.read_own_mask(*self._unread)
        return self._bits or super().bits()

    def read_own_mask(self, obs: Any, info: Info) -> None:
        self._unread = None
        if (own := self.own_mask.read(obs, info)) is not None:
            self.restrict(own)
        elif self.needs_mask and self.lesson is None:
            raise MaskError(NO_MASK)
