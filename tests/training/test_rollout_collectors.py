"""The learner and its collectors, with no cluster between them."""

import pickle
import sys
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
from cluster_helpers import (
    DECISIONS,
    LESSON,
    ROLLOUT,
    AfterUpdate,
    joint_choices,
    pinned,
    recorded,
    small_config,
)

from maskteach.lesson.loading import load_lesson
from maskteach.runs.snapshot import Metadata
from maskteach.training.distributed import on_ray
from maskteach.training.distributed.actors import merged_normalizer
from maskteach.training.distributed.collector import COLUMNS, Collector
from maskteach.training.learner import Learner
from maskteach.training.stack import Stop
from maskteach.training.trainer import Trainer
from maskteach.ui.cli import main


class Pool:
    name, rounds_up = "ray", True

    def __init__(self, count=2):
        self.count, self.collectors, self.figures = count, [], {}

    def collect(self, config, spans, request):
        self.collectors = self.collectors or [Collector(config, span) for span in spans]
        return [deepcopy(each.collect(pickle.loads(pickle.dumps(request)))) for each in self.collectors]

    def close(self):
        while self.collectors:
            self.collectors.pop().close()


def trainer_on(pool, config, out, resume=False):
    return Trainer(config, out, resume=resume, make_learner=partial(Learner, pool=pool))


def first_rollout(learner):
    """What MaskablePPO.train is first given, and the learner's state then."""
    seen = {}

    def train():
        buffer, state = learner.model.rollout_buffer, learner.snapshot()
        seen.update({name: getattr(buffer, name) for name in (*COLUMNS, "action_masks")})
        seen.update(
            steps=state.metadata.steps, totals=state.metadata.totals, returns_=list(learner.monitor.recent)
        )
        seen["teacher"] = learner.batch.take_tally()
        raise Stop

    learner.model.train = train
    learner.learn(lambda _: None, lambda _: None)
    learner.close()
    return seen, learner.snapshot().normalizer


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"normalize": False, "policy": {"kind": "stock"}},
        {"show": ["phase"]},
        {"lesson": None, "wrappers": [{"TimeAwareObservation": {"flatten": False}}]},
    ],
)
def test_one_actor_gathers_what_a_plain_learner_does(changes):
    config = small_config(**changes)
    arguments = config, config.lesson and load_lesson(LESSON), Metadata()
    plain, statistics = first_rollout(Learner(*arguments))
    gathered, merged = first_rollout(Learner(*arguments, Pool(1)))
    assert plain["totals"]["episodes"] == 4
    np.testing.assert_equal(gathered, plain)
    for name, array in statistics.items():
        np.testing.assert_allclose(merged[name], array, atol=1e-12)


def test_each_env_has_the_seed_that_it_has_without_actors():
    arguments = small_config(normalize=False), load_lesson(LESSON), Metadata()
    plain, gathered = (first_rollout(each)[0] for each in (Learner(*arguments), Learner(*arguments, Pool())))
    np.testing.assert_equal(gathered["observations"][0], plain["observations"][0])
    assert len(np.unique(gathered["observations"][0], axis=0)) == 4


def test_merged_statistics_are_those_of_all_observations():
    def statistics(*parts):
        data = np.concatenate(parts)
        return {"count/a": np.array(len(data), float), "mean/a": data.mean(0), "var/a": data.var(0)}

    rng = np.random.default_rng(0)
    old, *new = (rng.normal(mean, mean, (size, 2)) for mean, size in [(1, 50), (5, 7), (2, 30), (9, 1)])
    merged = merged_normalizer(statistics(old), [statistics(old, part) for part in new])
    for name, array in statistics(old, *new).items():
        np.testing.assert_allclose(merged[name], array)


def test_an_edit_reaches_every_actor_at_the_next_rollout(tmp_path):
    record = recorded(pool := Pool())
    with trainer_on(pool, small_config(), tmp_path) as trainer:
        trainer.run([AfterUpdate({2: lambda _: trainer.set_lesson(pinned(trainer.lesson))})])
    assert [[joint_choices(rollout) == 4 for rollout in rollouts] for _, rollouts in record] == [
        [is_pinned] * 2 for is_pinned in (False, False, True, True)
    ]
    assert trainer.folder.record.lessons[1].clock == (2 * ROLLOUT, 2)
    assert [request.restart for request, _ in record] == [True, False, False, False]
    assert trainer.learner.monitor.totals["episodes"] == 4 * (4 * DECISIONS // 12)


def test_a_promotion_changes_the_tasks_of_every_actor(tmp_path):
    stages = [{"tasks": [{"slope": 1}], "promote_at": -1000}, {"tasks": [{"slope": 2}]}]
    config = small_config(stages=stages, validation={"episodes": 1, "every": 2 * ROLLOUT})
    pool, slopes = Pool(), []

    def look(_):
        slopes.append(
            [task["slope"] for each in pool.collectors for task in each.stack.envs.get_attr("task")]
        )

    with trainer_on(pool, config, tmp_path) as trainer:
        trainer.run([AfterUpdate({1: look, 3: look})])
    assert slopes == [[1] * 4, [2] * 4]


def test_a_stopped_run_resumes_with_or_without_actors(tmp_path):
    with trainer_on(Pool(), small_config(), tmp_path) as trainer:
        trainer.run([AfterUpdate({1: Trainer.stop})])
        stopped = trainer.snapshot()
    assert stopped.metadata.steps == ROLLOUT
    assert (trainer.config.envs, trainer.config.ppo.batch_size) == (4, 32)
    record = recorded(pool := Pool())
    with trainer_on(pool, trainer.folder.config(), tmp_path, resume=True) as trainer:
        trainer.run(total=3 * ROLLOUT)
    np.testing.assert_equal(record[0][0].snapshot.arrays(), stopped.arrays())
    with Trainer(trainer.folder.config(), tmp_path, resume=True) as trainer:
        trainer.run()
    rows = [row for row in trainer.folder.metrics() if "validation" not in row]
    assert [(row["steps"] / ROLLOUT, row.get("ray/actors")) for row in rows] == [
        (1, 2),
        (2, 2),
        (3, 2),
        (4, None),
    ]


def test_replay_takes_as_many_actors_as_the_run_had(tmp_path, monkeypatch, capsys):
    def command(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(on_ray, "RayPool", lambda _, envs, count: Pool() if count == 2 else None)
    with trainer_on(Pool(), small_config(), "a") as trainer:
        trainer.run([AfterUpdate({2: lambda _: trainer.set_lesson(pinned(trainer.lesson))})])
    status, printed = command("train --replay a --ray 127.0.0.1:6379")
    assert status == 0 and "the weights are the same" in printed
    status, printed = command("train --replay a")
    assert status == 2 and "2 Ray actor(s); add --ray" in printed
