"""For random spaces and lessons, no action that reaches the env is forbidden.

The reference below reads the lesson's data and the env's log, and shares no code with the teacher.
"""

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv
from teaching_envs import LENGTH, Clock, small_model

from maskteach import TaughtPolicy, teach
from maskteach.callbacks import ActionMaskCallback
from maskteach.lesson.loading import lesson_from_data

BINS = 5


def random_space(rng):
    """A space, and the values that each of its dimensions can take."""
    shape = [(1,), (2,), (3,), (2, 2)][rng.integers(4)]
    count, kind = int(np.prod(shape)), rng.integers(4)
    sizes, starts = rng.integers(1, 9, count), rng.integers(-3, 4, count) * rng.integers(2)
    values = [list(range(start, start + size)) for start, size in zip(starts, sizes, strict=True)]
    if kind == 0:
        return spaces.Discrete(sizes[0], start=starts[0]), values[:1]
    if kind == 1:
        return spaces.MultiDiscrete(sizes.reshape(shape), start=starts.reshape(shape)), values
    if kind == 2:
        return spaces.MultiBinary(count if len(shape) == 1 else shape), [[0, 1]] * count
    return spaces.Box(0, BINS - 1, shape), [list(range(BINS))] * count


class Case:
    """Every rule and mask lets one chosen value of each dimension through, so none is ever empty."""

    def __init__(self, seed, dependent):
        self.rng = rng = np.random.default_rng(seed)
        self.space, self.values = random_space(rng)
        self.safe = [rng.choice(values) for values in self.values]
        self.own = [[self.subset(d) for d in range(len(self.values))] for _ in range(LENGTH + 1)]
        self.via = [None, "method", "info"][rng.integers(3)]
        self.parents = [rng.integers(d) if d and dependent else None for d in range(len(self.values))]
        self.spans = rng.integers(1, 4, rng.integers(1, 4)).tolist()
        self.rules = [[self.rule() for _ in range(rng.integers(1, 4))] for _ in self.spans]

    def subset(self, dimension):
        return [v for v in self.values[dimension] if v == self.safe[dimension] or self.rng.random() < 0.6]

    def rule(self):
        dimension = int(self.rng.integers(len(self.values)))
        parent = self.parents[dimension] if self.rng.random() < 0.7 else None
        given = None if parent is None else (parent, self.subset(parent))
        return dimension, self.subset(dimension), int(self.rng.integers(-2, LENGTH)), given

    def written(self, dimension, allowed, since, given):
        others = [value for value in self.values[dimension] if value not in allowed]
        kind, listed = ("allow", allowed) if self.rng.integers(2) else ("forbid", others)
        rule = {"when": f"obs[0] - 100 >= {since}", kind: {f"a{dimension}": listed}}
        return rule | ({"given": {f"a{given[0]}": given[1]}} if given else {})

    def lesson(self):
        phases = {
            f"p{index}": {
                "rules": [self.written(*rule) for rule in rules],
                "next": {f"p{(index + 1) % len(self.spans)}": {"must": f"steps >= {span}"}},
            }
            for index, (span, rules) in enumerate(zip(self.spans, self.rules, strict=True))
        }
        return lesson_from_data({"actions": [f"a{d}" for d in range(len(self.values))], "phases": phases})

    def env(self):
        def mask(time):
            return [
                [v in own for v in values] for values, own in zip(self.values, self.own[time], strict=True)
            ]

        return Clock(self.space, mask if self.via else None, self.via)

    def allows(self, time, action):
        phases = [phase for phase, span in enumerate(self.spans) for _ in range(span)]
        if self.via and any(value not in own for value, own in zip(action, self.own[time], strict=True)):
            return False
        return all(
            action[dimension] in allowed
            for dimension, allowed, since, given in self.rules[phases[time % len(phases)]]
            if time >= since and (given is None or action[given[0]] in given[1])
        )


@pytest.mark.parametrize("seed", range(36))
def test_no_sampled_action_is_forbidden(seed):
    is_taught = seed % 3 > 0
    case = Case(seed, dependent=seed % 3 == 2)
    env = teach(DummyVecEnv([case.env] * 4), case.lesson(), bins=BINS)
    model = small_model(env, TaughtPolicy if is_taught else "MlpPolicy", n_steps=16, seed=seed)
    if seed % 2:  # strong preferences must not get past a mask either
        model.policy.action_net.bias.data.normal_(0, 30)
    model.learn(128, ActionMaskCallback())
    steps = [(time, np.ravel(action).tolist()) for log in env.get_attr("log") for time, action in log]
    assert len(steps) == 128
    assert [step for step in steps if not case.allows(*step)] == []


@pytest.mark.parametrize("seed", range(100, 140))
def test_the_mask_allows_all_that_the_lesson_does(seed):
    case = Case(seed, dependent=True)
    env = teach(case.env(), case.lesson(), bins=BINS)
    env.reset()
    for time in range(LENGTH):
        for _ in range(30):
            choices = [int(case.rng.integers(len(values))) for values in case.values]
            action = [values[choice] for values, choice in zip(case.values, choices, strict=True)]
            assert env.teacher.explain(choices).endswith("is allowed") == case.allows(time, action)
        env.step([values.index(safe) for values, safe in zip(case.values, case.safe, strict=True)])
