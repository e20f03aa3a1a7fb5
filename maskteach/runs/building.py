"""The envs and lessons that a config names."""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, SupportsFloat, cast

import gymnasium as gym

import walker_env  # noqa: F401 (registers the shipped envs)
from maskteach import envs
from maskteach.agents.finding import make_game, names_game
from maskteach.agents.seat import Seat
from maskteach.envs.actions import bounded_actions
from maskteach.envs.contract import under_contract
from maskteach.envs.guard import post_guards
from maskteach.envs.observations import suits_sb3
from maskteach.envs.statistics import Statistics, read_statistics, write_statistics
from maskteach.errors import InputError, LessonError, RunError, suggest
from maskteach.lesson.loading import SHIPPED, find_file, lesson_from_data, load_lesson, names_code
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import task_only
from maskteach.masks.survey import BYSTANDERS, Env, layers
from maskteach.parallel.spawning import inherit_env
from maskteach.robots import ROBOT_ID
from maskteach.robots.sources import require_mujoco
from maskteach.runs.adapters import adapter_of
from maskteach.runs.arguments import fitted, fitted_to_env
from maskteach.runs.config import Config
from maskteach.teaching import Options, PythonTeacher, Teaching, declared, is_mask_fn

# Those of Gymnasium's wrappers that touch no file and keep no statistics, so a stranger's run may name them.
_GYMNASIUM = (
    "ClipAction ClipReward DelayObservation FilterObservation FlattenObservation FrameStackObservation "
    "GrayscaleObservation MaxAndSkipObservation RescaleAction RescaleObservation ReshapeObservation "
    "ResizeObservation StickyAction TimeAwareObservation TimeLimit"
)
WRAPPERS: dict[str, Callable[..., Env]] = {name: getattr(envs, name) for name in envs.__all__} | {
    name: getattr(gym.wrappers, name) for name in _GYMNASIUM.split()
}


def _look_beside(config: Config) -> None:
    """Lets `module:Name` find a module in the working folder, or next to the config."""
    for folder in (Path.cwd(), Path(config._source.name).resolve().parent if config._source.name else None):
        if folder and str(folder) not in sys.path:
            sys.path.append(str(folder))


def make_env(
    config: Config, render_mode: str | None = None, stage: int = 0, is_training: bool = False
) -> Env:
    """One untaught env, with the config's wrappers and the stage's tasks. Only one for training has a curriculum."""
    if config.imports():
        _look_beside(config)
    if config.env == ROBOT_ID:
        require_mujoco()
    if render_mode == "rgb_array" and any(wrapper.name == "Body" for wrapper in config.wrappers):
        render_mode = None  # it draws the frames, so the env need not be able to
    kwargs = config.env_kwargs | ({"render_mode": render_mode} if render_mode else {})
    if any(wrapper.name == "pixel_frames" for wrapper in config.wrappers):
        kwargs["render_mode"] = "rgb_array"
    try:
        inherit_env(config.env)
        is_game = names_game(config.env)
        env = (
            make_game(config.env, kwargs)
            if is_game
            else gym.make(config.env, **fitted_to_env(config.env, kwargs))
        )
    except RunError as cause:
        raise config.error(("env",), str(cause)) from None
    except (gym.error.Error, ImportError) as cause:
        raise config.error(("env",), f"cannot make {config.env!r}: {cause}") from None
    except Exception as cause:
        key, what = ("env_kwargs", "refuses these") if config.env_kwargs else ("env", "cannot be made")
        raise config.error((key,), f"{config.env} {what}: {type(cause).__name__}: {cause}") from None
    try:
        env = _wrapped(env if is_game else under_contract(env), config, stage, is_training)
        if env is not env.unwrapped and "team_size" in env.metadata:
            raise config.error(
                ("env",),
                "a team's members take no wrappers or tasks, and need observations that SB3 reads; wrap the PettingZoo env in a function, and name that as module:function",
            )
        post_guards(env)
    except BaseException:
        env.close()
        raise
    if isinstance(env.unwrapped, Seat) and env is not env.unwrapped:
        env.unwrapped.wrap = partial(wrap_seat, config, stage, partial(read_statistics, env))
    return env


def wrap_seat(config: Config, stage: int, statistics: Callable[[], Statistics], seat: Env) -> Env:
    """Another seat of a game, with the config's wrappers. Each game starts from the `statistics` of that time."""
    env = _wrapped(seat, config, stage)
    if read_statistics(env):
        env = _GivenStatistics(env, statistics)
    post_guards(env)
    return env


class _GivenStatistics(gym.Wrapper[Any, Any, Any, Any]):
    keeps_actions = True

    def __init__(self, env: Env, statistics: Callable[[], Statistics]) -> None:
        super().__init__(env)
        self._statistics = statistics

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        write_statistics(self._statistics(), self.env)
        return self.env.reset(**arguments)


