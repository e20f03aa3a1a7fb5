"""`onboard: true`, which keeps the actor and the lesson's decisions to what a real body can sense."""

from typing import Any

from gymnasium import spaces

from maskteach.envs.protocols import EnvMetadata
from maskteach.lesson.schema import Lesson
from maskteach.lesson.sensing import check_sensed
from maskteach.runs.config import Config
from maskteach.teaching import OFF_PATH, Teaching, View


def check_onboard(config: Config, lesson: Teaching, metadata: EnvMetadata) -> None:
    needs = {
        'an env that says what can be sensed, in metadata["sensed"], as maskteach/Robot-v0 does': "sensed"
        in metadata,
        "an actor apart from its critic: use ppo, with the taught policy": (
            config.learner,
            config.policy.kind,
        )
        == ("ppo", "taught"),
        "a lesson file, since there is no telling what a Python teacher reads": isinstance(
            lesson, Lesson | None
        )
        and not config.teachers,
        "the env's own observation: remove the wrappers": not config.wrappers,
    }
    for need, is_met in needs.items() if config.onboard else ():
        if not is_met:
            raise config.error(("onboard",), f"it needs {need}")
    if config.onboard and isinstance(lesson, Lesson):
        check_sensed(lesson, config.show, metadata["sensed"])


def unsensed_inputs(view: View, space: spaces.Space[Any], sensed: int) -> list[int]:
    """The policy's inputs that hold more than the first `sensed` entries of an observation, now or in its history.

    Distances from a path are among them, so an onboard actor follows one by the clock and by what it senses.
    """
    width, end = spaces.flatdim(space), spaces.flatdim(view.space)
    starts = [0, *range(end - len(view.history) * width, end, width)]
    misses = [width + at for at, name in enumerate(view.names) if name.startswith(OFF_PATH)]
    return [start + entry for start in starts for entry in range(sensed, width)] + misses


def hide_from_actor(policy: Any, columns: list[int]) -> None:
    """The actor's weights for these values of the observation are 0, and stay so."""
    first = next(iter(policy.mlp_extractor.policy_net), policy.action_net)
    policy.optimizer.hold_at_zero(first.weight, columns)
