"""Playing whole episodes under a lesson, many at a time, always with masks."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from maskteach.bodies.footfalls import Footfalls
from maskteach.envs.batches import row, stack
from maskteach.envs.protocols import metadata_of
from maskteach.envs.seeding import Seeder, shared_draws_from
from maskteach.envs.stepping import Stepper
from maskteach.errors import RunError
from maskteach.masks.finite import not_finite
from maskteach.masks.layout import Array, bits_of
from maskteach.masks.survey import Env
from maskteach.rollout.adherence import Adherence, angle_figures, range_figures
from maskteach.rollout.moves import Attempt, move_figures
from maskteach.teaching import (
    FINISHED,
    Allowed,
    Options,
    Purpose,
    Rows,
    Tally,
    Teacher,
    Teachers,
    Teaching,
    declared,
)

MAX_DECISIONS = 100_000
SUCCESS = {"is_success", "success"}
"""The keys under which an episode's last info may say that it succeeded. A body is judged by its falls or moves."""


class RecurrentObs(NamedTuple):
    """Observations for a recurrent policy, with the teachers that hold its state in each episode."""

    obs: Any
    teachers: Sequence[Teacher]

    def states(self, blank: Sequence[Array]) -> tuple[Array, ...]:
        """The parts of the state, each with the batch as its second axis."""
        each = [
            teacher.batch.policy_states[teacher.row].get(teacher.decisions, blank)
            for teacher in self.teachers
        ]
        return tuple(np.concatenate(parts, 1) for parts in zip(*each, strict=True))

    def keep(self, before: Sequence[Array], after: Sequence[Array]) -> None:
        """A state is kept under the number of decisions before it, so that asking twice changes nothing."""
        for index, teacher in enumerate(self.teachers):
            teacher.batch.policy_states[teacher.row] = {
                teacher.decisions + later: [part[:, [index]] for part in state]
                for later, state in enumerate((before, after))
            }


Observations: TypeAlias = Array | dict[str, Array] | RecurrentObs
"""A batch of them, as the policy sees them."""
Masks: TypeAlias = Array | Allowed
"""A row of flags for each; for continuous actions, the intervals."""
Actor: TypeAlias = Callable[[Observations, Masks], ArrayLike]
"""Gives a batch of choices."""


def for_actor(batch: Teachers, rows: Rows, obs: Any, remembers: bool) -> tuple[Observations, Masks]:
    """What an actor takes for these rows, given their envs' latest observations."""
    seen, limits = (
        batch.observe(rows, obs),
        batch.allowed(rows) if batch.options.continuous else batch.masks(rows),
    )
    return RecurrentObs(seen, [Teacher.of(batch, at) for at in rows]) if remembers else seen, limits


def repeated(obs: Observations, masks: Masks, count: int) -> tuple[Observations, Masks]:
    """What an actor takes for one env, so many times over."""
    seen = stack([row(obs.obs if isinstance(obs, RecurrentObs) else obs, 0)] * count)
    limits = masks.repeated(count) if isinstance(masks, Allowed) else masks.repeat(count, 0)
    return RecurrentObs(seen, [*obs.teachers] * count) if isinstance(obs, RecurrentObs) else seen, limits


def kept_to_masks(batch: Teachers, rows: Rows, choices: Array) -> Array:
    """Under `on_forbidden="replace"`, the nearest allowed choices."""
    replaces = batch.options.on_forbidden == "replace" and not batch.options.continuous
    return batch.nearest(rows, choices) if replaces else choices


@dataclass
class Episode:
    seed: int
    total: float = 0.0
    """The reward that the lesson states, or else the env's own, summed."""
    env_total: float | None = None
    """The env's own, where the lesson states another."""
    misses: dict[str, float] = field(default_factory=partial(defaultdict, float))
    """For each order, by how much its decisions missed it, summed."""
    steps: int = 0
    """Physics steps."""
    decisions: int = 0
    ending: str = ""
    """"terminated", "truncated", "lesson" or "cut"; empty while it runs."""
    info: dict[str, Any] = field(default_factory=dict)
    adherence: Adherence = field(default_factory=Adherence, compare=False)
    violations: int = 0
    agents: float = 1.0
    """In a team's game, how many chose at a decision, on average."""
    phase: str = ""
    """That of its latest decision."""
    footfalls: Footfalls = field(default_factory=Footfalls)
    attempt: Attempt | None = field(default=None, compare=False)
    """Under a lesson with a path."""

    @property
    def cause(self) -> str:
        """Its ending, or "fell"."""
        return "fell" if self.info.get("fell") else self.ending

    @property
    def has_succeeded(self) -> bool:
        return any(self.info.get(key) for key in SUCCESS)

    def cut_at(self, limit: int | None) -> None:
        """Ends it if it has had so many decisions. With no limit, one that never ends is an error."""
        if not self.ending and self.decisions >= (limit or MAX_DECISIONS):
            if limit is None:
                raise RunError(f"an episode ran for {MAX_DECISIONS:,} decisions; give the env a time limit")
            self.end("cut")

    def end(self, ending: str) -> None:
        """The verdict on a move takes the place of the env's."""
        self.ending = ending
        if self.attempt:
            self.attempt.end(bool(self.info.get("fell")))
            if self.attempt.is_clean is not None:
                self.info = self.info | {"is_success": self.attempt.is_clean}

    def error(self, fault: str) -> RunError:
        return RunError(f"{fault} after {self.decisions} decision(s) of the episode with seed {self.seed}")


