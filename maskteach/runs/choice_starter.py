"""A first config and lesson for an env whose observation has a row for each choice."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.masks.survey import KEY, Env
from maskteach.rollout.play import Player
from maskteach.teaching import Options

FEWEST_CHOICES = 5
"""With fewer, an axis as long as the choices is most likely so by chance."""
MOST_COLUMNS = 16
WORK = 12_000_000
"""The steps, times what one costs: as much as ten choices, and one more for each."""
LONGEST_PROBE = 5000
TIME_LIMIT = 50_000
"""For episodes that end by themselves. It leaves room for larger instances."""

LEARNING = """\
envs: 128
actors: 2                      # processes that share those and collect rollouts; as many as you have cores
policy: {{layers: [64, 64], layer_norm: true}}
ppo:
  n_steps: 50
  batch_size: 1024
  n_epochs: 4
  optimizer: soap
  learning_rate: 4e-3
  final_learning_rate: 1e-4
  gamma: {gamma}
  gae_lambda: 0.9
  ent_coef: 0
validation: {{every: {every:_}, episodes: 100}}
"""

LESSON = """\
# One network scores each choice from its features. Add what else matters, and your rule of thumb.
# Check it with: maskteach check lesson.yaml
format: 2
name: starter
{env}\
config: config.yaml

actions: [pick]                # choices {first} to {last}

features:                      # numbers about each choice, in any unit. An array stands for its entry at `choice`
  pick:
{features}

# prefer: {{pick: '{example}'}}    # your rule of thumb: the higher, the likelier
# rules: [{{only: {{pick: '{example} > 0'}}}}]    # what is allowed, beside the env's own mask
"""


def steps_for(actions: Any) -> int:
    return max(round(WORK // (10 + int(actions.n)), -4), 40_000)


def ends_by_itself(env: Env) -> bool:
    """Whether an episode of random allowed choices does."""
    player = Player([env], None, Options())
    [episode] = player.play([0], player.random_actor(0), limit=LONGEST_PROBE, ranges=False)
    return episode.ending == "terminated"


def _parts(space: spaces.Space[Any], path: str, name: str) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """The expression, a name and the shape of each array in an observation."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            own = re.sub(r"[^a-z0-9]+", "_", f"{name}_{key}".lower()).strip("_")
            if key != KEY:
                yield from _parts(part, f"{path}[{key!r}]", own if own[:1].isalpha() else f"part_{own}")
    elif space.shape is not None:
        yield path, name or "column", space.shape


def features(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> dict[str, str]:
    """Those of each choice come first. It is empty unless the observation has a row for each."""
    if not isinstance(actions, spaces.Discrete) or actions.n < FEWEST_CHOICES:
        return {}
    parts, own, shared = list(_parts(observations, "obs", "")), {}, {}
    row = f"choice - {actions.start}" if actions.start else "choice"
    if len(parts) == 1 and (len(parts[0][2]) != 2 or parts[0][2][0] == parts[0][2][1]):
        return {}  # it may as well be a board
    for path, name, shape in parts:
        if shape == (actions.n,):
            own[name] = path
        elif (
            shape[:1] == (actions.n,)
            and len(shape) == 2
            and shape[1] != actions.n
            and shape[1] <= MOST_COLUMNS
        ):
            own |= {f"{name}_{at}": f"{path}[{row}, {at}]" for at in range(shape[1])}
        elif shape[:1] == (actions.n,) and len(shape) == 2:
            own |= {f"{how}_{name}": f"{how}({path}[{row}])" for how in ("mean", "max")}
        elif np.prod(shape) < FEWEST_CHOICES:
            for index in np.ndindex(shape):
                suffix = "".join(f"_{at}" for at in index) * bool(np.prod(shape) > 1)
                shared[name + suffix] = path + "".join(f"[{at}]" for at in index)
        else:
            shared |= {f"{how}_{name}": f"{how}({path})" for how in ("mean", "max")}
    return own | shared if own else {}


def lesson(env_line: str, actions: Any, found: dict[str, str]) -> str:
    return LESSON.format(
        env=env_line,
        first=actions.start,
        last=actions.start + actions.n - 1,
        features="\n".join(f"    {name}: {text}" for name, text in found.items()),
        example=next(iter(found.values())).replace("'", '"'),
    )
