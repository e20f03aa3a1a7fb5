"""Findings about a lesson that only playing it can give."""

from collections.abc import Iterator, Sequence

from maskteach.envs.protocols import JudgesPaths, has_time_limit, offered, paths_of
from maskteach.errors import LessonError, MaskError
from maskteach.lesson.check import Finding
from maskteach.lesson.paths import Size, moves
from maskteach.lesson.schema import Lesson
from maskteach.masks.survey import Env
from maskteach.rollout.teacher_checker import check_teacher
from maskteach.rollout.team_play import make_player
from maskteach.teaching import Options, Tally, Teaching, declared


def rollout_findings(
    lesson: Teaching, env: Env, options: Options, seeds: Sequence[int], steps: int
) -> tuple[list[Finding], list[str] | None]:
    """Plays allowed actions at random, for at most `steps` decisions from each seed.

    Gives what it found, and where the env's own masks came from; None if it could not be played.
    """
    try:
        player = make_player([env], lesson, options, training=True)
    except (LessonError, MaskError) as error:
        return [Finding(str(error), is_error=True)], None
    findings = path_findings(lesson, env)
    episodes = []
    try:
        for seed in seeds:
            episodes += player.play([seed], player.random_actor(seed), limit=steps, ranges=False)
            if seed == seeds[0] and (options.python_teachers or not isinstance(lesson, Lesson | None)):
                check_teacher([lesson, *options.python_teachers], env, steps=steps, seed=seed)
        findings += _unused(declared(lesson), player.take_tally())
    except (LessonError, MaskError) as error:
        return [
            Finding(f"{error} (in the episode with seed {seed})", is_error=True)
        ], player.batch.mask_sources()
    if not (has_time_limit(env) or any(episode.ending == "truncated" for episode in episodes)):
        fix = "add `env_kwargs: {max_episode_steps: 1000}` to the config, unless every episode ends by itself"
        findings.append(
            Finding(f"the env has no time limit, so a policy that goes in circles never ends; {fix}")
        )
    return findings, player.batch.mask_sources()


def path_findings(lesson: Teaching, env: Env) -> list[Finding]:
    """What the env knows that physics rules out."""
    judge, facts = offered(env, JudgesPaths), paths_of(env)
    if not (judge and facts and isinstance(lesson, Lesson)):
        return []
    sizes = {name: Size(*size) for name, size in facts["sizes"].items()}
    return [
        Finding(lesson.locate(("phases", phase, "toward", signal), words), is_error=True)
        for move in moves(lesson)
        for phase, signal, words in judge.path_faults(move.keyframes(sizes))
    ]


def _unused(lesson: Lesson, tally: Tally) -> Iterator[Finding]:
    """Random play is not expected to get far along a path."""
    for name, phase in lesson.phases.items():
        if phase.toward:
            continue
        decisions = tally["phase", name]
        cause = f" in {decisions:,} random decisions" if decisions else f": random play never reached {name}"
        for target in phase.next:
            if not tally["transition", name, target]:
                yield Finding(lesson.locate(("phases", name, "next", target), f"never fired{cause}"))
    for (kind, *names), count in tally.items():
        if kind == "skipped":
            message = f"{names[0]} would have left an empty mask {count:,} time(s), and was skipped"
            yield Finding(lesson.locate(("on_empty",), message))
