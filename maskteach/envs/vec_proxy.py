"""A VecEnv around another, which SB3 does not count as a wrapper.

`sync_envs_normalization` insists that two stacks have equally many wrappers, and a teacher may stand in one alone.
"""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from maskteach.envs.vec_stack import innermost, is_adapter
from maskteach.sb3_private import env_indices


class VecProxy(VecEnv):
    def __init__(
        self, venv: VecEnv, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]
    ) -> None:
        self.venv = venv
        super().__init__(venv.num_envs, observation_space, action_space)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("venv", "getattr_recursive"):
            raise AttributeError(name)
        return getattr(self.venv, name)

    @property
    def unwrapped(self) -> VecEnv:
        return self.venv.unwrapped

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        return self.venv.seed(seed)

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        self.venv.set_options(options)

    def close(self) -> None:
        self.venv.close()

    def render(self, mode: str | None = None) -> Any:
        return self.venv.render(mode)

    def get_images(self) -> Any:
        return self.venv.get_images()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if is_adapter(base := innermost(self.venv)):
            return [getattr(base, attr_name)] * len(env_indices(self, indices))
        return self.venv.get_attr(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self.venv.set_attr(attr_name, value, indices)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return self.venv.env_is_wrapped(wrapper_class, indices)

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        return self.venv.getattr_depth_check(name, already_found)
