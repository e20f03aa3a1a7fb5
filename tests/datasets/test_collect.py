import json
from collections import Counter
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from corridor import (
    RESETS,
    WALKER_LESSON,
    Corridor,
    command,
    make_run,
    result,
    untrained,
    walker_agent,
    write_suite,
)
from filelock import FileLock
from minari.dataset._storages.hdf5_storage import HDF5Storage

import maskteach
from maskteach.datasets.collector import collect
from maskteach.datasets.schedule import Attempt, Schedule
from maskteach.errors import RunError
from maskteach.evaluation.suite import Suite


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("corridor"))


def suite(name="s", seeds=(10, 11), success_return=None, **settings):
    return Suite(name=name, seeds=seeds, settings=settings, success_return=success_return)


def contents(out):
    """The suite, goal and seed of each episode."""
    dataset = minari.MinariDataset(out / "data")
    rows = dataset.storage.get_episode_metadata(range(dataset.total_episodes))
    return [(row["suite"], json.loads(row["task"])["goal"], row["seed"]) for row in rows]


def test_minari_loads_what_the_command_wrote(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    left, right = write_suite(tmp_path, "left", "{goal: -2}"), write_suite(tmp_path, "right", "{goal: 3}")
    report = result(capsys, "collect", run, "--suite", left, "--suite", right, "--episodes", 4)
    assert report["suites"] == {"left": 2, "right": 2}
    assert list(minari.list_local_datasets()) == ["left-right-v0"]
    dataset = minari.load_dataset("left-right-v0")
    assert (dataset.spec.total_episodes, dataset.total_steps) == (4, 10)
    assert dataset.action_space == Corridor.action_space
    assert dataset.storage.metadata["maskteach"]["format"] == 1
    episode = dataset[0]
    assert episode.observations.tolist() == [[0, -2], [-1, -2], [-2, -2]]
    assert (episode.actions.tolist(), episode.rewards.tolist()) == ([0, 0], [1, 1])
    assert (episode.terminations.tolist(), episode.truncations.tolist()) == ([False, True], [False, False])
    assert episode.infos["action_mask"].tolist() == [[1, 0, 0], [1, 0, 0], [1, 1, 1]]
    assert episode.infos["phase"].tolist() == [b"setting_out", b"walking", b"walking"]
    assert [json.loads(task) for task in episode.infos["task"]] == [{"goal": -2}] * 3
    assert episode.infos["is_success"].tolist() == [False, False, True]


def test_suites_share_evenly_and_each_setting_comes_before_any_repeats(tmp_path):
    collect(untrained(), [suite("a", goal=[1, 2, 3]), suite("b", goal=-1)], 9, tmp_path)
    rows = contents(tmp_path)
    assert [row[1:] for row in rows if row[0] == "a"] == [(1, 10), (2, 10), (3, 10), (1, 11), (2, 11)]
    seeds = [seed for name, _, seed in rows if name == "b"]
    assert seeds[:2] == [10, 11] and len(set(seeds)) == len(seeds) == 4


def test_shuffling_changes_only_the_order_within_a_turn(tmp_path):
    def goals(seed, name):
        collect(untrained(), [suite(goal=list(range(1, 7)))], 12, tmp_path / name, shuffle=seed)
        return [goal for _, goal, _ in contents(tmp_path / name)]

    first = goals(0, "a")
    assert sorted(first[:6]) == sorted(first[6:]) == list(range(1, 7)) != first[:6] != first[6:]
    assert first == goals(0, "b") != goals(1, "c")


def test_a_failing_setting_is_retried_five_times_and_then_skipped(tmp_path):
    RESETS.clear()
    report = collect(untrained(), [suite(goal=2, wall=["never", "always"])], 20, tmp_path)
    walled = [seed for task, seed in RESETS if task["wall"] == "always"]
    assert len(set(walled)) == len(walled) == 6
    assert (report["episodes"], report["failed"]) == (20, 6)
    assert report["skipped"] == [{"suite": "s", "task": {"goal": 2, "wall": "always"}}]


def test_a_retry_can_succeed_and_a_hopeless_suite_leaves_its_share_to_the_others(tmp_path):
    suites = [suite("a", goal=2, wall="odd"), suite("b", goal=2, wall="always")]
    assert collect(untrained(), suites, 4, tmp_path)["suites"] == {"a": 4, "b": 0}
    assert [seed % 2 for _, _, seed in contents(tmp_path)] == [0] * 4


def test_a_setting_that_stops_succeeding_is_given_up_in_the_end():
    schedule, tries = Schedule([suite(goal=1)]), 0
    while slots := schedule.pending(3):
        for slot in slots:
            schedule.note(Attempt(slot=slot, seed=0, verdict="failed" if tries else "kept"))
            tries += 1
    assert (tries, schedule.given_up()) == (1 + 2 * 6, [(0, 0)])


def test_short_episodes_are_left_out(tmp_path):
    report = collect(untrained(), [suite(goal=[2, 3, 4])], 4, tmp_path, min_length=3)
    assert Counter(goal for _, goal, _ in contents(tmp_path)) == {3: 2, 4: 2}
    assert report["short"] == 6


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("reset", "reset(): RuntimeError: no door"),
        ("step", "step(): RuntimeError: the floor gave way"),
        ("obs", "obs is not finite"),
        ("shape", "obs has the shape (1,)"),
        ("reward", "the reward is inf"),
        ("mask", "action_mask"),
    ],
)
def test_an_episode_in_which_the_env_misbehaves_is_dropped(tmp_path, fault, message):
    report = collect(untrained(), [suite(goal=4, fault=[fault, "none"], success_return=0)], 3, tmp_path)
    [(text, count)] = report["faults"].items()
    assert message in text and count == 6
    assert [episode.rewards.tolist() for episode in minari.MinariDataset(tmp_path / "data")] == [[1] * 4] * 3


