"""A first config and lesson for an env, written from its spaces and from what can be read of its joints."""

import json
import keyword
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.agents.finding import names_game
from maskteach.bodies.body import Body
from maskteach.envs.observations import KeepState
from maskteach.envs.protocols import has_time_limit, metadata_of
from maskteach.errors import RunError
from maskteach.files.fields import fold
from maskteach.files.writing import write_together, writing
from maskteach.lesson.expressions import RESERVED
from maskteach.masks.actions import ActionCodec
from maskteach.masks.survey import KEY, Env, layers, near_keys
from maskteach.robots import ROBOT_ID
from maskteach.robots.sources import DEFAULT, names_robot, require_mujoco
from maskteach.rollout.probing import FoundJoint, find_joints
from maskteach.runs import choice_starter
from maskteach.runs.body_starter import body_starter, lean_kwargs, why_no_body
from maskteach.runs.building import make_env
from maskteach.runs.config import Config, Wrapper
from maskteach.runs.game_starter import HINTS, game_settings
from maskteach.runs.starter_settings import (
    FEW_JOINTS,
    FOR_OTHERS,
    ROBOT_ARGUMENTS,
    by_sac,
    for_body,
    for_robot,
    sac_steps,
    stairs_lines,
)
from maskteach.runs.starter_text import noted

SCHEMAS = Path(__file__).parents[1] / "schemas"
PREPARED = "prepared.xml"
MOST_SIGNALS = 12
TIME_LIMIT = 1000
STEPS_PER_JOINT = 66_000
LEAST_BODY_STEPS = 600_000
"""With fewer, a small body that spends its first third on standing or diving has no time to get up to speed."""
BODY_BINS = 41
"""So that targets lie less than 5 degrees apart."""

_CONFIG = """\
# Train with: maskteach train --config config.yaml
format: 1
env: {env}
{kwargs}
{wrappers}
lesson: lesson.yaml            # beside this file; `none` trains without one
{more}\
steps: {steps:<24_}# of the env, summed over all its copies
# timeout: 60                  # seconds until a reset or step that hangs is an error

# The rest suits most {kind}. docs/runs.md describes each key.
reward: {{scale: auto}}          # so the size of the env's rewards does not matter
{learning}"""

_TOWARDS_HARDWARE = """\
# sample_tasks: true           # vary mass, friction, strength, delay, sensor noise, pushes and the ground
# onboard: true                # act only by what the robot can sense
"""

_PLAIN_FIRST = "# stages: [{name: plain, tasks: [{}], promote_at: 600}, {name: varied}]   # two legs need this with those"

_BODY_LESSON = """\
# Write your {what} under `phases`, at the end. Watch it untrained with: maskteach preview lesson.yaml
format: 2
name: starter
{env}\
config: config.yaml
"""

_LESSON = """\
# This lesson allows everything so far. The commented lines show how to narrow that.
# Check it with: maskteach check lesson.yaml
format: 2
name: starter
{env}\
config: config.yaml

signals:                       # what rules can read, from obs[...] and info["..."]; rename them
{signals}

actions:                       # one name for each dimension
{actions}
{joints}
phases:
  opening:                     # an episode starts in the first phase
{angles}\
    # rules:
    #   - when: {signal} > 0
    #     {rule}
    next:
      main: {{must: steps >= 2}}    # `steps` counts the decisions made in this phase
  main:
    final: true                # no transition leaves it
"""

_JOINTS = """
joints:                        # `angles` need these. Remove any that is no joint
"""


class Starter(NamedTuple):
    files: dict[str, str]
    """The text of config.yaml, of lesson.yaml, and of a prepared robot."""
    notes: list[str]
    """What was read of a body, and what could not be."""


class Clip(NamedTuple):
    """A recording's file, with what a person has said of it."""

    path: Path
    rate: float | None = None
    is_in_degrees: bool = False


class _Draft(NamedTuple):
    """A Starter before its learner is chosen."""

    blanks: dict[str, Any]
    """What fills those of the config, with the `steps` and `learning` that suit PPO."""
    files: dict[str, str]
    notes: list[str]
    repeat: int = 1
    """The env's steps in a decision."""
    suits_sac: bool = True


