"""The form that a lesson gives: its editable values, in sections."""

import ast
import math
from dataclasses import dataclass
from typing import Any

from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson, Limits, Range, Rule
from maskteach.masks.actions import ActionCodec

Path = tuple[str | int, ...]
End = float | str
MOST_CHIPS = 32


@dataclass(frozen=True)
class Field:
    key: Path
    label: str
    condition: str


@dataclass(frozen=True)
class RangeField(Field):
    limits: tuple[float, float]
    span: Range | None
    """None for a joint that this phase leaves free."""
    kind: str = ""
    """The word for a range that is no angle."""

    @property
    def is_angle(self) -> bool:
        return self.key[-2] == "angles"

    @property
    def ends(self) -> tuple[End, End]:
        return self.span.range if self.span else self.limits

    @property
    def firm(self) -> bool:
        return bool(self.span and self.span.firm)

    def written(self, ends: list[End], firm: bool) -> dict[str, Any]:
        """A range that turns firm is no longer advice."""
        kept = {"when": self.span.when, "advice": None if firm else self.span.advice} if self.span else {}
        return {"range": ends, "firm": firm} | {
            key: value for key, value in kept.items() if value is not None
        }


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
    is_list: bool = False

    def written(self, text: str) -> Any:
        return text.replace(",", " ").split() if self.is_list else text


@dataclass(frozen=True)
class Section:
    title: str
    fields: list[Field]
    phase: str = ""


def spelled(value: End | int) -> str:
    return value if isinstance(value, str) else f"{value + 0.0:.10g}"


def words(name: object) -> str:
    return str(name).replace("_", " ")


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
        if (last := _number(tree.right)) is not None:
            return _plus(ast.unparse(tree.left), sign * last + by)
        term = tree
        while isinstance(term.left, ast.BinOp) and isinstance(term.left.op, ast.Add | ast.Sub):
            term = term.left
        if (first := _number(term.left)) is not None:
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


def sections(lesson: Lesson, codec: ActionCodec) -> list[Section]:
    joints = dict.fromkeys(name for phase in lesson.phases.values() for name in phase.angles)
    found, formulas = [], _texts(("reflexes",), lesson.reflexes, "")
    exits: list[Field] = []
    for name, phase in lesson.phases.items():
        key = ("phases", name)
        fields = _block(lesson, codec, key, phase, list(joints))
        for index, rule in enumerate(phase.rules):
            fields += _block(lesson, codec, (*key, "rules", index), rule, list(rule.angles))
        found.append(Section(words(name), fields, name))
        formulas += _texts((*key, "reflexes"), phase.reflexes, f"in {words(name)}")
        for target, step in phase.next.items():
            exits += [
                TextField(
                    (*key, "next", target, kind),
                    f"{words(name)} {kind} go to {words(target)}",
                    "",
                    spelled(when),
                )
                for kind, when in (("may", step.may), ("must", step.must))
                if when is not None
            ]
    always = [
        field
        for index, rule in enumerate(lesson.rules)
        for field in _block(lesson, codec, ("rules", index), rule, list(rule.angles))
    ]
    params: list[Field] = [
        ParamField(("params", name), words(name), "", param.value, param.range)
        for name, param in lesson.params.items()
    ]
    more = {"Always": always, "Params": params, "Reflexes": formulas, "Transitions": exits}
    return found + [Section(title, fields) for title, fields in more.items() if fields]


def _texts(key: Path, formulas: dict[str, Any], place: str) -> list[Field]:
    return [
        TextField((*key, name), f"{words(name)} {place}".strip(), "", spelled(value))
        for name, value in formulas.items()
    ]


def _block(lesson: Lesson, codec: ActionCodec, key: Path, block: Limits, joints: list[str]) -> list[Field]:
    names = Names(lesson)
    fields: list[Field] = []
    for name in joints:
        span, limits = block.angles.get(name), names.joint(name, key).limits
        fields.append(RangeField((*key, "angles", name), words(name), _condition(block, span), limits, span))
    for name, span in block.commands.items():
        here, word = (*key, "commands", name), "advice" if span.advice else "command"
        fields.append(RangeField(here, words(name), _condition(block, span), (-1, 1), span, word))
    for name, span in block.goals.items():
        here = (*key, "goals", name)
        fields.append(RangeField(here, words(name), _condition(block, span), _around(span), span, "goal"))
    for kind, table in (("allow", block.allow), ("forbid", block.forbid)):
        for name, listed in table.items():
            here, dimension = (*key, kind, name), names.dimension(name, key)
            start, size, known = (
                codec.starts[dimension],
                codec.sizes[dimension],
                names.choice_names(dimension, codec.sizes[dimension]),
            )
            if size > MOST_CHIPS:
                text = ", ".join(map(str, listed))
                fields.append(TextField(here, f"{kind} {words(name)}", _condition(block), text, is_list=True))
                continue
            named = {index: choice for choice, index in known.items()}
            choices = tuple(named.get(index, index + start) for index in range(size))
            indices = frozenset(known[each] if isinstance(each, str) else each - start for each in listed)
            fields.append(ChoiceField(here, words(name), _condition(block), choices, indices))
    return fields


def _around(span: Range) -> tuple[float, float]:
    """A scale for a signal, which has no limits of its own: about a width of the range to either side."""
    ends = [end for end in span.range if isinstance(end, float)] or [0.0]
    width = max(ends) - min(ends) or max(abs(ends[0]), 1.0)
    step = 10 * notch(0, 3 * width)
    return round(math.floor((min(ends) - width) / step) * step, 9), round(
        math.ceil((max(ends) + width) / step) * step, 9
    )


def _condition(block: Limits, span: Range | None = None) -> str:
    rule = block if isinstance(block, Rule) else Rule()
    whens = [spelled(when) for when in (rule.when, span.when if span else None) if when is not None]
    whens += [f"{name} is {' or '.join(map(str, choices))}" for name, choices in rule.given.items()]
    return ": ".join(part for part in (rule.name, "when " + " and ".join(whens) if whens else "") if part)
