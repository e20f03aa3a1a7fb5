"""What the learner is paid, and where its envs are stepped."""

import multiprocessing

import numpy as np
import pytest
from run_kit import At, last, train

from maskteach import RunError
from maskteach.runs import learner
from maskteach.runs.folder import RunFolder


def test_effort_is_charged_in_training_and_left_out_of_returns(tmp_path):
    def look(trainer):
        buffer = trainer.learner.model.rollout_buffer
        seen.append((buffer.actions[:4, :, 0].copy(), buffer.rewards[:4].copy()))

    seen = []
    costly = train(tmp_path, "a", [At(10, look)], steps=16, reward={"scale": 0.5, "effort_cost": 2})
    [(choices, rewards)] = seen
    # The dial pays its choice, and the command of choice c is (c - 4) / 4.
    np.testing.assert_allclose(rewards, 0.5 * (choices - 2 * abs(choices - 4) / 4))
    assert len(np.unique(choices)) > 1
    free = train(tmp_path, "b", steps=16)
    assert RunFolder.open(costly).metrics()[0]["return"] == RunFolder.open(free).metrics()[0]["return"]


@pytest.mark.parametrize(
    ("cores", "usable", "envs", "helpers"), [(2, 8, 19, 1), (8, 3, 19, 2), (8, 8, 2, 1), (2, 1, 19, 0)]
)
def test_more_cores_share_the_envs_and_change_no_weight(tmp_path, monkeypatch, cores, usable, envs, helpers):
    monkeypatch.setattr(learner, "usable_cores", lambda: usable)
    counts, settings = [], {"envs": envs, "steps": 16 * envs}
    count = At(0, lambda _: counts.append(len(multiprocessing.active_children())))
    shared = train(tmp_path, "shared", [count], cores=cores, **settings)
    assert counts == [len(multiprocessing.active_children()) + helpers + 1]  # one more validates
    np.testing.assert_equal(last(shared).arrays(), last(train(tmp_path, "alone", **settings)).arrays())


def test_a_helper_that_dies_is_named_and_the_run_is_kept(tmp_path, monkeypatch):
    def kill(trainer):
        trainer.learner.envs._batches[1]._child._process.kill()

    monkeypatch.setattr(learner, "usable_cores", lambda: 2)
    with pytest.raises(RunError, match=r"at step 20: worker 0 died with exit code -9 in step\(\)"):
        train(tmp_path, observers=[At(20, kill)], cores=2)
    assert last(tmp_path / "run").facts.steps == 20


def test_the_learning_rate_warms_up_and_then_falls(tmp_path):
    rows = RunFolder.open(train(tmp_path, ppo={"warmup_steps": 32})).metrics()
    rates = [row["train/learning_rate"] * 1e3 for row in rows if "validation" not in row]
    assert rates == pytest.approx([0.5 * 0.75, 0.5, 0.25, 0])
