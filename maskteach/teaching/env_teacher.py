"""The teacher's step. Training, scoring and a loaded agent all go through this one."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from maskteach.envs.guard import EXECUTED, REFUSAL
from maskteach.envs.protocols import ABSENT, WAITING
from maskteach.envs.units import Units
from maskteach.errors import InputError, MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.forms import BOUNDS, read_bounds
from maskteach.masks.layout import Array, bits_of
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env
from maskteach.teaching.env_link import EnvLink, Use
from maskteach.teaching.guarding import Guards
from maskteach.teaching.intervals import Ends, hull
from maskteach.teaching.lesson_masker import LessonMasker
from maskteach.teaching.masker import STEPS, Info, Masker
from maskteach.teaching.rewards import BONUS, COST, FinalInfo, RewardSize
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import LessonLike

FINAL_MASK = "terminal_action_mask"
NO_MASK = (
    "there is nothing to mask with: no lesson was given, and the env has no action_masks(), "
    'info["action_mask"] or obs["action_mask"]'
)


class LessonState(NamedTuple):
    """All that a lesson goes by at one step, so that another lesson can judge that step later."""

    phase: str
    swapped: bool
    steps: Sequence[float]
    """In the phase, and in the episode."""
    obs: Any
    info: Info
    own: Sequence[Ends] | None
    """What the env allowed; None for everything."""
    recalled: Mapping[str, float]


class EnvTeacher(Teacher):
    """A teacher beside one env: it also reads that env's own mask, and adds the lesson's part of the reward."""

    is_absent = False
    """Whether its agent is out of its team's game. It then allows the first choices alone, and reads nothing."""
    own_return = 0.0
    """The rewards in this episode, summed: the env's own, or those that the lesson states."""
    earned = 0.0
    """That of the latest step."""
    last_return = 0.0
    """The return of the latest episode that has ended."""
    decisions = 0
    has_shaped = False
    """Whether the lesson has ever added to a reward."""
    has_bounds = False
    """Whether the env gives bounds for its actions."""
    units: Units | None = None
    """What its choices stand for in the units of those bounds, if wrappers convert them."""
    final_intervals: Sequence[Ends] | None = None
    """With `notes_states`, what the last state of the latest episode allowed, if anything."""
    before: LessonState | None = None
    after: LessonState | None = None
    """With `notes_states`, where the latest step began and ended."""
    _is_shaped = _ignores_bounds = _waits = False
    _move: Sequence[int] | None = None
    """While its agent waits for its next turn, the choices that it made at the last."""
    _unread: tuple[Any, Info] | None = None
    """The latest observation and info, until the env's `action_masks()` has been asked for them."""
    _latest: tuple[Any, Info] | None = None
    """The same, whether asked or not; None between episodes."""

    def __init__(
        self,
        lesson: LessonLike,
        space: Any,
        link: EnvLink,
        use: Use,
        reward_size: RewardSize | None = None,
        history: int = 0,
        **options: Any,
    ) -> None:
        """It divides rewards by `reward_size`, and keeps the `history` observations before the latest."""
        self.envs, self.use, self.reward_size = link.envs, use, reward_size
        super().__init__(lesson, space, training=use.training, **options)
        self._link(link)
        self._whole = _whole_commands(self.codec)
        self.past: deque[Array] = deque(maxlen=history and history + 1)

    def _link(self, link: EnvLink) -> None:
        env = link.envs[0] if link.envs else None
        self.own_mask = OwnMask(self._env_codec, env, link.look, link.visit, link.space)
        self.own_mask.methods += link.methods
        self.guards = Guards(env, link.visit, link.row)

    @property
    def env_codec(self) -> ActionCodec:
        """Without a selector that the teacher has added."""
        return self._env_codec

    def use_env(self, env: Env | None) -> None:
        """Goes on with another env, from its next reset. With None, only observations and infos carry its mask."""
        self._link(EnvLink([] if env is None else [env]))
        if env is not None and self.reads_env and env not in self.envs[:1]:
            self.envs = [env, *self.envs]
            self.masker, self.beside = self._masker(self.lesson, self.compiled), self._maskers_beside()

    @property
    def can_lag(self) -> bool:
        """Whether its masks would be stale if something else moved its env now."""
        return bool(self._latest and (self.lesson is not None or self.own_mask.seen))

    @property
    def asks_env(self) -> bool:
        return bool(self.own_mask.methods or self.reads_env)

    def abandon(self) -> None:
        """Gives no more masks until the next episode."""
        self._seen = self._latest = self._unread = None
        self._bits = 0

    def begin(self, obs: Any, info: Info) -> None:
        """Takes in what the env's `reset` gave."""
        self.own_return, self.decisions, self._is_shaped = 0.0, 0, False
        self.policy_states: dict[int, Any] = {}
        """Where a recurrent policy keeps its state in this episode, under the number of decisions made."""
        self._waits, self._move = WAITING in info, None
        self.is_absent = self._waits or ABSENT in info
        if self.past.maxlen:
            self.past.extend([np.array(obs, np.float32)] * self.past.maxlen)
        if self.is_absent:
            self.abandon()
        else:
            self.reset(obs, info)
            self.own_mask.check_space()
            self.guards.arm()
            self._take_in(obs, info)

    def follow(
        self,
        choices: Sequence[int],
        obs: Any,
        reward: float | None,
        done: bool,
        info: dict[str, Any],
        with_final_mask: bool = False,
    ) -> tuple[float, bool, dict[str, Any]]:
        """Takes in the policy's choices and what the env's `step` gave for them.

        Returns what the lesson adds to the reward, whether it ends the episode, and the info to pass on.
        With no reward, the lesson's own is not worked out. `with_final_mask` puts the mask of an episode's last state
        in its last info, for a learner that bootstraps there.
        """
        if self._waits or WAITING in info:
            if not self._waits:
                self._move = choices
            self._waits = self.is_absent = WAITING in info
            if self._waits:
                return 0.0, False, info
            if self._move is None:  # it has not moved yet
                if done:
                    self.last_return = reward or 0.0
                else:
                    self.begin(obs, info)
                return 0.0, False, info
            choices = self._move
        if self.is_absent:
            return 0.0, False, info
        if REFUSAL in info:
            raise MaskError(info[REFUSAL])
        if EXECUTED in info:
            info = info.copy()
            choices = self.with_executed(choices, info.pop(EXECUTED))
        if self.past:
            self.past.append(np.array(obs, np.float32))
        before = self.lesson_state() if self.use.notes_states else None
        self.masker.env_reward = reward
        bonus, ends = self.step(choices, obs, info)
        if done or ends:  # after the last step the env's mask may well be empty
            self._latest = self._unread = None
            if with_final_mask or self.use.notes_states:
                mask = self._final_mask(obs, info)
                info = info | {FINAL_MASK: mask} if with_final_mask else info
                self.final_intervals = None if mask is None else self.intervals()
        else:
            self._take_in(obs, info)
        self.tally[STEPS] += info.get("physics_steps", 1)
        if self.use.notes_states:
            self.before, self.after = before, self.lesson_state()
        self.decisions += 1
        added, info = self._pay(reward or 0.0, bonus, done or ends, info)
        return added, ends, info

    def with_executed(self, choices: Sequence[Any], action: Any) -> Sequence[Any]:
        """The policy's choices, as if it had chosen the action that the env got."""
        own = self.codec.encode(action)
        own = own if self.is_exact else own.round().astype(int)
        return self.routed([*choices[: self.codec.added], *own.tolist()])

    def mask_after_end(self) -> Array:
        """That of the episode's last state. If that allows nothing, any action will do, since none is used."""
        mask = self._final_mask(*self._seen) if self._seen else None
        return np.ones(self.layout.width, bool) if mask is None else mask

    def _pay(
        self, paid: float, bonus: float, is_over: bool, info: dict[str, Any]
    ) -> tuple[float, dict[str, Any]]:
        """What to add to the reward that the env paid, and the info with its parts."""
        stated, cost = self.masker.earned, self.masker.cost
        self.earned = reward = paid if stated is None else stated
        self.own_return += reward
        if size := self.reward_size:
            size.add(np.array([reward]), np.array([is_over]))
            reward, bonus, cost = (each / size.of_returns for each in (reward, bonus, cost * size.of_steps))
        if bonus:
            info = info | {BONUS: bonus}
        if cost:
            info = info | {COST: cost}
        if bonus or cost or reward != paid:
            self._is_shaped = self.has_shaped = True
        if is_over:  # a monitor beneath the teacher stands beneath any wrapper that reshapes rewards, too
            if stated is not None and "episode" in info:
                info = info | {"episode": info["episode"] | {"r": self.own_return}}
            self.last_return = float(info["episode"]["r"]) if "episode" in info else self.own_return
            info = FinalInfo.of(info, self.last_return) if self._is_shaped else info
        return reward - paid + (bonus - cost), info

    def lesson_state(self) -> LessonState | None:
        masker = self.masker
        if not isinstance(masker, LessonMasker):
            return None
        if self._unread:
            self.read_own_mask(*self._unread)
        own = (
            self.own_intervals()
            if self.has_bounds or self.beside or self._own is not self.layout.everything
            else None
        )
        return LessonState(
            masker.phase, masker.swapped, masker.values[:2], masker.obs, masker.info, own, masker.recalled()
        )

    def stand_at(self, state: LessonState) -> None:
        assert isinstance(self.masker, LessonMasker) and state.own is not None
        self._seen = state.obs, state.info
        self.masker.stand_at(state.phase, state.swapped, state.steps, *self._seen, state.recalled)
        self.restrict_to(state.own)

    def _final_mask(self, obs: Any, info: Info) -> Array | None:
        """None if the state allows nothing. A VecEnv has reset its env, so there `action_masks()` keeps its last answer."""
        with suppress(InputError):
            if self.use.is_alone or not self.own_mask.methods:
                self.read_own_mask(obs, info)
            elif self.is_exact and BOUNDS in info:
                self._within(info[BOUNDS], ())
            return self.mask
        return None

    def _take_in(self, obs: Any, info: Info) -> None:
        self._latest = obs, info
        if self.own_mask.methods and not self.own_mask.guesses:
            self._unread = self._latest
        else:
            self.read_own_mask(obs, info)
        for guard in self.guards.here:
            guard.arm(obs, info)

    def _object(self, action: Sequence[int], strict: bool) -> None:
        super()._object(action, strict)
        self.guards.release()  # this was only a warning, and no wrapper's fault

    def hand_out(self) -> int:
        """The mask for a policy that asks now. The env is asked now too, since others may have changed it."""
        if self.is_absent:
            return self.bits()
        if self._latest and self.asks_env:
            self._bits *= not self.reads_env
            self.read_own_mask(*self._latest)
            self.bits()
        self.was_asked = True
        return self._bits or self.bits()

    def bits(self) -> int:
        if self.is_absent:
            sizes = self.layout.sizes
            return self.layout.pack(
                [1] * len(sizes), [[1] * sizes[parent] for parent, _ in self.layout.links]
            )
        if self._unread:
            self.read_own_mask(*self._unread)
        return self._bits or super().bits()

    def intervals(self) -> Sequence[Ends]:
        """For each dimension, the commands of its first and last allowed choice."""
        bits, layout = self.bits(), self.layout
        return [
            hull(bits >> at & every, size)
            for at, every, size in zip(layout.offsets, layout.everything, layout.sizes, strict=True)
        ]

    def own_intervals(self) -> list[Ends]:
        """The same for what the env alone allows."""
        return list(map(hull, self._limits(), self.layout.sizes))

    def restrict_to(self, intervals: Sequence[Ends]) -> None:
        """As if the env allowed these, in the policy's order."""
        halves = ((size - 1) / 2 for size in self.layout.sizes)
        rows = zip(intervals, halves, strict=True)
        self._own = [
            (2 << round((high + 1) * half)) - (1 << round((low + 1) * half)) for (low, high), half in rows
        ]
        self._bits = 0

    def read_own_mask(self, obs: Any, info: Info) -> None:
        self._unread = None
        own = self.own_mask.read(obs, info)
        if BOUNDS in info and not (self.has_bounds or self._ignores_bounds):
            self.units = self.guards.units(info[BOUNDS], self._env_codec, self.is_exact)
            self.has_bounds = self.units is not None or self.codec.values is not None
            self._ignores_bounds = not self.has_bounds
        if self.has_bounds:
            if BOUNDS not in info:
                raise MaskError(
                    f'info["{BOUNDS}"] is missing, though the env gave it before; pass it on every time'
                )
            own = self._within(info[BOUNDS], own or self.layout.everything[self.codec.added :])
        if not self.guards.are_everywhere and (own is not None or self.has_rules):
            self.guards.post_everywhere()
        if own is not None:
            self.restrict(own)
        elif self._own is not self.layout.everything:
            self._own, self._bits = self.layout.everything, 0
        elif self.use.is_users and self.lesson is None and not self.own_mask.has_resized:
            raise MaskError(NO_MASK)

    def _within(self, bounds: Any, own: Sequence[int]) -> list[int]:
        """Of the choices that the env's mask allows, those within its bounds."""
        units = self.units or Units(np.asarray(self.codec.values), range(len(own)))
        if not all(allowed := units.allowed(read_bounds(bounds, units.values), own)):
            raise MaskError(
                f'no bin of dimension {allowed.index(0)} lies in info["{BOUNDS}"]; use more bins, or continuous actions'
            )
        return allowed

    def _mask_by(self, masker: Masker) -> int:
        """In a Box of whole numbers, a bin's value is rounded, and may then lie outside a rule's range."""
        mask = masker.mask(self._limits())
        if self._whole and isinstance(masker, LessonMasker):
            commands = self._mirrored(self._whole, lambda row, _: -row[::-1])
            for rule in masker.bound.rules:
                if rule.interval is not None and masker.holds(rule.when):
                    low, high = rule.ends(masker.values, masker.obs, masker.info)
                    row = commands[rule.dimension]
                    outside = bits_of((row < low - 1e-9) | (row > high + 1e-9))
                    left = mask & ~(outside << self.layout.offsets[rule.dimension])
                    if self.layout.options(left, rule.dimension):
                        mask = left
                    elif masker.lesson.on_empty != "skip" and rule.interval.is_limit == "True":
                        message = "no whole number that the env can take lies inside this range; widen it"
                        raise MaskError(masker.lesson.locate(rule.key, message))
        return mask


def _whole_commands(codec: ActionCodec) -> list[Array]:
    """For a Box of whole numbers, the commands that the bins of each dimension really stand for."""
    if codec.values is None or codec.values.dtype.kind == "f":
        return []
    return [np.zeros(0)] * codec.added + list(codec.to_commands(codec.values.T).T)
