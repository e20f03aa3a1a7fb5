"""One teacher for many envs. Training, scoring, the window and a loaded agent all drive this step."""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np
from gymnasium import spaces

from maskteach.envs.batches import row as row_of
from maskteach.envs.batches import rows_of, stack
from maskteach.envs.guard import EXECUTED, REFUSAL, Guard, Permit, post_guards
from maskteach.envs.infos import any_has, column
from maskteach.envs.protocols import ABSENT, WAITING
from maskteach.envs.units import Units
from maskteach.errors import InputError, MaskError
from maskteach.lesson.reads import check_obs_reads
from maskteach.lesson.schema import Lesson
from maskteach.masks import provenance
from maskteach.masks.actions import ORDERED
from maskteach.masks.forms import BOUNDS
from maskteach.masks.layout import Array, Layout, bits_of
from maskteach.masks.resizing import bounded_actions
from maskteach.masks.survey import KEY, Env
from maskteach.teaching.binding import check_edit, compile_for, setting_for, setup_of
from maskteach.teaching.continuous import Allowed
from maskteach.teaching.explaining import Explainer
from maskteach.teaching.limits import EnvLimits, EnvLink
from maskteach.teaching.options import EnvFacts, Options, Purpose, Setup
from maskteach.teaching.orders import Given, Orders, read_orders
from maskteach.teaching.python_teacher import TeacherCopy
from maskteach.teaching.rewards import Outcome, Payer
from maskteach.teaching.step.fixed import fixed_limits
from maskteach.teaching.step.view import View
from maskteach.teaching.table import Table
from maskteach.teaching.types import STEPS, LessonLike, Rows, Tally, Teaching, as_lesson, declared, marks_of

FINAL_MASK = "terminal_action_mask"
NO_MASK = (
    "there is nothing to mask with: no lesson was given, and the env has no action_masks(), "
    'info["action_mask"] or obs["action_mask"]'
)
_OUT = frozenset([ABSENT, WAITING])
_LIMITS = frozenset([KEY, BOUNDS])
_NEWS = frozenset([WAITING, REFUSAL, EXECUTED, *_LIMITS])