@dataclass
class EnvSlot:
    """One env with its teacher and the episode that they are in."""

    env: Env
    teacher: Teacher
    episode: Episode
    obs: Any = None
    choices: Sequence[int] = ()
    """What the policy chose at the latest step."""
    action: Any = None
    """What the env got for that."""
    reward: float = 0.0


class Player:
    """Steps envs together. `training` lets the lesson end episodes, which scoring does not."""

    remembers = False
    """Whether its actors have a state, and so get their observations as `RecurrentObs`."""
    choose_again: Actor | None = None
    """For an agent whose choice another has claimed. With None, claims are not kept."""

    def __init__(
        self, envs: Sequence[Env], lesson: Teaching, options: Options, training: bool = False
    ) -> None:
        self.batch = Teachers.of_envs(envs, lesson, options, Purpose(training))
        self.slots = [EnvSlot(env, Teacher.of(self.batch, at), Episode(0)) for at, env in enumerate(envs)]
        self.seeder = Seeder()
        self._stepper = Stepper(envs)
        self._feet = metadata_of(envs[0]).get("contacts", ())

    def start(self, slot: EnvSlot, seed: int) -> None:
        self.begin(slot, seed, *self.seeder.start(slot.env, seed))

    def begin(self, slot: EnvSlot, seed: int, obs: Any, info: dict[str, Any]) -> None:
        slot.obs, slot.episode = obs, Episode(seed, info=info)
        self.batch.orders[slot.teacher.row].seed(seed)
        slot.teacher.reset(obs, info)
        if self.batch.moves:
            slot.episode.attempt = Attempt(self.batch.moves)
            slot.episode.attempt.see(slot.teacher)

    def inputs(self, slots: Sequence[EnvSlot]) -> tuple[Observations, Masks]:
        """What an actor takes for these slots."""
        obs = stack([slot.obs for slot in slots])
        if fault := not_finite(obs, "obs", is_batch=True):
            raise slots[fault[0]].episode.error(fault[1])
        return for_actor(self.batch, [slot.teacher.row for slot in slots], obs, self.remembers)

    def _settled(self, slots: Sequence[EnvSlot], seen: Any, choices: Array) -> Array:
        """The choices, once the agents of a team have kept their claims."""
        return choices

    def advance(self, slots: Sequence[EnvSlot], act: Actor, ranges: bool = True) -> None:
        """One decision in each slot. `ranges` also reads how they keep to their ranges."""
        batch, rows = self.batch, [slot.teacher.row for slot in slots]
        seen, limits = self.inputs(slots)
        choices = kept_to_masks(
            batch, rows, self._settled(slots, seen, batch.as_choices(act(seen, limits), len(slots)))
        )
        for slot, action in zip(slots, choices.tolist(), strict=True):
            slot.choices, slot.episode.phase = action, slot.teacher.phase
            if ranges:
                slot.episode.adherence.add(slot.teacher.readings(action))
        for refused in () if batch.is_strict else batch.choose(rows, choices):
            slots[rows.index(refused)].episode.violations += 1
        actions = batch.to_env(rows, choices)
        results = self._stepper.step_each(actions, np.array(rows))
        for slot, action in zip(slots, actions, strict=True):
            slot.action = action
        observations, rewards, terminations, truncations, infos = zip(*results, strict=True)
        for slot, reward in zip(slots, rewards, strict=True):
            if not math.isfinite(reward):
                raise slot.episode.error(f"the reward is {float(reward)}")
        dones = np.logical_or(terminations, truncations)
        outcome, is_stated = (
            batch.step(rows, observations, rewards, dones, infos),
            declared(batch.lesson).states_reward,
        )
        for name, misses in batch.misses(rows).items() if is_stated else ():
            for slot, miss in zip(slots, misses.tolist(), strict=True):
                slot.episode.misses[name] += miss
        for slot, result, earned, ends in zip(
            slots, results, outcome.earned.tolist(), outcome.ends.tolist(), strict=True
        ):
            slot.obs, reward, terminated, truncated, info = result
            episode, slot.reward = slot.episode, earned
            if is_stated:
                episode.env_total = (episode.env_total or 0.0) + float(reward)
            episode.total += slot.reward
            episode.steps += info.get("physics_steps", 1)
            episode.decisions += 1
            episode.info = info
            if self._feet:
                episode.footfalls[tuple(bool(info.get(foot)) for foot in self._feet)] += 1
            if episode.attempt:
                episode.attempt.see(slot.teacher)
            if terminated or truncated or ends:
                is_late = truncated or ends == FINISHED
                episode.end("terminated" if terminated else "truncated" if is_late else "lesson")
                if "episode" in info:  # recorded beneath any wrapper that reshapes rewards
                    setattr(episode, "env_total" if is_stated else "total", float(info["episode"]["r"]))

    def play(
        self,
        seeds: Sequence[int],
        act: Actor,
        watch: Callable[[EnvSlot], None] | None = None,
        limit: int | None = None,
        ranges: bool = True,
    ) -> list[Episode]:
        """One episode for each seed. `watch` sees each slot after its reset and after each step."""
        with shared_draws_from(seeds[0] if seeds else 0):
            return self._play_together(seeds, act, watch, limit, ranges)

    def _play_together(
        self,
        seeds: Sequence[int],
        act: Actor,
        watch: Callable[[EnvSlot], None] | None,
        limit: int | None,
        ranges: bool,
    ) -> list[Episode]:
        episodes: list[Episode] = []
        busy: list[EnvSlot] = []
        free = list(self.slots)
        while True:
            due = seeds[len(episodes) : len(episodes) + len(free)]
            starts = self.seeder.start_all([slot.env for slot in free[: len(due)]], due) if due else []
            for slot, seed, start in zip(free, due, starts, strict=False):
                self.begin(slot, seed, *start)
                episodes.append(slot.episode)
                busy.append(slot)
                if watch is not None:
                    watch(slot)
            if not busy:
                return episodes
            self.advance(busy, act, ranges)
            for slot in busy:
                slot.episode.cut_at(limit)
                if watch is not None:
                    watch(slot)
            free = [slot for slot in busy if slot.episode.ending]
            busy = [slot for slot in busy if not slot.episode.ending]

    def random_actor(self, seed: int) -> Actor:
        """An actor that draws uniformly from what is allowed."""
        rng = np.random.default_rng(seed)

        def act(obs: Observations, masks: Masks) -> ArrayLike:
            if isinstance(masks, Allowed):
                return masks.choices(rng.uniform(-1, 1, (len(masks.ends), len(masks.driven))))
            return [self.batch.layout.sample(bits_of(mask), rng) for mask in masks]

        return act

    def take_tally(self) -> Tally:
        return self.batch.take_tally()


