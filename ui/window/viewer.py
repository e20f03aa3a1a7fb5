"""The episode in view: one env, played by a policy under a lesson, with its latest moments kept for going back."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

from PIL import Image

from maskteach.callbacks.reporting import check_order
from maskteach.envs import protocols
from maskteach.errors import InputError, LessonError
from maskteach.files.document import Key
from maskteach.lesson.schema import Lesson
from maskteach.rollout.drawing import ghost_of, path_words, render
from maskteach.rollout.play import Episode
from maskteach.rollout.tracing import Decision, decision
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.defaults import fresh_config
from maskteach.runs.snapshot import Snapshot
from maskteach.runs.watching import decide
from maskteach.teaching import Given, RangeReading, declared
from maskteach.ui.window.choice_tables import ChoiceTable, board_of, choice_tables

FIRST_SEED = 3_000_000
"""Apart from the seeds of training, validation and scoring."""
KEPT = 125  # decisions that the view can go back
GAUGED = 150  # decisions that give a range's time in range


class MisfitError(LessonError):
    """A lesson that the policy cannot take, but a fresh one under this config could."""

    config: Config
    can_carry_over: bool
    """Whether the policy's weights fit, once those for what it is shown have been rearranged."""


@dataclass
class Moment:
    """All that the panels show of one decision."""

    episode: Episode
    decision: Decision | None = None
    """None once the episode is over."""
    readings: Sequence[RangeReading] = ()
    names: Sequence[str] = ()
    """Of the action that each dimension drives; like the next three, in the policy's order."""
    allowed: Sequence[int] = ()
    probabilities: Sequence[Sequence[float]] = ()
    choices: Sequence[Any] = ()
    poses: Mapping[str, protocols.JointPose] = field(default_factory=dict)
    outlines: Sequence[protocols.Outline] = ()
    image: Image.Image | None = None
    swapped: bool = False
    following: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    ghost: Sequence[protocols.Corners] = ()
    share: float = 0.0
    """Of its phase's path, how much lies behind."""
    path: Sequence[str] = ()
    """Each signal beside its path, in words."""
    tables: Sequence[ChoiceTable] = ()
    board: Any = None