class Teachers:
    """Teaches a lesson in N envs, each of which is a row. Every method that takes `rows` leaves the others alone.

    A decision is `observe` and `masks` (or `allowed`), then `to_env`, the envs' step, and `step`.
    Observations come as a batch whose first axis is the rows; infos as a list of dicts, or as `Infos`.
    Masks and choices are the policy's: they count from 0, and are mirrored with the roles.
    """

    def __init__(
        self,
        lesson: LessonLike,
        observation_space: spaces.Space[Any] | None,
        action_space: spaces.Space[Any],
        links: Sequence[EnvLink],
        facts: EnvFacts,
        options: Options,
        purpose: Purpose,
    ) -> None:
        self.lesson: Teaching = as_lesson(lesson)
        self.facts, self.options, self.purpose, self._space = facts, options, purpose, observation_space
        self._setting = setting_for(self.lesson, action_space, facts, options, purpose.training)
        self.codec, self.is_exact = self._setting.codec, self._setting.is_exact
        self.env_codec = self.codec.without_selector()
        self._tally: Tally = Counter()
        self.limits = [self._limits_of(link, row) for row, link in enumerate(links)]
        self.orders = [Orders() for _ in links]
        self.policy_states: list[dict[int, Any]] = [{} for _ in links]
        """Where a recurrent policy keeps its state in each episode, under the number of decisions made."""
        self.table = Table(
            compile_for(self.lesson, self._setting, self._space, self.limits[0].copies, facts, options),
            len(links),
        )
        self.layout: Layout = self.table.bound.layout
        self._setting = replace(self._setting, links=self.layout.links)
        self.payer = Payer(len(links), options.scales_rewards and purpose.training)
        self.units: Units | None = None
        """What the choices stand for in the units of the env's bounds, if it gives any."""
        self.absent: set[int] = set()
        """Agents that are out of their team's game, or wait for their turn. They are allowed the first choices alone."""
        self._moves: dict[int, Array | None] = {}
        """The choices that each waiting agent made at its last turn."""
        self._begun, self._running, self._stale, self._unacted, self._busy = (set[int]() for _ in range(5))
        self.has_flags = self._ignores_bounds = self._has_warned = self._is_checked = self.was_asked = False
        # Whoever joins teachers that are made already may change these.
        self.is_strict = options.on_forbidden == "error"
        self.is_overridden = False
        """Whether a person may give the env another action than was chosen."""
        self.gives_final_masks = False
        """Whether an episode's last info gets the mask of its last state, for a learner that bootstraps there."""
        self.recorder: Any = None
        """Its `before(rows)` and `after(rows, is_over)` are called around each step."""
        self._watched: list[WeakSet[Guard]] = []

    @classmethod
    def of_envs(
        cls, envs: Sequence[Env], lesson: LessonLike, options: Options, purpose: Purpose
    ) -> "Teachers":
        """For envs in this process."""
        first, links = envs[0], [EnvLink(env, envs) for env in envs]
        return cls(
            lesson,
            first.observation_space,
            bounded_actions(first),
            links,
            EnvFacts.of(first),
            options,
            purpose,
        )

    def for_judging(self) -> "Teachers":
        """New ones of one row, which have the lesson alone, and charge for straying."""
        options = replace(self.options, show=(), history=(), python_teachers=(), scales_rewards=False)
        return Teachers(
            self.lesson, None, self.codec.env_space, [EnvLink()], self.facts, options, Purpose(True)
        )

    def alike(self, env: Env | None) -> "Teachers":
        """New ones for one env, that put the same lesson before the same policy, but not for training."""
        options = replace(self.options, links=self.layout.links, scales_rewards=False)
        link = EnvLink(env, self.limits[0].link.others)
        return Teachers(
            self.lesson, self._space, self.codec.env_space, [link], self.facts, options, Purpose()
        )

    def add(self, env: Env | None) -> int:
        """One more row."""
        self.limits.append(self._limits_of(EnvLink(env, self.limits[0].link.others), len(self)))
        self.orders.append(Orders())
        self.policy_states.append({})
        self.table.add_row()
        self.payer = Payer(len(self), False)
        return len(self) - 1

    def use_env(self, row: int, env: Env | None) -> None:
        """Goes on with another env, from its next reset. With None, only observations and infos carry its mask."""
        old = self.limits[row]
        link = EnvLink(env, old.link.others)
        self.limits[row] = (
            self._limits_of(link, row)
            if env is not None and old.reads_env
            else EnvLimits(link, self.env_codec, row, old.copies)
        )

    def _limits_of(self, link: EnvLink, row: int) -> EnvLimits:
        copies = [TeacherCopy(code, self.env_codec, link.envs) for code in self.options.python_teachers]
        return EnvLimits(link, self.env_codec, row, self._lead(self.lesson, link) + copies)

    def _lead(self, lesson: Teaching, link: EnvLink) -> list[TeacherCopy]:
        return (
            []
            if isinstance(lesson, Lesson | None)
            else [TeacherCopy(lesson, self.env_codec, link.envs, self._tally)]
        )

    def __len__(self) -> int:
        return len(self.limits)

    @property
    def all(self) -> Rows:
        return self.table.all

    @property
    def view(self) -> View:
        """What the policy is shown: its `space`, and the `names` of what is added to the env's observation."""
        return self.table.compiled.view

    @property
    def driven(self) -> list[int]:
        """The dimensions that a continuous action has a value for."""
        return list(self.table.compiled.driven)

    @property
    def action_space(self) -> spaces.Space[Any]:
        """The policy's. It tells a TaughtPolicy which dimensions are ordered."""
        if self.options.continuous:
            return spaces.Box(-1, 1, (len(self.driven),), np.float32)
        space = copy(self.codec.space)
        setattr(space, ORDERED, sorted(self.setup().ordered))
        return space

    @property
    def has_rules(self) -> bool:
        """Whether the lesson or a Python teacher can forbid anything."""
        return self.table.bound.has_rules or bool(self.limits[0].copies)

    @property
    def shapes_rewards(self) -> bool:
        return (
            self.payer.is_scaled
            or self.table.bound.shapes_rewards
            or declared(self.lesson).reward is not None
        )

    def mask_sources(self) -> list[str]:
        """Where the env's own masks were found."""
        return self.limits[0].own_mask.sources

    @property
    def last_returns(self) -> Array:
        """For each row, the return of its latest episode that has ended."""
        return self.payer.last_returns

    @property
    def reads_env(self) -> bool:
        """Whether a Python teacher reads the env itself."""
        return self.limits[0].reads_env

    @property
    def asks_env(self) -> bool:
        """The same, or whether the env has `action_masks()`."""
        return self.limits[0].asks_env

    @property
    def has_own_limits(self) -> bool:
        """Whether an env has given a mask or bounds, or narrowed its action space."""
        return bool(self.units) or any(
            each.own_mask.sources or each.own_mask.has_resized for each in self.limits
        )

    def python_copies(self, row: int) -> list[TeacherCopy]:
        return self.limits[row].copies

    def expect(self, mask_sources: Collection[str], units: Units | None) -> None:
        """For a loaded agent: masks in these places, and bounds in these units, may not be left out."""
        self.limits[0].own_mask.seen.update(mask_sources)
        self.units = units

    def fixed_limits(self) -> tuple[list[Array], list[str]]:
        """What the lesson's rules allow each of the env's dimensions at every step, and the rules which that does not keep."""
        return fixed_limits(self.table.compiled.blank_moment())

    def setup(self) -> Setup:
        return setup_of(self.lesson, self.table.bound, self.facts, self.options)

    def reset(self, rows: Rows, obs: Any, infos: Sequence[Any]) -> None:
        """Starts episodes at their first observations."""
        if self.absent or any_has(infos, _OUT):
            self.absent.difference_update(rows)
            for row, info in zip(rows, infos, strict=True):
                self._moves.pop(row, None)
                self._moves |= {row: None} if WAITING in info else {}
            rows, obs, infos, _ = self._without(
                [not info.keys().isdisjoint(_OUT) for info in infos], rows, obs, infos
            )
        if not rows:
            return
        table, rows = self.table, self._named(rows)
        table.take_in(rows, obs, infos)
        if not self._is_checked:
            self._check_reads(table, rows[0])
        for row in rows:
            self.policy_states[row] = {}
            for each in self.limits[row].copies:
                each.reset(*table.seen(row))
            if table.bound.lesson.orders:
                self.orders[row].start(table.bound.lesson.orders, self.facts.decision_seconds)
                self._put_orders(table, row)
        self._put_shown(table, rows, obs)
        table.follow(rows, "start")
        self._begun.update(rows)
        self._running.update(rows)
        self._moved(rows)
        for row in rows:
            self.limits[row].begin(self.has_rules)
        self._take_limits(rows, rows, obs, infos)

    def observe(self, rows: Rows, obs: Any) -> Any:
        """The policy's view of the observations that were last taken in."""
        view = self.view
        return view.with_own(obs, self.table.get("view", rows)) if view.widths["view"] else obs

    def observe_one(self, row: int, obs: Any) -> Any:
        """The same for one env, with no axis for the rows."""
        return row_of(self.observe([row], stack([obs])), 0) if self.view.widths["view"] else obs

    def masks(self, rows: Rows) -> Array:
        """Flags in the shape (rows, layout.width). The envs are asked now too, since others may have changed them."""
        self.settle(rows, is_asked=True)
        provenance.latest = partial(marks_of, self.lesson)
        flags: Array = self.table.get("flags", rows) == 1
        return flags

    def allowed(self, rows: Rows) -> Allowed:
        """The same for continuous actions."""
        self.settle(rows, is_asked=True)
        return Allowed(self.table, rows)

    def as_choices(self, actions: Any, count: int) -> Array:
        """What a policy has given, in the shape (count, dimensions)."""
        array = np.asarray(actions)
        if array.dtype.kind == "f" and not self.is_exact and (array != array.round()).any():
            raise MaskError(f"the action {array} is not in {self.codec.space}; give the numbers of choices")
        if array.size != count * len(self.layout.sizes):
            raise MaskError(
                f"an action of shape {array.shape} does not fit the action space {self.codec.space}"
            )
        return array.astype(float if self.is_exact else np.int64, copy=False).reshape(count, -1)

    def nearest(self, rows: Rows, choices: Array) -> Array:
        """The choices, with each forbidden one replaced by the nearest allowed."""
        masks = zip(self.masks(rows), choices.tolist(), strict=True)
        return np.array([self.layout.nearest(bits_of(mask), asked) for mask, asked in masks])

    def choose(self, rows: Rows, choices: Any) -> Rows:
        """Notes the choices of the next step, in the shape (rows, dimensions). Returns the rows whose mask forbids them."""
        table, rows = self.table, self._named(rows)
        self.settle(rows)
        table.put("choices", rows, choices)
        refused = [row for row in table.run(rows, "act", self.units) if row not in self.absent]
        for row in refused:
            table.raise_fault(row, "act", self.units)
        self._unacted.difference_update(rows)
        return refused

    def to_env(self, rows: Rows, choices: Array) -> Array:
        """The envs' actions for these choices. A forbidden one is an error, unless something else was asked for."""
        for row in self.choose(rows, choices):
            self._object(row, choices[rows.index(row)])
        actions = self.codec.from_numbers(self.table.get("action", rows))
        for index, row in enumerate(rows) if (self._busy or self._watched) and self.has_rules else ():
            if self.limits[row].guards or self._watched:
                permit = self.permit(row, choices[index], actions[index])
                self.limits[row].permit(permit)
                for guard in self._watched[0] if self._watched else ():
                    guard.permit = permit
        return actions

    def permit(self, row: int, choices: Array, action: Any, is_sent: bool = False) -> Permit | None:
        """What the guards in an env go by at this step. One that is sent to a worker holds no teacher."""
        if row in self.absent:
            return None
        limits = partial(self.explainer(row).kept_limits, choices.tolist())
        return Permit(
            action, self.env_codec, partial(list, limits()) if is_sent else limits, not self.is_overridden
        )

    def watch(self, env: Env) -> None:
        """For a loaded agent, whose user may step an env that it has made without handing it back."""
        guards = post_guards(env)
        if guards:
            self._watched = [WeakSet([*guards, *(self._watched[0] if self._watched else ())])]

    def step(self, rows: Rows, obs: Any, rewards: Any, dones: Any, infos: Any) -> Outcome:
        """Takes in what the envs gave for the choices. Without `rewards`, the lesson's own is not worked out."""
        has_news = any_has(infos, _NEWS)
        if self.absent or (has_news and any_has(infos, _OUT)):
            return self._step_team(rows, obs, rewards, dones, infos)
        return self._step(self._named(rows), obs, rewards, dones, infos, has_news)

    def _step(self, rows: Rows, obs: Any, rewards: Any, dones: Any, infos: Any, has_news: bool) -> Outcome:
        table = self.table
        if not self._unacted.isdisjoint(rows):  # the lesson has been edited since
            self.choose(rows, table.get("choices", rows))
        if has_news:
            infos = [self._heed(row, info) for row, info in zip(rows, infos, strict=True)]
        if self.recorder:
            self.recorder.before(rows)
        table.take_in(rows, obs, infos)
        if self.limits[0].copies:
            for row, action in zip(rows, self.codec.from_numbers(table.get("action", rows)), strict=True):
                for each in self.limits[row].copies:
                    each.step(self.codec.as_taken(action), *table.seen(row))
        for row in rows if table.bound.lesson.orders else ():
            if self.orders[row].tick(table.bound.lesson.orders, self.facts.decision_seconds):
                self._put_orders(table, row)
        self._put_shown(table, rows, obs)
        table.put("paid", rows, 0.0 if rewards is None else np.asarray(rewards)[:, None])
        table.follow(rows, "step", rewards is not None)
        self._moved(rows)
        self._tally[STEPS] += total_steps(infos)
        outcome = self.payer.pay(table, rows, dones, infos, self.shapes_rewards)
        self._running.difference_update(outcome.over)
        if self._busy or has_news:
            self._take_limits(rows, rows if has_news else self._busy, obs, outcome.infos)
        for row in outcome.over if self.gives_final_masks else ():
            outcome.infos[rows.index(row)] |= {FINAL_MASK: self.final_mask(row)}
        if self.recorder:
            self.recorder.after(rows, outcome.over)
        return outcome

    def _heed(self, row: int, info: dict[str, Any]) -> dict[str, Any]:
        """Takes up what a guard has put into the info."""
        if REFUSAL in info:
            raise MaskError(info[REFUSAL])
        if EXECUTED in info:
            info = info.copy()
            self.override(row, info.pop(EXECUTED))
        return info

    def override(self, row: int, action: Any) -> None:
        """Says that the env got this action, and not the chosen one."""
        own, table = self.codec.encode(action), self.table
        choices = [
            *table.get("choices", [row])[0, : self.codec.added],
            *(own if self.is_exact else own.round()),
        ]
        self.choose([row], [table.bound.mirrored(choices) if table.is_mirrored(row) else choices])

    def _step_team(self, rows: Rows, obs: Any, rewards: Any, dones: Any, infos: Any) -> Outcome:
        """A waiting agent's step ends at its next turn. Until its first turn, its episode has not begun."""
        is_out = []
        for index, (row, info) in enumerate(zip(rows, infos, strict=True)):
            if WAITING in info and row not in self.absent:
                self._moves[row] = self.table.get("choices", [row])
            is_back = row in self._moves and WAITING not in info
            move = self._moves.pop(row) if is_back else None
            is_out.append(move is None and (row in self.absent or WAITING in info))
            if move is not None:
                self.absent.remove(row)
                self.table.run([row], "allow", self.has_flags, self.units)
                self.choose([row], move)
            elif is_back and dones[index]:
                self.payer.last_returns[row] = 0.0 if rewards is None else rewards[index]
            elif is_back:
                self.reset([row], rows_of(obs)[index : index + 1], [info])
        some, obs, their_infos, places = self._without(
            is_out, rows, obs, infos, self._running - {*self._moves}
        )
        if not some:
            return Outcome.of_nothing(rewards, infos)
        paid = None if rewards is None else np.asarray(rewards)[places]
        outcome = self._step(some, obs, paid, np.asarray(dones)[places], their_infos, True)
        return outcome.among(places, Outcome.of_nothing(rewards, infos))

    def _without(
        self, is_out: Sequence[bool], rows: Rows, obs: Any, infos: Sequence[Any], begun: Any = ()
    ) -> tuple[Rows, Any, list[Any], list[int]]:
        """Sets some rows aside, unless they have just `begun`. Gives the others, with their places."""
        table, view, obs = self.table, self.view, rows_of(obs)
        for index, row in enumerate(rows):
            if is_out[index] and row not in begun:
                self.absent.add(row)
                self._stale.discard(row)
                table.put("flags", [row], self.layout.first_choices)
                table.put("ends", [row], -1.0)
                own = np.ravel(obs[index]) if view.widths["obs"] else ()
                table.put("view", [row], np.pad(own, (0, view.widths["view"] - len(own))))
        places = [index for index, is_gone in enumerate(is_out) if not is_gone]
        return [rows[at] for at in places], [obs[at] for at in places], [infos[at] for at in places], places

    def _named(self, rows: Rows) -> Rows:
        return self.table.all if rows == self.table.all else rows

    def _moved(self, rows: Rows) -> None:
        self._stale.update(rows)
        self._unacted.update(rows)
        self.was_asked = False

    def _check_reads(self, table: Table, row: int) -> None:
        check_obs_reads(table.bound.lesson, table.seen(row)[0])
        table.bound.check_times()
        self._is_checked = True

    def _put_orders(self, table: Table, row: int) -> None:
        for name, value in self.orders[row].values(table.bound.lesson.orders).items():
            table.put(("order", name), [row], value)

    def _put_shown(self, table: Table, rows: Rows, obs: Any) -> None:
        view = table.compiled.view
        if view.widths["obs"]:
            table.put("obs", rows, obs)
        if view.widths["shown"]:
            table.put("shown", rows, [view.shown_by(self.limits[row].copies) for row in rows])

    def _take_limits(self, rows: Rows, wanted: Any, obs: Any, infos: Sequence[Any]) -> None:
        obs = rows_of(obs)
        for index, row in enumerate(rows):
            if wanted is rows or row in wanted:
                limits = self.limits[row]
                limits.latest, limits.is_unread = (obs[index], infos[index]), row in self._running
                if limits.is_unread and (limits.own_mask.guesses or not limits.own_mask.methods):
                    self._read_limits(limits)  # else its action_masks() is asked when the policy asks
                for guard in limits.guards if row in self._running else ():
                    guard.arm(*limits.latest)
                (self._busy.discard if limits.is_idle else self._busy.add)(row)

    def _read_limits(self, limits: EnvLimits) -> None:
        info = limits.latest[1]
        if BOUNDS in info and self.units is None and not self._ignores_bounds:
            self.units = limits.find_units(info[BOUNDS], self.is_exact)
            self._ignores_bounds = self.units is None
        limits.read(self.units)
        if (
            self.purpose.is_users
            and self.lesson is None
            and not (limits.own or self.units or limits.own_mask.has_resized)
        ):
            raise MaskError(NO_MASK)

    def settle(self, rows: Rows, is_asked: bool = False) -> None:
        """Works out the masks that are not up to date."""
        if not self._begun.issuperset(rows) and not self.absent.issuperset({*rows} - self._begun):
            raise MaskError("there is no mask before the first observation; call reset() first")
        self.was_asked |= is_asked
        for row in rows if is_asked and self._busy else ():
            if self.limits[row].asks_env and row in self._running and row not in self.absent:
                self.limits[row].is_unread = True
                self._stale.add(row)
        if not self._stale.issuperset(rows):
            rows = [row for row in rows if row in self._stale]
        if rows:
            self.allow(self.table, rows)
            self._stale.difference_update(rows)

    def allow(self, table: Table, rows: Rows) -> None:
        for row in rows if self._busy or self.has_flags else ():
            if self.limits[row].is_unread:
                self._read_limits(self.limits[row])
        if self._busy or self.has_flags or self.units:
            self._put_limits(table, rows)
        for row in table.run(rows, "allow", self.has_flags, self.units):
            table.raise_fault(row, "allow", self.has_flags, self.units)
            raise Explainer(table, row, self.limits[row], self.units).why_empty()

    def _put_limits(self, table: Table, rows: Rows) -> None:
        layout, bits = self.layout, [self.limits[row].bits() for row in rows]
        self.has_flags = self.has_flags or any(bits)
        if self.has_flags:
            added, own = layout.everything[: self.codec.added], layout.everything[self.codec.added :]
            masks = [layout.pack([*added, *(each or own)]) for each in bits]
            table.put("own", rows, layout.to_array(masks)[:, : layout.flat_width])
        if self.units:
            table.reserve(name := ("bounds", len(self.units.values)), 2 * name[1])
            table.put(name, rows, [self.limits[row].bounds for row in rows])

    def final_mask(self, row: int) -> Array | None:
        """That of an episode's last state; None if it allows nothing. Where the env has been reset, `action_masks()` keeps its last answer."""
        limits = self.limits[row]
        try:
            if row in self._busy and not (self.purpose.resets_itself and limits.own_mask.methods):
                self._read_limits(limits)
            self._stale.add(row)
            mask: Array = self.masks([row])[0]
        except InputError:
            return None
        return mask

    def explainer(self, row: int) -> Explainer:
        return Explainer(self.table, row, self.limits[row], self.units)

    def _object(self, row: int, choices: Array) -> None:
        self._tally["violation",] += 1
        if self.is_strict or not self._has_warned:
            fix = (
                "The policy was given the mask. Huge logits beat that of sb3-contrib's own policies: normalise "
                "the observations, or use maskteach.TaughtPolicy"
                if self.was_asked
                else "Call model.predict(obs, action_masks=env.action_masks()), or for a VecEnv, pass sb3-contrib's "
                "get_action_masks(env). Train with MaskablePPO, and evaluate with sb3-contrib's or maskteach's tools. "
                'For any other learner, or for random actions, teach(..., on_forbidden="replace")'
            )
            message = f"the mask was ignored: {self.explainer(row).explain(choices)}. {fix}"
            if self.is_strict:
                raise MaskError(message)
            self._has_warned = True
            warnings.warn(message, stacklevel=4)
        self.limits[row].arm(False)  # it is no wrapper's fault

    def can_lag(self, row: int) -> bool:
        """Whether its masks would be stale if something else moved its env now."""
        return row in self._running and (self.lesson is not None or bool(self.limits[row].own_mask.seen))

    def abandon(self, row: int) -> None:
        """Gives no more masks until the next episode."""
        self._begun.discard(row)
        self._running.discard(row)

    def look_again(self, rows: Rows) -> None:
        """Call after changing the state of these rows."""
        rows = [row for row in rows if row in self._begun and row not in self.absent]
        if rows:
            self.table.follow(rows, "look_again")
            self._stale.update(rows)

    def seed(self, seed: int) -> None:
        """Fixes the orders that are drawn from now on."""
        for row, orders in enumerate(self.orders):
            orders.seed(seed + row)

    def order(self, rows: Rows, values: Mapping[str, Any]) -> None:
        """Sets orders, which hold until they are set again. From then on none is drawn, and the rest are at rest."""
        given = read_orders(declared(self.lesson).orders, values)
        for row in rows:
            self.hold([row], (self.orders[row].given or {}) | given)

    def hold(self, rows: Rows, given: Given | None) -> None:
        """Replaces the orders that have been set. With None they are drawn again."""
        for row in rows:
            self.orders[row].given = given
            self._put_orders(self.table, row)
        if declared(self.lesson).orders:
            self.look_again(rows)

    def _prepared(self, lesson: Teaching) -> tuple[Table, list[list[TeacherCopy]]]:
        """Tries a lesson on the present state, and changes nothing."""
        self.view.check(lesson)
        leads = [self._lead(lesson, each.link) for each in self.limits]
        copies = [
            lead + [other for other in each.copies if not other.leads]
            for lead, each in zip(leads, self.limits, strict=True)
        ]
        compiled = compile_for(lesson, self._setting, self._space, copies[0], self.facts, self.options)
        check_edit(self.table.compiled, compiled, self.options.continuous)
        rows = sorted(self._begun - self.absent)
        table, before = self.table.under(compiled, sorted(self._begun)), [each.copies for each in self.limits]
        if not rows:
            return table, copies
        try:
            for limits, new in zip(self.limits, copies, strict=True):
                limits.copies = new
            for row in rows:
                self._put_orders(table, row)
                for each in leads[row]:
                    each.reset(*table.seen(row))
            self._check_reads(table, rows[0])
            self._put_shown(table, rows, table.get("obs", rows))
            new_memory = frozenset(
                compiled.bound.lesson.memory.keys() - self.table.bound.lesson.memory.keys()
            )
            is_moving = all(
                name in self.table.columns
                for name in table.columns
                if isinstance(name, tuple) and name[0] == "past"
            )
            table.follow(rows, "look_again", new_memory, is_moving)
            self._busy.update(row for row in rows if copies[row])
            if running := [row for row in rows if row in self._running]:
                self.allow(table, running)
        finally:
            for limits, old in zip(self.limits, before, strict=True):
                limits.copies = old
        return table, copies

    def setup_under(self, lesson: Teaching) -> Setup:
        """As things would stand under another lesson. It raises if that would be refused, and changes nothing."""
        return setup_of(lesson, self._prepared(lesson)[0].bound, self.facts, self.options)

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson for every env in mid-episode, or if any refuses it, for none."""
        lesson = as_lesson(lesson)
        table, copies = self._prepared(lesson)
        self._tally.update(self.table.take_counts())
        self.lesson, self.table = lesson, table
        self._is_checked &= bool(self._begun)
        for row, (limits, new) in enumerate(zip(self.limits, copies, strict=True)):
            limits.copies = new
            if self.has_rules and row in self._running:
                limits.guard_everywhere()
                self._busy.update([row] if limits.guards else [])
        self._stale.update(self._begun - self._running - self.absent)
        self._stale.difference_update(self._running)
        self._unacted.update(self._begun)

    @property
    def tally(self) -> Tally:
        """What has been counted since `take_tally`. It may be changed."""
        self._tally.update(self.table.take_counts())
        return self._tally

    def take_tally(self) -> Tally:
        total = +self.tally
        self._tally.clear()
        return total


def total_steps(infos: Sequence[Any]) -> int:
    """The physics steps that these infos stand for."""
    if isinstance(infos, list):
        return sum([info.get("physics_steps", 1) for info in infos])
    return int(column(infos, "physics_steps", 1).sum())
