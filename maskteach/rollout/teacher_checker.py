"""A check that users run on their own teachers."""

from copy import deepcopy
from typing import Any

from maskteach.envs.actions import bounded_actions
from maskteach.envs.protocols import decision_seconds
from maskteach.errors import LessonError, MaskError
from maskteach.masks.forms import BOUNDS
from maskteach.masks.survey import Env
from maskteach.rollout.play import Player
from maskteach.teaching import LessonLike, Options, Teacher, split


def check_teacher(
    teacher: LessonLike, env: Env, *, episodes: int = 3, steps: int = 200, seed: int = 0
) -> None:
    """Plays short random episodes, and raises MaskError or LessonError if a teacher breaks its contract.

    Its masks must be well formed and never empty, and no method may wait in vain to be called. The same episode must give the same masks again:
    no state may outlast a reset, or be shared between the copies that teach different envs.

    Args:
        teacher: A Python teacher, or a lesson by name, path or object.
        env: An untaught env to play in.
        episodes: How many episodes to play.
        steps: The most decisions in each.
        seed: Episode i uses this seed plus i.

    >>> import gymnasium as gym
    >>> check_teacher(lambda obs, info: [obs[2] < 0.1, obs[2] > -0.1], gym.make("CartPole-v1"))
    """
    lesson, others = split(teacher)
    player = Player([env], lesson, Options(python_teachers=others))
    [slot] = player.slots
    for message in (message for each in player.batch.python_copies(0) for message in each.idle):
        raise LessonError(message)
    act = player.random_actor(seed)
    records = []
    for index in range(episodes):
        player.start(slot, seed + index)
        record: list[Any] = []
        while not slot.episode.ending and len(record) < steps:
            info = {key: value for key, value in slot.episode.info.items() if key != BOUNDS}
            seen = deepcopy(slot.obs), deepcopy(info), _said(slot.teacher)
            player.advance([slot], act)
            record.append((*seen, slot.choices))
        records.append(record)
    if player.batch.reads_env:  # the records lack what it read
        return

    alone, *together = (
        Teacher(
            [lesson, *others], bounded_actions(env), training=False, decision_seconds=decision_seconds(env)
        )
        for _ in range(episodes + 1)
    )
    for record in reversed(records):
        for index in range(len(record)):
            _replay(alone, record, index, "keeps state from one episode to the next, or is random; reset it")
    for index in range(max(map(len, records))):
        for copy, record in zip(together, records, strict=True):
            if index < len(record):
                _replay(
                    copy, record, index, "shares state between envs; keep it on the object, not in a global"
                )


def _said(teacher: Teacher) -> list[list[int]]:
    """The masks that its Python teachers give now."""
    teacher.batch.masks([teacher.row])
    return [each.allowed for each in teacher.batch.python_copies(teacher.row)]


def _replay(teacher: Teacher, record: list[Any], index: int, fault: str) -> None:
    obs, info, said, _ = record[index]
    if index:
        teacher.step(record[index - 1][-1], obs, info)
    else:
        teacher.reset(obs, info)
    if _said(teacher) != said:
        raise MaskError(f"the same episode gave another mask at step {index}: the teacher {fault}")
