"""One variant with one seed: trained, then scored on unseen episodes, on any machine."""

import hashlib
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maskteach.errors import InputError
from maskteach.lesson.files import lesson_text
from maskteach.lesson.schema import Lesson
from maskteach.runs.agent import Agent
from maskteach.runs.building import config_lesson
from maskteach.runs.config import Config
from maskteach.runs.evaluate import evaluate
from maskteach.runs.trainer import Trainer


@dataclass(frozen=True)
class Variant:
    name: str
    config: Config
    lessons: dict[str, str]
    """The text of each lesson file that the config names, so that the variant needs no shared disk."""

    @classmethod
    def read(cls, name: str, config: Config) -> "Variant":
        """Reads the lessons now, so that a later edit of a file cannot change some seeds and not others."""
        lessons = {}
        for named in {config.lesson, *(stage.lesson for stage in config.stages)}:
            lesson = config_lesson(config.changed({"lesson": named, "stages": ()}))
            if named and isinstance(lesson, Lesson):
                lessons[named] = lesson_text(lesson)
        return cls(name, config, lessons)

    def unpacked(self, folder: Path) -> Config:
        """The config, with its lessons written into a folder."""
        paths: dict[str | None, str] = {}
        for number, (named, text) in enumerate(self.lessons.items()):
            paths[named] = str(path := folder / f"lesson-{number}.yaml")
            path.write_bytes(text.encode())
        config = self.config
        stages = [s.model_dump() | {"lesson": paths.get(s.lesson, s.lesson)} for s in config.stages]
        return config.changed({"lesson": paths.get(config.lesson, config.lesson), "stages": stages})


@dataclass(frozen=True)
class Trial:
    variant: Variant
    seed: int
    episodes: int
    which: str
    out: Path | None
    """The run folder; None on another machine, which sends back the folder's files."""

    @property
    def digest(self) -> str:
        """The same for two trials only if they have the same settings and lessons."""
        # Without defaults, so that a setting which a later version adds changes no digest.
        config = self.variant.config.model_dump(mode="json", exclude_defaults=True)
        settings = config, self.variant.lessons, self.seed, self.episodes, self.which
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def run_trial(trial: Trial) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The trial's figures and, if it has no `out`, the files of its run."""
    with tempfile.TemporaryDirectory(prefix="maskteach-") as scratch:
        config = trial.variant.unpacked(Path(scratch)).changed({"seed": trial.seed})
        out = trial.out or Path(scratch) / "run"
        try:
            with Trainer(config, out) as trainer:
                trainer.run()
                figures = _figures(trainer, trial)
        except InputError as error:
            raise type(error)(f"{trial.variant.name}, seed {trial.seed}: {error}") from None
        files = [] if trial.out else [path for path in out.rglob("[!.]*") if path.is_file()]
        return figures, {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def _figures(trainer: Trainer, trial: Trial) -> dict[str, Any]:
    config, seconds = trainer.config, trainer.seconds
    checks = trainer.folder.validations()
    # Whatever stage a run reached, all are scored on the same tasks: those of the last stage.
    stages = [stage.model_dump() | {"tasks": config.stages[-1].tasks} for stage in config.stages]
    agent = Agent(config.changed({"stages": stages}), trainer.folder.snapshot(trial.which))
    return {
        "seed": trial.seed,
        "steps": trainer.steps,
        "seconds": seconds,
        "validation_steps": sum(row["validation"]["steps"] for row in checks),
        "model_steps": agent.snapshot.facts.steps,
        "training": dict(trainer.learner.ledger.totals),
        "scoring": evaluate(agent, trial.episodes),
        "curve": [
            {key: row[key] for key in ("steps", "seconds", "stage")}
            | {"return": row["validation"]["mean_return"]}
            for row in checks
        ],
    }
