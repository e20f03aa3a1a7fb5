"""The form that a lesson gives: its editable values, in sections."""

import ast
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from maskteach.errors import LessonError
from maskteach.files.document import parse
from maskteach.files.writing import flow_yaml
from maskteach.lesson.check import shadowing
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson, Limits, Phase, Range, Rule, Timed
from maskteach.masks.actions import ActionCodec

Path = tuple[str | int, ...]
End = float | str
MOST_CHIPS = 32


@dataclass(frozen=True)
class Field:
    key: Path
    label: str


@dataclass(frozen=True)
class RangeField(Field):
    limits: tuple[float, float]
    span: Range | None
    """None for a joint that this phase leaves free."""
    kind: str = ""
    """The word for a range that is no angle."""
    is_ruled: bool = False
    """Whether a rule has a range for the same action or signal."""
    in_binding_lesson: bool = False

    @property
    def is_angle(self) -> bool:
        return self.key[-2] == "angles"

    @property
    def ends(self) -> tuple[End, End]:
        return self.span.range if self.span else self.limits

    @property
    def firm(self) -> bool:
        return bool(self.span and self.span.firm)

    @property
    def strictness(self) -> str:
        """Its own, if it has one."""
        return self.span.advice if self.span and isinstance(self.span.advice, str) else ""

    def written(self, ends: list[End], firm: bool) -> dict[str, Any]:
        """A range that turns firm is no longer advice. A new one binds if the lesson does."""
        kept = {"when": self.span.when, "advice": None if firm else self.span.advice} if self.span else {}
        if self.span is None and self.in_binding_lesson and self.key[-2] == "commands":
            kept = {"advice": True}
        return {"range": ends, "firm": firm} | {
            key: value for key, value in kept.items() if value is not None
        }


@dataclass(frozen=True)
class FlagGoalField(RangeField):
    """A goal of true or false."""


@dataclass(frozen=True)
class ConditionField(Field):
    text: float | str


@dataclass(frozen=True)
class ParamField(Field):
    value: float
    limits: tuple[float, float] | None

    def written(self, value: End) -> Any:
        return {"value": value, "range": list(self.limits)} if self.limits else value


@dataclass(frozen=True)
class ChoiceField(Field):
    names: tuple[str | int, ...]
    listed: frozenset[int]

    def allows(self, choice: int) -> bool:
        return (choice in self.listed) == (self.key[-2] == "allow")

    def toggled(self, choice: int) -> list[str | int]:
        return [self.names[index] for index in sorted(self.listed ^ {choice})]


@dataclass(frozen=True)
class TextField(Field):
    text: str
    kind: Literal["formula", "optional", "list", "mapping"] = "formula"
    is_part: bool = False
    """Whether it can be renamed, moved and removed."""

    def written(self, text: str) -> Any:
        if self.kind == "list":
            return text.replace(",", " ").split()
        if self.kind == "mapping" and text:
            return parse(f"{{{text}}}", self.label, LessonError, numbers=False)[0]
        return text if text or self.kind == "formula" else None


@dataclass(frozen=True)
class FlagField(Field):
    is_on: bool


@dataclass(frozen=True)
class PartField(Field):
    """The line that stands for a rule or a transition."""

    fault: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    fields: list[Field]
    key: Path
    """That of a phase, or of the table that it lists."""

    @property
    def phase(self) -> str:
        return str(self.key[1]) if len(self.key) == 2 and self.key[0] == "phases" else ""


def spelled(value: End | int) -> str:
    return value if isinstance(value, str) else f"{value + 0.0:.10g}"


def words(name: object) -> str:
    return str(name).replace("_", " ")


def rule_words(rule: Rule) -> str:
    limited = [
        name
        for kind in ("angles", "commands", "goals", "allow", "forbid", "only")
        for name in getattr(rule, kind)
    ]
    return rule.name or (
        f"rule on {', '.join(map(words, dict.fromkeys(limited)))}" if limited else "new rule"
    )


def place_words(lesson: Lesson, key: Sequence[str | int]) -> str:
    """A key as the form calls its card and its line."""
    rules = {at: block for at, block in lesson.limits() if isinstance(block, Rule)}
    places = [tuple(key[: index + 1]) for index in range(len(key))]
    parts = [rule_words(rules[at]) if at in rules else words(at[-1]) for at in places]
    return ", ".join(part for part in parts if part not in ("phases", "rules"))


def notch(low: float, high: float) -> float:
    """A round step that cuts a scale into 20 to 200 parts."""
    return float(10.0 ** math.ceil(math.log10((high - low or 1) / 200)))


def shifted(end: End, by: float) -> End:
    """A range's end, moved. An expression keeps its terms, and only its constant changes."""
    if not isinstance(end, str):
        return round(end + by, 9)
    try:
        tree = ast.parse(end, mode="eval").body
    except SyntaxError:
        tree = None
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub):
        sign = 1 if isinstance(tree.op, ast.Add) else -1
        last = _number(tree.right)
        if last is not None:
            return _plus(ast.unparse(tree.left), sign * last + by)
        term = tree
        while isinstance(term.left, ast.BinOp) and isinstance(term.left.op, ast.Add | ast.Sub):
            term = term.left
        first = _number(term.left)
        if first is not None:
            term.left = ast.Name(spelled(round(first + by, 9)))
            return ast.unparse(tree) if by else end
    is_tight = isinstance(tree, ast.BinOp | ast.Name | ast.Call | ast.Subscript)
    return _plus(end if is_tight else f"({end})", by) if by else end


