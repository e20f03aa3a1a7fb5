"""Findings about a lesson that only playing it can give."""

from collections.abc import Iterator, Sequence

from maskteach.errors import LessonError, MaskError
from maskteach.lesson.check import Finding
from maskteach.lesson.schema import Lesson
from maskteach.masks.own import Env
from maskteach.rollout.play import Player
from maskteach.teaching.batch import Options
from maskteach.teaching.masker import Tally


def rollout_findings(
    lesson: Lesson, env: Env, options: Options, seeds: Sequence[int], steps: int
) -> list[Finding]:
    """Plays allowed actions at random, for at most `steps` decisions from each seed."""
    try:
        player = Player([env], lesson, options, training=True)
    except (LessonError, MaskError) as error:
        return [Finding(str(error), is_error=True)]
    for seed in seeds:
        try:
            player.play([seed], player.random_actor(seed), limit=steps, ranges=False)
        except (LessonError, MaskError) as error:
            return [Finding(f"{error} (in the episode with seed {seed})", is_error=True)]
    return list(_unused(lesson, player.take_tally()))


def _unused(lesson: Lesson, tally: Tally) -> Iterator[Finding]:
    for name, phase in lesson.phases.items():
        decisions = tally["phase", name]
        cause = f" in {decisions:,} random decisions" if decisions else f": random play never reached {name}"
        for target in phase.next:
            if not tally["transition", name, target]:
                yield Finding(lesson.locate(("phases", name, "next", target), f"never fired{cause}"))
    for (kind, *names), count in tally.items():
        if kind == "skipped":
            message = f"{names[0]} would have left an empty mask {count:,} time(s), and was skipped"
            yield Finding(lesson.locate(("on_empty",), message))
