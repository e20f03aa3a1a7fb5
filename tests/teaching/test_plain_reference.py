"""On random lessons, the teacher of many envs does what a plain teacher of one env does.

The plain one follows docs/lessons.md line by line. It lets Python work out the expressions, and shares no code
with the product.
"""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.vec_env import DummyVecEnv

from maskteach import load_lesson, teach

SIZES = {"gait": 3, "left_arm": 9, "right_arm": 9, "item": 6}
FUNCTIONS = {
    "abs": abs,
    "min": min,
    "max": max,
    "sum": sum,
    "sin": math.sin,
    "clip": lambda value, low, high: max(min(value, high), low),
    "sign": lambda value: (value > 0) - (value < 0),
}


class Dice(gym.Env):
    """Its observations are random, and its episodes end at random, so no two envs keep in step."""

    observation_space = spaces.Box(-9, 9, (8,), np.float64)
    action_space = spaces.MultiDiscrete(list(SIZES.values()))

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def look(self):
        self.obs = self.rng.integers(-8, 9, 8) / 4  # quarters, so that ties do come up
        self.info = {"speed": self.rng.normal(), "action_mask": self.rng.random(sum(SIZES.values())) < 0.9}
        self.info["action_mask"][[0, 1, 2, 7, 16, 21]] = True
        return self.obs, self.info

    def reset(self, *, seed=None, options=None):
        return self.look()

    def step(self, action):
        obs, info = self.look()
        self.latest = action, obs, self.rng.normal(), self.rng.random() < 0.04, info
        return obs, *self.latest[2:4], False, info


class Writer:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def number(self, names, depth=2):
        if not depth or self.rng.random() < 0.2:
            return self.pick(f"obs[{self.rng.integers(-2, 8)}]", str(self.rng.integers(1, 9) / 4), *names)
        a, b = (self.number(names, depth - 1) for _ in range(2))
        return self.pick(
            f"({a} {self.pick(*'+-*')} {b})",
            f"({a} {self.pick('/', '//', '%')} (abs({b}) + 0.5))",
            f"{self.pick('min', 'max')}({a}, {b})",
            f"{self.pick('abs', 'sign', '-')}({a})",
            f"clip({a}, -1, 1)",
            f"({a} if {self.condition(names, depth - 1)} else {b})",
            f"{self.pick('sum', 'min', 'max')}(obs[2:6])",
        )

    def condition(self, names, depth=2):
        if not depth or self.rng.random() < 0.6:
            sign = self.pick("<", "<=", ">", ">=", "!=")
            return f"{self.number(names, depth)} {sign} {self.number(names, 0)}"
        a, b = (self.condition(names, depth - 1) for _ in range(2))
        return self.pick(f"({a} and {b})", f"({a} or {b})", f"(not {a})")

    def rule(self, names):
        arm = self.pick("left_arm", "lead_arm", "other_arm")
        body = self.pick(
            {"commands": {arm: [f"-abs(sin({self.number(names)}))", f"abs({self.number(names)}) / 3"]}},
            {"only": {"item": f"obs[choice] <= {self.number(names)} or since(item) > 7"}},
            {"only": {"item": f"choice != last(item) and ({self.condition([*names, 'choice'])})"}},
            {"allow": {"item": self.rng.permutation(6)[:4].tolist()}},
            {"forbid": {arm: self.rng.permutation(9)[:3].tolist()}},
        )
        return body | ({"when": self.condition(names)} if self.rng.random() < 0.7 else {})

    def transition(self, names):
        way = {
            kind: f"steps >= 2 and {self.condition(names)}"
            for kind in self.pick(["may"], ["must"], ["may", "must"])
        }
        extras = {"swap_roles": True}, {"bonus": self.number(names)}, {}
        return way | self.pick(*extras)

    def lesson(self):
        sensed = ['info["speed"]', "level"]
        names = [*sensed, "first", "second", "lead_load", "count", "steps", "episode_steps", "last(item)"]
        names += ["min(since(item, 2), 5)"]
        phases = ["a", "b", "c"]
        return {
            "format": 2,
            "on_empty": "skip",
            "actions": list(SIZES),
            "selector": "gait",
            "roles": {"lead": "left", "other": "right"},
            "params": {"level": int(self.rng.integers(1, 5)) / 2},
            "signals": {
                "first": self.number(sensed),
                "second": self.number([*sensed, "first"]),
                "left_load": self.number(sensed),
                "right_load": self.number(sensed),
            },
            "memory": {"count": {"start": 1, "next": f"clip({self.number([*sensed, 'count'])}, -3, 3)"}},
            "reward": f"env_reward + {self.number([*sensed, 'second'])}",
            "rules": [self.rule(names) for _ in range(2)],
            "phases": {
                name: {
                    "goals": {"first": [-0.5, 0.5]},
                    "rules": [self.rule(names) for _ in range(self.rng.integers(1, 4))],
                    "next": {
                        other: self.transition(names)
                        for other in self.rng.permutation(phases).tolist()
                        if other != name
                    },
                }
                for name in phases
            },
        }


