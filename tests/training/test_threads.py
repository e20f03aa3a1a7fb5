"""`threads`: more cores for one process."""

import numpy as np
import torch

from maskteach.runs.config import load_config
from maskteach.training.trainer import Trainer


def test_two_threads_train_a_robot_to_the_same_weights_and_score_as_one(tmp_path):
    small = load_config("pup-trot").changed(
        {
            "env_kwargs": {"robot": "pup", "max_episode_steps": 10},
            "envs": 4,
            "actors": 0,
            "steps": 64,
            "ppo": {"n_steps": 8, "batch_size": 16},
            "validation": {"episodes": 2},
        }
    )
    results = []
    for threads in (1, 2):
        with Trainer(small.changed({"threads": threads}), tmp_path / str(threads)) as trainer:
            trainer.run()
        assert (trainer.learner.model.uses_two_threads, torch.get_num_threads()) == (threads == 2, 1)
        results.append((trainer.snapshot().weights, trainer.learner.updates, trainer.best.score))
    np.testing.assert_equal(*results)
    assert results[0][1] == 2
