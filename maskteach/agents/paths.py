"""maskteach/Paths-v0: agents that find their ways through a grid of walls, each seeing only what is near."""

import colorsys
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from scipy import ndimage

from maskteach.masks.layout import Array

__all__ = ["Paths"]

VIEW = 2
"""How many cells an agent sees in each direction."""
STEP_COST = 0.02
PATIENCE = 8
CELL = 20
"""In pixels."""


class Paths(ParallelEnv):  # type: ignore[misc]
    """The moves are stay, up, down, left and right. An agent that reaches its goal earns 1, and leaves the grid.

    A move into a wall, into a cell that another agent ends in, or through another agent is a collision, and the
    agent stays. docs/agents.md describes the observation and the info.

    Args:
        agents: Their number.
        size: The cells along each side.
        walls: The share of the cells that are walls.
        max_cycles: The steps of an episode.
        collision_cost: What a collision takes from the reward.
        render_mode: "rgb_array", or None.
    """

    metadata = {  # noqa: RUF012
        "name": "paths",
        "render_modes": ["rgb_array"],
        "render_fps": 6,
        "episode_metrics": {"arrived": "mean", "collisions": "sum"},
    }

    def __init__(
        self,
        agents: int = 8,
        size: int = 20,
        walls: float = 0.2,
        max_cycles: int = 128,
        collision_cost: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        if not (0 <= walls <= 0.35 and 1 <= agents <= size * size / 8):
            raise ValueError("keep walls within 0 to 0.35, and agents within 1 to an eighth of the cells")
        self.possible_agents = [f"agent_{index}" for index in range(agents)]
        self.metadata = self.metadata | {"sides": [self.possible_agents]}
        self.size, self.share, self.max_cycles, self.collision_cost = size, walls, max_cycles, collision_cost
        width = size + 2 * VIEW
        self.render_mode, self._width = render_mode, width
        self._moves = np.array([0, -width, width, -1, 1])
        self._near = np.add.outer(np.arange(-VIEW, VIEW + 1) * width, np.arange(-VIEW, VIEW + 1)).ravel()
        self._seen, self._taken = (
            spaces.Box(-1, 1, (3 * len(self._near) + 7,), np.float32),
            spaces.Discrete(5),
        )
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Box:
        """The same for every agent: shape (82,)."""
        return self._seen

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The same for every agent: the five moves."""
        return self._taken

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], dict[str, Any]]:
        """Draws new walls, places and goals. Returns each agent's observation and info."""
        self._rng, count = (
            self._rng if seed is None else np.random.default_rng(seed),
            len(self.possible_agents),
        )
        cells = np.empty(0, int)
        while len(cells) < 2 * count:
            is_wall = self._rng.permutation(self.size**2).reshape(self.size, -1) < self.share * self.size**2
            self._walls = np.pad(is_wall, VIEW, constant_values=True).ravel()
            regions = ndimage.label(~self._walls.reshape(self._width, -1))[0].ravel()
            cells = np.flatnonzero(regions == np.bincount(regions)[1:].argmax() + 1)
        self._places, self._goals = self._rng.choice(cells, (2, count), replace=False)
        self._distances = self._distances_to(self._goals)
        self._live, self._time, self.agents = np.arange(count), 0, list(self.possible_agents)
        self._nearest = self._distances[self._live, self._places]
        self._waited, self._collisions = np.zeros((2, count), int)
        return self._observe(self._live, np.ones(count, bool))

    def _distances_to(self, goals: Array) -> Array:
        """For each goal, the moves to it from each cell."""
        distances = np.full((len(goals), len(self._walls)), len(self._walls))
        rows, cells, steps = np.arange(len(goals)), goals, 0
        while len(cells):
            distances[rows, cells], steps = steps, steps + 1
            rows, cells = np.repeat(rows, 4), (cells[:, None] + self._moves[1:]).ravel()
            is_new = ~self._walls[cells] & (distances[rows, cells] > steps)
            rows, cells = np.divmod(
                np.unique(rows[is_new] * len(self._walls) + cells[is_new]), len(self._walls)
            )
        return distances

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        """Moves all agents at once. Returns their observations, rewards, terminations, truncations and infos."""
        live, names, here = self._live, self.agents, self._places[self._live]
        wanted = here + self._moves[[actions[name] for name in names]]
        there = np.where(self._walls[wanted], here, wanted)
        while True:  # an agent that has to stay may block another
            meets = (there[:, None] == there) | ((there[:, None] == here) & (here[:, None] == there))
            is_blocked = (meets.sum(1) > 1) & (there != here)
            if not is_blocked.any():
                break
            there = np.where(is_blocked, here, there)
        before, after = self._distances[live, here], self._distances[live, there]
        self._places[live], self._time = there, self._time + 1
        self._collisions[live] += there != wanted
        self._waited[live] = np.where(after < self._nearest[live], 0, self._waited[live] + 1)
        self._nearest[live] = np.minimum(self._nearest[live], after)
        arrived, is_late = after == 0, self._time >= self.max_cycles
        self._live = live[~arrived & (not is_late)]
        self.agents = [self.possible_agents[index] for index in self._live]
        observations, infos = self._observe(live, after < before)
        rewards = arrived - STEP_COST - self.collision_cost * (there != wanted)
        columns = (
            dict(zip(names, each.tolist(), strict=True)) for each in (rewards, arrived, ~arrived & is_late)
        )
        return observations, *columns, infos

    def _observe(self, which: Array, got_closer: Array) -> tuple[dict[str, Array], dict[str, Any]]:
        holders = np.full(len(self._walls), -1)
        holders[self._places[self._live]] = self._live
        here = self._places[which, None]
        near, cells = here + self._near, here + self._moves
        is_other = (holders[near] >= 0) & (near != here)
        comes = self._distances[holders[near], here] < self._distances[holders[near], near]
        is_shorter = self._distances[which[:, None], cells] < self._distances[which[:, None], here]
        distance = self._distances[which, here[:, 0]]
        own = np.stack(
            [
                np.minimum(self._waited[which] / PATIENCE, 1),
                distance / (distance + 10),
                self._rng.random(len(which)),
            ],
            1,
        )
        rows = np.concatenate(
            [self._walls[near], is_other, is_other & comes, is_shorter[:, 1:], own], 1, dtype=np.float32
        )
        columns = {
            "cells": cells,
            "wall": self._walls[cells],
            "occupied": (holders[cells] >= 0) & (cells != here),
            "got_closer": got_closer.tolist(),
            "arrived": (distance == 0).tolist(),
            "collisions": self._collisions[which].tolist(),
        }
        names = [self.possible_agents[index] for index in which]
        infos = {
            name: dict(zip(columns, row, strict=True))
            for name, *row in zip(names, *columns.values(), strict=True)
        }
        return dict(zip(names, rows, strict=True)), infos

    def render(self) -> Array:
        """An agent is a disc, and its goal a frame of the same colour."""
        tiles = np.where(self._walls[:, None, None, None], 70, np.full((CELL, CELL, 3), 245)).astype(np.uint8)
        x, y = np.abs(np.indices((CELL, CELL)) - (CELL - 1) / 2)
        for index in self._live:
            colour = 255 * np.array(colorsys.hsv_to_rgb(index / len(self.possible_agents), 0.85, 0.85))
            tiles[self._goals[index], np.maximum(x, y) > 0.38 * CELL] = colour
            tiles[self._places[index], np.hypot(x, y) < 0.36 * CELL] = colour
        frame = tiles.reshape(self._width, self._width, CELL, CELL, 3).swapaxes(1, 2)
        return frame.reshape(self._width * CELL, -1, 3)