def summarize(episodes: Sequence[Episode], env: Env) -> dict[str, Any]:
    """Scores, with the metrics that the env names in `metadata["episode_metrics"]`."""
    returns = [episode.total for episode in episodes]
    ranges = range_figures(episode.adherence for episode in episodes)
    summary: dict[str, Any] = {
        "episodes": len(episodes),
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "mean_steps": float(np.mean([episode.steps for episode in episodes])),
        **move_figures(episode.attempt for episode in episodes),
        **angle_figures(ranges),
        "mask_violations": sum(episode.violations for episode in episodes),
    }
    verdicts = [episode.info[key] for episode in episodes for key in SUCCESS & episode.info.keys()]
    if verdicts and not ("moves_clean" in summary or metadata_of(env).get("contacts")):
        summary["successes"] = sum(each.has_succeeded for each in episodes)
    if own := [episode.env_total for episode in episodes if episode.env_total is not None]:
        decisions = sum(episode.decisions for episode in episodes)
        summary["env_return"] = float(np.mean(own))
        for name in episodes[0].misses:
            summary[f"{name}_miss"] = sum(episode.misses[name] for episode in episodes) / decisions
    for name, how in metadata_of(env).get("episode_metrics", {}).items():
        for episode in episodes:
            if fault := not_finite(episode.info[name], f"info[{name!r}]"):
                raise episode.error(fault[1])
        total = np.sum([episode.info[name] for episode in episodes]).item()
        summary[name] = total / len(episodes) if how == "mean" else total
    return summary | {"returns": returns, "ranges": ranges}
