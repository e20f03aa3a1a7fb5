"""agent.onnx, in onnxruntime alone, acts as the agent does."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import teaching_envs  # noqa: F401  (it registers the env of a stored run)
from gymnasium import spaces
from run_kit import command
from test_exact_export import CASES

import maskteach
from maskteach.export.exact import export
from maskteach.export.runtime import open_session
from maskteach.lesson.loading import SHIPPED, lesson_from_text, load_lesson
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.folder import TRAINED
from maskteach.teaching import declared

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
TYPES = {"float": "f4", "double": "f8", "int64": "i8", "int8": "i1", "uint8": "u1", "bool": bool}
BOX = spaces.Box(-9, 9, (3,))
NESTED = spaces.Dict(
    place=spaces.Tuple([spaces.Discrete(4, start=2), spaces.MultiDiscrete([2, 3])]),
    load=BOX,
    on=spaces.MultiBinary(2),
)
HANDS = spaces.Dict(left=spaces.Discrete(3, start=5), right=spaces.MultiDiscrete([2, 4]))


class Noise(gym.Env):
    """Random observations, and infos of every kind."""

    def __init__(self, seen="box", taken="five"):
        self.observation_space = {"box": BOX, "nested": NESTED, "text": spaces.Dict(a=BOX, b=spaces.Text(3))}[
            seen
        ]
        self.action_space = {"five": spaces.Discrete(5), "hands": HANDS}[taken]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self._look()

    def _look(self):
        rng = self.np_random
        info = {"cost": rng.random(5), "arm": {"heat": rng.random()}, "queue": rng.random(rng.integers(1, 4))}
        info |= {"jobs": [{"due": rng.random()} for _ in range(5)], "score": 1.0}
        info |= {"alarm": 1.0} if rng.random() < 0.3 else {}
        if self.action_space is HANDS:
            info["action_mask"] = np.concatenate([np.arange(n) != rng.integers(n) for n in (3, 2, 4)])
        return self.observation_space.sample(), info

    def step(self, action):
        assert self.action_space.contains(action)
        obs, info = self._look()
        return obs, 0.0, False, False, info


gym.register("WholeNoise-v0", Noise, max_episode_steps=30)
READING = """
format: 2
actions: [pick]
signals: {earned: 'info["score"]'}
reward: earned
rules:
  - only: {pick: 'choice == 0 or info["cost"][choice] < 0.8 and info["jobs"][choice]["due"] > 0.2'}
  - {when: 'info.get("alarm", 0)', allow: {pick: [0, 1]}}
  - {when: 'info["arm"]["heat"] > 0.5 and info["queue"][0] > 0.3', forbid: {pick: [2]}}
  - {when: 'max(obs[1:]) > 5', forbid: {pick: [3]}}
"""
COUNTING = """
format: 2
actions: [pick]
orders: {speed: [-1, 1], mode: [calm, wild]}
memory: {clock: {start: 0, next: clock + 0.1}, big: {start: 123456789, next: big + 1}, was: {start: 0, next: speed}}
rules:
  - only: {pick: 'choice == (clock > 0.3) + (big % 2) + (speed > 0.1) + (was > 0 and mode == wild)'}
"""
NAMED = """
format: 2
actions: [right_0, right_1, left]
rules: [{when: 'obs["place"][0] > 3 and obs["load"][-1] > 0', only: {right_1: 'choice != last(right_1)'}}]
"""
CHOOSING = """
format: 2
actions: [gear, pick]
selector: gear
phases:
  low: {allow: {pick: [0, 1]}, next: {high: {may: steps > 1, must: steps > 5}}}
  high: {only: {pick: 'choice > 1 and since(pick) > 1'}, next: {low: {may: 'obs[0] > 0'}}}
