"""A first config and lesson for an env, written from its spaces and from probing its joints."""

import json
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.envs.observations import KeepState
from maskteach.envs.protocols import has_time_limit, metadata_of
from maskteach.lesson.expressions import RESERVED
from maskteach.masks.actions import ActionCodec
from maskteach.masks.survey import KEY, layers, near_keys
from maskteach.rollout.probing import FoundJoint, find_joints
from maskteach.runs.building import make_env
from maskteach.runs.config import Config

MOST_SIGNALS = 12
TIME_LIMIT = 1000

_CONFIG = """\
# Train with: maskteach train --config config.yaml
format: 1
env: {env}
{kwargs}
{wrappers}
lesson: lesson.yaml            # beside this file; `none` trains without one
{bins}
steps: 100_000                 # of the env, summed over all its copies
envs: 8                        # the copies that collect experience
num_workers: 0                 # processes that step them; 0 is the trainer's own
# timeout: 60                  # seconds until a reset or step that hangs is an error

ppo:
  n_steps: 128                 # decisions of each copy between two updates
  batch_size: 256
  n_epochs: 10
  learning_rate: 1e-3
  gamma: 0.99
reward: {{scale: 1}}             # in training only; aim for returns of about 1 to 30
validation: {{every: 20_000, episodes: 20}}     # the best model is kept; `stop_at` ends at a score
"""

_LESSON = """\
# This lesson allows everything so far. The commented lines show how to narrow that.
# Check it with: maskteach check lesson.yaml --config config.yaml
format: 2
name: starter
{env}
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
      main: {{must: steps >= 10}}   # `steps` counts the decisions made in this phase
  main:
    final: true                # no transition leaves it
"""

_JOINTS = """
joints:                        # found by moving them, so remove any that is no joint. `angles` need these
"""


def starter_files(env_id: str) -> dict[str, str]:
    """The text of config.yaml and of lesson.yaml."""
    with make_env(Config(env=env_id)) as env:
        read = next((layer for layer in layers(env) if isinstance(layer, KeepState)), env)
        observations, codec = read.observation_space, ActionCodec(env.action_space)
        has_limit, joints = has_time_limit(env), find_joints(env)
        names = _action_names(len(codec.sizes), joints, list(metadata_of(env).get("figure", ())))
    nested = [path for path in near_keys(observations, "obs") if path.endswith(f'"]["{KEY}"]')]
    quoted, is_box = json.dumps(env_id), codec.values is not None
    config = _CONFIG.format(
        env=quoted,
        kwargs="env_kwargs: {}                 # passed to gymnasium.make"
        if has_limit
        else f"env_kwargs: {{max_episode_steps: {TIME_LIMIT}}}     # the env is registered without a time limit",
        wrappers=f"wrappers: [{{MaskFrom: {{source: {nested[0]!r}}}}}]     # where the env keeps its own mask"
        if nested
        else "wrappers: []                   # such as [{ActionRepeat: {repeat: 4}}], or module:Name",
        bins=f"bins: {codec.sizes[0]}                       # choices for each continuous action\n" * is_box,
    )
    taken = " ".join(joint.angle + joint.speed for joint in joints.values())
    reads = list(islice((read for read in _reads(observations, "obs") if read not in taken), MOST_SIGNALS))
    signals = [
        line
        for index, joint in sorted(joints.items())
        for line in (f"  {names[index]}: {joint.angle}", f"  {names[index]}_speed: {joint.speed}")
    ]
    signals += [f"  signal_{index}: {read}" for index, read in enumerate(reads)]
    lesson = _LESSON.format(
        env="" if ":" in env_id else f"env: {quoted}\n",
        signals="\n".join(signals),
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
    return {"config.yaml": config, "lesson.yaml": lesson}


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
    more = f", damping: {joint.damping:g}" + ", sign: -1" * (joint.sign < 0)
    return f"  {name}: {{limits: {list(joint.limits)}, gain: {joint.gain:g}{more}}}\n"


def _actions(codec: ActionCodec, names: Sequence[str]) -> Iterator[str]:
    for index, (start, size) in enumerate(zip(codec.starts, codec.sizes, strict=True)):
        meaning = f"choices {start} to {start + size - 1}"
        if codec.values is not None:
            low, high = codec.values[index, [0, -1]]
            meaning = f"commands -1 to 1, which the env gets as {low:g} to {high:g}"
        yield f"  - {names[index]} ".ljust(31) + f"# {meaning}"