def starter(
    env_id: str,
    torques: bool = False,
    learner: str = "ppo",
    kind: str = "gait",
    clip: Clip | None = None,
    arguments: Mapping[str, Any] | None = None,
) -> Starter:
    """For an env or a robot's file. With `torques`, a MuJoCo body keeps the env's own actions.

    `kind` is a robot's task: "gait", "move" or "stairs". `arguments` are the env's.
    """
    if fold(learner) not in ("ppo", "sac"):
        raise RunError(f"--learner: init has settings for ppo and sac; give {learner!r:.40} to train")
    draft = _draft(env_id, torques, kind, clip, dict(arguments or {}))
    blanks = draft.blanks
    if fold(learner) == "sac":
        if not draft.suits_sac:
            raise RunError(
                f"--learner: sac's settings are for one agent with Box actions, which {env_id} is not; leave the flag out"
            )
        steps = sac_steps(blanks["steps"])
        blanks = blanks | {"steps": steps, "learning": by_sac(steps, draft.repeat)}
    return Starter({"config.yaml": _CONFIG.format(**blanks)} | draft.files, draft.notes)


def _draft(env_id: str, torques: bool, kind: str, clip: Clip | None, given: dict[str, Any]) -> _Draft:
    if names_robot(env_id) or env_id == ROBOT_ID:
        if torques:
            raise RunError("--torques: a robot from a file is driven by position servos; leave the flag out")
        if given:
            raise RunError(
                "--env-arg: a robot's arguments follow from its file; edit `env_kwargs` in the config afterwards"
            )
        return _robot_draft(DEFAULT if env_id == ROBOT_ID else env_id, kind, clip)
    if kind != "gait":
        raise RunError(
            f"--{kind} is for a robot's file; on {env_id}, leave it out"
            + ", and write `toward`" * (kind == "move")
        )
    env_id = _with_module(env_id)
    with make_env(Config(env=env_id, env_kwargs=given)) as env:
        if draft := _choice_draft(env_id, env, given):
            return draft
        reason, kwargs = (
            why_no_body(env),
            given | ({} if has_time_limit(env) else {"max_episode_steps": TIME_LIMIT}),
        )
        if reason is not None or torques:
            draft = _plain_draft(env_id, env, kwargs)
            notes = [f"its MuJoCo model could not be used: {reason}"] if reason else []
            return draft._replace(notes=notes + draft.notes)
        kwargs |= lean_kwargs(env)
    return _body_draft(env_id, kwargs)


def _with_module(env_id: str) -> str:
    """An id that is not yet registered gets the installed package that is named like its namespace."""
    module = re.sub(r"[-_]", "", env_id.partition("/")[0]).lower()
    is_unknown = "/" in env_id and ":" not in env_id and not names_game(env_id) and env_id not in gym.registry
    return (
        f"{module}:{env_id}"
        if is_unknown and module != "maskteach" and module.isidentifier() and find_spec(module)
        else env_id
    )


