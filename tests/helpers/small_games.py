"""Small PettingZoo games of each kind, which note the moves that they get."""

import os

import gymnasium as gym
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

SIGNS = gym.spaces.Box(0, 1, (4,))
LOG = "SMALL_GAMES_LOG"
"""The environment variable that names a file for the moves, since they are made in several processes."""


def note(agent, move):
    if LOG in os.environ:
        with open(os.environ[LOG], "a") as log:
            log.write(f"{agent} {move}\n")


def paid(kind, points):
    """The rewards for the points that each agent has made."""
    agents, total = list(points), sum(points.values())
    if kind == "together":
        return dict.fromkeys(agents, float(total))
    if kind == "apart":
        return {agent: float(each) for agent, each in points.items()}
    lead = sum(points[agent] for agent in agents[::2]) - sum(points[agent] for agent in agents[1::2])
    if kind == "prize":
        return {agent: float(lead * (-1) ** index > 0) for index, agent in enumerate(agents)}
    return {agent: float(np.sign(lead)) * (-1) ** index for index, agent in enumerate(agents)}


class Signs:
    """Whoever names the sign that is shown makes a point. Every second agent is on one side."""

    render_mode = None

    def __init__(self, kind="sides", agents=2, seated=None, rounds=3, start=0, sides=None):
        self.metadata = {"name": "signs"} | ({"sides": sides} if sides else {})
        self.possible_agents = list("abcd"[:agents])
        self.kind, self.seated, self.rounds, self.start = kind, seated or agents, rounds, start
        self.moves = []

    def observation_space(self, agent):
        return SIGNS

    def action_space(self, agent):
        return gym.spaces.Discrete(4, start=self.start)

    def deal(self, seed):
        self.agents = self.possible_agents[: self.seated]
        self.rng, self.time = np.random.default_rng(seed), 0
        self.points, self.sign = dict.fromkeys(self.agents, 0), self.rng.integers(4)

    def take(self, agent, move):
        note(agent, move)
        self.moves.append((self.time, agent, move))
        self.points[agent] += move - self.start == self.sign

    def shown(self):
        return np.eye(4, dtype=np.float32)[self.sign]


class InTurn(Signs, AECEnv):
    """It shows nothing to an agent that it has not selected. info["legal"] rules out the first move."""

    def reset(self, seed=None, options=None):
        self.deal(seed)
        self.agent_selection = "a"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {"legal": np.int8([0, 1, 1, 1])} for agent in self.agents}

    def observe(self, agent):
        assert agent == self.agent_selection
        return self.shown()

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.take(self.agent_selection, action)
        self.time, self.sign = self.time + 1, self.rng.integers(4)
        self.agent_selection = self.agents[self.time % self.seated]
        if self.time == self.rounds * self.seated:
            self.rewards, self.terminations = paid(self.kind, self.points), dict.fromkeys(self.agents, True)
        return None


class AtOnce(Signs, ParallelEnv):
    """Its dicts have a key that is no agent."""

    def movers(self):
        return self.agents

    def observations(self):
        return dict.fromkeys([*self.agents, "common"], self.shown())

    def infos(self):
        return {key: {} for key in (*self.agents, "common")}

    def reset(self, seed=None, options=None):
        self.deal(seed)
        return self.observations(), self.infos()

    def step(self, actions):
        assert set(actions) == set(self.observations()) - {"common"}
        for agent in self.movers():
            self.take(agent, actions[agent])
        self.time, self.sign = self.time + 1, self.rng.integers(4)
        agents, is_over = self.agents, self.time == self.rounds
        rewards = paid(self.kind, self.points) if is_over else dict.fromkeys(agents, 0.0)
        observations, infos = self.observations(), self.infos()
        self.agents = [] if is_over else agents
        ends, cuts = dict.fromkeys(agents, is_over), dict.fromkeys(agents, False)
        return observations, rewards | {"common": 9.0}, ends, cuts, infos


class MoverSees(AtOnce):
    def movers(self):
        return [self.agents[self.time % self.seated]]

    def observations(self):
        return dict.fromkeys(self.movers(), self.shown())


class OthersMasked(AtOnce):
    movers = MoverSees.movers

    def infos(self):
        return {agent: {"action_mask": np.full(4, agent in self.movers(), np.int8)} for agent in self.agents}


class Reversed(gym.Wrapper):
    """Its move 0 is the game's move 3."""

    converts_actions = True

    def step(self, action):
        return self.env.step(3 - action)


class Knockout(InTurn):
    """`a` is out after its first move, and its partner `c` then wins for both."""

    def __init__(self):
        super().__init__(agents=4, sides=[["a", "c"], ["b", "d"]])

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        self.agent_selection = {"a": "b", "b": "c"}.get(agent, "d")
        self.terminations = {each: agent in ("d", each) and agent in "ad" for each in self.agents}
        self.rewards = {each: float(agent + each == "dc") for each in self.agents}
        self._deads_step_first()
        return None
