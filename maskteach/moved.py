"""Modules that a release's docs or notebooks named, and that now stand elsewhere. The old names still import."""

from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

MOVED = {
    "maskteach.lesson.files": "lesson/loading.py",
    "maskteach.runs.cluster": "parallel/cluster/__init__.py",
    "maskteach.runs.evaluate": "evaluation/scores.py",
    "maskteach.runs.trainer": "training/trainer.py",
    "maskteach.teaching.drawing": "rollout/drawing.py",
}


class MovedFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, Path(__file__).parent / MOVED[name]) if name in MOVED else None
