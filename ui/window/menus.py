"""The menus of the form: what can be added to a card, and done with a part of the lesson or with a range."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, get_args

from maskteach.files.document import Key
from maskteach.lesson import authoring
from maskteach.lesson.editable import Field, RangeField, free_fields, words
from maskteach.lesson.loading import edit_lesson
from maskteach.lesson.schema import Lesson
from maskteach.lesson.spelling import Strictness
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.question import Answers, Question
from maskteach.ui.window.session import Session

LEVELS = get_args(Strictness)
_NOUNS = {
    "phases": "phase",
    "signals": "signal",
    "params": "param",
    "memory": "memory",
    "rules": "rule",
    "features": "feature",
}


def open_menu(panel: Panel, spot: Hashable, key: Key, field: Field | None = None) -> None:
    """For the part or the range with this key."""
    menu = _Menu(panel.session, panel.place_of(spot))
    menu.drop(menu.for_range(field) if isinstance(field, RangeField) else menu.for_part(key))


def open_adding(panel: Panel, spot: Hashable, key: Key) -> None:
    """For the card of a phase, of a table, or with the empty key, of what always holds."""
    menu = _Menu(panel.session, panel.place_of(spot))
    if len(key) == 1 or key[:1] == ("features",):
        ask_name(
            panel.session,
            f"A name for the new {_NOUNS[str(key[0])]}:",
            "",
            lambda lesson, name: authoring.added(lesson, key, name),
        )
    else:
        menu.drop(menu.for_adding(key))


def ask_name(session: Session, text: str, offered: str, make: Callable[[Lesson, str], Lesson]) -> None:
    session.question = Question(
        text, {"OK": lambda name: session.change(lambda lesson: make(lesson, name))}, offered
    )


def ask_for_phase(session: Session, after: str = "") -> None:
    assert session.lesson is not None
    name = authoring.free_name("phase", session.lesson.phases)
    ask_name(session, "A name for the new phase:", name, partial(authoring.with_phase, after=after))


class _Menu:
    def __init__(self, session: Session, at: tuple[int, int]) -> None:
        assert session.lesson is not None
        self.session, self.lesson, self.at = session, session.lesson, at

    def drop(self, answers: Answers) -> None:
        self.session.question = Question("", answers, at=self.at) if answers else None

    def doing(
        self, function: Callable[..., Lesson], *arguments: Any, needs_formulas: bool = False
    ) -> Callable[[], None]:
        def act() -> None:
            self.session.shows_formulas |= needs_formulas
            self.session.change(lambda lesson: function(lesson, *arguments))

        return act

    def among(self, table: Key, function: Callable[..., Lesson], key: Key) -> Callable[[], None] | None:
        """A menu of the names that are free in a table of transitions or reflexes."""
        answers: Answers = {
            words(name): self.doing(function, key, name, needs_formulas=True)
            for name in authoring.free_names(self.lesson, table)
        }
        return partial(self.drop, answers) if answers else None

    def for_adding(self, key: Key) -> Answers:
        exits, reflexes = (*key, "next"), (*key, "reflexes")
        answers = {
            "Transition to…": self.among(exits, authoring.added, exits) if key else None,
            "Rule": self.doing(authoring.added, (*key, "rules"), needs_formulas=True),
            "Reflex on…": self.among(reflexes, authoring.added, reflexes),
            "Phase after this": partial(ask_for_phase, self.session, str(key[1])) if key else None,
        }
        return {label: action for label, action in answers.items() if action}

    def for_part(self, key: Key) -> Answers:
        table, name, session = key[:-1], key[-1], self.session
        siblings = authoring.keys_in(self.lesson, table)
        answers: dict[str, Callable[..., object] | None] = {}
        if table[-1] in ("next", "reflexes") and not authoring.is_phase(key):
            word = "Lead to…" if table[-1] == "next" else "Act on…"
            answers = {
                word: self.among(table, authoring.renamed, key),
                "Copy to…": self.among(table, authoring.copied, key),
            }
        elif table[-1] != "only":
            text, is_rule = f"A name for the {_NOUNS.get(str(table[-1]), 'feature')}:", isinstance(name, int)
            copy = authoring.free_name(str(name), map(str, siblings))
            answers["Rename…"] = partial(
                ask_name,
                session,
                text,
                "" if is_rule else str(name),
                lambda lesson, new: authoring.renamed(lesson, key, new),
            )
            answers["Copy"] = (
                self.doing(authoring.copied, key)
                if is_rule
                else partial(
                    ask_name, session, text, copy, lambda lesson, new: authoring.copied(lesson, key, new)
                )
            )
            answers |= self._limits(key) if is_rule else {}
        if table[-1] == "next" or isinstance(name, int):
            answers["Edit when"] = (
                None if session.shows_formulas else partial(setattr, session, "shows_formulas", True)
            )
        if authoring.is_phase(key) and name != self.lesson.first_phase:
            answers["Start episodes here"] = partial(session.edit, ("start",), name)
        answers["Move up"] = self.doing(authoring.moved, key, -1) if name != siblings[0] else None
        answers["Move down"] = self.doing(authoring.moved, key, 1) if name != siblings[-1] else None
        answers["Delete"] = self.doing(authoring.removed, key)
        return {label: action for label, action in answers.items() if action}

    def _limits(self, key: Key) -> Answers:
        """For a rule: another action for it to limit."""
        batch, [rule] = (
            self.session.viewer.player.batch,
            (block for each, block in self.lesson.limits() if each == key),
        )
        answers: Answers = {}
        for field in free_fields(self.lesson, batch.codec, batch.setup().ordered, tuple(key)):
            if field.key[-1] not in getattr(rule, str(field.key[-2])):
                value = field.written(list(field.limits), False) if isinstance(field, RangeField) else []
                answers[field.label] = partial(self.session.edit, field.key, value)
        return {"Also limit…": partial(self.drop, answers)} if answers else {}

    def for_range(self, field: RangeField) -> Answers:
        assert field.span is not None
        written, edit = field.written(list(field.ends), field.firm), partial(self.session.edit, field.key)
        answers: Answers = {}
        is_command, is_goal = field.key[-2] == "commands", field.key[-2] == "goals"
        is_rule = field.firm or (is_command and not field.span.advice)
        now = "" if is_rule else field.strictness or "own"
        for level in ("own", *LEVELS):
            if is_goal and level == "binding":
                continue
            label = "Advice, as strict as the lesson's" if level == "own" else f"Advice, {level}"
            advice = (is_command or None) if level == "own" else level
            answers[label + " (now)" * (level == now)] = partial(
                edit, written | {"advice": advice, "firm": False}
            )
        if not is_goal:
            answers["A rule" + " (now)" * (not now)] = partial(
                edit, written | {"advice": None, "firm": not is_command}
            )
        if field.span.when is None:
            answers["Only when…"] = self.doing(
                edit_lesson, field.key, written | {"when": "steps >= 1"}, needs_formulas=True
            )
        return answers | {"Remove the range": partial(edit, None)}
