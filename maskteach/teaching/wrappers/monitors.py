"""Telling the monitors beneath a teacher of an episode that its lesson ended, which they cannot see."""

import time
from typing import Any

import gymnasium as gym

from maskteach.envs.tasks import TaskFamily
from maskteach.masks.survey import Env, layers


def log_ending(info: dict[str, Any], env: Env) -> dict[str, Any] | None:
    """Does what each would do at an episode's end, and gives what the outermost would put in `info["episode"]`."""
    episode = None
    for layer in reversed(list(layers(env))):
        if isinstance(layer, gym.wrappers.RecordEpisodeStatistics):
            seconds = round(time.perf_counter() - layer.episode_start_time, 6)
            episode = {"r": layer.episode_returns, "l": layer.episode_lengths, "t": seconds}
            layer.return_queue.append(layer.episode_returns)
            layer.length_queue.append(layer.episode_lengths)
            layer.time_queue.append(seconds)
            layer.episode_count += 1
        elif isinstance(layer, TaskFamily):
            layer.note_ending(info)
        elif hasattr(layer, "results_writer"):  # SB3's Monitor, whose import would load torch
            episode = _log_in_monitor(layer, info)
    return episode


def _log_in_monitor(monitor: Any, info: dict[str, Any]) -> dict[str, Any]:
    total, length, seconds = sum(monitor.rewards), len(monitor.rewards), time.time() - monitor.t_start
    episode = {"r": round(total, 6), "l": length, "t": round(seconds, 6)} | monitor.current_reset_info
    episode |= {key: info.get(key) for key in monitor.info_keywords}
    monitor.needs_reset = True
    monitor.episode_returns.append(total)
    monitor.episode_lengths.append(length)
    monitor.episode_times.append(seconds)
    if monitor.results_writer:
        monitor.results_writer.write_row(episode)
    return dict(episode)
