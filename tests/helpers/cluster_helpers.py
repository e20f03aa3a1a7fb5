"""A small walker run, and ways to look into it."""

from copy import deepcopy
from pathlib import Path

import numpy as np

from maskteach.lesson.loading import edit_lesson
from maskteach.runs.config import Config
from maskteach.training.trainer import Observer

LESSON = Path(__file__).parent.parent / "data" / "plain-walker.yaml"
DECISIONS = 16
ROLLOUT = 4 * DECISIONS


def small_config(**changes):
    """Each decision is one physics step, so a rollout has exactly ROLLOUT of them."""
    return Config(env="maskteach/Walker-v0").changed(
        {
            "env_kwargs": {"frame_skip": 1, "max_episode_steps": 12},
            "lesson": str(LESSON),
            "envs": 4,
            "steps": 4 * ROLLOUT,
            "ppo": {"n_steps": DECISIONS, "batch_size": 32, "n_epochs": 2},
            "validation": {"episodes": 1},
        }
        | changes
    )


def pinned(lesson):
    """The lesson with one command for each joint, so that an edit shows in every mask."""
    commands = {name: [0, 0] for name in ("swinging_hip", "swinging_knee", "planted_hip", "planted_knee")}
    for phase in lesson.phases:
        lesson = edit_lesson(lesson, ("phases", phase, "commands"), commands)
        lesson = edit_lesson(lesson, ("phases", phase, "angles"), {})
    return lesson


def joint_choices(rollout):
    """The most commands that any of a batch's masks allowed, over the four joints."""
    return np.unpackbits(rollout.masks, axis=-1)[..., 3:].sum(axis=-1).max()


class AfterUpdate(Observer):
    """Calls `actions[n](trainer)` after update n."""

    def __init__(self, actions):
        self.actions = actions

    def on_step(self, trainer):
        self.actions.pop(trainer.learner.updates, lambda _: None)(trainer)


def recorded(pool):
    """A list that gets each order given to the pool, with its batches."""
    record, collect = [], pool.collect

    def recording(config, spans, request):
        rollouts = collect(config, spans, request)
        record.append(deepcopy((request, rollouts)))
        return rollouts

    pool.collect = recording
    return record


def assert_same_batch(rollout, other):
    np.testing.assert_equal(vars(rollout) | {"seconds": 0}, vars(other) | {"seconds": 0})
