"""A check that users run on their own teachers."""

from copy import deepcopy
from typing import Any

from maskteach.envs.actions import bounded_actions
from maskteach.envs.protocols import decision_seconds
from maskteach.errors import LessonError, MaskError
from maskteach.masks.survey import Env
from maskteach.rollout.play import Player
from maskteach.teaching.batch import Options
from maskteach.teaching.python_masker import PythonMasker
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import LessonLike, split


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
    lesson, beside = split(teacher)
    player = Player([env], lesson, Options(beside=beside))
    [slot] = player.slots
    for masker in (slot.teacher.masker, *slot.teacher.beside):
        if isinstance(masker, PythonMasker) and masker.idle:
            raise LessonError(masker.idle[0])
    act = player.random_actor(seed)
    records = []
    for index in range(episodes):
        player.start(slot, seed + index)
        record: list[Any] = []
        while not slot.episode.ending and len(record) < steps:
            own = slot.teacher.own_mask.read(slot.obs, slot.episode.info)
            seen = deepcopy(slot.obs), deepcopy(slot.episode.info), own, slot.teacher.hand_out()
            player.advance([slot], act)
            record.append((*seen, slot.choices))
        records.append(record)
    if slot.teacher.reads_env:  # the records lack what it read
        return

    alone, *together = (
        Teacher(
            [lesson, *beside], bounded_actions(env), training=False, decision_seconds=decision_seconds(env)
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


def _replay(teacher: Teacher, record: list[Any], index: int, fault: str) -> None:
    obs, info, own, bits, _ = record[index]
    if index:
        teacher.step(record[index - 1][-1], obs, info)
    else:
        teacher.reset(obs, info)
    teacher.restrict(own)
    if teacher.bits() != bits:
        raise MaskError(f"the same episode gave another mask at step {index}: the teacher {fault}")
