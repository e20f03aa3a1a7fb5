"""A run's settings. docs/runs.md describes each key."""

import os
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, model_serializer, model_validator

from maskteach.errors import RunError
from maskteach.files.document import Key, Source, parse, read_text, validate
from maskteach.files.fields import KeyFault, Listed, Model, Name, Number, Whole, fold, parse_number
from maskteach.lesson.loading import SHIPPED, find_file, names_code, shipped_files, suggest_shipped
from maskteach.masks.actions import DEFAULT_BINS, MAX_BINS
from maskteach.robots import ROBOT_ID
from maskteach.robots.sources import is_text, shipped_robots
from maskteach.teaching import read_history

FORMAT = 1
MAX_ROLLOUT = 2**22
Count = Annotated[Whole, Field(ge=1, le=10**15)]
Seed = Annotated[Whole, Field(ge=0, lt=2**31)]
Positive = Annotated[Number, Field(gt=0, le=1e6)]
Share = Annotated[Number, Field(ge=0, le=1)]
Kwargs = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
Layers = Annotated[tuple[Annotated[Count, Field(le=4096)], ...], Listed, Field(max_length=10)]
LearnerName = Literal["ppo", "sac", "dqn", "recurrent"]
Tasks = Annotated[tuple[dict[str, Any], ...], Listed]


class Wrapper(Model):
    """Written `Name` or `{Name: {its kwargs}}`."""

    name: str
    kwargs: Kwargs = Field(default_factory=dict)

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and len(value) == 1:
            [(name, kwargs)] = value.items()
            return {"name": name, "kwargs": kwargs}
        return value if isinstance(value, Mapping) else {"name": value}

    @model_serializer
    def _short(self) -> Any:
        return {self.name: self.kwargs}


class Policy(Model):
    kind: Annotated[Literal["taught", "stock"], BeforeValidator(fold)] = "taught"
    layers: Layers = (64, 64)
    critic_layers: Layers | None = None
    layer_norm: bool = False
    board: bool = False
    spread: Positive = 0.3
    min_spread: Positive | None = None
    memory: Annotated[Count, Field(le=4096)] = 64
    ordered: tuple[Annotated[Whole, Field(ge=0)], ...] | None = None


class Learning(Model):
    """What the sections of all learners have."""

    batch_size: Annotated[Count, Field(ge=2)] = 256
    learning_rate: Positive = 1e-3
    final_learning_rate: Annotated[Number, Field(ge=0, le=1e6)] | None = None
    warmup_steps: Annotated[Whole, Field(ge=0, le=10**15)] = 0
    gamma: Share = 0.99
    final_gamma: Share | None = None
    optimizer: Annotated[Literal["adam", "soap"], BeforeValidator(fold)] = "adam"
    weight_decay: Annotated[Number, Field(ge=0)] = 0.0


class PPO(Learning):
    n_steps: Annotated[Count, Field(ge=2)] = 128
    n_epochs: Annotated[Count, Field(le=1000)] = 10
    gae_lambda: Share = 0.95
    clip_range: Positive = 0.2
    ent_coef: Number = 0.0
    final_ent_coef: Number | None = None
    vf_coef: Annotated[Number, Field(ge=0)] = 0.5
    max_grad_norm: Positive = 0.5
    target_kl: Positive | None = None
    coach: bool = False


class OffPolicy(Learning):
    batch_size: Annotated[Count, Field(ge=2, le=2**16)] = 128
    buffer_size: Annotated[Count, Field(le=10**8)] = 1_000_000
    learning_starts: Annotated[Whole, Field(ge=0, le=10**15)] = 1000
    updates: Annotated[Positive, Field(le=100)] = 0.5
    n_steps: Annotated[Count, Field(le=100)] = 3
    tau: Share = 0.02


class SAC(OffPolicy):
    gamma: Share = 0.98
    actor_every: Annotated[Count, Field(le=100)] = 2
    temperature: Positive = 0.05
    entropy: Number = -1.0
    final_entropy: Number | None = None
    pessimism: Annotated[Number, Field(ge=0, le=2)] = 1.0


class DQN(OffPolicy):
    updates: Annotated[Positive, Field(le=100)] = 0.25
    exploration_fraction: Share = 0.3
    exploration_final_eps: Share = 0.05


def _scale(value: object) -> Literal["auto"] | float:
    if fold(value) == "auto":
        return "auto"
    if not 0 < (scale := parse_number(value)) <= 1e6:
        raise ValueError(f"it is {scale:g}; write auto, or a number above 0 and up to a million")
    return scale


