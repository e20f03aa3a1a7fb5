"""One teacher for many envs. Training, scoring, the window and a loaded agent all drive this step."""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.envs import batches
from maskteach.envs.guard import EXECUTED, REFUSAL, Permit
from maskteach.envs.infos import any_has, total_of
from maskteach.envs.protocols import ABSENT, WAITING
from maskteach.envs.units import Units
from maskteach.errors import InputError, MaskError
from maskteach.lesson.paths import Move
from maskteach.lesson.reads import check_obs_reads
from maskteach.lesson.schema import Lesson
from maskteach.masks import provenance
from maskteach.masks.actions import ORDERED
from maskteach.masks.choices import DECISIONS
from maskteach.masks.forms import BOUNDS
from maskteach.masks.layout import Array, bits_of
from maskteach.masks.resizing import bounded_actions
from maskteach.masks.survey import KEY, Env
from maskteach.teaching.binding import check_edit, compile_for, setting_for, setup_of
from maskteach.teaching.continuous import Allowed
from maskteach.teaching.explaining import Explainer
from maskteach.teaching.limits import EnvLimits, EnvLink, Limits
from maskteach.teaching.options import EnvFacts, Options, Purpose, Setup
from maskteach.teaching.orders import Given, Orders, read_orders
from maskteach.teaching.practice import Practice, Start
from maskteach.teaching.python_teacher import TeacherCopy
from maskteach.teaching.rewards import Outcome, Payer
from maskteach.teaching.step.fixed import fixed_limits
from maskteach.teaching.step.view import View
from maskteach.teaching.table import Table
from maskteach.teaching.types import STEPS, LessonLike, Rows, Tally, Teaching, as_lesson, declared, marks_of

FINAL_MASK = "terminal_action_mask"
_OUT = frozenset([ABSENT, WAITING])
_NEWS = frozenset([WAITING, REFUSAL, EXECUTED, KEY, BOUNDS])
"""The keys of an info that need a look at each env."""


