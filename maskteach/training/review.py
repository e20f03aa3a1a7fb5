"""What a finished run has added to its lesson, and where the lesson fought it."""

from dataclasses import dataclass
from pathlib import Path

from maskteach.lesson.fitting import Hint, find_hints, fitted_lesson
from maskteach.lesson.loading import saved_text
from maskteach.lesson.widening import unwidened
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.training.trainer import Trainer
from maskteach.training.validation import Request, Scores, unseen_seeds

FITTED = "fitted.yaml"
MOST_EPISODES = 20


@dataclass(frozen=True)
class Review:
    untrained: Scores | None
    """None if the untrained policy never ends an episode."""
    trained: Scores
    hints: list[Hint]
    fitted: Path | None
    """The lesson with the hints taken up, if there are any that can be."""


def review(trainer: Trainer) -> Review | None:
    """Plays the best model and the untrained policy on seeds that chose neither. None if there is no score."""
    if trainer.best is None:
        return None
    best, validation = trainer.folder.snapshot("best"), trainer.config.validation
    seeds = unseen_seeds(trainer.config, min(validation.episodes, MOST_EPISODES))
    lesson = unwidened(best.lesson)
    start = Snapshot(Metadata(stage=best.metadata.stage, links=best.metadata.links), lesson, {})
    trained, untrained = trainer.best_model.play(
        [Request(each, seeds, ranges=True) for each in (best, start)]
    )
    if trained is None:
        return None
    hints = find_hints(lesson, trained["ranges"]) if lesson and best.metadata.steps else []
    if lesson is None or not any(hint.is_written_out for hint in hints):
        trainer.folder.remove(FITTED)
        return Review(untrained, trained, hints, None)
    trainer.folder.write(FITTED, saved_text(fitted_lesson(lesson, hints)))
    return Review(untrained, trained, hints, trainer.folder.path / FITTED)
