"""The teacher. Other packages use these names alone, and those of `wrappers` for envs and VecEnvs."""

from maskteach.teaching.claims import Chooser, claimed_dimension, keep_claims
from maskteach.teaching.continuous import Allowed
from maskteach.teaching.limits import EnvLink
from maskteach.teaching.options import EnvFacts, Options, Purpose, Setup
from maskteach.teaching.orders import Given
from maskteach.teaching.python_contract import is_mask_fn
from maskteach.teaching.replaying import Judge, LessonState, StateRecorder
from maskteach.teaching.rewards import RewardSize, is_auto, shaping
from maskteach.teaching.step.path import FINISHED
from maskteach.teaching.step.ranges import PULL
from maskteach.teaching.step.view import OFF_PATH, View, can_show, read_history
from maskteach.teaching.teacher import PathReading, RangeReading, Teacher
from maskteach.teaching.teachers import FINAL_MASK, Teachers
from maskteach.teaching.types import (
    STEPS,
    LessonLike,
    PythonTeacher,
    Rows,
    Tally,
    Teaching,
    as_lesson,
    declared,
    mark_of,
    marks_of,
    split,
    written,
)
from maskteach.teaching.whole import Decision

__all__ = [
    "FINAL_MASK",
    "FINISHED",
    "OFF_PATH",
    "PULL",
    "STEPS",
    "Allowed",
    "Chooser",
    "Decision",
    "EnvFacts",
    "EnvLink",
    "Given",
    "Judge",
    "LessonLike",
    "LessonState",
    "Options",
    "PathReading",
    "Purpose",
    "PythonTeacher",
    "RangeReading",
    "RewardSize",
    "Rows",
    "Setup",
    "StateRecorder",
    "Tally",
    "Teacher",
    "Teachers",
    "Teaching",
    "View",
    "as_lesson",
    "can_show",
    "claimed_dimension",
    "declared",
    "is_auto",
    "is_mask_fn",
    "keep_claims",
    "mark_of",
    "marks_of",
    "read_history",
    "shaping",
    "split",
    "written",
]