"""
TRICKS = load_lesson("pup-trot").to_data()
TRICKS["signals"] |= {name: f'info["{name}"]' for name in ("pitched", "rolled")}
TRICKS["orders"]["do"] = ["trot", "flip"]
TRICKS["phases"]["plant"]["next"] = {"up": {"must": "do == flip"}} | TRICKS["phases"]["plant"]["next"]
TRICKS["phases"]["up"] = {"lasts": 0.06, "toward": {"pitched": -30, "height": 0.3}}
TRICKS["phases"]["down"] = {
    "lasts": 0.06,
    "toward": {"pitched": -60},
    "next": {"lift": {"must": "steps > 3"}},
}
MORE = {
    "tricks": ({"env": "maskteach/Robot-v0", "env_kwargs": {"ends_at": "touch"}}, load_lesson(TRICKS)),
    "reading": ({"env": "WholeNoise-v0"}, READING),
    "counting": ({"env": "WholeNoise-v0", "history": [1, 3], "show": ["clock"]}, COUNTING),
    "bounded": ({"env": "LearnerBattery-v0", "env_kwargs": {"gives_bounds": True}, "learner": "sac"}, None),
    "bounded bins": ({"env": "LearnerBattery-v0", "env_kwargs": {"gives_bounds": True}}, None),
    "named": ({"env": "WholeNoise-v0", "env_kwargs": {"seen": "nested", "taken": "hands"}}, NAMED),
    "choosing": ({"env": "WholeNoise-v0", "learner": "recurrent", "show": ["phase"]}, CHOOSING),
    "blackjack": (
        {"env": "Blackjack-v1"},
        "{format: 2, actions: [hit], rules: [{when: 'obs[0] < 12', allow: {hit: [1]}}]}",
    ),
}


@pytest.fixture(autouse=True)
def few_decisions(monkeypatch):
    monkeypatch.setattr("maskteach.export.exact.CHECKED_DECISIONS", 10)


def stirred(settings, lesson):
    lesson = lesson_from_text(lesson) if isinstance(lesson, str) else lesson
    agent, rng = Agent.untrained(Config.model_validate(settings), lesson), np.random.default_rng(0)
    for param in agent.policy.parameters():
        param.data += param.new_tensor(rng.normal(0, 0.3 / np.sqrt(param.shape[-1] or 1), param.shape))
    return agent


def under(value, keys):
    if not keys:
        return value
    if keys[0] == "*":
        return [under(each, keys[1:]) for each in value]
    if isinstance(value, dict):
        return under(value[keys[0]], keys[1:]) if keys[0] in value else np.nan
    return under(value[int(keys[0])], keys[1:])


class Graph:
    """It goes by the names of the inputs alone, as a user would."""

    def __init__(self, agent, folder):
        result = export(agent, folder)["agent_onnx"]
        assert result["written"], result["reason"]
        self.session = open_session((folder / "agent.onnx").read_bytes())
        self.inputs = {each.name: each for each in self.session.get_inputs()}
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self.start = np.zeros(int(self.metadata["state_size"]))

    def feed(self, obs, info, state, orders=(), mask=None):
        given = {"observation": obs, "info": info, "state": state, "orders": orders, "mask": mask}
        feed = {}
        for name, each in self.inputs.items():
            value = np.asarray(under(given, name.split(".")), TYPES[each.type[7:-1]])
            feed[name] = value.ravel()[: int(np.prod(each.shape[1:]))].reshape(1, *each.shape[1:])
        return feed

    def run(self, feed):
        return dict(
            zip([each.name for each in self.session.get_outputs()], self.session.run(None, feed), strict=True)
        )


def own_mask(env, obs, info):
    if env.has_wrapper_attr("action_masks"):
        return env.get_wrapper_attr("action_masks")()
    return (obs if isinstance(obs, dict) and "action_mask" in obs else info).get("action_mask")


def play(agent, graph, episodes=2, most=2000):
    """Gives what the graph was fed, and what it gave."""
    steps, rng = [], np.random.default_rng(1)
    with agent.make_env() as env:
        for seed in range(episodes):
            (obs, info), state, orders = env.reset(seed=seed), graph.start, {}
            agent.reset(env)
            for step in range(most):
                for name, order in declared(agent.lesson).orders.items() if step % 7 == 0 else ():
                    choice = int(rng.integers(len(order.choices) or 3))
                    orders[name] = choice if order.choices else order.within([0.1, -0.2, 0.3][choice])
                    agent.order(**{name: order.choices[choice] if order.choices else orders[name]})
                raw = info["raw_obs"] if agent.inputs.parts else obs
                feed = graph.feed(raw, info, state, [*orders.values()], own_mask(env, raw, info))
                given, action = graph.run(feed), agent.act(obs, info)
                steps.append((feed, given))
                assert given["fault"].tolist() == [0]
                for name in given.keys() - {"fault", "next_state"}:
                    expected = under(action, name.split(".")[1:])
                    assert given[name].shape == (1, *np.shape(expected))
                    assert np.allclose(given[name][0], expected, atol=1e-4), (seed, step)
                obs, _, terminated, truncated, info = env.step(action)
                state = given["next_state"][0]
                if terminated or truncated:
                    break
    return steps


RUNS = sorted(path.parent for path in DATA.glob("**/config.yaml") if (path.parent / "best.npz").exists())


@pytest.mark.parametrize("run", [TRAINED, *RUNS], ids=lambda run: f"{run.parent.name}-{run.name}")
def test_a_stored_run_acts_alike_over_a_whole_episode(run, tmp_path):
    agent = maskteach.load(run)
    assert len(play(agent, Graph(agent, tmp_path), episodes=1)) > 1


@pytest.mark.parametrize("case", CASES | MORE)
def test_each_kind_of_agent_acts_alike_and_rows_are_independent(case, tmp_path):
    agent = stirred(*(CASES | MORE)[case])
    graph = Graph(agent, tmp_path)
    feeds, results = zip(*play(agent, graph, most=30), strict=True)
    together = graph.run({name: np.concatenate([each[name] for each in feeds]) for name in feeds[0]})
    for name, rows in together.items():
        assert np.allclose(rows, np.concatenate([each[name] for each in results]), atol=1e-4), name


def test_it_asks_only_for_what_acting_reads(tmp_path):
    graph = Graph(stirred(*MORE["reading"]), tmp_path)
    assert {name: each.shape[1:] for name, each in graph.inputs.items()} == {
        "observation": [3],
        "state": [1],
        "info.cost": [5],
        "info.jobs.*.due": [5],
        "info.alarm": [],
        "info.arm.heat": [],
        "info.queue.0": [],
    }


def test_a_fault_is_reported_for_its_own_row_and_leaves_the_state(tmp_path):
    agent = maskteach.load(DATA / "2b6168a/runs/memory")
    graph = Graph(agent, tmp_path)
    feed, alone = play(agent, graph, 1, 3)[-1]
    feed = {name: value.repeat(4, 0) for name, value in feed.items()}
    feed["mask"][1], feed["state"][2, -1], feed["observation"][3] = False, np.inf, 500
    given = graph.run(feed)
    assert given["fault"].tolist() == [0, 2, 1, 1]
    assert given["action"].tolist() == [*alone["action"], -1, -1, -1]
    assert (given["next_state"] == [*alone["next_state"], *feed["state"][1:]]).all()


def test_a_robot_gets_no_command_from_a_bad_value_and_its_metadata_has_the_servos(tmp_path):
    agent = maskteach.load(DATA / "2b6168a/runs/gaits")
    graph = Graph(agent, tmp_path)
    orders = json.loads(graph.metadata["orders"])
    [gait] = [at for at, order in enumerate(orders) if "choices" in order]
    assert [order["name"] for order in orders] == list(agent.lesson.orders)
    assert json.loads(graph.metadata["servos"]) == json.loads(json.dumps(agent.servos))
    assert json.loads(graph.metadata["rate"]) == 50
    feed = {name: value.repeat(6, 0) for name, value in play(agent, graph, 1, 2)[-1][0].items()}
    feed["observation"][1, -1], feed["observation"][2, 0], feed["orders"][3, gait - 1] = (
        np.nan,
        np.inf,
        np.nan,
    )
    feed["orders"][4:, gait] = 0.5, len(orders[gait]["choices"])
    given = graph.run(feed)
    assert given["fault"].tolist() == [0, 1, 1, 1, 1, 1]
    assert np.isfinite(given["action"][0]).all() and np.isnan(given["action"][1:]).all()


def test_empty_bounds_and_a_fault_of_the_lesson_are_reported(tmp_path):
    agent = stirred(*MORE["bounded"])
    graph = Graph(agent, tmp_path)
    [(feed, _)] = play(agent, graph, 1, 1)
    feed["info.action_bounds"][0, :, 0] = 0.5, -0.5
    assert graph.run(feed)["fault"] == 2
    agent = stirred(*MORE["reading"])
    graph = Graph(agent, tmp_path)
    [(feed, _)] = play(agent, graph, 1, 1)
    feed["info.arm.heat"][0] = np.nan
    assert graph.run(feed)["fault"] == 1


@pytest.mark.parametrize(
    ("kwargs", "lesson", "reason"),
    [
        (
            {},
            "{format: 2, actions: [a], rules: [{when: 'sum(info[\"queue\"]) > 1', forbid: {a: [0]}}]}",
            "shape varies",
        ),
        (
            {},
            READING.replace('info.get("alarm", 0)', 'info.get("rare", 0) and max(info["rare"])'),
            "not give",
        ),
        ({"seen": "text"}, None, "observation.b is a text"),
    ],
)
def test_what_cannot_go_in_is_named_and_no_earlier_graph_is_left(kwargs, lesson, reason, tmp_path):
    Graph(stirred(*MORE["reading"]), tmp_path)
    result = export(stirred({"env": "WholeNoise-v0", "env_kwargs": kwargs}, lesson), tmp_path)["agent_onnx"]
    assert not result["written"] and reason in result["reason"]
    assert not (tmp_path / "agent.onnx").exists()
    agent = maskteach.load(tmp_path)
    agent.reset()
    assert agent.act(*agent.make_env().reset(seed=0)) in range(5)


def test_claims_are_named_and_a_team_without_them_has_a_graph(tmp_path):
    settings = {"env": "maskteach/Paths-v0"}
    result = export(stirred(settings, load_lesson(SHIPPED / "paths.yaml")), tmp_path)["agent_onnx"]
    assert "claims" in result["reason"]
    Graph(stirred(settings, None), tmp_path)


def even_choices(env):
    return np.arange(5) % 2 == 0


def test_the_command_names_a_python_teacher(tmp_path, capsys):
    run, out = tmp_path / "run", tmp_path / "agent"
    (tmp_path / "config.yaml").write_text(f"env: WholeNoise-v0\nlesson: {__name__}:even_choices\nenvs: 1\n")
    status, _, err = command(
        capsys, "train", "--config", tmp_path / "config.yaml", "--steps", 32, "--out", run
    )
    assert not status, err
    assert "a Python teacher is code" in command(capsys, "export", run, "--out", out, "--allow-import")[1]
    result = json.loads(command(capsys, "export", run, "--out", out, "--allow-import", "--json")[1])
    assert "a Python teacher is code" in result["agent_onnx"]["reason"]


def test_a_graph_that_acts_otherwise_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "maskteach.graph.onnx_writing._COMPARISONS",
        dict.fromkeys(maskteach.graph.onnx_writing._COMPARISONS, "Equal"),
    )
    result = export(stirred(*MORE["reading"]), tmp_path)["agent_onnx"]
    assert "did not act as the agent does" in result["reason"] and not (tmp_path / "agent.onnx").exists()


def test_a_file_of_that_name_which_no_export_wrote_is_kept(tmp_path):
    out = shutil.copytree(DATA / "exported" / "agent", tmp_path / "agent")
    (out / "agent.onnx").write_text("mine")
    with pytest.raises(maskteach.RunError, match="not an empty folder"):
        export(stirred(*MORE["reading"]), out)
    assert (out / "agent.onnx").read_text() == "mine"


def test_the_python_example_runs_without_maskteach(tmp_path):
    export(maskteach.load(DATA / "2b6168a/runs/onboard"), tmp_path)
    code = "import runpy, sys; sys.modules['maskteach'] = None; del sys.argv[0]; runpy.run_path(sys.argv[0])"
    arguments = [ROOT / "examples/hardware/walk.py", tmp_path, ROOT / "maskteach/lessons/robots/pup.xml", "1"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert "m from its start" in done.stdout, done.stderr
