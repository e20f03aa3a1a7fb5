"""Python teachers of which some part could fail to run, or read a stale copy."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from teaching_envs import HALVES_PAIRS, OWN_PAIRS, Clock, not_the_step, pairs, small_model
from transitions import Machine
from transitions.extensions import HierarchicalMachine

from maskteach import LessonError, check_teacher, teach
from maskteach.callbacks import ActionMaskCallback

EARLY, LATE = [1, 1, 0, 0], [0, 0, 1, 1]


class Guarded:
    def __init__(self, turn=3):
        self.seen = []
        self.note = self.seen.append
        machine = Machine(self, states=["early", "late"], initial="early", ignore_invalid_triggers=True)
        machine.add_transition(
            "tick",
            "early",
            "late",
            conditions=[lambda: len(self.seen) >= turn, lambda me=self: bool(me.seen)],
        )

    def observe(self, action, obs, info):
        self.note(obs)
        self.tick()

    def action_mask(self, obs, info):
        return EARLY if self.is_early() else LATE


class Called:
    def __call__(self, obs, info):
        return EARLY if info["time"] < 3 else LATE


def played(teacher, envs=None):
    """The envs start out of step with each other, so that one cannot stand in for another."""
    envs = envs or [Clock(), Clock()]
    check_teacher(teacher, envs[0])
    envs[0].log.clear()
    cut = gym.wrappers.TimeLimit(envs[1], 5)
    small_model(DummyVecEnv([lambda: envs[0], lambda: cut])).learn(256, ActionMaskCallback(teacher))
    return pairs(env.log for env in envs)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "teacher", [Guarded(), Guarded().action_mask, partial(Guarded, 3), lambda: Guarded(), Called]
)
def test_every_part_runs_on_its_own_copy(teacher):
    assert played(teacher) == HALVES_PAIRS


class Clerk:
    def __init__(self, env):
        self.env = env

    def action_mask(self, obs, info):
        return not_the_step(self.env.time)


class Reader:
    def __init__(self, log):
        self.log = log

    def action_mask(self, obs, info):
        return not_the_step(self.log[-1][0] + 1 if info["time"] else 0)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "make",
    [
        Clerk,
        lambda env: Clerk,
        lambda env: Reader(env.log),
        lambda env: lambda obs, info: not_the_step(env.time),
        lambda env: lambda each: not_the_step(each.time),
    ],
    ids=["holds the env", "takes the env", "holds its state", "captures it", "mask_fn"],
)
def test_a_teacher_reads_the_env_that_it_teaches(make):
    envs = [Clock(), Clock()]
    assert played(make(envs[0]), envs) == OWN_PAIRS


def test_an_env_that_cannot_be_read_is_spoken_of():
    with pytest.raises(LessonError, match="holds an env that does not move"):
        teach(Clock(), Clerk(Clock()))
    workers = SubprocVecEnv([Clock], "fork")
    with pytest.raises(LessonError, match="in the function that makes each env"):
        teach(workers, lambda env: EARLY)
    workers.close()


class Banning:
    def __init__(self):
        self.lowest, self.banned = 0, set()

    def reset(self, obs, info):
        pass

    def action_mask(self, obs, info):
        return [choice >= self.lowest and choice not in self.banned for choice in range(4)]


def test_a_change_to_the_original_reaches_the_copies_at_the_next_step():
    env = teach(Clock(), original := Banning())
    env.reset(), env.step(0)
    original.lowest = 1
    assert env.action_masks().tolist() == [False, True, True, True]
    env.step(1)
    original.banned.add(3)
    assert env.action_masks().tolist() == [False, True, True, False]


class Global:
    def action_mask(self, obs, info):
        return GLOBAL.mask


GLOBAL = Global()


def with_method(name, method):
    return type("Teacher", (), {"action_mask": lambda self, obs, info: EARLY, name: method})


async def waiting(self, action, obs, info):
    pass


def yielding(self, action, obs, info):
    yield


@pytest.mark.filterwarnings("ignore:.*is never called")
@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (GLOBAL, "reads itself through a global name"),
        (with_method("observe", waiting), "would never run"),
        (with_method("observe", yielding), "would never run"),
        (with_method("on_step", lambda self, action, obs, info: None), "never called.*name it observe"),
        (with_method("obsreve", lambda self, action, obs, info: None), "never called.*name it observe"),
        (with_method("on_reset", lambda self, obs, info: None), "never called.*name it reset"),
        (with_method("bonus", lambda self, obs, info: 1), "only masks"),
    ],
)
def test_the_check_finds_a_part_that_would_not_run(teacher, message):
    with pytest.raises(LessonError, match=message):
        check_teacher(teacher, Clock())


def test_an_idle_method_is_refused_in_training_too_unless_it_takes_no_step():
    teach(Clock(), with_method("update", lambda self, progress: None))
    with pytest.raises(LessonError, match=r"update\(\) is never called"):
        teach(Clock(), with_method("update", lambda self, obs: None))


def test_parallel_states_make_one_phase():
    class Robot:
        def __init__(self):
            parts = [{"name": name, "children": ["idle"], "initial": "idle"} for name in ("arm", "base")]
            HierarchicalMachine(self, states=[{"name": "on", "parallel": parts}], initial="on")

        def action_mask(self, obs, info):
            return np.ones(4, bool)

    env = teach(Clock(), Robot)
    env.reset()
    assert env.teacher.phase == "on_arm_idle+on_base_idle"


def test_a_trigger_named_reset_does_not_keep_an_old_episode_alive():
    class Resetting(Guarded):
        def __init__(self):
            super().__init__()
            Machine(self, states=["early", "late"], initial="early").add_transition("reset", "late", "early")

    assert played(Resetting) == HALVES_PAIRS