def _choice_draft(env_id: str, env: Env, kwargs: dict[str, Any]) -> _Draft | None:
    read = next((layer for layer in layers(env) if isinstance(layer, KeepState)), env)
    found = choice_starter.features(read.observation_space, env.action_space)
    if not found or {"seats", "team_size"} & env.metadata.keys():
        return None
    wrappers = _wrappers_line(read.observation_space)
    ends = "MaskFrom" in wrappers or choice_starter.ends_by_itself(env)
    if not has_time_limit(env):
        kwargs = kwargs | {"max_episode_steps": choice_starter.TIME_LIMIT if ends else TIME_LIMIT}
    blanks = {
        "env": json.dumps(env_id),
        "kwargs": _kwargs_line(kwargs),
        "wrappers": wrappers,
        "more": "",
        "steps": (steps := choice_starter.steps_for(env.action_space)),
        "kind": "problems of choice",
        "learning": choice_starter.LEARNING.format(gamma=1 if ends else 0.99, every=steps // 4),
    }
    lesson = choice_starter.lesson(_env_line(env_id), env.action_space, found)
    return _Draft(
        blanks, {"lesson.yaml": lesson}, ["its observation has a row for each choice"], suits_sac=False
    )


def _wrappers_line(observations: spaces.Space[Any]) -> str:
    for path in near_keys(observations, "obs"):
        if path.endswith(f'"]["{KEY}"]'):
            return f"wrappers: [{{MaskFrom: {{source: {path!r}}}}}]     # where the env keeps its own mask"
    return "wrappers: []                   # such as [{ActionRepeat: {repeat: 4}}], or module:Name"


def _body_draft(env_id: str, kwargs: dict[str, Any]) -> _Draft:
    with make_env(Config(env=env_id, env_kwargs=kwargs, wrappers=(Wrapper.model_validate("Body"),))) as env:
        body = next(layer for layer in layers(env) if isinstance(layer, Body))
        found = body_starter(body)
    steps = int(
        max(round(STEPS_PER_JOINT * found.joints * max(found.joints / FEW_JOINTS, 1), -5), LEAST_BODY_STEPS)
    )
    blanks = {
        "env": json.dumps(env_id),
        "kwargs": _kwargs_line(kwargs),
        "wrappers": "wrappers: [Body]               # target angles for commands; contacts and the trunk in `info`",
        "more": f"show: [{', '.join(['phase', 'steps', *found.show])}]\nbins: {BODY_BINS}\n",
        "steps": steps,
        "kind": "bodies",
        "learning": for_body(found.joints, steps, body.repeat),
    }
    lesson = _BODY_LESSON.format(env=_env_line(env_id), what="gait") + found.head + found.phases
    return _Draft(blanks, {"lesson.yaml": lesson}, found.notes, body.repeat)


def _robot_draft(source: str, kind: str, clip: Clip | None) -> _Draft:
    require_mujoco()
    from maskteach.robots.env import Robot
    from maskteach.robots.preparing import storable
    from maskteach.robots.recordings import read_recording
    from maskteach.runs.recorded_starter import recorded_lesson
    from maskteach.runs.robot_starter import robot_starter, servo_lines

    text, notes = storable(source)
    arguments: Any = ROBOT_ARGUMENTS[kind]
    robot = Robot(
        text,
        **{name: value for name, (value, _) in arguments.items()},
        ends_at="touch" if kind == "move" else "tilt",
    )
    found, is_upright = robot_starter(robot, kind), len(robot.anatomy.legs) <= 2  # type: ignore[arg-type]
    given = [noted(f"  {name}: {json.dumps(value)}", words) for name, (value, words) in arguments.items()]
    hardware = _TOWARDS_HARDWARE + _PLAIN_FIRST if is_upright else _TOWARDS_HARDWARE.rstrip()
    steps, learning = for_robot(kind, is_upright, found.joints)
    blanks = {
        "env": ROBOT_ID,
        "kwargs": "\n".join(["env_kwargs:", f"  robot: {PREPARED}", *given, *servo_lines(robot.design)]),
        "wrappers": stairs_lines(robot.design.height) if kind == "stairs" else hardware,
        "more": f"show: [phase{', steps' * (kind != 'move')}]\nbins: {2 * BODY_BINS - 1 if kind != 'gait' else BODY_BINS}\n",
        "steps": steps,
        "kind": "moves" if kind == "move" else "robots",
        "learning": learning,
    }
    head = _BODY_LESSON.format(env=_env_line(ROBOT_ID), what="move" if kind == "move" else "gait")
    lesson = head + found.head + found.phases
    if clip:
        recording = read_recording(clip.path, robot.design, clip.rate, clip.is_in_degrees)
        lesson = recorded_lesson(
            recording,
            robot.design,
            head.partition("\n")[2].replace("name: starter\n", ""),
            found.head,
            clip.path,
        )
    return _Draft(blanks, {"lesson.yaml": lesson, PREPARED: text}, notes + found.notes)


def write_starter(made: Starter, folder: Path) -> None:
    """With the JSON Schemas of its config and lesson, which each names for an editor."""
    files = dict(made.files)
    for kind in ("config", "lesson"):
        files[f"{kind}.yaml"] = f"# yaml-language-server: $schema={kind}.schema.json\n{files[f'{kind}.yaml']}"
        files[f"{kind}.schema.json"] = (SCHEMAS / f"{kind}.schema.json").read_text(encoding="utf-8")
    taken = [folder / name for name in files if os.path.lexists(folder / name)]
    if taken:
        raise RunError(f"{taken[0]} exists already; name another folder with --out")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        write_together({folder / name: text.encode() for name, text in files.items()})


def _env_line(env_id: str) -> str:
    """A lesson may name no module to import."""
    return "" if ":" in env_id else f"env: {json.dumps(env_id)}\n"


def _kwargs_line(kwargs: Mapping[str, Any]) -> str:
    pairs = [f"{name}: {json.dumps(value)}" for name, value in kwargs.items()]
    if len(pairs) > 1:
        return "env_kwargs:                    # passed to gymnasium.make\n  " + "\n  ".join(pairs)
    return f"env_kwargs: {{{''.join(pairs)}}}".ljust(30) + " # passed to gymnasium.make"


def _plain_draft(env_id: str, env: Env, kwargs: Mapping[str, Any]) -> _Draft:
    is_game = bool({"seats", "team_size"} & env.metadata.keys())
    steps, learning = game_settings(env) if is_game else (100_000, FOR_OTHERS)
    read = next((layer for layer in layers(env) if isinstance(layer, KeepState)), env)
    observations, codec, joints = (
        read.observation_space,
        ActionCodec(env.action_space),
        {} if is_game else find_joints(env),
    )
    names = _action_names(len(codec.sizes), joints, list(metadata_of(env).get("figure", ())))
    is_box = codec.values is not None
    blanks = {
        "env": json.dumps(env_id),
        "kwargs": _kwargs_line(kwargs),
        "wrappers": _wrappers_line(observations),
        "more": f"bins: {codec.sizes[0]}                       # choices for each continuous action\n"
        * is_box,
        "steps": steps,
        "kind": "games" if is_game else "small envs",
        "learning": learning,
    }
    taken = " ".join(joint.angle + joint.speed for joint in joints.values())
    reads = list(
        islice(
            (read for read in _reads(observations, "obs") if read not in taken),
            1 if is_game else MOST_SIGNALS,
        )
    )
    signals = [
        line
        for index, joint in sorted(joints.items())
        for line in (f"  {names[index]}: {joint.angle}", f"  {names[index]}_speed: {joint.speed}")
        if not line.endswith(" ")
    ]
    signals += [f"  signal_{index}: {read}" for index, read in enumerate(reads)]
    lesson = _LESSON.format(
        env=_env_line(env_id),
        signals="\n".join(signals + HINTS.splitlines() * is_game),
        actions="\n".join(_actions(codec, names)),
        joints=_JOINTS + "".join(_joint(names[index], joint) for index, joint in sorted(joints.items()))
        if joints
        else "",
        angles="".join(
            f"    # angles: {{{names[index]}: {list(joints[index].limits)}}}\n"
            for index in sorted(joints)[:1]
        ),
        signal="signal_0" if reads else "steps",
        rule=f"commands: {{{names[0]}: [0, 1]}}"
        if is_box
        else f"forbid: {{{names[0]}: [{codec.starts[0]}]}}",
    )
    notes = [f"found {len(joints)} joint(s), whose commands are the env's own actions"] * bool(joints)
    suits_sac = not is_game and isinstance(env.action_space, spaces.Box)
    return _Draft(blanks, {"lesson.yaml": lesson}, notes, suits_sac=suits_sac)


def _reads(space: spaces.Space[Any], path: str) -> Iterator[str]:
    """An expression for each number in an observation."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            if key != KEY:
                yield from _reads(part, f"{path}[{key!r}]")
    elif space.shape is not None:
        yield from (path + "".join(f"[{i}]" for i in index) for index in np.ndindex(space.shape or ()))


def _action_names(count: int, joints: Mapping[int, FoundJoint], drawn: Sequence[str]) -> list[str]:
    """A joint goes by the name that its simulator or its figure has for it, if that can be a signal's."""
    given = [joint.name for _, joint in sorted(joints.items())]
    given = [re.sub(r"\W", "_", name.lower()) for name in (drawn if len(drawn) == len(joints) else given)]
    usable = all(name.isidentifier() and not (keyword.iskeyword(name) or name in RESERVED) for name in given)
    names = (
        given if usable and len(set(given)) == len(given) else [f"joint_{index}" for index in sorted(joints)]
    )
    named = dict(zip(sorted(joints), names, strict=True))
    return [named.get(index, f"action_{index}") for index in range(count)]


def _joint(name: str, joint: FoundJoint) -> str:
    how = (
        f"targets: {list(joint.targets)}"
        if joint.targets
        else f"gain: {joint.gain:g}, damping: {joint.damping:g}"
    )
    return f"  {name}: {{limits: {list(joint.limits)}, {how}{', sign: -1' * (joint.sign < 0)}}}\n"


def _actions(codec: ActionCodec, names: Sequence[str]) -> Iterator[str]:
    for index, (start, size) in enumerate(zip(codec.starts, codec.sizes, strict=True)):
        meaning = f"choices {start} to {start + size - 1}"
        if codec.values is not None:
            low, high = codec.values[index, [0, -1]]
            meaning = f"commands -1 to 1, which the env gets as {low:g} to {high:g}"
        yield f"  - {names[index]} ".ljust(31) + f"# {meaning}"
