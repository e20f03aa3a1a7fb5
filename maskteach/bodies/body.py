"""The wrapper that makes a MuJoCo env a body which lessons can pose."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.bodies.simulation import find_simulation
from maskteach.bodies.wiring import find_wiring
from maskteach.errors import RunError
from maskteach.masks.survey import Env

if TYPE_CHECKING:
    from maskteach.bodies.posing import Mannequin

LONGEST_DECISION = 1 / 30
CLOSE_UP = 320
HARDEST_SHOVE = 1.5
"""In metres a second."""


class Body(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Makes each joint's command a target angle, and reports the joints, feet and trunk in `info`.

    A motor gets a spring that pulls to the target, worked out again at every step of the env. A decision
    lasts as many steps as fit into 1/30 s, and its reward is their sum. Frames are drawn from the model's
    geometry, and need no display. docs/bodies.md lists the keys of `info`.

    Args:
        env: A MuJoCo env with one action for each of its model's controls.
    """

    converts_actions = True  # a lesson speaks of its target angles, and not of the torques that it passes on

    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        simulation = find_simulation(env)
        if simulation is None:
            raise RunError(f"Body needs a MuJoCo env, and {env.unwrapped} holds no MjData; leave it out")
        from maskteach.bodies.anatomy import Anatomy  # these import MuJoCo, which is an extra
        from maskteach.bodies.gauges import Gauges
        from maskteach.bodies.sketch import Sketch
        from maskteach.bodies.springs import Springs

        model, space = simulation().model, env.action_space
        if not (isinstance(space, spaces.Box) and space.shape == (model.nu,) and space.is_bounded()):
            raise RunError(
                f"Body needs a bounded action for each of the model's {model.nu} controls, not {space}; "
                "put it directly around the env, or leave it out"
            )
        self.simulation, self._dtype = simulation, space.dtype
        self.anatomy = Anatomy(model, getattr(env.unwrapped, "init_qpos", None))
        dt = getattr(env.unwrapped, "dt", None)
        self.step_seconds = dt if isinstance(dt, float) else find_wiring(env, simulation).step_seconds
        self.repeat = max(math.floor(LONGEST_DECISION / self.step_seconds + 1e-6), 1)
        self.springs = Springs(
            self.anatomy, space.low.astype(float), space.high.astype(float), self.step_seconds
        )
        self._gauges, self.sketch = Gauges(self.anatomy), Sketch(self.anatomy)
        self.action_space = spaces.Box(-1, 1, space.shape, np.float32)
        self._can_fall = bool(self.anatomy.legs)
        metrics = {"distance": "mean"} if self.anatomy.trunk else {}
        metrics |= {"falls": "sum"} if self._can_fall else {}
        metrics |= {"lead_swaps": "mean"} if self._gauges.pair else {}
        self.metadata = {
            **env.metadata,
            "render_fps": 1 / self.step_seconds,
            "render_modes": sorted({*env.metadata.get("render_modes", ()), "rgb_array"}),
            "close_up": CLOSE_UP,
            "contacts": self._gauges.contacts,
            "episode_metrics": metrics | dict(env.metadata.get("episode_metrics", {})),
            "action_names": [each.label for each in self.anatomy.controls],
            "observation_names": _observation_names(env, model),
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the env, and adds the body's readings to its info."""
        obs, info = self.env.reset(seed=seed, options=options)
        self._data = self.simulation()
        self._gauges.start(self._data)
        return obs, self._reported(info, 0, False)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Makes one decision. The action has a command from -1 to 1 for each control: shape (controls,)."""
        aimed, total, steps = self.springs.aim(np.asarray(action)), 0.0, 0
        for _ in range(self.repeat):
            own = self.springs.action(aimed, self._data).astype(self._dtype)
            obs, reward, terminated, truncated, info = self.env.step(own)
            total, steps = total + float(reward), steps + 1
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, self._reported(info, steps, bool(terminated))

    def _reported(self, info: dict[str, Any], steps: int, has_ended: bool) -> dict[str, Any]:
        readings = self._gauges.read(self._data, max(steps, 1) * self.step_seconds)
        if self._can_fall:
            fell = bool(info.get("fell", has_ended and not info.get("is_success")))
            readings |= {"fell": fell, "falls": int(fell)}
        self._down = [readings[name] for name in self._gauges.contacts]
        return info | readings | {"physics_steps": steps}

    def render(self) -> Any:
        """A frame of shape (height, width, 3). In "human" mode the env draws its own window."""
        from maskteach.bodies.sketch import picture

        return self.env.render() if self.env.render_mode == "human" else picture(self.outlines())

    def outlines(self) -> Sequence[Any]:
        """The scene as polygons in the frame's pixels, from back to front."""
        return self.sketch.outlines(self._data, self._down)

    def joint_poses(self) -> Mapping[str, tuple[float, ...]]:
        """Where the hinges that face the camera are in the frame."""
        return self.sketch.joint_poses(self._data)

    @cached_property
    def _mannequin(self) -> "Mannequin":
        from maskteach.bodies.posing import Mannequin

        return Mannequin(self.anatomy, self.sketch)

    def mannequin(self) -> Any:
        """A copy of the body that can be posed without moving the simulation."""
        return self._mannequin

    def lifted_poses(self) -> Mapping[str, Mapping[str, float]]:
        """For each contact, the angles in degrees that lift that foot."""
        return self._mannequin.lifts

    def look_from(self, view: str | None = None, /) -> str:
        """Turns the camera to the named view, if one is given. Returns the view that it has."""
        self.sketch.view = view or self.sketch.view
        return self.sketch.view

    def shove(self, strength: float, /) -> None:
        """Pushes the trunk along x: from -1, hard backwards, to 1."""
        self._data.qvel[self.anatomy.forward_speeds()] += HARDEST_SHOVE * strength


def _observation_names(env: Env, model: Any) -> list[str]:
    """Gymnasium's MuJoCo envs say how much of `qpos` and `qvel` their observation starts with. Others give none."""
    counts = getattr(env.unwrapped, "observation_structure", {})
    skipped = counts.get("skipped_qpos", 0)
    if (skipped + counts.get("qpos", 0), counts.get("qvel")) != (model.nq, model.nv):
        return []
    joints = [model.joint(index) for index in range(model.njnt)]
    angles = [f"position {at} of {each.name or each.id}" for each in joints for at in range(len(each.qpos0))]
    speeds = [f"speed {at} of {each.name or each.id}" for each in joints for at in range(len(each.damping))]
    names = [*angles[skipped:], *speeds]
    return names + [f"obs[{index}]" for index in range(len(names), spaces.flatdim(env.observation_space))]
