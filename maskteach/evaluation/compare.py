"""Variants over seeds, and what their runs add up to. docs/compare.md describes the results."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from scipy.special import stdtrit

from maskteach.envs.protocols import metadata_of
from maskteach.errors import RunError
from maskteach.evaluation.scores import MODES
from maskteach.evaluation.variants import SeedRun, Variant, train_and_score
from maskteach.files.writing import set_aside, write_file
from maskteach.lesson.task import scoring
from maskteach.parallel.cluster.connection import join
from maskteach.parallel.jobs import run_jobs
from maskteach.runs.agent import Agent
from maskteach.runs.building import config_lesson
from maskteach.training.validation import SCORING_SEED

FORMAT = 1
RESULTS = "compare.json"
CONFIDENCE = 0.95


def compare(
    variants: Sequence[Variant],
    seeds: Sequence[int],
    out: Path,
    *,
    episodes: int = 100,
    mark: float | None = None,
    which: str = "best",
    sample: bool = False,
    info: Sequence[str] = (),
    resume: bool = False,
    workers: int = 0,
    ray: str | None = None,
    report: Callable[[str, dict[str, Any]], None] = lambda name, figures: None,
) -> dict[str, Any]:
    """Trains and scores every variant with every seed. `out` gets the runs and the results."""
    metrics = [_checked(variant, episodes) for variant in variants]
    _check_alike(variants)
    if ray is not None:
        join(ray)
    _claim(out, resume)
    # Seed by seed, so that a variant which cannot train fails early.
    folders = {
        (index, seed): out / f"variant-{index + 1}" / f"seed-{seed}"
        for seed in seeds
        for index in range(len(variants))
    }
    seed_runs = {
        (index, seed): SeedRun(
            variants[index], seed, episodes, which, folder if ray is None else None, sample, tuple(info)
        )
        for (index, seed), folder in folders.items()
    }
    done = {key: kept for key, seed_run in seed_runs.items() if (kept := _kept(folders[key], seed_run))}
    left = {key: seed_run for key, seed_run in seed_runs.items() if key not in done}
    for key in left:
        if folders[key].exists():
            set_aside(folders[key])
    with closing(run_jobs(train_and_score, left.values(), workers=workers, ray=ray)) as results:
        for (key, seed_run), (figures, files) in zip(left.items(), results, strict=True):
            record = {"format": FORMAT, "digest": seed_run.digest, "figures": figures}
            for name, data in (files | {"trial.json": json.dumps(record).encode()}).items():
                write_file(folders[key] / name, data)
            done[key] = figures
            report(seed_run.variant.name, figures)
    summaries = []
    for index, variant in enumerate(variants):
        runs = [
            done[index, seed] | {"run": folders[index, seed].relative_to(out).as_posix()} for seed in seeds
        ]
        summaries.append(_summary(variant, runs, metrics[index], mark))
    settings: dict[str, Any] = {
        "seeds": list(seeds),
        "episodes": episodes,
        "scoring_seed": SCORING_SEED,
        "mark": mark,
    }
    settings["actions"] = MODES[sample]
    result = {"format": FORMAT} | settings | {"model": which, "confidence": CONFIDENCE, "variants": summaries}
    write_file(out / RESULTS, json.dumps(result, indent=1).encode())
    return result


def _checked(variant: Variant, episodes: int) -> dict[str, str]:
    """The episode metrics of the variant's env. Raises before any training if the variant cannot be used."""
    config = variant.config
    if config.validation.uses(range(SCORING_SEED, SCORING_SEED + episodes)):
        raise config.error(
            ("validation", "seed"), f"scoring uses the seeds from {SCORING_SEED}; validate on others"
        )
    with Agent.untrained(config, config_lesson(config)).make_env() as env:
        metrics: dict[str, str] = dict(metadata_of(env).get("episode_metrics", {}))
    return metrics


def _check_alike(variants: Sequence[Variant]) -> None:
    """Refuses variants of one env that would be scored by other rewards or on other tasks, where the easier wins."""
    first: dict[str, tuple[str, Any, Any]] = {}
    for variant in variants:
        config, last = variant.config, max(len(variant.config.stages) - 1, 0)
        reward, tasks = scoring(config_lesson(config, last, variant.lessons)), config.tasks_at(last)
        tasks = () if tasks == ({},) else tasks
        name, their_reward, their_tasks = first.setdefault(config.env, (variant.name, reward, tasks))
        if reward != their_reward:
            raise RunError(
                f"{name} and {variant.name} would be scored by different rewards; give their lessons the same "
                "`reward` and `orders`, with the same params and signals behind them"
            )
        if tasks != their_tasks:
            raise RunError(
                f"{name} and {variant.name} would be scored on different tasks; give them the same in their last "
                "stage, or train each and score it with `evaluate --suite`"
            )


