"""Playing whole episodes under a lesson, many at a time, always with masks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maskteach.envs.stepping import stepper
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.masks.own import Env, OwnMask
from maskteach.teaching.adherence import Adherence, angle_figures, range_figures
from maskteach.teaching.group import Group, Options
from maskteach.teaching.script import Tally
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.view import stack

MAX_DECISIONS = 100_000

Actor = Callable[[Any, Array], Any]
"""From a batch of observations as the policy sees them, and their masks, to a batch of actions."""


@dataclass
class Episode:
    seed: int
    total: float = 0.0
    """The env's own reward, summed."""
    steps: int = 0
    """Physics steps."""
    decisions: int = 0
    ending: str = ""
    """"terminated", "truncated", "lesson" or "cut"; empty while it runs."""
    info: dict[str, Any] = field(default_factory=dict)
    adherence: Adherence = field(default_factory=Adherence, compare=False)
    violations: int = 0


@dataclass
class Seat:
    """One env with its teacher and the episode that they are in."""

    env: Env
    teacher: Teacher
    own: OwnMask
    episode: Episode
    obs: Any = None
    choices: Sequence[int] = ()
    """What the policy chose at the latest step."""
    reward: float = 0.0


class Player:
    """Steps envs together. `training` lets the lesson end episodes, which scoring does not."""

    def __init__(self, envs: Sequence[Env], lesson: Any, options: Options, training: bool = False) -> None:
        spaces = envs[0].observation_space, envs[0].action_space
        self.group = Group(lesson, *spaces, len(envs), options, training)
        self.group.gives_tables = True
        self.seats = [
            Seat(env, teacher, OwnMask(self.group.codec.env_sizes, env), Episode(0))
            for env, teacher in zip(envs, self.group.teachers, strict=True)
        ]
        self._step = stepper(envs[0])

    def start(self, seat: Seat, seed: int) -> None:
        seat.obs, info = seat.env.reset(seed=seed)
        seat.episode = Episode(seed, info=info)
        seat.teacher.reset(seat.obs, info)
        seat.teacher.restrict(seat.own.read(seat.obs, info))

    def inputs(self, seats: Sequence[Seat]) -> tuple[Any, Array]:
        """What an actor takes for these seats."""
        teachers = [seat.teacher for seat in seats]
        return self.group.view.batch(stack([seat.obs for seat in seats]), teachers), self.group.masks(
            teachers
        )

    def advance(self, seats: Sequence[Seat], act: Actor, ranges: bool = True) -> None:
        """One decision in each seat. `ranges` also reads how they keep to their ranges."""
        choices = self.group.choices(act(*self.inputs(seats)), len(seats))
        for seat, action in zip(seats, choices.tolist(), strict=True):
            seat.choices = action
            seat.episode.violations += not self.group.layout.allows(seat.teacher.bits(), action)
            if ranges:
                seat.episode.adherence.add(seat.teacher.script.ranges(action))
        actions = self.group.env_actions(choices, [seat.teacher for seat in seats])
        for seat, result in zip(seats, self._step([seat.env for seat in seats], actions), strict=True):
            seat.obs, reward, terminated, truncated, info = result
            _, ends = seat.teacher.step(seat.choices, seat.obs, info)
            episode, seat.reward = seat.episode, float(reward)
            episode.total += seat.reward
            episode.steps += info.get("physics_steps", 1)
            episode.decisions += 1
            episode.info = info
            if terminated or truncated or ends:
                episode.ending = "terminated" if terminated else "truncated" if truncated else "lesson"
                if "episode" in info:  # recorded beneath any wrapper that reshapes rewards
                    episode.total = float(info["episode"]["r"])
            else:
                seat.teacher.restrict(seat.own.read(seat.obs, info))

    def play(
        self,
        seeds: Sequence[int],
        act: Actor,
        watch: Callable[[Seat], None] | None = None,
        limit: int | None = None,
        ranges: bool = True,
    ) -> list[Episode]:
        """One episode for each seed. `watch` sees each seat after its reset and after each step."""
        waiting: Iterator[int] = iter(seeds)
        episodes: list[Episode] = []
        busy: list[Seat] = []
        free = list(self.seats)
        while True:
            for seat, seed in zip(free, waiting, strict=False):
                self.start(seat, seed)
                episodes.append(seat.episode)
                busy.append(seat)
                if watch is not None:
                    watch(seat)
            if not busy:
                return episodes
            self.advance(busy, act, ranges)
            for seat in busy:
                if not seat.episode.ending and seat.episode.decisions >= (limit or MAX_DECISIONS):
                    if limit is None:
                        raise RunError(
                            f"an episode ran for {MAX_DECISIONS:,} decisions; give the env a time limit"
                        )
                    seat.episode.ending = "cut"
                if watch is not None:
                    watch(seat)
            free = [seat for seat in busy if seat.episode.ending]
            busy = [seat for seat in busy if not seat.episode.ending]

    def random_actor(self, seed: int) -> Actor:
        """An actor that draws uniformly from what is allowed."""
        rng = np.random.default_rng(seed)

        def act(obs: Any, masks: Array) -> Any:
            packed = np.packbits(masks, axis=1, bitorder="little")
            return [
                self.group.layout.sample(int.from_bytes(mask.tobytes(), "little"), rng) for mask in packed
            ]

        return act

    def take_tally(self) -> Tally:
        return self.group.take_tally()


def summarize(episodes: Sequence[Episode], env: Env) -> dict[str, Any]:
    """Scores, with the metrics that the env names in `metadata["episode_metrics"]`."""
    returns = [episode.total for episode in episodes]
    ranges = range_figures(episode.adherence for episode in episodes)
    summary: dict[str, Any] = {
        "episodes": len(episodes),
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "mean_steps": float(np.mean([episode.steps for episode in episodes])),
        **angle_figures(ranges),
        "mask_violations": sum(episode.violations for episode in episodes),
    }
    for name, how in env.metadata.get("episode_metrics", {}).items():
        total = sum(episode.info[name] for episode in episodes)
        summary[name] = total / len(episodes) if how == "mean" else total
    return summary | {"returns": returns, "ranges": ranges}
