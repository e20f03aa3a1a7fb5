"""Loading the learner for a command that trains."""

import gc
import importlib
import sys

LEARNER = "maskteach.training.trainer"


def load_learner() -> None:
    """Imports torch and SB3, and hides their objects from the garbage collector.

    Each full collection would otherwise walk them all: during the import, as a stall in training, and at exit.
    """
    if LEARNER in sys.modules:
        return
    gc.disable()
    try:
        importlib.import_module(LEARNER)
        gc.freeze()
    finally:
        gc.enable()
