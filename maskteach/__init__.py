"""Teach a reinforcement learner by saying what is allowed when.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import maskteach.robots  # noqa: F401 (registers its env)
from maskteach.errors import LessonError, MaskError, RunError

if TYPE_CHECKING:
    from maskteach.evaluation.tuning import tune
    from maskteach.export.loading import load
    from maskteach.learners.dqn import MaskableDQN
    from maskteach.learners.recurrent import MaskableRecurrentPPO
    from maskteach.lesson.loading import load_lesson, save_lesson
    from maskteach.lesson.schema import Lesson
    from maskteach.policy.policy import TaughtPolicy
    from maskteach.rollout.teacher_checker import check_teacher
    from maskteach.runs.agent import Agent
    from maskteach.runs.game_vec_env import pettingzoo_vec_env
    from maskteach.teaching import Teacher
    from maskteach.teaching.wrappers.teach import teach

__all__ = [
    "Agent",
    "Lesson",
    "LessonError",
    "MaskError",
    "MaskableDQN",
    "MaskableRecurrentPPO",
    "RunError",
    "TaughtPolicy",
    "Teacher",
    "check_teacher",
    "load",
    "load_lesson",
    "pettingzoo_vec_env",
    "save_lesson",
    "teach",
    "tune",
]

_HOMES = {
    "Agent": "runs.agent",
    "Lesson": "lesson.schema",
    "MaskableDQN": "learners.dqn",
    "MaskableRecurrentPPO": "learners.recurrent",
    "TaughtPolicy": "policy.policy",
    "Teacher": "teaching.teacher",
    "check_teacher": "rollout.teacher_checker",
    "load": "export.loading",
    "load_lesson": "lesson.loading",
    "pettingzoo_vec_env": "runs.game_vec_env",
    "save_lesson": "lesson.loading",
    "teach": "teaching.wrappers.teach",
    "tune": "evaluation.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'maskteach' has no attribute {name!r}")
    return getattr(import_module(f"maskteach.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
