"""Frames with the teacher's state drawn in, and GIFs of them."""

import io
import math
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from maskteach.envs.protocols import (
    Corners,
    DrawsGhost,
    JointPose,
    decisions_per_second,
    joint_poses,
    offered,
)
from maskteach.errors import RunError
from maskteach.files.writing import write_file
from maskteach.lesson.names import Names
from maskteach.masks.survey import Env
from maskteach.rollout.play import Actor, EnvSlot, Episode, Player
from maskteach.teaching import RangeReading, Teacher, declared

MAX_GIF_BYTES = 7_500_000
MAX_FRAMES = 1000
# Blue and orange, and filled against hollow marks: neither depends on telling red from green.
INK = (20, 20, 30)  # text and outlines
PAPER = (255, 255, 255)  # behind text
TRACK = (205, 205, 205)  # a joint's whole span
INSIDE = (0, 100, 190)  # blue
OUTSIDE = (235, 125, 0)  # orange
GHOST, GHOST_EDGE = (214, 226, 244), (130, 160, 210)


@cache
def _font(size: int) -> Any:
    """The one that comes with pygame. Pillow's own has neither accents nor Cyrillic."""
    pygame = find_spec("pygame")  # found without its import, which prints a greeting
    assert pygame and pygame.origin
    return ImageFont.truetype(Path(pygame.origin).with_name("freesansbold.ttf"), size - 1)


def render(env: Env, teacher: Teacher, caption: str = "", panel: bool = True) -> Image.Image:
    """The env's frame with each angle range as an arc and, with `panel`, the phase, roles and gauges."""
    frame: Any = env.render()
    if frame is None:
        raise RunError('this env gives no frames; it must be made with render_mode="rgb_array"')
    image = Image.fromarray(frame).convert("RGB")
    draw = ImageDraw.Draw(image)
    draw_ghost(draw, env, teacher)
    readings = teacher.ranges()
    poses = joint_poses(env)
    for reading in readings:
        if reading.name in poses:
            _arc(draw, poses[reading.name], reading)
    if panel:
        _panel(draw, image.width, teacher, readings, caption)
    return image


def ghost_of(env: Env, teacher: Teacher) -> Sequence[Corners]:
    """The body where its path is, if the env can draw that."""
    artist, trails = offered(env, DrawsGhost), teacher.path()[1] if teacher.batch.moves else []
    return artist.ghost_outlines({each.signal: each.wanted for each in trails}) if artist and trails else []


def draw_ghost(draw: ImageDraw.ImageDraw, env: Env, teacher: Teacher) -> None:
    for corners in ghost_of(env, teacher):
        draw.polygon(list(corners), GHOST, GHOST_EDGE)


def path_words(teacher: Teacher) -> list[str]:
    """Each signal of the phase's `toward`, with where its path is."""
    written = declared(teacher.lesson).phases[teacher.phase].toward if teacher.batch.moves else {}
    trails = [each for each in teacher.path()[1] if each.signal in written] if written else []
    return [
        f"{each.signal}: {each.value:z.{2 * (each.width < 5)}f}  (path {each.wanted:z.{2 * (each.width < 5)}f})"
        for each in trails
    ]


def order_words(teacher: Teacher) -> list[str]:
    """Each order, with the value that is held against it."""
    lines, following = [], teacher.following()
    for name, order in declared(teacher.lesson).orders.items():
        value = teacher.memory[name]
        real = f"  (is {following[name][0]:.1f})" if name in following else ""
        lines.append(
            f"{name}: {order.choices[int(value)]}" if order.choices else f"{name}: {value:.1f}{real}"
        )
    return lines


def arc_ends(pose: JointPose, reading: RangeReading) -> tuple[float, float]:
    """Those of a range, as Pillow's `arc` takes them."""
    ends = (reading.low, max(reading.low, reading.high))
    start, stop = sorted(-pose.direction(reading.sign * end) for end in ends)
    return start, stop


def _arc(draw: ImageDraw.ImageDraw, pose: JointPose, reading: RangeReading) -> None:
    x, y, radius = pose.x, pose.y, 20
    colour = INSIDE if reading.inside else OUTSIDE
    box = (x - radius, y - radius, x + radius, y + radius)
    draw.arc(box, *arc_ends(pose, reading), colour, 5 if reading.firm else 3)
    angle = math.radians(pose.direction(reading.sign * reading.value))
    draw.line((x, y, x + radius * math.cos(angle), y - radius * math.sin(angle)), INK, 1)


