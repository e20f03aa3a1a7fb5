"""A comparison as a table and as a plot."""

from pathlib import Path
from typing import Any

from maskteach.ui.plotting import new_figure
from maskteach.ui.ranges import range_table
from maskteach.ui.scores import decimals, info_cells, mode_note
from maskteach.ui.tables import one_line, table


def report(result: dict[str, Any]) -> str:
    places = decimals(*(score for variant in result["variants"] for score in variant["scores"]))
    variants = [_cells(variant, result["mark"], places) for variant in result["variants"]]
    columns = list(dict.fromkeys(title for cells in variants for title in cells))
    header = ["\n".join(map(one_line, title)) for title in columns]
    scores = table(header, ([cells.get(title, "-") for title in columns] for cells in variants))
    ranges = [
        f"{one_line(variant['name'])}:\n{range_table(variant['ranges'])}"
        for variant in result["variants"]
        if variant["ranges"]
    ]
    note = (
        f"Means over {len(result['seeds'])} seed(s). Scoring: the {result['model']} model of each run, on "
        f"{result['episodes']} unseen episodes, with {result['actions']} actions. Steps are physics steps in training."
    )
    modes = [
        f"{one_line(variant['name'])}: {mode_note(other)}"
        for variant in result["variants"]
        if (other := variant["other_mode"]) and other["differs"]
    ]
    untrained = [
        f"{one_line(variant['name'])}: the scored model is still the untrained policy with seed {', '.join(seeds)}"
        for variant in result["variants"]
        if (seeds := [str(run["seed"]) for run in variant["runs"] if not run["model_steps"]])
    ]
    return "\n\n".join([scores, note, *untrained, *modes, *ranges])


def _cells(variant: dict[str, Any], mark: float | None, places: int) -> dict[tuple[str, str], str]:
    """Each cell of a variant's row, under the two lines of its column's title."""
    ends, steps = variant["interval"], variant["steps_to_mark"]
    cells = {
        ("", "variant"): variant["name"],
        ("", "steps"): f"{variant['steps']:,}",
        ("", "score"): f"{variant['mean_return']:.{places}f}",
        ("95%", "interval"): f"{ends[0]:.{places}f} to {ends[1]:.{places}f}" if ends else "-",
        ("scores", "by seed"): " ".join(f"{score:.{places - 1}f}" for score in variant["scores"]),
        ("episode", "length"): f"{variant['mean_steps']:,.0f}",
    }
    if mark is not None:
        reached = f"({variant['reached_mark']}/{len(variant['runs'])})"
        cells["median steps", f"to {mark:g}"] = f"{'never' if steps is None else f'{steps:,.0f}'} {reached}"
    if variant["degrees_off"] is not None:
        cells["degrees", "off"] = f"{variant['degrees_off']:.1f}"
    for name, how in variant["metrics"].items():
        title = name.replace("_", " ") + ("/episode" if how == "mean" else "")
        for part in ("training", "scoring"):
            cells[title, f"in {part}"] = f"{variant[part][name]:.1f}"
    for key, figures in variant["info"].items():
        cells[key, "mean"], cells[key, "at the end"] = info_cells(figures)
    return cells | {("time", "per run"): f"{variant['seconds']:.0f} s"}


def plot(result: dict[str, Any], path: Path) -> None:
    with new_figure(path, (8, 5)) as figure:
        axes = figure.subplots()
        lines, returns = [], []
        for index, variant in enumerate(result["variants"]):
            steps, means, ends = (
                [p[key] for p in variant["curve"]] for key in ("steps", "return", "interval")
            )
            style = ("-", "--", "-.")[index // 10 % 3]
            lines += axes.plot(steps, means, color=f"C{index}", linestyle=style, marker=".")
            if all(ends):
                low, high = zip(*ends, strict=True)
                axes.fill_between(steps, low, high, color=f"C{index}", alpha=0.15, linewidth=0)
            returns += [point["return"] for run in variant["runs"] for point in run["curve"]]
        labels = [one_line(variant["name"]) for variant in result["variants"]]
        labels = [label if len(label) <= 40 else f"{label[:18]}...{label[-19:]}" for label in labels]
        if result["mark"] is not None:
            lines.append(axes.axhline(result["mark"], color="gray", linestyle=":"))
            labels.append(f"mark: {result['mark']:g}")
            returns.append(result["mark"])
        # With few seeds an interval can dwarf the curves, so the axis follows the returns.
        margin = 0.15 * (max(returns) - min(returns)) or 1
        axes.set_ylim(min(returns) - margin, max(returns) + margin)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        seeds = len(result["seeds"])
        title = f"Mean of {seeds} seeds, with 95% intervals" if seeds > 1 else "One seed"
        axes.set(xlabel="physics steps in training", ylabel="return in validation", title=title)
        axes.grid(alpha=0.3)
        # Set afterwards, because a legend drops or warns of labels that start with an underscore.
        for text, label in zip(axes.legend(lines, ["-"] * len(lines)).get_texts(), labels, strict=True):
            text.set_text(label)
