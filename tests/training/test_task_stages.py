import gymnasium as gym
import pytest
from corridor import LESSON, RESETS, WALKER_LESSON, command, make_run, result, write_config

import maskteach
from maskteach.envs import TaskFamily
from maskteach.runs.folder import RunFolder

STAGES = """
stages:
  - {name: near, tasks: [{goal: 2}], promote_at: 2}
  - {name: far, tasks: [{goal: 4}], lesson: far.yaml, promote_at: 4}
  - {name: back, tasks: [{goal: -5}]}
"""


def validations(run):
    rows = [row for row in RunFolder.open(run).metrics() if "validation" in row and row["steps"]]
    return [(row["stage"], row["validation"]["mean_return"]) for row in rows]


def staged(folder, stages=STAGES):
    (folder / "far.yaml").write_text(LESSON.replace("onward", "far"))
    return write_config(folder, stages)


@pytest.mark.parametrize("tasks", [None, [{"goal": 2}, {"goal": -3}, {"goal": 4}]])
def test_each_episode_draws_a_task_that_follows_the_seed(tasks):
    def goals(seed):
        env = TaskFamily(gym.make("Corridor-v0"), tasks)
        starts = [env.reset(seed=seed), *(env.reset() for _ in range(20))]
        assert all(obs[1] == info["task"]["goal"] for obs, info in starts)
        assert env.step(1)[4]["task"] == starts[-1][1]["task"]
        return [info["task"]["goal"] for _, info in starts]

    assert goals(0) == goals(0) != goals(1)
    assert set(goals(0)) == {2, -3, 4} if tasks else len(set(goals(0))) > 3


def test_a_run_trains_on_the_tasks_that_the_env_samples(tmp_path):
    RESETS.clear()
    make_run(tmp_path, "sample_tasks: true")
    assert len({task["goal"] for task, _ in RESETS if task}) > 2


def test_a_score_promotes_to_the_next_tasks_and_lesson(tmp_path, capsys):
    RESETS.clear()
    run = tmp_path / "run"
    command(capsys, "train", "--config", staged(tmp_path), "--steps", 128, "--out", run)
    assert validations(run) == [(0, 2), (1, 4), (2, 5), (2, 5)]
    goals = [task["goal"] for task, _ in RESETS]
    assert goals == sorted(goals, key=[2, 4, -5].index) and set(goals) == {2, 4, -5}
    assert [(each.cause, each.steps) for each in RunFolder.open(run).record.lessons] == [
        ("start", 0),
        ("stage", 32),
    ]
    assert maskteach.load(run).lesson.name == "far"
    assert result(capsys, "evaluate", run, "--no-gif", "--episodes", 2)["returns"] == [5, 5]


def test_a_score_below_the_mark_does_not_promote(tmp_path, capsys):
    config = staged(tmp_path, STAGES.replace("promote_at: 2", "promote_at: 2.5"))
    command(capsys, "train", "--config", config, "--steps", 96, "--out", tmp_path / "run")
    assert validations(tmp_path / "run") == [(0, 2)] * 3


@pytest.mark.parametrize(("first", "workers"), [(32, 0), (44, 1)])
def test_a_staged_run_resumes_and_replays_without_its_files(tmp_path, capsys, first, workers):
    run, config = tmp_path / "run", staged(tmp_path)
    command(capsys, "train", "--config", config, "--steps", first, "--out", run, "--num-workers", workers)
    for file in tmp_path.glob("*.yaml"):
        file.unlink()
    command(capsys, "train", "--resume", "--steps", 140, "--out", run)
    assert validations(run)[:3] == [(0, 2), (1, 4), (2, 5)]
    assert maskteach.load(run, which="last").lesson.name == "far"
    assert "are the same" in command(capsys, "train", "--replay", run, "--out", tmp_path / "again").out
    assert validations(tmp_path / "again") == validations(run)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{goal: -5}", "{gaol: -5}", "unknown key gaol"),
        (", promote_at: 4", "", "promote_at"),
        ("far.yaml", "absent.yaml", "absent.yaml"),
        ("far.yaml", str(WALKER_LESSON), "actions"),
        ("env: Corridor-v0\nlesson: lesson.yaml", "env: CartPole-v1", "has no tasks"),
        ("lesson: lesson.yaml\n", "", "lesson"),
    ],
)
def test_a_fault_in_a_later_stage_is_refused_before_training(tmp_path, capsys, old, new, message):
    config = staged(tmp_path)
    config.write_text(config.read_text().replace(old, new))
    printed = command(capsys, "train", "--config", config, "--out", tmp_path / "run", status=2)
    assert message in printed.err
    assert not (tmp_path / "run" / "run.json").exists()


def test_the_walker_goes_from_listed_tasks_to_sampled_ones(tmp_path, capsys):
    config, run = tmp_path / "config.yaml", tmp_path / "run"
    config.write_text(
        f"env: maskteach/Walker-v0\nlesson: {WALKER_LESSON}\nsteps: 128\nenvs: 2\nsample_tasks: true\n"
        "wrappers: [{TimeLimit: {max_episode_steps: 10}}]\n"
        "ppo: {n_steps: 16, batch_size: 32, n_epochs: 1}\nvalidation: {every: 64, episodes: 1}\n"
        "stages: [{tasks: [{roughness: 0}], promote_at: -200}, {name: any}]\n"
    )
    command(capsys, "train", "--config", config, "--out", run)
    assert [stage for stage, _ in validations(run)] == [0, 1]
    env = maskteach.load(run).make_env()
    assert len({env.reset(seed=seed)[1]["task"]["slope"] for seed in range(3)}) == 3
