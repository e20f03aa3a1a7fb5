"""The env, live."""

import math
from collections.abc import Iterable, Mapping

from PIL import Image, ImageDraw

from maskteach.envs.protocols import joint_poses, metadata_of
from maskteach.ui.window.figure import along, limb
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.style import BROWN, INK, MUTED, PAD, SMALL, YELLOW, cut
from maskteach.ui.window.viewer import Viewer

FOOT, ZOOM = 24, 1.5
ENDINGS = {"terminated": "the episode ended", "truncated": "time is up", "lesson": "ended by the lesson"}


def lit_joints(names: Iterable[str], side: str) -> set[str]:
    """The joints on one side of the body."""
    return {name for name in names if side in name.split("_")}


class ScenePanel(Panel):
    _focus: tuple[float, float] | None = None

    def draw(self) -> None:
        viewer = self.session.viewer
        room = self.width, max(self.height - FOOT, 1)
        if (frame := viewer.picture()) is not None:
            frame = self._framed(viewer, frame, room)
            self.picture("frame", ((room[0] - frame.width) // 2, (room[1] - frame.height) // 2), frame)
        else:
            text = viewer.fault or ("" if viewer.can_render else viewer.blank)
            colour = BROWN if viewer.fault else MUTED
            self.text(
                "blank", (room[0] / 2, room[1] / 2), text, colour, anchor="center", wrap=room[0] - 4 * PAD
            )
        episode, steps, y = viewer.slot.episode, viewer.agent.snapshot.metadata.steps, self.height - FOOT / 2
        policy = f"policy of step {steps:,}" if steps else "untrained policy"
        ending = "fell" if episode.ending and episode.info.get("fell") else ENDINGS.get(episode.ending)
        state = ending or ("paused" if self.session.is_paused else f"step {episode.steps}")
        self.text("policy", (PAD, y), cut(policy, self.width / 2 - PAD, SMALL), MUTED, SMALL)
        self.text(
            "episode",
            (self.width - PAD, y),
            f"{state}  ·  return {episode.total:.0f}",
            INK,
            SMALL,
            anchor="e",
        )

    def animate(self) -> None:
        self.redraw()

    def _framed(self, viewer: Viewer, frame: Image.Image, room: tuple[int, int]) -> Image.Image:
        """A frame with joints fills the panel and is cut around them; any other is shown whole."""
        env = viewer.env
        poses = joint_poses(env)
        ratios = room[0] / frame.width, room[1] / frame.height
        if not poses:
            size = max(round(frame.width * min(ratios)), 1), max(round(frame.height * min(ratios)), 1)
            return frame.resize(size, Image.Resampling.BILINEAR)
        _light(viewer, frame, poses)
        x, y = (sum(pose[axis] for pose in poses.values()) / len(poses) for axis in (0, 1))
        if self._focus is not None and viewer.slot.episode.decisions:
            x, y = (old + (new - old) * 0.04 for old, new in zip(self._focus, (x, y), strict=True))
        self._focus, zoom = (x, y), max(ZOOM, *ratios)
        width, height = int(room[0] / zoom), int(room[1] / zoom)
        left = round(min(max(x - width / 2, 0), frame.width - width))
        top = round(min(max(y - height * 0.5, 0), frame.height - height))
        return frame.resize(room, Image.Resampling.BILINEAR, (left, top, left + width, top + height))


def _light(viewer: Viewer, frame: Image.Image, poses: Mapping[str, tuple[float, float, float]]) -> None:
    """Paints the limbs of the lesson's first role."""
    figure = metadata_of(viewer.env).get("figure", {})
    names = lit_joints(figure.keys() & poses.keys(), next(iter(viewer.teacher.roles.values()), ""))
    pairs = [(name, parent) for name in names if (parent := figure[name]["parent"]) in poses]
    if not pairs:
        return
    child, parent = pairs[0]
    scale = math.dist(poses[child][:2], poses[parent][:2]) / figure[parent]["length"]
    draw = ImageDraw.Draw(frame)
    for name in names:
        if (angle := viewer.value(name)) is not None:
            x, y, zero = poses[name]
            limb(draw, (x, y), along((x, y), zero + angle, scale * figure[name]["length"] - 2), YELLOW, 4)
