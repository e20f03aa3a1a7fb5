"""Writing a run's agent as a folder that acts without torch, and checking that it acts alike."""

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from maskteach.envs.protocols import NamesCommands, metadata_of, offered
from maskteach.errors import InputError, RunError
from maskteach.export import manifest as names
from maskteach.export.graph import policy_graph
from maskteach.export.manifest import Manifest, digest, read_manifest, space_to_data
from maskteach.export.onnx_agent import OnnxAgent
from maskteach.export.whole import whole_graph
from maskteach.files.portable import portable
from maskteach.files.writing import plain_yaml, write_atomic, writing
from maskteach.lesson.loading import names_code, saved_text
from maskteach.runs.agent import Agent
from maskteach.runs.record import checksum
from maskteach.training.validation import SCORING_SEED

CHECKED_DECISIONS = 300  # in which an export is held against its run
MOST_UNLIKE = 0.01  # the share of them that rounding may tip
SCRATCH = ".export.partial"


def export(agent: Agent, out: Path) -> dict[str, Any]:
    """Gives how many decisions were compared, and what became of agent.onnx. `out` must be new, empty or an earlier export."""
    with writing(out):
        found = set(os.listdir(out)) if out.is_dir() else set()
        if out.is_file() or (found and not _is_export(out, found)):
            raise RunError(f"{out}: this is not an empty folder; choose another --out")
        files, scratch = _files(agent), out / SCRATCH
        scratch.mkdir(parents=True, exist_ok=True)
        try:
            for name, data in files.items():
                write_atomic(scratch / name, data)
            result = _compared(agent, OnnxAgent(scratch, allow_import=True))
            whole, result["agent_onnx"] = _whole(scratch, files[names.POLICY])
            for name, data in whole.items():
                write_atomic(scratch / name, data)
            files |= whole
            (out / names.WHOLE).unlink(missing_ok=True)  # it must never stand beside another model's files
            # The manifest goes first, since it shows whose the others are.
            for name in sorted(files, key=lambda name: name != names.MANIFEST):
                os.replace(scratch / name, out / name)
        finally:
            shutil.rmtree(scratch)
        for name in found - {*files, SCRATCH}:
            (out / name).unlink(missing_ok=True)
    return result


def _is_export(folder: Path, found: set[str]) -> bool:
    """Names alone do not show it, since other programs use them too."""
    if found == {SCRATCH}:
        return True
    try:
        listed = read_manifest(folder).checksums.keys() & {names.WHOLE}
    except RunError:
        return False
    return found <= {names.MANIFEST, names.POLICY, names.LESSON, names.CONFIG, SCRATCH, *listed}


def _files(agent: Agent) -> dict[str, bytes]:
    def own(name: str | None) -> str | None:
        return name if name is None or names_code(name) else names.LESSON

    config, snapshot = agent.config, agent.snapshot
    stages = [stage.model_dump() | {"lesson": own(stage.lesson)} for stage in config.stages]
    data = config.changed({"lesson": own(config.lesson), "stages": stages}).to_data()
    texts = {names.CONFIG: portable(plain_yaml(data), data)}
    if snapshot.lesson:
        texts[names.LESSON] = saved_text(snapshot.lesson)
    graph, inputs = policy_graph(agent), agent.inputs
    with agent.make_env() as env:
        body = offered(env, NamesCommands)
        manifest = Manifest(
            steps=snapshot.metadata.steps,
            stage=agent.stage,
            links=agent.batch.layout.links,
            observation_space=space_to_data(env.observation_space),
            action_space=space_to_data(env.action_space),
            commands=[
                None if each is None else np.ravel(each).tolist()
                for each in (body.underlying_actions() if body else ())
            ],
            mask_sources=sorted(inputs.mask_sources),
            needs_env=agent.needs_env,
            reads_env=agent.batch.reads_env,
            has_bounds=inputs.units is not None,
            units=(inputs.units.values.tolist(), list(inputs.units.drivers))
            if inputs.units and inputs.units.is_converted
            else None,
            parts=[(list(path), space_to_data(space)) for path, space in inputs.parts],
            statistics={name: array.tolist() for name, array in agent.statistics.items()},
            decision_seconds=agent.batch.facts.decision_seconds,
            sensed=inputs.sensed,
            servos=dict(metadata_of(env).get("servos", {})),
            checksums={name: checksum(text) for name, text in texts.items()} | {names.POLICY: digest(graph)},
        )
    texts[names.MANIFEST] = manifest.model_dump_json() + "\n"
    return {names.POLICY: graph} | {name: text.encode() for name, text in texts.items()}


def _whole(folder: Path, policy: bytes) -> tuple[dict[str, bytes], dict[str, Any]]:
    """agent.onnx with a manifest that lists it, or no files; and what to report."""
    try:
        graph, compared, fixed = whole_graph(OnnxAgent(folder, allow_import=True), policy, CHECKED_DECISIONS)
    except InputError as cause:
        return {}, {"written": False, "decisions_compared": 0, "reason": str(cause)}
    manifest = read_manifest(folder)
    manifest.checksums[names.WHOLE] = digest(graph)
    files = {names.WHOLE: graph, names.MANIFEST: f"{manifest.model_dump_json()}\n".encode()}
    return files, {"written": True, "decisions_compared": compared, "reason": None} | (
        {"fixed_sizes": fixed} if fixed else {}
    )


def _compared(agent: Agent, exported: OnnxAgent) -> dict[str, Any]:
    """The run plays, and the export says what it would have done. Rounding may tip a near tie."""
    unlike: list[bool] = []

    def act(obs: Any, masks: Any) -> Any:
        theirs, ours = exported.choose(obs, masks), agent.choose(obs, masks)
        unlike.append(not np.allclose(np.ravel(theirs), np.ravel(ours), rtol=0, atol=1e-3))
        return ours

    with agent.make_env() as env:
        player = agent.player([env])
        while (left := CHECKED_DECISIONS - len(unlike)) > 0:
            player.play([SCORING_SEED + len(unlike)], act, limit=left, ranges=False)
    if sum(unlike) > MOST_UNLIKE * len(unlike):
        raise RunError(f"the ONNX policy differs from the run's in {sum(unlike)} of {len(unlike)} decisions")
    return {"decisions_compared": len(unlike), "decisions_unlike": sum(unlike)}