class PlainTeacher:
    def __init__(self, lesson, obs, info):
        self.lesson, self.obs, self.info, self.items = lesson, obs, info, []
        self.phase, self.steps, self.count, self.sides = "a", 1, 1, ["left", "right"]

    def sided(self, text):
        return text.replace("lead_", f"{self.sides[0]}_").replace("other_", f"{self.sides[1]}_")

    def value(self, text, **more):
        def since(_, item=None):
            item = more["choice"] if item is None else item
            return self.items[::-1].index(item) + 1 if item in self.items else 1_000_000

        names = FUNCTIONS | self.lesson["params"] | more
        names |= {
            "obs": self.obs.tolist(),
            "info": self.info,
            "count": self.count,
            "item": None,
            "since": since,
        }
        names |= {"steps": self.steps, "episode_steps": len(self.items) + 1}
        names["last"] = lambda _: self.items[-1] if self.items else -1
        for name, signal in self.lesson["signals"].items():
            names[name] = eval(signal, names)
        return eval(self.sided(text), names)

    def lets_through(self, rule):
        [(kind, body)] = [(kind, body) for kind, body in rule.items() if kind != "when"]
        [(action, what)] = body.items()
        choices = range(SIZES[self.sided(action)])
        if kind == "commands":
            low, high = map(self.value, what)
            kept = [choice for choice in choices if low - 1e-9 <= choice / 4 - 1 <= high + 1e-9]
        elif kind == "only":
            kept = [choice for choice in choices if self.value(what, choice=choice)]
        else:
            kept = [choice for choice in choices if (choice in what) == (kind == "allow")]
        return self.sided(action), set(kept)

    def offers(self):
        ways = self.lesson["phases"][self.phase]["next"]
        return [target for target, way in ways.items() if "may" in way and self.value(way["may"])]

    def allowed(self):
        own = np.split(self.info["action_mask"], np.cumsum(list(SIZES.values()))[:-1])
        allowed = {name: set(np.flatnonzero(flags).tolist()) for name, flags in zip(SIZES, own, strict=True)}
        allowed["gait"] = {"abc".index(name) for name in [self.phase, *self.offers()]}
        for rule in self.lesson["phases"][self.phase]["rules"] + self.lesson["rules"]:
            if self.value(rule.get("when", "1")):
                action, kept = self.lets_through(rule)
                allowed[action] = allowed[action] & kept or allowed[action]
        return [sorted(each) for each in allowed.values()]

    def step(self, action, obs, reward, info):
        """Returns the lesson's reward with the bonus, and whether the goal was missed."""
        ways = self.lesson["phases"][self.phase]["next"]
        picked = [target for target in self.offers() if "abc".index(target) == action[0]]
        self.obs, self.info = obs, info
        self.items.append(int(action[3]))
        self.count = self.value(self.lesson["memory"]["count"]["next"])
        reward = self.value(self.lesson["reward"], env_reward=reward)
        counters = {"episode_steps": len(self.items)}
        forced = [target for target, way in ways.items() if self.judged(way.get("must", "0"), counters)]
        for target in (forced + picked)[:1]:
            reward += self.judged(ways[target].get("bonus", "0"), counters)
            self.phase, self.steps = target, 0
            self.sides = self.sides[::-1] if ways[target].get("swap_roles") else self.sides
        self.steps += 1
        return reward, abs(self.value("first")) > 0.5

    def judged(self, text, counters):
        """After a step, the counters still stand at the decision that was just made."""
        return self.value(text.replace("episode_steps", str(counters["episode_steps"])))


@pytest.mark.parametrize("seed", range(30))
def test_masks_phases_and_rewards_are_those_of_the_plain_teacher(seed):
    lesson, rng = Writer(seed).lesson(), np.random.default_rng(seed)
    envs = [Dice([seed, row]) for row in range([1, 3, 5][seed % 3])]
    taught = teach(DummyVecEnv([lambda env=env: env for env in envs]), load_lesson(lesson))
    taught.reset()
    plain = [PlainTeacher(lesson, env.obs, env.info) for env in envs]
    for _ in range(60):
        allowed = [each.allowed() for each in plain]
        parts = np.split(get_action_masks(taught), np.cumsum(list(SIZES.values()))[:-1], axis=1)
        assert [[np.flatnonzero(part[row]).tolist() for part in parts] for row in range(len(envs))] == allowed
        actions = np.array([[rng.choice(choices) for choices in row] for row in allowed])
        _, rewards, _, infos = taught.step(actions)
        for row, env in enumerate(envs):
            action, obs, reward, is_over, info = env.latest
            assert action.tolist() == actions[row].tolist()
            reward, has_strayed = plain[row].step(action, obs, reward, info)
            cost = infos[row].get("advice_cost", 0)
            assert (cost > 0, rewards[row] + cost) == (has_strayed, pytest.approx(reward, abs=1e-5))
            if is_over:
                plain[row] = PlainTeacher(lesson, env.obs, env.info)
