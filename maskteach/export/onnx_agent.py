"""An exported agent: the run's teacher, around a policy that onnxruntime runs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from maskteach.envs.units import Units
from maskteach.errors import MaskError, RunError
from maskteach.export.manifest import (
    CONFIG,
    LESSON,
    MANIFEST,
    POLICY,
    Manifest,
    digest,
    read_manifest,
    space_from_data,
)
from maskteach.export.runtime import open_session
from maskteach.files.document import read_text
from maskteach.lesson.loading import lesson_from_text, names_code
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Array
from maskteach.rollout.play import Masks, Observations, RecurrentObs
from maskteach.runs.acting import BaseAgent, Inputs
from maskteach.runs.building import config_lesson, lesson_name, make_env, options_for
from maskteach.runs.config import Config, load_config
from maskteach.runs.folder import refuse_imports
from maskteach.runs.record import checksum, reading
from maskteach.runs.snapshot import MAX_BYTES
from maskteach.teaching import Allowed, EnvFacts, EnvLink, Purpose, Teachers

STATES = ("hidden", "cell")
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64}


def _units(manifest: Manifest, codec: ActionCodec) -> Units | None:
    if manifest.units:
        return Units(np.array(manifest.units[0]), manifest.units[1])
    return Units.of_bins(codec) if manifest.has_bounds else None


class OnnxAgent(BaseAgent):
    def __init__(self, folder: Path, allow_import: bool) -> None:
        self._folder, self._allow_import = folder, allow_import
        self._manifest = manifest = read_manifest(folder)
        self._text(CONFIG)
        config = load_config(folder / CONFIG, is_saved=True)
        is_code = names_code(lesson_name(config, manifest.stage))
        if is_code or config.teachers or manifest.reads_env:
            self._check_imports(config)
        lesson: Any = config_lesson(config, manifest.stage) if is_code else None
        if LESSON in manifest.checksums:
            lesson = lesson_from_text(self._text(LESSON), str(folder / LESSON))
        with reading(folder / MANIFEST, MAX_BYTES):
            seen, taken = map(space_from_data, (manifest.observation_space, manifest.action_space))
            self._known = Inputs(
                frozenset(manifest.mask_sources),
                _units(manifest, ActionCodec(taken, config.bins)),
                [(tuple(path), space_from_data(space)) for path, space in manifest.parts],
                manifest.sensed,
            )
            statistics = {name: np.array(values, float) for name, values in manifest.statistics.items()}
        options = replace(options_for(config, lesson), links=manifest.links)
        if manifest.reads_env:
            with make_env(config) as env:
                batch = Teachers.of_envs([env], lesson, options, Purpose())
        else:
            commands = [None if each is None else np.array(each) for each in manifest.commands]
            facts = EnvFacts(manifest.decision_seconds, commands)
            batch = Teachers(lesson, seen, taken, [EnvLink()], facts, options, Purpose())
        super().__init__(config, batch, manifest.stage, manifest.needs_env)
        self.take_statistics(statistics)
        self._session = self._open_policy()
        self._inputs = {each.name: each for each in self._session.get_inputs()}
        self.remembers = STATES[0] in self._inputs

    def _changed(self, name: str) -> RunError:
        return RunError(
            f"{self._folder / name}: this file is cut off or changed; copy it again, or export anew"
        )

    def _text(self, name: str) -> str:
        with reading(self._folder / name, MAX_BYTES):
            text = read_text(self._folder / name, RunError)
        if checksum(text) != self._manifest.checksums.get(name):
            raise self._changed(name)
        return text

    def _open_policy(self) -> Any:
        with reading(self._folder / POLICY, MAX_BYTES):
            data = (self._folder / POLICY).read_bytes()
        if digest(data) != self._manifest.checksums.get(POLICY):
            raise self._changed(POLICY)
        return open_session(data)

    def _check_imports(self, config: Config) -> None:
        if not self._allow_import:
            refuse_imports(config, self._folder / CONFIG, "agent")

    def make_env(self, render_mode: str | None = None) -> Any:
        self._check_imports(self.config)
        return super().make_env(render_mode)

    @property
    def servos(self) -> Mapping[str, Any]:
        return self._manifest.servos

    @property
    def inputs(self) -> Inputs:
        return self._known

    def _feed(self, obs: Observations, masks: Masks) -> dict[str, Array]:
        feed: dict[str, Any] = (
            {"bounds": masks.ends[:, masks.driven]} if isinstance(masks, Allowed) else {"mask": masks}
        )
        if isinstance(obs, RecurrentObs):
            blank = [np.zeros((1, 1, self._inputs[STATES[0]].shape[2]), np.float32)] * 2
            obs, feed = obs.obs, feed | dict(zip(STATES, obs.states(blank), strict=True))
        parts = (
            {f"observation.{key}": part for key, part in obs.items()}
            if isinstance(obs, dict)
            else {"observation": obs}
        )
        return {
            name: np.asarray(value, _TYPES.get(self._inputs[name].type, bool))
            for name, value in (feed | parts).items()
            if name in self._inputs
        }

    def chances(self, obs: Observations, masks: Masks, choices: Array) -> list[Array]:
        if "probabilities" not in [each.name for each in self._session.get_outputs()]:
            raise RunError(
                f"{self._folder}: this export has no probabilities; only PPO's have, so export such a run anew"
            )
        [flat] = self._session.run(["probabilities"], self._feed(obs, masks))
        return np.split(flat, np.cumsum(self.batch.layout.sizes)[:-1], 1)

    def choose(self, obs: Observations, masks: Masks, deterministic: bool = True) -> Array:
        feed, recurrent = self._feed(obs, masks), obs if isinstance(obs, RecurrentObs) else None
        wanted = [
            "action" if deterministic else "sampled",
            "is_sound",
            *(f"next_{name}" for name in STATES if recurrent),
        ]
        actions, is_sound, *states = self._session.run(wanted, feed)
        if not is_sound.all():
            raise MaskError(
                "the policy cannot choose an allowed action: it overflows; normalise the observations"
            )
        if recurrent:
            recurrent.keep([feed[name] for name in STATES], states)
        return masks.choices(actions) if isinstance(masks, Allowed) else np.asarray(actions)