class Reward(Model):
    scale: Annotated[Literal["auto"] | float, PlainValidator(_scale)] = 1.0
    fall_cost: Annotated[Number, Field(ge=0)] | None = None
    final_fall_cost: Annotated[Number, Field(ge=0)] | None = None
    effort_cost: Annotated[Number, Field(ge=0)] = 0.0
    final_effort_cost: Annotated[Number, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if self.final_fall_cost is not None and self.fall_cost is None:
            raise KeyFault("final_fall_cost", "it needs a value to start from; add `fall_cost`")
        return self


class Validation(Model):
    every: Count = 20_000
    episodes: Annotated[Count, Field(le=10_000)] = 20
    seed: Seed = 1_000_000
    stop_at: Number | None = None
    tolerance: Annotated[Number, Field(ge=0)] = 0.0
    playoff: Annotated[Whole, Field(ge=0, le=10_000)] = 0
    sample: bool = False

    @property
    def seeds(self) -> range:
        """All that can take part in choosing the model."""
        return range(self.seed, self.seed + max(self.episodes, self.playoff))

    def uses(self, seeds: Container[int]) -> bool:
        return any(seed in seeds for seed in self.seeds)


class Stage(Model):
    name: Name = "stage"
    lesson: str | None = None
    tasks: Tasks = ()
    promote_at: Number | None = None


class Config(Model):
    format: Annotated[Whole, Field(ge=1, le=FORMAT)] = FORMAT
    env: str
    env_kwargs: Kwargs = Field(default_factory=dict)
    wrappers: Annotated[tuple[Wrapper, ...], Listed, Field(max_length=50)] = ()
    bins: Annotated[Whole, Field(ge=2, le=MAX_BINS)] = DEFAULT_BINS
    lesson: str | None = None
    task_only: bool = False
    teachers: Annotated[tuple[str, ...], Listed, Field(max_length=20)] = ()
    mirror: bool | None = None
    show: Annotated[tuple[Name, ...], Listed] = ()
    history: Annotated[tuple[int, ...], BeforeValidator(read_history)] = ()
    numbers_only: bool = False
    onboard: bool = False
    tasks: Tasks = ()
    sample_tasks: bool = False
    curriculum: bool = False
    stages: Annotated[tuple[Stage, ...], Listed] = ()
    retry: Share = 0.0
    steps: Count = 100_000
    seed: Seed = 0
    envs: Annotated[Count, Field(le=4096)] = 8
    actors: Annotated[Whole, Field(ge=0, le=256)] = 0
    num_workers: Annotated[Whole, Field(ge=0, le=256)] = 0
    timeout: Positive | None = None
    threads: Annotated[Count, Field(le=256)] = 1
    normalize: bool = True
    learner: Annotated[LearnerName, BeforeValidator(fold)] = "ppo"
    policy: Policy = Policy()
    ppo: PPO = PPO()
    sac: SAC = SAC()
    dqn: DQN = DQN()
    reward: Reward = Reward()
    validation: Validation = Validation()
    checkpoint_seconds: Positive = 5.0
    tensorboard: bool = False

    _source: Source = PrivateAttr(default_factory=Source)

    @model_validator(mode="after")
    def _workable(self) -> Self:
        if self.envs * self.ppo.n_steps > MAX_ROLLOUT:
            raise KeyFault("ppo", f"envs times n_steps is more than the limit of {MAX_ROLLOUT:,}; lower one")
        if self.policy.kind == "stock" and (self.policy.layer_norm or self.policy.min_spread):
            raise KeyFault("policy", "`kind: stock` has neither layer_norm nor min_spread; remove them")
        if self.policy.kind == "stock" and self.learner != "ppo":
            raise KeyFault("policy", f"`kind: stock` is a policy for ppo, not for {self.learner}; remove it")
        if self.curriculum and not any(self.tasks_at(stage) for stage in range(len(self.stages) or 1)):
            raise KeyFault("curriculum", "it needs a list of `tasks`, from easy to hard")
        if not all(map(names_code, self.teachers)):
            raise KeyFault("teachers", "write each as module:Name; a lesson file goes under `lesson`")
        for name, value in self.env_kwargs.items():
            if fold(name) == "render_mode" and value not in (None, "rgb_array"):
                raise KeyFault("env_kwargs", "a run opens no window; remove render_mode")
        return self

    @property
    def learning(self) -> Learning:
        """The section of its learner."""
        return getattr(self, self.learner, self.ppo)

    def error(self, key: Key, message: str) -> RunError:
        return self._source.error(RunError, key, message)

    @property
    def origin(self) -> str:
        """The file that it was read from, if any."""
        return self._source.name

    def states(self, *key: str) -> bool:
        """Whether its file has this key."""
        return key in self._source.lines

    def to_data(self) -> dict[str, Any]:
        """Every setting, so that a later change of a default cannot change a saved run."""
        return self.model_dump(mode="json")

    def changed(self, changes: Mapping[str, Any], name: str = "") -> Self:
        """A checked copy. A section in `changes` replaces only the keys that it has."""
        data = self.to_data()
        for key, value in changes.items():
            is_section = isinstance(getattr(self, key, None), Model) and isinstance(value, Mapping)
            data[key] = data[key] | dict(value) if is_section else value
        config = validate(type(self), data, Source(name), RunError, FORMAT)
        config._source = self._source
        return config

    def imports(self) -> list[str]:
        """The `module:Name` entries: using this config imports those modules."""
        lessons = [self.lesson, *self.teachers, *(stage.lesson for stage in self.stages)]
        names = [name for name in (self.env, *(wrapper.name for wrapper in self.wrappers)) if ":" in name]
        return names + [lesson for lesson in lessons if lesson and names_code(lesson)]

    def tasks_at(self, stage: int) -> tuple[dict[str, Any], ...] | None:
        """The tasks of a stage: None for those that the env samples, empty if the run has no tasks."""
        listed = (self.stages[stage].tasks if self.stages else ()) or self.tasks
        if listed or self.sample_tasks:
            return listed or None
        return ({},) if any(other.tasks for other in self.stages) else ()


def _on_base(data: dict[str, Any], source: Source) -> dict[str, Any]:
    """With `base: NAME`, the settings of that shipped config, but for those that the file gives."""
    if (key := next((key for key in data if fold(key) == "base"), None)) is None:
        return data
    known = shipped_files(SHIPPED / "configs")
    if (name := fold(data.pop(key)).replace("_", "-")) not in known:
        raise RunError(
            source.at(
                [key],
                f"there is no shipped config {name!r:.40}; {suggest_shipped(name, SHIPPED / 'configs')}",
            )
        )
    base, inherited = load_config(known[name]), {}
    given = {fold(key): key for key in data}
    for name, value in base.to_data().items():
        if name not in given:
            inherited[name] = value
        elif isinstance(getattr(base, name), Model) and isinstance(section := data[given[name]], dict):
            own = set(map(fold, section))
            data[given[name]] = {key: item for key, item in value.items() if key not in own} | section
    return inherited | data


def path_in(file: Path, name: str) -> Path:
    """The path that a file means by a name, which may have been written on Windows."""
    return file.parent / os.path.expanduser(name.replace("\\", "/"))


def load_config(name: str | os.PathLike[str], is_saved: bool = False) -> Config:
    """A config from a shipped name or a file. A lesson's or a robot's path in it is relative to that file.

    One that a run has saved lists every key. If it lacks `numbers_only`, its policy saw nothing but numbers.
    """
    path = find_file(name, SHIPPED / "configs", "config", RunError)
    data, source = parse(read_text(path, RunError), str(path), RunError)
    if {"actions", "steps"} & set(map(fold, data)) == {"actions"}:
        raise RunError(f"{path}: this is a lesson, not a config; pass it with --lesson")
    config = validate(Config, _on_base(data, source), source, RunError, FORMAT)
    config._source = source

    # A run writes every key, and leaves `lesson` blank if it has none. So does a copy of its config.
    is_whole = is_saved or all(
        map(config.states, ("env_kwargs", "wrappers", "bins", "sample_tasks", "stages"))
    )
    for key, lesson in [
        (("lesson",), config.lesson),
        *((("stages", str(i), "lesson"), s.lesson) for i, s in enumerate(config.stages)),
    ]:
        if not (lesson or is_whole) and key in source.lines and not _says_null(source, key):
            raise config.error(key, "it is empty, so no rule would hold; name a lesson, or write `none`")

    def located(lesson: str | None) -> str | None:
        if not lesson or lesson.lower() == "none":
            return None
        if names_code(lesson):
            return lesson
        if lesson.lower() in shipped_files(SHIPPED):
            return lesson.lower()
        file = path_in(path, lesson)
        return str(file) if file.parent != Path() else os.path.join(os.curdir, file)

    stages = [stage.model_dump() | {"lesson": located(stage.lesson)} for stage in config.stages]
    for index, stage in enumerate(config.stages[:-1]):
        if stage.promote_at is None:
            raise config.error(("stages", index), "the next stage would never start; add `promote_at`")
    kwargs = dict(config.env_kwargs)
    for name, robot in kwargs.items() if config.env == ROBOT_ID else ():
        if fold(name) == "robot" and not (is_text(robot := str(robot)) or robot.lower() in shipped_robots()):
            kwargs[name] = os.path.abspath(path_in(path, robot))
    changes = {"lesson": located(config.lesson), "stages": stages, "env_kwargs": kwargs}
    if is_saved and not config.states("numbers_only"):
        return config.changed(changes | {"numbers_only": True})
    return config.changed(changes)


def _says_null(source: Source, key: tuple[str, ...]) -> bool:
    """As programs write a config with no lesson."""
    line = source.text.splitlines()[source.lines[key] - 1]
    return re.search(r"""lesson["']?\s*:\s*(null|~)""", line, re.IGNORECASE) is not None