def _wrapped(env: Env, config: Config, stage: int, is_training: bool = False) -> Env:
    if (tasks := config.tasks_at(stage)) != ():
        env = envs.TaskFamily(env, tasks, config.curriculum and is_training and bool(tasks))
    recorder = None
    if config.wrappers:
        env = recorder = _Recorder(env)
    for index, wrapper in enumerate(config.wrappers):
        key = ("wrappers", index)
        if wrapper.name not in WRAPPERS and ":" not in wrapper.name:
            hint = suggest(wrapper.name, WRAPPERS)
            raise config.error(
                key, f"unknown wrapper {wrapper.name!r}; {hint} (write any other as module:Name)"
            )
        kind = WRAPPERS.get(wrapper.name) or _imported(config, key, wrapper.name)
        if kind is envs.flat_observations:
            kind = partial(kind, numbers_only=config.numbers_only)
        try:
            env = kind(env, **fitted(kind, wrapper.kwargs))
        except (TypeError, ValueError, AssertionError, gym.error.Error) as cause:
            raise config.error(key, f"{wrapper.name} cannot wrap this env: {cause}") from None
    if recorder:
        env = _OwnReturn(env, recorder)
    named = [(("teachers", index), name) for index, name in enumerate(config.teachers)]
    for place, name in [(("lesson",), lesson_name(config, stage)), *named]:
        if names_code(name) and is_mask_fn(code := _imported(config, place, str(name))):
            env = envs.MaskFrom(env, code, bins=config.bins)  # so that it runs where the env does
    space = env.observation_space
    is_flat = isinstance(space, gym.spaces.Box) and len(space.shape) == 1
    return (
        env
        if (is_flat if adapter_of(config).is_continuous else suits_sb3(space))
        else envs.flat_observations(env, numbers_only=config.numbers_only)
    )


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Sums up an episode. Gymnasium's RecordEpisodeStatistics would refuse an env that has a monitor."""

    keeps_actions = True

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self.episode, self.paid = {"r": 0.0, "l": 0}, 0.0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        _, reward, _, _, info = result = self.env.step(action)
        self.paid += float(reward)
        self.episode = info.get("episode") or {
            "r": self.episode["r"] + float(reward),
            "l": self.episode["l"] + 1,
        }
        return result


class _OwnReturn(gym.Wrapper[Any, Any, Any, Any]):
    """Gives the env's own return in `info["episode"]`, also when it is a wrapper that ends the episode."""

    keeps_actions = True

    def __init__(self, env: Env, recorder: _Recorder) -> None:
        super().__init__(env)
        self._recorder, self.action_space = recorder, bounded_actions(env)
        self.changes_rewards = False
        """Whether the wrappers have passed on another reward than the env paid."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        paid, self._recorder.paid = self._recorder.paid, 0.0
        self.changes_rewards |= abs(float(reward) - paid) > 1e-5 * max(abs(paid), 1)
        if terminated or truncated:
            info = info | {"episode": self._recorder.episode}
            if isinstance(self.unwrapped, Seat):
                info |= self.unwrapped.tallies()
        return obs, reward, terminated, truncated, info


def reward_wrappers(env: Env) -> list[str]:
    """If the config's wrappers have changed a reward of this env, the names of those that could have."""
    stack = list(layers(env))
    if not any(isinstance(layer, _OwnReturn) and layer.changes_rewards for layer in stack):
        return []
    first, last = (index for index, layer in enumerate(stack) if isinstance(layer, _OwnReturn | _Recorder))
    return [
        type(layer).__name__
        for layer in reversed(stack[first + 1 : last])
        if not isinstance(layer, gym.ObservationWrapper | gym.ActionWrapper)
        and type(layer).__name__ not in BYSTANDERS
    ]


def _imported(config: Config, key: tuple[str | int, ...], name: str) -> Any:
    _look_beside(config)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as cause:
        raise config.error(key, f"cannot import {name}: {cause}") from None


def lesson_name(config: Config, stage: int = 0) -> str | None:
    """A stage without a lesson keeps the one before it."""
    named = [each.lesson for each in config.stages[: stage + 1] if each.lesson]
    return named[-1] if named else config.lesson


def config_lesson(config: Config, stage: int = 0, read: Mapping[str, Lesson] | None = None) -> Teaching:
    """What teaches a stage. `read` holds lessons by name that need not be read again."""
    if (name := lesson_name(config, stage)) is None:
        return None
    if read and name in read:
        return read[name]
    if names_code(name):
        code = _imported(config, ("lesson",), name)
        return None if is_mask_fn(code) else cast(PythonTeacher, code)  # `make_env` has put that on the env
    try:
        path = find_file(name, SHIPPED, "lesson", LessonError)
    except InputError as cause:
        is_in_config = Path(name).name in config._source.text
        raise (config.error(("lesson",), str(cause)) if is_in_config else cause) from None
    lesson = load_lesson(path)
    return lesson_from_data(task_only(lesson)) if config.task_only else lesson


def options_for(config: Config, lesson: Teaching) -> Options:
    mirror = declared(lesson).mirror is not None if config.mirror is None else config.mirror
    code = [_imported(config, ("teachers", index), name) for index, name in enumerate(config.teachers)]
    teachers = tuple(
        each for each in code if not is_mask_fn(each)
    )  # `make_env` has put the others on the env
    return Options(
        mirror,
        config.show,
        config.bins,
        continuous=adapter_of(config).is_continuous,
        python_teachers=teachers,
        history=config.history,
    )