def _claim(out: Path, resume: bool) -> None:
    """Only a folder that a comparison has marked as its own is ever written to."""
    if (out / RESULTS).is_file():
        if not resume:
            raise RunError(
                f"{out}: there is a comparison here already; add --resume, or choose another --out"
            )
    elif resume:
        raise RunError(f"--resume: there is no comparison in {out}; name one with --out")
    elif out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RunError(f"{out}: this is not an empty folder; choose another --out")
    else:
        write_file(out / RESULTS, json.dumps({"format": FORMAT, "variants": []}).encode())


def _kept(folder: Path, seed_run: SeedRun) -> dict[str, Any] | None:
    """The figures of a run that was finished before."""
    try:
        record = json.loads((folder / "trial.json").read_bytes())
        digest, figures = record["digest"], dict(record["figures"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if digest != seed_run.digest:
        raise RunError(
            f"{folder}: this run had other settings or lessons than {seed_run.variant.name} has now; "
            "give the same flags as before, or choose another --out"
        )
    return figures


def _summary(
    variant: Variant, runs: list[dict[str, Any]], metrics: dict[str, str], mark: float | None
) -> dict[str, Any]:
    last_stage = max(len(variant.config.stages) - 1, 0)
    for run in runs:
        passed = [
            point
            for point in run["curve"]
            if mark is not None and point["return"] >= mark and point["stage"] == last_stage
        ]
        run["steps_to_mark"] = passed[0]["steps"] if passed else None
        run["seconds_to_mark"] = passed[0]["seconds"] if passed else None
    scores = [run["scoring"]["mean_return"] for run in runs]
    training = {name: fmean(run["training"][name] for run in runs) for name in ("episodes", *metrics)}
    for name in (name for name, how in metrics.items() if how == "mean"):
        training[name] = fmean(run["training"][name] / max(run["training"]["episodes"], 1) for run in runs)
    return {
        "name": variant.name,
        "env": variant.config.env,
        "steps": variant.config.steps,
        "mean_return": fmean(scores),
        "interval": interval(scores),
        "scores": scores,
        "reached_mark": None if mark is None else sum(run["steps_to_mark"] is not None for run in runs),
        "steps_to_mark": median_reached([run["steps_to_mark"] for run in runs]),
        "seconds_to_mark": median_reached([run["seconds_to_mark"] for run in runs]),
        "seconds": fmean(run["seconds"] for run in runs),
        "metrics": metrics,
        "training": training,
        "scoring": {name: fmean(run["scoring"][name] for run in runs) for name in metrics},
        "mean_steps": fmean(run["scoring"]["mean_steps"] for run in runs),
        "info": {
            key: _mean_info([run["scoring"]["info"][key] for run in runs])
            for key in runs[0]["scoring"].get("info", ())
        },
        "other_mode": _mean_mode(
            [run["scoring"]["other_mode"] for run in runs if "other_mode" in run["scoring"]]
        ),
        "degrees_off": _mean([run["scoring"].get("degrees_off") for run in runs]),
        "ranges": _mean_ranges([run["scoring"].get("ranges", []) for run in runs]),
        "curve": mean_curve([run["curve"] for run in runs]),
        "runs": runs,
    }


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _mean_info(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    if numbers := [each for each in runs if "mean" in each]:
        return {name: fmean(each[name] for each in numbers) for name in ("mean", "at_end")}
    return {"endings": dict(sum((Counter(each["endings"]) for each in runs), Counter[str]()))}


def _mean_mode(runs: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """It differs widely if it does so in half of the runs."""
    if not runs:
        return None
    means = {name: fmean(each[name] for each in runs) for name in ("mean_return", "beside")}
    return runs[0] | means | {"differs": 2 * sum(each["differs"] for each in runs) >= len(runs)}


def _mean_ranges(runs: Sequence[Sequence[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Each range's figures, as means over the runs in which it held."""
    by_key = defaultdict(list)
    for figures in chain.from_iterable(runs):
        by_key[tuple(figures["key"])].append(figures)
    names = ("asked", "observed", "median", "below", "above", "off")
    return [
        {"key": list(key)} | {name: np.mean([each[name] for each in held], axis=0).tolist() for name in names}
        for key, held in by_key.items()
    ]


def interval(values: Sequence[float]) -> list[float] | None:
    """Student's t interval for the mean. One value has none.

    >>> [round(end, 2) for end in interval([1, 2, 3])]
    [-0.48, 4.48]
    """
    if (freedom := len(values) - 1) < 1:
        return None
    quantile = float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
    half = quantile * float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return [fmean(values) - half, fmean(values) + half]


def median_reached(values: Sequence[float | None]) -> float | None:
    """The median, where None is a run that never got there and counts as later than all that did."""
    middle = median(math.inf if value is None else value for value in values)
    return middle if math.isfinite(middle) else None


def mean_curve(curves: Sequence[Sequence[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Seeds are validated at slightly different steps, so each curve is read at those of the shortest."""
    steps = [point["steps"] for point in min(curves, key=len)]
    returns = [
        np.interp(steps, [p["steps"] for p in curve], [p["return"] for p in curve]) for curve in curves
    ]
    return [
        {"steps": at, "return": fmean(values), "interval": interval(values)}
        for at, values in zip(steps, np.transpose(returns).tolist(), strict=True)
    ]
