"""The one place that imports onnxruntime, whose wheels report to their maker unless they are told not to."""

import os
from typing import Any

from maskteach.errors import RunError


def import_onnxruntime() -> Any:
    """The module, with its telemetry off. Raises RunError if it is not installed."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read once, as the library starts
    try:
        import onnxruntime
    except ImportError as cause:
        raise RunError(f"an exported agent needs onnxruntime ({cause}); pip install onnxruntime") from None
    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that has imported it already
    return onnxruntime


def open_session(graph: bytes) -> Any:
    """On one thread of the processor."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
