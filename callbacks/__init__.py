"""Stable-Baselines3 callbacks: masks, evaluation and GIFs under a lesson."""

from maskteach.callbacks.evaluation import GifCallback, TaughtEvalCallback
from maskteach.callbacks.marking import forget_lesson
from maskteach.callbacks.masking import ActionMaskCallback

__all__ = ["ActionMaskCallback", "GifCallback", "TaughtEvalCallback", "forget_lesson"]
