"""The solver's options, which preparing chooses."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from lesson_kit import DATA
from run_kit import command

from maskteach.robots import ROBOT_ID
from maskteach.robots.preparing import prepared
from maskteach.robots.sources import robot_file
from maskteach.runs.config import load_config

STORED = DATA / "2b6168a"


def test_a_file_with_few_iterations_gives_what_many_would(tmp_path):
    text = robot_file("pup").read_text().replace("<worldbody>", '<option iterations="1"/><worldbody>')
    (tmp_path / "few.xml").write_text(text)
    envs = gym.make(ROBOT_ID), gym.make(ROBOT_ID, robot=tmp_path / "few.xml")
    for env in envs:
        env.reset(seed=0)
    for move in np.random.default_rng(0).normal(0, 0.25, (50, 12)):
        np.testing.assert_allclose(*(env.step(move)[0] for env in envs), atol=1e-4)


@pytest.mark.parametrize("robot", ["the same file", "a heavier one", "prepared with other options"])
def test_a_run_resumes_under_its_robots_file_with_the_options_that_it_had(robot, tmp_path, capsys):
    run = shutil.copytree(STORED / "runs" / "gaits", tmp_path / "run")
    before, text = load_config(run / "config.yaml").env_kwargs, robot_file("pup").read_text()
    heavier = text.replace('mass="1.5"', 'mass="2"')
    texts = {"the same file": text, "a heavier one": heavier, "prepared with other options": prepared().text}
    (tmp_path / "robot.xml").write_text(texts[robot])
    config = (STORED / "sources" / "gaits.config.json").read_text()
    (tmp_path / "config.yaml").write_text(config.replace("../prepared/prepared.xml", "robot.xml"))
    flags = "--config", tmp_path / "config.yaml", "--out", run, "--steps", 144
    status, _, said = command(capsys, "train", "--resume", *flags)
    assert (status == 0) if robot == "the same file" else ("env_kwargs: the run in" in said), said
    assert load_config(run / "config.yaml").env_kwargs == before
