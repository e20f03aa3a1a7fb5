"""How a first config learns: for a body, a robot or any other env, and by SAC."""

import math

FEW_JOINTS = 7
"""With more, each joint needs more steps."""
UPDATES = 300
"""A body's rollouts are as long as leaves it about so many, or more."""
SAC_UPDATES = 0.125
"""For each step of the env. They take most of a run's time."""

_FOR_BODIES = """\
envs: {envs}
actors: 2                      # processes that share those and collect rollouts; as many as you have cores
policy: {{layers: [{width}, {width}], critic_layers: [128, 128], layer_norm: true, spread: 0.35, min_spread: 0.2}}
ppo:
  n_steps: {n_steps}
  batch_size: {batch_size}
  n_epochs: 4
  optimizer: soap
  learning_rate: {rate:.1f}e-3
  final_learning_rate: 1e-4
  weight_decay: 0.2
  gamma: 0.98
  final_gamma: 0.99
  gae_lambda: 0.9
  clip_range: 0.3
  coach: true                  # wrong ranges give way, and a body that stays on the spot is got going
validation: {{every: {every:_}, episodes: 5, playoff: 15}}
"""

_CAUTIOUS = (
    "  # target_kl: 0.2             # with sample_tasks, whose noise would else undo what it has learned"
)
_COACHED = "  coach: true                  # wrong ranges give way, and a body that is stuck explores more\n"
_FOR_ROBOTS = """\
envs: 64
actors: 2                      # processes that share those and collect rollouts; as many as you have cores
policy: {{layers: [128, 128], layer_norm: true, spread: {spread}}}
ppo:
  n_steps: 24
  batch_size: 384
  n_epochs: 3
  optimizer: soap
  learning_rate: {rate}
  final_learning_rate: 1e-4
  {horizon}
  gae_lambda: {gae}
  clip_range: 0.3
{coach}validation: {{every: {every:_}, episodes: 20}}
"""

ROBOT_ARGUMENTS: dict[str, dict[str, tuple[object, str]]] = {
    "gait": {},
    "move": {
        "seconds": (5, "the length of an episode"),
        "whole_range": (True, "commands reach the joints' stops"),
    },
    "stairs": {
        "seconds": (16, "the time that it has for the course"),
        "whole_range": (True, "commands reach the joints' stops"),
        "sees_ground": (True, "the heights around it are in its observation"),
    },
}
"""For each kind of task, the env's arguments, each with a comment."""
ROBOT_RATES = {"gait": "2e-3", "move": "1.4e-3", "stairs": "7e-4"}
"""With the joints' whole range, a gait's rate undoes what was learned. At that of stairs, a flip is not found in time."""
RISES = (0.06, 0.14, 0.22, 0.3, 0.38, 0.44)
"""Those of a curriculum's stairs, as shares of a quadruped's height."""

FOR_OTHERS = """\
envs: 16
# actors: 2                    # processes that share those, which pays unless the env is very quick
policy: {layers: [64, 64], layer_norm: true, spread: 0.7, min_spread: 0.5}
ppo:
  n_steps: 64
  batch_size: 256
  n_epochs: 8
  optimizer: soap
  learning_rate: 3e-3
  final_learning_rate: 1e-4
  gamma: 0.98
  gae_lambda: 0.9
  ent_coef: 0.01
  coach: true                  # a lesson that works is trained gently, and wrong ranges give way
validation: {every: 20_000, episodes: 20}
"""

_BY_SAC = """\
envs: {envs}
learner: sac
policy: {{layers: [64, 64], critic_layers: [128, 128]}}
sac:
  updates: {updates:<20g}# for each decision; fewer take less time, and learn less from each step
  learning_starts: 500
  optimizer: soap
  learning_rate: 3e-3
  final_learning_rate: 2e-4
  weight_decay: 0.03
  gamma: 0.97
  final_gamma: 0.99
  tau: 0.05
  pessimism: 0.5
  temperature: 0.02
  entropy: -0.5
  final_entropy: -1
validation: {{every: {every:_}, episodes: 5, playoff: 15}}
"""


def sac_steps(ppo_steps: int) -> int:
    """About a fifth of PPO's."""
    return int(max(round(ppo_steps / 5, -5), 50_000))


def by_sac(steps: int, repeat: int = 1) -> str:
    """`repeat` is the number of the env's steps in a decision."""
    return _BY_SAC.format(envs=4 if repeat > 1 else 8, updates=SAC_UPDATES * repeat, every=steps // 5)


def for_body(joints: int, steps: int, repeat: int) -> str:
    """An update moves a policy further the more joints it has, so their number slows the rate."""
    envs = min(max(8 * round(joints / 3), 8), 64)
    n_steps = min(max(16 * round(steps / repeat / UPDATES / envs / 16), 32), 64)
    return _FOR_BODIES.format(
        envs=envs,
        width=64 if joints <= 2 * FEW_JOINTS else 128,
        n_steps=n_steps,
        batch_size=min(envs * n_steps // 2, 512),
        rate=min(5.5 / math.sqrt(joints), 3),
        every=steps // 8,
    )


def for_robot(kind: str, is_upright: bool, joints: int) -> tuple[int, str]:
    """The steps, and how it learns. On two legs, in a move and on stairs, a fall comes long after its cause."""
    is_slow = is_upright or joints > 18
    steps = {"gait": 400_000, "move": 700_000, "stairs": 1_200_000}[kind]
    steps = max(steps, 1_000_000) if is_slow else steps
    horizon = "gamma: 0.95" if kind == "gait" else "gamma: 0.97"
    return steps, _FOR_ROBOTS.format(
        horizon="gamma: 0.97\n  final_gamma: 0.99\n" + _CAUTIOUS if is_upright else horizon,
        spread=0.25 if kind == "gait" else 0.2,
        rate=ROBOT_RATES[kind],
        coach=_COACHED * (kind == "move"),
        gae=0.8 if kind == "gait" else 0.9,
        every=300_000 if kind == "stairs" else 100_000,
    )


def stairs_lines(height: float) -> str:
    """A tall robot's stairs are no higher than those of a house."""
    tasks = ", ".join(f"{{stairs: {share * min(height, 0.4):.2f}}}" for share in RISES)
    return f"tasks: [{tasks}]\ncurriculum: true               # each robot goes on to the next task when it has mastered one"
