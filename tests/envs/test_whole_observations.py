"""No part of an observation is dropped unless the user asks for that."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Graph, GraphInstance, OneOf, Sequence, Text, Tuple
from run_kit import command

import maskteach
from maskteach.envs import flat_observations
from maskteach.errors import RunError

UNIT = Box(1, 9, (1,))
PARTS = {
    "sequence": (Sequence(UNIT), ([2], [3]), [1, 2, 1, 3, 0, 0]),
    "stack": (Sequence(UNIT, stack=True), np.float32([[4]]), [1, 4, 0, 0, 0, 0]),
    "stacked dicts": (
        Sequence(Dict(due=UNIT, kind=Discrete(2)), stack=True),
        {"due": np.float32([[5], [6]]), "kind": np.array([1, 0])},
        [1, 5, 0, 1, 1, 6, 1, 0, 0, 0, 0, 0],
    ),
    "text": (Text(2), "a", [0, 1, 1, 0, 0, 0, 0, 1, *[0] * 8]),
    "one of": (OneOf([Discrete(2), UNIT]), (1, [7]), [0, 0, 0, 1, 7]),
    "nested": (Tuple([Dict(jobs=Sequence(Discrete(1)))]), ({"jobs": (0,)},), [1, 1, 0, 0, 0, 0]),
    "graph": (
        Graph(UNIT, UNIT),
        GraphInstance(np.float32([[2], [3]]), np.float32([[8]]), np.array([[1, 0]])),
        [1, 2, 1, 3, 0, 0, 1, 1, 0, 8, *[0] * 44],
    ),
    "bare graph": (Graph(UNIT, None), GraphInstance(np.float32([[2]]), None, None), [1, 2, *[0] * 40]),
}


class Shows(gym.Env):
    action_space = Discrete(2)

    def __init__(self, space=PARTS["sequence"][0], values=(PARTS["sequence"][1],)):
        self.observation_space, self.values = Dict(clock=UNIT, part=space), values

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {"clock": np.float32([9]), "part": self.values[0]}, {}

    def step(self, action):
        return {"clock": np.float32([9]), "part": self.values[-1]}, 0.0, True, False, {}


gym.register("WholeShows-v0", Shows, max_episode_steps=1, disable_env_checker=True)
CONFIG = (
    "env: WholeShows-v0\nenvs: 1\nsteps: 4\nppo: {n_steps: 4, batch_size: 4}\nvalidation: {episodes: 1}\n"
)


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_varying_size_is_padded(name):
    space, value, numbers = PARTS[name]
    env = flat_observations(Shows(space, [value]), most=3)
    obs, _ = env.reset()
    assert obs.tolist() == [9, *numbers] and obs in env.observation_space


def test_what_does_not_fit_is_an_error_that_names_it():
    with pytest.raises(RunError, match=r"obs\['part'\] has 2 items.*`most`"):
        flat_observations(Shows(), most=1).reset()
    with pytest.raises(RunError, match=r"obs\['part'\] is 'abc'"):
        flat_observations(Shows(Text(2), ["abc"])).reset()


def test_a_part_in_an_unknown_space_may_not_change_unless_it_is_left_out():
    env = Shows(gym.Space(), ["go left", "go right"])
    flat = flat_observations(env)
    assert flat.reset()[0].tolist() == [9]
    with pytest.raises(RunError, match=r"obs\['part'\] has changed.*leave_out: \[part\]"):
        flat.step(0)
    flat = flat_observations(env, leave_out="part")
    assert flat.reset()[0].tolist() == flat.step(0)[0].tolist() == [9]
    with pytest.raises(RunError, match="no part 'prat'"):
        flat_observations(env, leave_out=["prat"])


def test_a_run_and_its_export_see_a_sequence(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text(CONFIG)
    assert not command(capsys, "train", "--config", tmp_path / "config.yaml", "--out", tmp_path / "run")[0]
    assert not command(capsys, "export", tmp_path / "run", "--out", tmp_path / "agent")[0]
    run, exported = maskteach.load(tmp_path / "run"), maskteach.load(tmp_path / "agent")
    assert run.make_env().reset()[0][:6].tolist() == [9, 1, 2, 1, 3, 0]
    for jobs in range(1, 9):
        obs = {"clock": np.float32([jobs]), "part": ([9 - jobs],) * jobs}
        run.reset(), exported.reset()
        assert run.act(obs, {}) == exported.act(obs, {})


@pytest.mark.parametrize("wrappers", ["", "wrappers: [flat_observations]\n"])
def test_a_run_that_was_saved_without_numbers_only_keeps_its_observation(tmp_path, capsys, wrappers):
    config, run = tmp_path / "config.yaml", tmp_path / "run"
    config.write_text(f"{CONFIG}{wrappers}numbers_only: true\n")
    assert not command(capsys, "train", "--config", config, "--out", run)[0]
    for file in (config, run / "config.yaml"):
        file.write_text(file.read_text().replace("numbers_only: true\n", ""))
    assert maskteach.load(run).make_env().observation_space.shape == (1,)
    assert not command(capsys, "train", "--resume", "--config", config, "--out", run, "--steps", 8)[0]
    assert maskteach.load(run).make_env().observation_space.shape == (1,)