def test_nothing_kept_is_a_clear_error_that_leaves_the_folder_free(run, tmp_path, capsys):
    flags = ["--suite", write_suite(tmp_path, "s", "{wall: [always, never]}"), "--out", tmp_path / "out"]
    message = command(capsys, "collect", run, *flags, "--min-length", 9, status=2).err
    assert "no episode could be kept" in message
    assert "6 did not succeed" in message and "6 were too short" in message
    assert not (tmp_path / "out" / "data").exists()
    assert result(capsys, "collect", run, *flags, "--episodes", 2)["episodes"] == 2


@pytest.mark.parametrize(
    ("owner", "method", "calls"), [(Corridor, "step", 20), (HDF5Storage, "update_episodes", 3)]
)
def test_it_goes_on_after_an_interruption(run, tmp_path, capsys, monkeypatch, owner, method, calls):
    walls = write_suite(tmp_path, "s", "{goal: [2, 3], wall: [never, odd]}")
    flags = ["collect", run, "--suite", walls, "--episodes", 12, "--out"]
    whole = result(capsys, *flags, tmp_path / "whole", "--num-workers", 2)
    real, left = getattr(owner, method), iter(range(calls))

    def interrupted(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, interrupted)
        assert "same command" in command(capsys, *flags, tmp_path / "cut", status=130).err
    RESETS.clear()
    report = result(capsys, *flags, tmp_path / "cut")
    assert report["resumed"] >= 4 and len(RESETS) <= whole["tried"] - report["resumed"]
    assert sorted(contents(tmp_path / "cut")) == sorted(contents(tmp_path / "whole"))


def test_a_finished_dataset_grows_but_only_by_the_same_recipe(tmp_path):
    agent, suites = untrained(), [suite(goal=[2, 3])]
    collect(agent, suites, 2, tmp_path)
    assert collect(agent, suites, 4, tmp_path)["resumed"] == 2
    assert collect(agent, suites, 3, tmp_path)["episodes"] == 4
    assert contents(tmp_path) == [("s", 2, 10), ("s", 3, 10), ("s", 2, 11), ("s", 3, 11)]
    with pytest.raises(RunError, match=r"other settings \(suites\)"):
        collect(agent, [suite(goal=[2, 4])], 6, tmp_path)
    with pytest.raises(RunError, match=r"other settings \(model\)"):
        collect(untrained(lesson=None), suites, 6, tmp_path)


def test_a_folder_that_is_not_free_is_left_alone(tmp_path):
    def refused(out, message):
        with pytest.raises(RunError, match=message):
            collect(untrained(), [suite()], 1, out)

    (tmp_path / "notes.txt").touch()
    refused(tmp_path, "not an empty folder")
    refused(tmp_path / "notes.txt" / "out", "cannot be written")
    refused(tmp_path / "a.b-v0", "Minari cannot list .* name it a_b-v0")
    (out := tmp_path / "out").mkdir()
    with FileLock(out / ".lock"):
        refused(out, "another collector")
    for text, message in [('{"format": 2}', "newer"), ('{"form', "damaged")]:
        Path(out, "collect.json").write_text(text)
        refused(out, message)


def test_a_mirrored_walkers_episode_is_in_the_envs_own_terms(tmp_path):
    agent = walker_agent(show=["phase"], wrappers=[{"TimeLimit": {"max_episode_steps": 80}}])
    collect(agent, [suite(slope=2, success_return=-500)], 1, tmp_path)
    [episode] = minari.MinariDataset(tmp_path / "data")
    env = maskteach.teach(gym.make("maskteach/Walker-v0"), WALKER_LESSON)  # not mirrored
    env.unwrapped.reset_task({"slope": 2})
    obs, _ = env.reset(seed=10)
    swinging = set()
    for step, action in enumerate(episode.actions):
        np.testing.assert_array_equal(episode.observations[step], obs)
        np.testing.assert_array_equal(episode.infos["action_mask"][step], env.action_masks())
        assert episode.infos["phase"][step].decode() == env.teacher.phase
        swinging.add(env.teacher.roles["swinging"])
        obs, reward, *_ = env.step(action)
        assert reward == episode.rewards[step]
    assert swinging == {"left", "right"}


def test_pixels_are_stored_exactly(tmp_path):
    agent = untrained(wrappers=[{"pixel_frames": {"size": 40, "frames": 2}}])
    collect(agent, [suite()], 1, tmp_path)
    [episode] = minari.MinariDataset(tmp_path / "data")
    np.testing.assert_array_equal(episode.observations[0], agent.make_env().reset(seed=10)[0])
