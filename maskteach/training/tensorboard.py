"""A run's metrics, written for TensorBoard."""

from pathlib import Path
from typing import Any

from maskteach.errors import RunError


class Tensorboard:
    def __init__(self, run: Path) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise RunError("`tensorboard: true` needs TensorBoard: pip install tensorboard") from None
        self.writer: Any = SummaryWriter(str(run / "tensorboard"))

    def log(self, row: dict[str, Any]) -> None:
        values = {f"validation/{name}": value for name, value in row.get("validation", {}).items()} or row
        for name, value in () if "coach" in row else values.items():
            self.writer.add_scalar(name, value, row["steps"])
        self.writer.flush()
