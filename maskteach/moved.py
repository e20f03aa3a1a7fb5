"""Modules that a release's docs or notebooks named, and that now stand elsewhere. The old names still import."""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "maskteach.lesson.files": "maskteach.lesson.loading",
    "maskteach.runs.cluster": "maskteach.parallel.cluster",
    "maskteach.runs.evaluate": "maskteach.evaluation.scores",
    "maskteach.runs.trainer": "maskteach.training.trainer",
    "maskteach.teaching.drawing": "maskteach.rollout.drawing",
}


class MovedFinder(Loader):
    """Makes an old name stand for the same module as the new one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