def _number(node: ast.expr) -> float | None:
    try:
        return float(ast.literal_eval(node))
    except (ValueError, TypeError):
        return None


def _plus(text: str, number: float) -> str:
    number = round(number, 9)
    return f"{text} {'-' if number < 0 else '+'} {spelled(abs(number))}" if number else text


def sections(
    lesson: Lesson, codec: ActionCodec, ordered: Collection[int] = (), formulas: bool = False
) -> list[Section]:
    """`ordered` are the dimensions that take commands. Without `formulas`, only what can be dragged or clicked."""
    form = _Form(lesson, codec, ordered, formulas)
    found = [Section(words(name), form.phase(name), ("phases", name)) for name in lesson.phases]
    always = form.rules((), lesson.rules) + form.texts(("reflexes",), lesson.reflexes, "reflex on ")
    if always or formulas or not found:
        found.append(Section("Always", always, ()))
    if lesson.prefer or lesson.features:
        named = dict.fromkeys([*lesson.features, *lesson.prefer])
        liked: list[Field] = [
            _optional(("prefer", name), words(name), lesson.prefer.get(name)) for name in named
        ]
        found.append(Section("Prefer", liked, ("prefer",)))
    for action, row in lesson.features.items():
        fields: list[Field] = [
            TextField(("features", action, name), words(name), spelled(value), is_part=True)
            for name, value in row.items()
        ]
        found.append(Section(f"Features of each {words(action)}", fields, ("features", action)))
    params: list[Field] = [
        ParamField(("params", name), words(name), param.value, param.range)
        for name, param in lesson.params.items()
    ]
    if params or formulas:
        found.append(Section("Params", params, ("params",)))
    if formulas:
        memory: list[Field] = []
        for name, each in lesson.memory.items():
            memory.append(PartField(("memory", name), name))
            memory += [
                _optional(("memory", name, part), part, getattr(each, part)) for part in ("start", "next")
            ]
        data = lesson.to_data()
        sides: list[Field] = [
            TextField((key,), key, flow_yaml(data[key])[1:-1] if key in data else "", "mapping")
            for key in ("roles", "mirror", "orders", "claims")
        ]
        sides += [_optional((key,), key, getattr(lesson, key)) for key in ("reward", "end")]
        found.append(Section("Signals", form.texts(("signals",), lesson.signals, ""), ("signals",)))
        found += [Section("Memory", memory, ("memory",)), Section("Sides and task", sides, ("roles",))]
    return found


def free_fields(lesson: Lesson, codec: ActionCodec, ordered: Collection[int], key: Path) -> list[Field]:
    """For each action, the field that would limit it in the phase or rule with this key."""
    return _Form(lesson, codec, ordered, False).limits(key, Limits(), with_free=True)


def _optional(key: Path, label: str, value: End | None) -> TextField:
    return TextField(key, label, "" if value is None else spelled(value), "optional")


