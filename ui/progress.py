"""Training's progress bar."""

import time
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from maskteach.training.coach import notes
from maskteach.training.trainer import Observer, Trainer
from maskteach.ui.scores import decimals
from maskteach.ui.terminal import say


class ProgressBar(Observer):
    """Where standard error is no terminal, it prints a line for each validation."""

    def __init__(self) -> None:
        columns = (
            TextColumn("training"),
            BarColumn(),
            TextColumn("{task.completed:,.0f}/{task.total:,.0f} steps"),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
        )
        console = Console(stderr=True)
        self.bar = Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal)
        self.task = self.bar.add_task("", total=1)
        self.scores: dict[str, float] = {}
        self._drawn = 0.0

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def on_step(self, trainer: Trainer) -> None:
        if time.monotonic() - self._drawn > 0.25:
            self._draw(trainer, refresh=True)

    def on_row(self, trainer: Trainer, row: dict[str, Any]) -> None:
        if "validation" in row:
            self.scores["validation"] = row["validation"]["mean_return"]
            if not self.bar.console.is_terminal:
                score = self.scores["validation"]
                clean = "; clean in {moves_clean} of {moves_tried}" * ("moves_clean" in row["validation"])
                clean += "; {successes} of {episodes} succeed" * ("successes" in row["validation"])
                say(
                    f"step {row['steps']:,}: validation return {score:.{decimals(score)}f}"
                    + clean.format(**row["validation"])
                )
            for finding in row.get("findings", ()):
                self.bar.console.print(
                    f"step {row['steps']:,}: so far, {finding}", markup=False, highlight=False, soft_wrap=True
                )
        elif "coach" in row:
            for note in notes([row]):
                self.bar.console.print(note, markup=False, highlight=False, soft_wrap=True)
        elif "return" in row:
            self.scores["return"] = row["return"]
        self._draw(trainer, refresh=False)

    def _draw(self, trainer: Trainer, refresh: bool) -> None:
        text = "  ".join(f"{name} {value:.{decimals(value) - 1}f}" for name, value in self.scores.items())
        self.bar.update(self.task, completed=trainer.steps, total=trainer.learner.total, description=text)
        if refresh:
            self._drawn = time.monotonic()
            self.bar.refresh()