def _panel(
    draw: ImageDraw.ImageDraw, width: int, teacher: Teacher, readings: Sequence[RangeReading], caption: str
) -> None:
    roles = "   ".join(f"{role}: {side}" for role, side in teacher.roles.items())
    if len(roles) > 40:  # it would run into the gauges
        roles = roles.partition("   ")[0]
    for line, (text, size) in enumerate(
        [
            (teacher.phase, 18),
            (roles, 13),
            (caption, 13),
            *((each, 15) for each in (*order_words(teacher), *path_words(teacher))),
        ]
    ):
        draw.text(
            (8, 6 + line * 20 + 2 * bool(line)), text, INK, _font(size), stroke_width=2, stroke_fill=PAPER
        )
    if not readings:
        return
    readings = list({reading.key: reading for reading in reversed(readings)}.values())[::-1]  # one for a role
    start, stop = width - 180, width - 52
    left = start - 16 - max(94, *(_font(12).getlength(str(each.key[-1])) for each in readings))
    draw.rounded_rectangle((left, 6, width - 6, 30 + 18 * len(readings)), 5, PAPER)
    for row, reading in enumerate(readings):
        y = 19 + 18 * row
        low, high = Names(declared(teacher.lesson)).joint(str(reading.key[-1]), reading.key).limits
        lo, hi, at = (
            start + (stop - start) * min(max((angle - low) / (high - low or 1), 0), 1)
            for angle in (reading.low, reading.high, reading.value)
        )
        draw.text((left + 8, y), str(reading.key[-1]), INK, _font(12), "lm")
        draw.line((start, y, stop, y), TRACK, 3)
        draw.rectangle((lo, y - 3, max(lo, hi), y + 3), INSIDE, INK if reading.firm else None, 2)
        draw.ellipse((at - 4, y - 4, at + 4, y + 4), INK if reading.inside else PAPER, INK, 2)
        draw.text((width - 14, y), f"{reading.value:.0f}\u00b0", INK, _font(12), "rm")
    note = "bars are target ranges, not walls" + ("; boxed: firm" if any(r.firm for r in readings) else "")
    draw.text((left + 8, 19 + 18 * len(readings)), note, (90, 90, 90), _font(11), "lm")


class Film:
    """Collects frames. A long episode keeps every second frame, then every fourth, and so on."""

    def __init__(self, fps: float) -> None:
        self.frames: list[io.BytesIO] = []
        """As PNGs, which take little memory."""
        self.fps, self.stride, self._seen = fps, max(1, math.ceil(fps / 25 - 1e-9)), 0

    def wants_frame(self) -> bool:
        """Call once per decision."""
        self._seen += 1
        return (self._seen - 1) % self.stride == 0

    def add(self, frame: Image.Image) -> None:
        self.frames.append(io.BytesIO())
        frame.save(self.frames[-1], "PNG", compress_level=1)
        if len(self.frames) > MAX_FRAMES:
            self._thin()

    def _thin(self) -> None:
        self.frames, self.stride = self.frames[::2], self.stride * 2

    def _palette(self) -> Image.Image:
        """One for all frames keeps the still parts out of the file. It is drawn from all along the film."""
        some = [Image.open(each) for each in [*self.frames[:: len(self.frames) // 8 + 1], self.frames[-1]]]
        pixels = np.concatenate([np.asarray(each).reshape(-1, 1, 3) for each in some])
        colours = Image.fromarray(pixels).quantize(56, Image.Quantize.MAXCOVERAGE).getpalette() or []
        palette = Image.new("P", (1, 1))
        palette.putpalette([*INK, *PAPER, *TRACK, *INSIDE, *OUTSIDE, *GHOST, *GHOST_EDGE, *colours[: 56 * 3]])
        return palette

    def save(self, path: Path) -> None:
        palette = self._palette()
        while True:
            data = io.BytesIO()
            duration = max(20, round(100 * self.stride / self.fps) * 10)
            frames = (
                Image.open(each).quantize(palette=palette, dither=Image.Dither.NONE) for each in self.frames
            )
            next(frames).save(data, "GIF", save_all=True, append_images=frames, duration=duration, loop=0)
            if data.tell() <= MAX_GIF_BYTES or len(self.frames) == 1:
                break
            self._thin()
        write_file(path, data.getvalue())


def record_gif(
    player: Player,
    act: Actor,
    seed: int,
    path: Path,
    limit: int | None = None,
    play: Callable[..., list[Episode]] | None = None,
) -> Episode:
    """Plays one episode in the player's first env, and writes it at natural speed. `play` stands in for the player's."""
    film = Film(decisions_per_second(player.slots[0].env))

    def watch(slot: EnvSlot) -> None:
        if film.wants_frame():
            caption = f"step {slot.episode.steps}   return {slot.episode.total:.0f}"
            film.add(render(slot.env, slot.teacher, caption))

    [episode] = (play or player.play)([seed], act, watch, limit)
    film.save(path)
    return episode