class _Form:
    def __init__(self, lesson: Lesson, codec: ActionCodec, ordered: Collection[int], formulas: bool) -> None:
        self.lesson, self.codec, self.formulas, self.names = lesson, codec, formulas, Names(lesson)
        self.free: dict[str, str] = {}
        """For each action, by the name that the phases have for it, the kind of limit that suits it."""
        for kind in ("angles", "commands", "allow", "forbid"):
            for name in (name for phase in lesson.phases.values() for name in getattr(phase, kind)):
                self.free.setdefault(name, kind.replace("allow", "forbid"))
        covered = {each.dimension(name, ()) for name in self.free for each in self.names.members(name)}
        first = self.names.sides.get(next(iter(lesson.roles), ""), ())
        actions = sorted(
            enumerate(lesson.actions), key=lambda pair: not any(side in pair[1].name for side in first)
        )
        for dimension, action in actions:
            if dimension in covered or action.name == lesson.selector:
                continue
            is_joint = self.names.joint_entry(action.name) in lesson.joints and action.name in lesson.signals
            kind = "angles" if is_joint else "commands" if dimension in ordered else "forbid"
            self.free.setdefault(self.names.by_role(action.name), kind)

    def phase(self, name: str) -> list[Field]:
        key, phase = ("phases", name), self.lesson.phases[name]
        fields = self.path(key, phase) + self.limits(key, phase, with_free=not phase.toward)
        fields += self.rules(key, phase.rules)
        fields += self.texts((*key, "reflexes"), phase.reflexes, "reflex on ")
        for target, step in phase.next.items():
            here = (*key, "next", target)
            if isinstance(step, Timed):
                continue
            what = "end the episode" if step.end else words(target)
            label = (
                f"then {'perhaps ' * (step.must is None)}{what}{', with the roles swapped' * step.swap_roles}"
            )
            other = shadowing(phase, target)
            fields.append(PartField(here, label, f"never fires: {words(other)} comes first" if other else ""))
            if not self.formulas:
                fields += self.conditions(here, {"must": "when", "may": "may, if"}, step)
            else:
                fields.append(_optional((*here, "must"), "must go when", step.must))
                fields.append(_optional((*here, "may"), "may go when", step.may))
                fields += [FlagField((*here, "swap_roles"), "swap the roles", step.swap_roles)] * bool(
                    self.lesson.roles
                )
        return fields

    def path(self, key: Path, phase: Phase) -> list[Field]:
        has_time = phase.lasts or phase.toward or self.formulas
        fields: list[Field] = [_optional((*key, "lasts"), "lasts, seconds", phase.lasts)] * bool(has_time)
        return fields + [
            _optional((*key, "toward", name), f"toward {words(name)}", end)
            for name, end in phase.toward.items()
        ]

    def rules(self, key: Path, rules: Sequence[Rule]) -> list[Field]:
        fields: list[Field] = []
        for index, rule in enumerate(rules):
            here = (*key, "rules", index)
            notes = [f"{name} is {' or '.join(map(str, choices))}" for name, choices in rule.given.items()]
            fields.append(PartField(here, ", ".join([rule_words(rule), *notes])))
            fields += (
                [_optional((*here, "when"), "holds when", rule.when)]
                if self.formulas
                else self.conditions(here, {"when": "when"}, rule)
            )
            own = self.limits(here, rule)
            fields += own if own or rule.only else self.limits(here, rule, with_free=True)
        return fields

    def conditions(self, key: Path, labels: dict[str, str], part: object) -> list[Field]:
        given = [name for name in labels if getattr(part, name) is not None]
        return [ConditionField((*key, name), labels[name], getattr(part, name)) for name in given]

    def texts(self, key: Path, formulas: dict[str, Any], before: str) -> list[Field]:
        return [
            TextField((*key, name), before + name, spelled(value), is_part=True)
            for name, value in formulas.items()
            if self.formulas
        ]

    def limits(self, key: Path, block: Limits, with_free: bool = False) -> list[Field]:
        kinds = ("angles", "commands", "goals", "allow", "forbid")
        given = [(name, kind) for kind in kinds for name in getattr(block, kind)]
        free = [(name, kind) for name, kind in self.free.items() if with_free and name not in dict(given)]
        order = list(dict.fromkeys([*self.free, *dict(given)]))
        fields: list[Field] = []
        for name, kind in sorted(given + free, key=lambda pair: order.index(pair[0])):
            here, value = (*key, kind, name), getattr(block, kind).get(name)
            fields += (
                [self._choices(here, value or ())]
                if kind in ("allow", "forbid")
                else self._range(here, value)
            )
        return fields + self.texts((*key, "only"), block.only, "only ")

    def _range(self, key: Path, span: Range | None) -> list[Field]:
        *_, kind, name = map(str, key)
        if kind == "angles":
            limits, word = self.names.joint(name, key).limits, ""
        elif kind == "goals" and span:
            limits, word = _around(span), "goal"
        else:
            is_advice = span and self.lesson.strictness("commands", span) not in (None, "binding")
            limits, word = (-1, 1), "advice" if is_advice else "command"
        rules = [
            block
            for at, block in self.lesson.limits(str(key[1]) if key[0] == "phases" else "")
            if "rules" in at
        ]
        is_ruled = any(name in getattr(rule, kind) for rule in rules)
        field = (RangeField if span is None or span.flag is None else FlagGoalField)(
            key, words(name), limits, span, word, is_ruled, self.lesson.advice == "binding"
        )
        if span is None or span.when is None:
            return [field]
        return [
            field,
            *(
                [_optional((*key, "when"), "holds when", span.when)]
                if self.formulas
                else self.conditions(key, {"when": "when"}, span)
            ),
        ]

    def _choices(self, key: Path, listed: Sequence[int | str]) -> Field:
        *_, kind, name = map(str, key)
        dimension = self.names.dimension(name, key)
        start, size = self.codec.starts[dimension], self.codec.sizes[dimension]
        if size > MOST_CHIPS:
            return TextField(key, f"{kind} {words(name)}", ", ".join(map(str, listed)), "list")
        known = self.names.choice_names(dimension, size)
        named = {index: choice for choice, index in known.items()}
        choices = tuple(named.get(index, index + start) for index in range(size))
        indices = frozenset(known[each] if isinstance(each, str) else each - start for each in listed)
        return ChoiceField(key, words(name), choices, indices)


def _around(span: Range) -> tuple[float, float]:
    """A scale for a signal, which has no limits of its own: about a width of the range to either side."""
    ends = [end for end in span.range if isinstance(end, float)] or [0.0]
    width = max(ends) - min(ends) or max(abs(ends[0]), 1.0)
    step = 10 * notch(0, 3 * width)
    return round(math.floor((min(ends) - width) / step) * step, 9), round(
        math.ceil((max(ends) + width) / step) * step, 9
    )
