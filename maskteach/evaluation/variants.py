"""One variant with one seed: trained, then scored on unseen episodes, on any machine."""

import hashlib
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maskteach.errors import InputError
from maskteach.evaluation.scores import evaluate, with_other_mode
from maskteach.lesson.loading import checksum_text
from maskteach.lesson.schema import Lesson
from maskteach.runs.agent import Agent
from maskteach.runs.building import config_lesson
from maskteach.runs.config import Config
from maskteach.runs.robot_settings import self_contained
from maskteach.training.trainer import Trainer


@dataclass(frozen=True)
class Variant:
    name: str
    config: Config
    lessons: dict[str, Lesson]
    """Each lesson file that the config names, so that the variant needs no shared disk."""

    @classmethod
    def read(cls, name: str, config: Config) -> "Variant":
        """Reads the lessons now, so that a later edit of a file cannot change some seeds and not others."""
        lessons = {}
        for named in {config.lesson, *(stage.lesson for stage in config.stages)}:
            lesson = config_lesson(config.changed({"lesson": named, "stages": ()}))
            if named and isinstance(lesson, Lesson):
                lessons[named] = lesson
        return cls(name, self_contained(config), lessons)


@dataclass(frozen=True)
class SeedRun:
    variant: Variant
    seed: int
    episodes: int
    which: str
    out: Path | None
    """The run folder; None on another machine, which sends back the folder's files."""
    sample: bool = False
    info: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        """The same for two seed runs only if they have the same settings and lessons."""
        # Without defaults, so that a setting which a later version adds changes no digest.
        config = self.variant.config.model_dump(mode="json", exclude_defaults=True)
        texts = {name: checksum_text(lesson) for name, lesson in self.variant.lessons.items()}
        settings = (
            config,
            texts,
            self.seed,
            self.episodes,
            self.which,
            *filter(None, (self.sample, self.info)),
        )
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def train_and_score(seed_run: SeedRun) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The seed run's figures and, if it has no `out`, the files of its run."""
    with tempfile.TemporaryDirectory(prefix="maskteach-") as scratch:
        config = seed_run.variant.config.changed({"seed": seed_run.seed})
        out = seed_run.out or Path(scratch) / "run"
        try:
            with Trainer(config, out, lessons=seed_run.variant.lessons) as trainer:
                trainer.run()
                figures = _figures(trainer, seed_run)
        except InputError as error:
            raise type(error)(f"{seed_run.variant.name}, seed {seed_run.seed}: {error}") from None
        files = [] if seed_run.out else [path for path in out.rglob("[!.]*") if path.is_file()]
        return figures, {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def _figures(trainer: Trainer, seed_run: SeedRun) -> dict[str, Any]:
    config, seconds = trainer.config, trainer.seconds
    checks = trainer.folder.validations()
    # Whatever stage a run reached, all are scored on the same tasks: those of the last stage.
    stages = [stage.model_dump() | {"tasks": config.stages[-1].tasks} for stage in config.stages]
    agent = Agent(config.changed({"stages": stages}), trainer.folder.snapshot(seed_run.which))
    return {
        "seed": seed_run.seed,
        "steps": trainer.steps,
        "seconds": seconds,
        "validation_steps": sum(row["validation"]["steps"] for row in checks),
        "model_steps": agent.snapshot.metadata.steps,
        "training": dict(trainer.learner.monitor.totals),
        "scoring": with_other_mode(
            agent, evaluate(agent, seed_run.episodes, sample=seed_run.sample, info=seed_run.info)
        ),
        "curve": [
            {key: row[key] for key in ("steps", "seconds", "stage")}
            | {"return": row["validation"]["mean_return"]}
            for row in checks
        ],
    }