class Viewer:
    """The next action is chosen ahead of its step, so that it can be shown beside its mask."""

    def __init__(self, config: Config, snapshot: Snapshot) -> None:
        self.agent = Agent(config, snapshot)
        self.env = self.agent.make_env()
        self.can_render = protocols.can_render(self.env)
        if self.can_render:
            self.env.close()
            self.env = self.agent.make_env("rgb_array")
        self._outliner = protocols.offered(self.env, protocols.DrawsOutlines)
        self.body = protocols.offered(self.env, protocols.TakesShoves)
        self.posable = protocols.offered(self.env, protocols.HasMannequin)
        self.blank = "This env draws no pictures. The phases and the mask follow its episode."
        self.fps = protocols.decisions_per_second(self.env)
        self.player = self.agent.player([self.env], training=True)
        [self.slot] = self.player.slots
        self.teacher = self.slot.teacher
        self.gauges: dict[Key, deque[bool]] = defaultdict(partial(deque, maxlen=GAUGED))
        """For each range, whether its value lay inside, in the latest decisions that it governed."""
        self.moments: deque[Moment] = deque(maxlen=KEPT)
        self.back = 0
        """How many decisions ago the moment on show was."""
        self.fault = ""
        """Why the lesson cannot go on in this episode, if it cannot."""
        self._seeds = count(FIRST_SEED)
        self.reset()

    @property
    def now(self) -> Moment:
        return self.moments[-1 - self.back]

    @property
    def decided(self) -> Moment:
        """The moment on show; at the end of an episode, its last decision."""
        earlier = (self.moments[-1 - back] for back in range(self.back, len(self.moments)))
        return next((moment for moment in earlier if moment.decision), self.now)

    @property
    def is_over(self) -> bool:
        return bool(self.slot.episode.ending or self.fault)

    def reset(self, seed: int | None = None) -> None:
        machine = protocols.offered(self.env, protocols.LogsWear)
        self.fault, self.wear = "", machine.wear_log() if machine else None
        self._then_decide(partial(self.player.start, self.slot, next(self._seeds) if seed is None else seed))

    def hold_orders(self, given: Given | None) -> None:
        if given is not self.player.batch.orders[0].given and not self.is_over:
            self._then_decide(partial(self.player.batch.hold, [0], given), is_new=False)

    def look_from(self, view: str | None = None) -> str | None:
        if self.posable and view and not self.is_over:
            self._then_decide(partial(self.posable.look_from, view), is_new=False)
        return self.posable.look_from(view) if self.posable else None

    def step(self) -> None:
        if self.back:
            self.back -= 1
        elif self.is_over:
            self.reset()
        else:
            for reading in self.now.readings:
                self.gauges[reading.key].append(reading.inside)
            choices = self.now.choices
            self._then_decide(partial(self.player.advance, [self.slot], lambda *_: [choices], ranges=False))
            if self.wear and not self.fault:
                self.wear.add(self.slot.episode.info)

    def rewind(self, back: int) -> None:
        self.back = min(max(back, 0), len(self.moments) - 1)

    def shove(self, strength: float) -> None:
        if self.body and not self.is_over:
            self.back = 0
            self.body.shove(strength)

    def go_to(self, phase: str) -> None:
        if self.is_over:
            self.reset()
        self._then_decide(partial(self.teacher.go_to, phase), is_new=False)

    def set_lesson(self, lesson: Lesson) -> None:
        """Raises LessonError or MaskError as the trainer would, and then keeps the old lesson."""
        if self.is_over:
            self.reset()
        try:
            self._check_fit(self.player, lesson)
            self.player.batch.set_lesson(lesson)
        except InputError:
            self._offer_fresh_policy(lesson)
            raise
        self.player.batch.take_tally()
        self._then_decide(lambda: None, is_new=False)

    def _check_fit(self, player: Any, lesson: Lesson) -> None:
        if lesson.mirror and not getattr(self.teacher.lesson, "mirror", True):
            raise LessonError("it has learned without a mirror")
        player.batch.view.check(lesson)
        check_order(self.agent.policy, player.batch.setup_under(lesson))

    def _offer_fresh_policy(self, lesson: Lesson) -> None:
        """Raises MisfitError if the fault lies neither in this episode nor in the lesson itself."""
        try:
            idle = self.agent.player([self.env], self.teacher.lesson)
            self._check_fit(idle, lesson)
            idle.batch.set_lesson(lesson)
        except InputError as cause:
            misfit = MisfitError((cause.detail or str(cause)).partition("; ")[0])
            config = self.agent.config
            is_derived = sorted(self.player.batch.setup().ordered) == list(config.policy.ordered or ())
            changes: dict[str, Any] = {"policy": {"ordered": None}} if is_derived else {}
            changes |= {} if declared(self.teacher.lesson).mirror else {"mirror": None}
            misfit.config = fresh_config(config.changed(changes), lesson)
            old, new = self.agent.batch, Agent.untrained(misfit.config, lesson).batch
            shapes = [(each.layout, each.setup().ordered, each.view.is_flat) for each in (old, new)]
            misfit.can_carry_over = (
                shapes[0] == shapes[1] and new.view.is_flat and len(new.view.names) != len(old.view.names)
            )
            raise misfit from None

    def _then_decide(self, change: Callable[[], object], is_new: bool = True) -> None:
        moment = Moment(self.slot.episode)
        try:
            change()
            moment.episode = replace(self.slot.episode)
            moment.poses = protocols.joint_poses(self.env)
            if self.posable:
                self.posable.mannequin().light(next(iter(self.teacher.names.sides.values()), ()))
            if "seats" in self.env.metadata:
                moment.board = board_of(self.slot.obs, self.teacher.layout.sizes[0])
            moment.outlines = self._outliner.outlines() if self._outliner else ()
            if not self.is_over:
                self._decide(moment)
        except InputError as error:
            self.fault = str(error)
        except Exception as error:  # a simulator that fails must not take an unsaved lesson with it
            self.fault = f"The env in view failed: {type(error).__name__}: {error}"
        if not is_new:
            self.moments.pop()
        self.moments.append(moment)
        self.back = 0

    def _decide(self, moment: Moment) -> None:
        teacher = self.teacher
        seen, limits = self.player.inputs([self.slot])
        choices, moment.probabilities = decide(self.agent, seen, limits)
        earlier = [round(choice) for choice in choices]
        moment.allowed = [teacher.why.options(index, earlier) for index in range(len(choices))]
        moment.choices, moment.readings, moment.names = (
            choices,
            teacher.readings(choices),
            teacher.action_names(),
        )
        moment.decision, moment.swapped = decision(teacher, choices), teacher.swapped
        moment.following = teacher.following()
        if self.player.batch.view.tables:
            moment.tables = list(choice_tables(teacher, seen, earlier, moment.allowed, moment.probabilities))
        if self.player.batch.moves:
            moment.ghost, moment.share, moment.path = (
                ghost_of(self.env, teacher),
                teacher.path()[0],
                path_words(teacher),
            )

    def value(self, expression: float | str) -> float | None:
        """What a number or an expression of the lesson comes to now."""
        if not isinstance(expression, str):
            return expression
        with suppress(InputError, KeyError):  # a draft may read what the lesson that runs does not
            value = self.teacher.value(expression)
            return value if abs(value) < 1e9 else None
        return None

    def frame(self) -> Image.Image | None:
        """The env's picture of the moment on show, or of the nearest before it that was drawn."""
        if not self.back and self.now.image is None:
            self.now.image = self.picture()
        earlier = (self.moments[-1 - back].image for back in range(self.back, len(self.moments)))
        return next(filter(None, earlier), None) if self.back else self.now.image

    def picture(self, caption: str = "") -> Image.Image | None:
        """The env's frame with the ranges as arcs; with a caption, also the phase and gauges, for a GIF."""
        if self.can_render and not self.fault:
            try:
                return render(self.env, self.teacher, caption, panel=bool(caption))
            except InputError:  # a range can be undefined in an episode's last state
                return None
            except Exception as error:
                self.can_render, self.blank = False, f"This env cannot draw: {error}"
        return None
