"""Scores for people: a list of figures, and a suite's table and plot."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from maskteach.evaluation.suite import describe_task
from maskteach.ui.plotting import new_figure
from maskteach.ui.tables import table
from maskteach.ui.terminal import plain

_NOT_COLUMNS = "task episodes success_rate mean_return std_return mean_steps time_in_range degrees_off mask_violations returns ranges endings moves_tried moves_clean move_failures tries successes"
MOST_PLOTTED = 100


def listing(result: Mapping[str, Any]) -> str:
    """One line for each value that is not a list or a dict."""
    lines, places = [], decimals(result.get("mean_return", 0))
    for name, value in result.items():
        if name == "time_in_range" and value is not None:
            value = f"{value:.0%} (angle ranges are targets, not walls)"
        if name == "moves_clean":
            value = _clean(result)
        if not isinstance(value, list | dict | None) and name != "moves_tried":
            lines.append(f"{name.replace('_', ' '):16} {_figure(value, name, places)}")
    return "\n".join(lines)


def _clean(scores: Mapping[str, Any]) -> str:
    return f"{scores['moves_clean']} of {scores['moves_tried']}"


def decimals(*returns: float) -> int:
    """Returns of about 1, as in games, differ only further behind the point."""
    return 3 if 0 < max(map(abs, returns)) < 2 else 1


def _figure(value: Any, name: str, places: int) -> str:
    """`places` is for returns, which share it so that they can be compared."""
    places = places if name.endswith("return") else 3 if name.endswith("_miss") else 1
    return f"{value:.{places}f}" if isinstance(value, float) else str(value)


def info_cells(figures: Mapping[str, Any]) -> tuple[str, str]:
    """One key's mean over the steps, and what it was at the end."""
    if "endings" in figures:
        return "-", ", ".join(f"{value} {count}" for value, count in figures["endings"].items())
    return f"{figures['mean']:.4g}", f"{figures['at_end']:.4g}"


def info_table(info: Mapping[str, Any]) -> str:
    rows = [[key, *info_cells(figures)] for key, figures in info.items()]
    return table(["info", "mean of the steps", "at the end"], rows, right=(1, 2))


def mode_note(other: Mapping[str, Any]) -> str:
    is_sampled = other["actions"] == "sampled"
    return (
        f"{other['actions']} actions score {other['mean_return']:.4g}, against {other['beside']:.4g} for "
        f"{'deterministic' if is_sampled else 'sampled'} ones on the same {other['episodes']} episodes; "
        + ("--sample scores those" if is_sampled else "without --sample it scores those")
    )


def untrained_note(run: object, has_origin: bool, is_last: bool = False) -> str:
    """For a run whose model is that of step 0. With an origin, that is the policy which `--from` gave it."""
    start = "the policy that it started from (--from)" if has_origin else "the untrained policy"
    if is_last:
        return f"{run} has not trained yet, so its model is still {start}"
    return f"the best model of {run} is still {start}: no trained one has done better in validation"


def side_by_side(
    untrained: Mapping[str, Any] | None, trained: Mapping[str, Any], title: str = "trained"
) -> str:
    """A row for each figure that the env or the lesson gives, before training and after."""
    hidden = ("moves_tried", "episodes", "std_return", "time_in_range", "mask_violations", "steps")
    places = decimals(*(scores["mean_return"] for scores in (untrained, trained) if scores))

    def cell(scores: Mapping[str, Any] | None, name: str) -> str:
        if not scores or name not in scores:
            return "-"
        return _clean(scores) if name == "moves_clean" else _figure(scores[name], name, places)

    rows = [
        [name.replace("_", " "), cell(untrained, name), cell(trained, name)]
        for name, value in trained.items()
        if isinstance(value, int | float) and name not in hidden
    ]
    return table([f"on {trained['episodes']} unseen episodes", "untrained", title], rows, right=(1, 2))


def choices_table(result: Mapping[str, Any]) -> str:
    """A row for each way to choose, on the same episodes."""
    others, best = result.get("baselines", {}), result.get("best_of_tries", {})
    ways = {
        "random allowed choices": others.get("random"),
        "the rule alone": others.get("rule"),
        "the policy": result,
        f"the best of {best.get('tries')} tries": best,
    }
    names = ["mean_return", *(name for name in best or others["random"] if name not in _NOT_COLUMNS.split())]
    places = decimals(*(scores["mean_return"] for scores in ways.values() if scores))
    rows = [
        [way, *(_figure(scores[name], name, places) for name in names)]
        for way, scores in ways.items()
        if scores
    ]
    text = table(
        ["chosen by", *(name.replace("_", " ") for name in names)], rows, right=range(1, len(names) + 1)
    )
    if others.get("agreement") is None:
        return text
    return f"{text}\nThe policy agrees with the rule in {others['agreement']:.0%} of the decisions in which that has a favourite."


def _metrics(result: Mapping[str, Any]) -> list[str]:
    """The names of the env's own metrics."""
    return [name for name in result["settings"][0] if name not in _NOT_COLUMNS.split()]


def suite_table(result: Mapping[str, Any]) -> str:
    """A row for each setting, and one for them all. Rows are never wrapped or cut."""
    metrics = _metrics(result)
    header = ["setting", "success", "return", "std", *(name.replace("_", " ") for name in metrics)]
    rows = [[*header, *result["endings"]]]
    places = decimals(*(scores["mean_return"] for scores in result["settings"]))
    for scores in [*result["settings"], result]:
        counts = scores["endings"].values()
        rows.append(
            [
                describe_task(scores["task"]) if "task" in scores else "all",
                f"{scores['success_rate']:.0%}",
                *(_figure(scores[name], name, places) for name in ("mean_return", "std_return", *metrics)),
                *(", ".join(f"{value} {count}" for value, count in each.items()) or "-" for each in counts),
            ]
        )
    return table(rows[0], rows[1:], right=range(1, len(header)))


def plot_suite(result: Mapping[str, Any], path: Path) -> None:
    """Panels side by side: each setting's success rate, its returns, and each of the env's metrics."""
    settings, metrics = result["settings"], _metrics(result)
    title = f"{result['suite']}: {len(result['seeds'])} episodes for each setting"
    if len(settings) > MOST_PLOTTED:
        settings = sorted(settings, key=lambda scores: scores["mean_return"])[:MOST_PLOTTED]
        title += f"; the worst {MOST_PLOTTED} settings"
    rows = range(len(settings))
    with new_figure(path, (8.5 + 2 * len(metrics), 1.5 + 0.32 * len(rows))) as figure:
        success, returns, *others = figure.subplots(1, 2 + len(metrics), sharey=True)
        success.barh(rows, [100 * scores["success_rate"] for scores in settings])
        success.set(xlabel="success (%)", xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
        success.set_yticks(rows, [plain(describe_task(scores["task"])) for scores in settings])
        for row, scores in enumerate(settings):
            returns.plot(
                scores["returns"], [row] * scores["episodes"], "o", color="C0", alpha=0.4, markersize=4
            )
            returns.plot(scores["mean_return"], row, "|", color="black", markersize=14)
        returns.set_xlabel("return (line: the mean)")
        for axes, name in zip(others, metrics, strict=True):
            axes.barh(rows, [scores[name] for scores in settings], color="grey")
            axes.set(xlabel=name.replace("_", " "), xlim=(0, max(1, axes.get_xlim()[1])))
        figure.suptitle(title)