class Teachers:
    """Teaches a lesson in N envs, each of which is a row. A method that takes `rows` leaves the others alone.

    A decision is `observe` and `masks` (or `allowed`), then `to_env`, the envs' step, and `step`.
    Observations come as a batch whose first axis is the rows; infos as a list of dicts, or as `Infos`.
    Masks and choices are the policy's: they count from 0, and are mirrored with the roles.
    """

    gives_final_masks = False
    """Whether an episode's last info gets the mask of its last state, for a learner that bootstraps there."""
    is_overridden = False
    """Whether a person may give the env another action than was chosen."""
    recorder: Any = None
    """Its `before(rows)` and `after(rows, over)` are called around each step."""
    was_asked = _has_warned = _is_checked = False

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
        setting = setting_for(self.lesson, action_space, facts, options, purpose.training)
        self.codec, self.env_codec, self.is_exact = (
            setting.codec,
            setting.codec.without_selector(),
            setting.is_exact,
        )
        self.is_strict = options.on_forbidden == "error"
        self._tally: Tally = Counter()
        self.limits = Limits([self._limits_of(link, row) for row, link in enumerate(links)])
        self.limits.needs_mask = purpose.is_users and self.lesson is None
        self.table = Table(
            compile_for(self.lesson, setting, self._space, self.limits[0].copies, facts, options), len(links)
        )
        self.layout = self.table.bound.layout
        self.payer = Payer(len(links), options.scales_rewards and purpose.training)
        self.orders, self.practice = [Orders() for _ in links], Practice()
        self.policy_states: list[dict[int, Any]] = [{} for _ in links]
        """Where a recurrent policy keeps its state in each episode, under the number of decisions made."""
        self.absent: set[int] = set()
        """Agents that are out of their team's game, or wait for their turn. They are allowed the first choices alone."""
        self._waiting, self._begun, self._running, self._stale, self._unacted = (set[int]() for _ in range(5))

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

    def alike(self, env: Env | None) -> "Teachers":
        """New ones for one env, that put the same lesson before the same policy, but not for training."""
        options, link = (
            replace(self.options, links=self.layout.links),
            EnvLink(env, self.limits[0].link.others),
        )
        return Teachers(
            self.lesson, self._space, self.codec.env_space, [link], self.facts, options, Purpose()
        )

    def for_env(self, env: Env) -> "Teachers":
        """New ones for an env of another size."""
        resized = Teachers.of_envs(
            [env], self.lesson, replace(self.options, links=self.layout.links), self.purpose
        )
        resized.is_overridden, resized.orders = self.is_overridden, self.orders[:1]
        return resized

    def add(self, env: Env | None) -> int:
        """One more row."""
        self.limits.envs.append(self._limits_of(EnvLink(env, self.limits[0].link.others), len(self)))
        self.orders.append(Orders())
        self.policy_states.append({})
        self.table.add_row()
        self.payer = Payer(len(self), False)
        return len(self) - 1

    def use_env(
        self, env: Env | None, mask_sources: Collection[str] = (), units: Units | None = None
    ) -> None:
        """Its first row goes on with another env, which has to give masks in these places, and bounds in these units."""
        old = self.limits[0]
        link, is_kept = EnvLink(env, old.link.others), env is None or not old.reads_env
        if env is not old.env:
            self.limits.envs[0] = (
                EnvLimits(link, self.env_codec, 0, old.copies) if is_kept else self._limits_of(link, 0)
            )
        self.limits[0].own_mask.seen.update(mask_sources)
        self.limits.units = units

    def _limits_of(self, link: EnvLink, row: int) -> EnvLimits:
        copies = [TeacherCopy(code, self.env_codec, link.envs) for code in self.options.python_teachers]
        return EnvLimits(link, self.env_codec, row, self._lead(link) + copies)

    def _lead(self, link: EnvLink) -> list[TeacherCopy]:
        is_code = not isinstance(self.lesson, Lesson | None)
        return [TeacherCopy(self.lesson, self.env_codec, link.envs, self._tally)] if is_code else []  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.limits.envs)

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
    def moves(self) -> list[Move]:
        return self.table.bound.moves

    @property
    def shapes_rewards(self) -> bool:
        return self.payer.is_scaled or self.table.bound.shapes_rewards or self.table.bound.states_reward

    @property
    def last_returns(self) -> Array:
        """For each row, the return of its latest episode that has ended."""
        return self.payer.last_returns

    @property
    def units(self) -> Units | None:
        """Those of the envs' bounds, once they have given any."""
        return self.limits.units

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

    def mask_sources(self) -> list[str]:
        """Where the env's own masks were found."""
        return self.limits[0].own_mask.sources

    def python_copies(self, row: int) -> list[TeacherCopy]:
        return self.limits[row].copies

    def fixed_limits(self) -> tuple[list[Array], list[str]]:
        """What the lesson's rules allow each of the env's dimensions at every step, and the rules which that does not keep."""
        return fixed_limits(self.table.compiled.blank_moment())

    def setup(self) -> Setup:
        return setup_of(self.lesson, self.table.bound, self.facts, self.options)

    def explainer(self, row: int) -> Explainer:
        return Explainer(self.table, row, self.limits[row], self.units)

    def reset(self, rows: Rows, obs: Any, infos: Sequence[Any]) -> None:
        """Starts episodes at their first observations."""
        if self.absent or any_has(infos, _OUT):
            for row, info in zip(rows, infos, strict=True):
                self.abandon(row)
                (self._waiting.add if WAITING in info else self._waiting.discard)(row)
                (self.absent.discard if info.keys().isdisjoint(_OUT) else self.absent.add)(row)
            places = self._present(rows)
            rows, obs, infos = (batches.picked(each, places) for each in (rows, obs, infos))
        if not rows:
            return
        table, rows = self.table, self.table.named(rows)
        table.take_in(rows, obs, infos)
        self._check_reads(rows[0])
        for row in rows:
            self.policy_states[row] = {}
            self.limits[row].begin(self.has_rules, *table.seen(row) if self.limits[row].copies else ())
            if table.bound.lesson.orders:
                self.orders[row].start(table.bound.lesson.orders, self.facts.decision_seconds)
                self._put_orders(row)
        self._put_shown(rows, obs)
        table.follow(rows, "start")
        self._begun.update(rows)
        self._running.update(rows)
        self._moved(rows)
        self.limits.take_in(rows, obs, infos, self._running, self.is_exact, everywhere=True)

    def draw_start(self, row: int | None) -> Start | None:
        """Where the training episode after this row's is to start, if not from the beginning. Follow its `reset` by `place`."""
        table, bound = self.table, self.table.bound
        if row is None or row not in self._begun or not bound.moves:
            return self.practice.draw(bound, None, False)
        was_cut = 0 < table.number("cut_at", row) < table.number("decisions", row)
        return self.practice.draw(bound, bound.phases[int(table.number("phase", row))], was_cut)

    def place(self, row: int, start: Start, info: Mapping[str, Any]) -> None:
        start.place(self.table, row, info)
        self.look_again([row])

    def observe(self, rows: Rows, obs: Any) -> Any:
        """The policy's view of the observations that were last taken in."""
        view = self.view
        if view.is_own:
            return obs
        seen = self.table.get("view", rows).astype(view.dtype)
        for index, row in enumerate(rows) if self.absent else ():
            if row in self.absent:
                seen[index] = 0
                seen[index, : view.widths["obs"]] = obs[index] if view.is_flat else 0
        if view.is_flat:
            return seen
        parts = (obs if isinstance(obs, dict) else {"obs": obs}) if view.shows_obs else {}
        parts = parts | ({"teacher": seen} if view.extends else {})
        for each in view.tables:  # only a forbidden choice may have no value
            numbers = self.table.get(each.key, rows).astype(np.float32).reshape(-1, *each.shape)
            parts[str(each.key)] = np.where(np.isfinite(numbers), numbers, np.float32(0))
        return parts | (
            {DECISIONS: self.table.get("decisions", rows).astype(np.float32)} if view.tables else {}
        )

    def observe_one(self, row: int, obs: Any) -> Any:
        """The same for one env, with no axis for the rows."""
        return obs if self.view.is_own else batches.row(self.observe([row], batches.stack([obs])), 0)

    def masks(self, rows: Rows) -> Array:
        """Flags in the shape (rows, layout.width). The envs are asked now too, since others may have changed them."""
        self.settle(rows, is_asked=True)
        provenance.latest = partial(marks_of, self.lesson)
        flags: Array = self.table.get("flags", rows) == 1
        if self.absent:
            flags[[row in self.absent for row in rows]] = self.layout.first_choices
        return flags

    def allowed(self, rows: Rows) -> Allowed:
        """The same for continuous actions."""
        self.settle(rows, is_asked=True)
        return Allowed(self.table, rows)

    def settle(self, rows: Rows, is_asked: bool = False) -> None:
        """Works out the masks that are not up to date."""
        if self.absent:
            rows = [row for row in rows if row not in self.absent]
        if not self._begun.issuperset(rows):
            raise MaskError("there is no mask before the first observation; call reset() first")
        self.was_asked |= is_asked
        table, limits = self.table, self.limits
        for row in rows if is_asked and limits.busy else ():
            if limits[row].asks_env and row in self._running:
                limits[row].is_unread = True
                self._stale.add(row)
        if not self._stale.issuperset(rows):
            rows = [row for row in rows if row in self._stale]
        if rows:
            limits.put(table, rows)
            for row in table.run(rows, "allow", limits.has_flags, limits.units):
                table.raise_fault(row, "allow", limits.has_flags, limits.units)
                raise self.explainer(row).why_empty()
            self._stale.difference_update(rows)

    def final_mask(self, row: int) -> Array | None:
        """That of an episode's last state; None if it allows nothing. An env that has been reset is not asked again."""
        try:
            if row in self.limits.busy and not (
                self.purpose.resets_itself and self.limits[row].own_mask.methods
            ):
                self.limits.read(row, self.is_exact)
            self._stale.add(row)
            mask: Array = self.masks([row])[0]
        except InputError:
            return None
        return mask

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
        if self.absent:
            places = self._present(rows)
            rows, choices = batches.picked(rows, places), np.asarray(choices)[places]
        table, rows = self.table, self.table.named(rows)
        self.settle(rows)
        table.put("choices", rows, choices)
        refused = table.run(rows, "act", self.limits.units) if rows else []
        for row in refused:
            table.raise_fault(row, "act", self.limits.units)
        self._unacted.difference_update(rows)
        return refused

    def to_env(self, rows: Rows, choices: Array) -> Array:
        """The envs' actions for these choices. A forbidden one is an error, unless something else was asked for."""
        for row in self.choose(rows, choices):
            self._object(row, choices[rows.index(row)])
        actions = self.codec.from_numbers(self.table.get("action", rows))
        for index, row in enumerate(rows) if self.limits.busy and self.has_rules else ():
            if self.limits[row].guards:
                self.limits[row].permit(self.permit(row, choices[index], actions[index]))
        return actions

    def permit(self, row: int, choices: Array, action: Any, is_sent: bool = False) -> Permit | None:
        """What the guards in an env go by at this step. One that is sent to a worker holds no teacher."""
        if row in self.absent or not self.has_rules:
            return None
        limits = partial(self.explainer(row).kept_limits, choices.tolist())
        return Permit(
            action, self.env_codec, partial(list, limits()) if is_sent else limits, not self.is_overridden
        )

    def _object(self, row: int, choices: Array) -> None:
        self._tally["violation",] += 1
        if self.is_strict:
            raise MaskError(self.explainer(row).why_refused(choices, self.was_asked))
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(self.explainer(row).why_refused(choices, self.was_asked), stacklevel=4)
        self.limits[row].arm(False)  # it is no wrapper's fault

    def override(self, row: int, action: Any) -> None:
        """Says that the env got this action, and not the chosen one."""
        own, table = self.codec.encode(action), self.table
        choices = [
            *table.get("choices", [row])[0, : self.codec.added],
            *(own if self.is_exact else own.round()),
        ]
        self.choose([row], [table.bound.mirrored(choices) if table.is_mirrored(row) else choices])

    def step(self, rows: Rows, obs: Any, rewards: Any, dones: Any, infos: Any) -> Outcome:
        """Takes in what the envs gave for the choices. Without `rewards`, the lesson's own is not worked out."""
        has_news = any_has(infos, _NEWS)
        if not (self.absent or (has_news and any_has(infos, _OUT))):
            return self._step(self.table.named(rows), obs, rewards, dones, infos, has_news)
        whole, places = Outcome.of_nothing(rewards, infos), self._take_turns(rows, obs, rewards, dones, infos)
        if not places:
            return whole
        some, obs, rewards, dones, infos = (
            batches.picked(each, places) for each in (rows, obs, rewards, dones, infos)
        )
        return self._step(some, obs, rewards, dones, infos, True).among(places, whole)

    def _step(self, rows: Rows, obs: Any, rewards: Any, dones: Any, infos: Any, has_news: bool) -> Outcome:
        table, orders = self.table, self.table.bound.lesson.orders
        if not self._unacted.isdisjoint(rows):  # the lesson has been edited since
            self.choose(rows, table.get("choices", rows))
        if has_news:
            infos = [self._heed(row, info) for row, info in zip(rows, infos, strict=True)]
        if self.recorder:
            self.recorder.before(rows)
        table.take_in(rows, obs, infos)
        for row in rows if self.limits[0].copies else ():
            action = self.codec.as_taken(self.codec.from_numbers(table.get("action", [row]))[0])
            for each in self.limits[row].copies:
                each.step(action, *table.seen(row))
        for row in rows if orders else ():
            if self.orders[row].tick(orders, self.facts.decision_seconds):
                self._put_orders(row)
        self._put_shown(rows, obs)
        table.put("paid", rows, 0.0 if rewards is None else np.asarray(rewards)[:, None])
        table.follow(rows, "step", rewards is not None)
        self._moved(rows)
        self._tally[STEPS] += total_of(infos, "physics_steps", 1)
        outcome = self.payer.pay(table, rows, dones, infos, self.shapes_rewards)
        self._running.difference_update(outcome.over)
        if self.limits.busy or has_news:
            self.limits.take_in(rows, obs, outcome.infos, self._running, self.is_exact, has_news)
        for row in outcome.over if self.gives_final_masks else ():
            outcome.infos[rows.index(row)] = outcome.infos[rows.index(row)] | {
                FINAL_MASK: self.final_mask(row)
            }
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

    def _take_turns(self, rows: Rows, obs: Any, rewards: Any, dones: Any, infos: Any) -> list[int]:
        """The places of the agents whose step ends now. A waiting one's ends at its next turn, or begins at its first."""
        places = []
        for index, (row, info) in enumerate(zip(rows, infos, strict=True)):
            is_back = row in self._waiting and WAITING not in info
            if WAITING in info:
                self._waiting.add(row)
                self.absent.add(row)
            elif is_back and row in self._begun:
                self._waiting.remove(row)
                self.absent.remove(row)
            elif is_back and dones[index]:
                self.last_returns[row] = 0.0 if rewards is None else rewards[index]
            elif is_back:
                self.reset([row], batches.picked(obs, [index]), [info])
                continue
            places += [] if row in self.absent else [index]
        return places

    def _present(self, rows: Rows) -> list[int]:
        return [index for index, row in enumerate(rows) if row not in self.absent]

    def _moved(self, rows: Rows) -> None:
        self._stale.update(rows)
        self._unacted.update(rows)
        self.was_asked = False

    def _check_reads(self, row: int) -> None:
        if not self._is_checked:
            check_obs_reads(self.table.bound.lesson, self.table.seen(row)[0])
            self.table.bound.check_times()
            self._is_checked = True

    def _put_orders(self, row: int) -> None:
        for name, value in self.orders[row].values(self.table.bound.lesson.orders).items():
            self.table.put(("order", name), [row], value)

    def _put_shown(self, rows: Rows, obs: Any) -> None:
        view = self.table.compiled.view
        if view.widths["obs"]:
            self.table.put("obs", rows, obs)
        if view.widths["shown"]:
            self.table.put("shown", rows, [view.shown_by(self.limits[row].copies) for row in rows])

    def can_lag(self, row: int) -> bool:
        """Whether its masks would be stale if something else moved its env now."""
        return row in self._running and (self.lesson is not None or bool(self.limits[row].own_mask.seen))

    def abandon(self, row: int) -> None:
        """Gives no more masks until the next episode."""
        self._begun.discard(row)
        self._running.discard(row)

    def look_again(self, rows: Rows, *arguments: Any) -> None:
        """Call after changing the state of these rows."""
        rows = [row for row in rows if row in self._begun]
        if rows:
            self.table.follow(rows, "look_again", *arguments)
            self._stale.update(rows)

    def misses(self, rows: Rows) -> dict[str, Array]:
        """For each order that the reward holds a value against, how far off that was at each row's latest step."""
        pairs = self.table.followed(rows)
        return dict(zip(self.table.bound.followed, abs(pairs[:, ::2] - pairs[:, 1::2]).T, strict=True))

    def seed(self, seed: int) -> None:
        """Fixes the orders, and the starts inside a move, that are drawn from now on."""
        self.practice.seed(seed)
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
            self._put_orders(row)
        self.look_again(rows if declared(self.lesson).orders else [])

    def _under(self, lesson: Teaching) -> "Teachers":
        """A copy that goes on under another lesson. It raises if any env refuses that."""
        self.view.check(lesson)
        new, old, rows = copy(self), self.table, sorted(self._begun)
        new.lesson, new._is_checked, new._stale, new._unacted = lesson, False, set(), set(rows)
        new.limits = self.limits.led_by([new._lead(each.link) for each in self.limits])
        new.limits.needs_mask = self.purpose.is_users and lesson is None
        setting = replace(old.bound.setting, links=self.layout.links)
        compiled = compile_for(lesson, setting, self._space, new.limits[0].copies, self.facts, self.options)
        check_edit(old.compiled, compiled, self.options.continuous)
        new.table = old.under(compiled, rows)
        for row in rows:
            new._check_reads(row)
            new._put_orders(row)
            for each in new.limits[row].copies[:1]:
                if each.leads:
                    each.reset(*old.seen(row))
        if rows:
            new._put_shown(rows, old.get("obs", rows))
        new.look_again(rows, *new.table.news_since(old))
        new.settle(sorted(self._running))
        return new

    def setup_under(self, lesson: Teaching) -> Setup:
        """As things would stand under another lesson. It raises if that would be refused, and changes nothing."""
        return self._under(lesson).setup()

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson for every env in mid-episode, or if any refuses it, for none."""
        new = self._under(as_lesson(lesson))
        self._tally.update(self.table.take_counts())
        vars(self).update(vars(new))
        for row in self._running if self.has_rules else ():
            self.limits[row].guard_everywhere()
            self.limits.busy.update([row] if self.limits[row].guards else [])

    @property
    def tally(self) -> Tally:
        """What has been counted since `take_tally`. It may be changed."""
        self._tally.update(self.table.take_counts())
        return self._tally

    def take_tally(self) -> Tally:
        total = +self.tally
        self._tally.clear()
        return total
