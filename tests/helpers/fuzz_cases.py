"""Random expressions and lessons, and what must hold for each. A case is a function of its seed alone."""

import ast
import json
import math
import operator
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from random import Random
from typing import Any

from gymnasium import spaces
from ruamel.yaml import YAML
from ruamel.yaml.compat import StringIO

from maskteach.errors import LessonError, MaskError
from maskteach.files.writing import plain_yaml
from maskteach.lesson.expressions import parse_expression
from maskteach.lesson.loading import edit_lesson, lesson_from_data, lesson_from_text, lesson_text
from maskteach.lesson.syntax import FUNCTIONS, Call, Indexed, Lookup, Summary
from maskteach.masks.layout import bits_of, choices_in
from maskteach.teaching import Teacher

NUMBERS = [0.0, 1.0, 2.0, 0.5, 3.25, 1e-7, 1e200, 17.0]
ARITHMETIC = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
}
COMPARISONS = {
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt},
    **{ast.GtE: operator.ge, ast.Eq: operator.eq, ast.NotEq: operator.ne},
}
UNARY = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_}
PLAIN = {
    **{name: (getattr(math, name), 1) for name in ("degrees", "radians", "sin", "cos", "sqrt")},
    **{"abs": (abs, 1), "min": (min, 3), "max": (max, 2), "atan2": (math.atan2, 2)},
    "sign": (lambda x: math.copysign(1, x) if x else x, 1),
    "clip": (lambda x, low, high: low if x < low else min(x, high), 3),
}
# What is put into expressions, used as names, and put into YAML, with "·" between the entries.
_PYTHON = (
    "().__class__·__import__('os')·lambda:·[]·{}·**·<<·~·@·:=·;·f'{a}'·'x'·b'x'·1j·...·None·*a·a=1· for a in obs"
    "· is · in ·\n·\0·#·\\·\"·'·(·)·[·]·,·.·await ·info.get·obs·v·fail·float·1e999·\u2212·\u00b0·\uff4f\uff42\uff53"
)
_NAMES = (
    "on·no·y·true·null·~·1·007·1e3·1.50·4:9·a:b·<<·?·-·*·&·!·%·@·`·|·>·../x·2020-13-01·0x1f·.inf·Lift-Leg·a b·a: b"
    '·a #b·[bold]·{x}·a,b·it\'s·"q"·\\n·--- x·=1+1·? x·h\u00fcfte·\u8e0f\u3080·\u0130·\u2116 1·\U0001f9b5·5\u00b0'
)
_YAML = (
    "[·]·{·}·,·:·-·?·&·*·!·|·>·'·\"·#·%·<<·&a·*a·!!str·---·...·0,5·1e999·null·true·0·-1·[]·: ·- ·\n·\t·  ·\r·\0"
    "·\x85·\u2028·\ufeff·\ud800·\u0662·\\U7fffffff"
)
PYTHON, NAMES, YAML_MARKS = ([*entries.split("·"), "9" * 100] for entries in (_PYTHON, _NAMES, _YAML))


def random_tree(
    rng: Random, depth: int, leaves: Sequence[str] = ("a", "b", "obs[0]", "obs[-1]", "info['k']")
) -> ast.expr:
    def part() -> ast.expr:
        return random_tree(rng, depth - rng.randint(1, 2), leaves)

    if depth <= 0:
        return ast.parse(rng.choice([*leaves, "True", repr(rng.choice(NUMBERS))]), mode="eval").body
    match rng.randrange(7):
        case 0 | 1:
            return ast.BinOp(part(), rng.choice(list(ARITHMETIC))(), part())
        case 2:
            return ast.UnaryOp(rng.choice(list(UNARY))(), part())
        case 3:
            return ast.BoolOp(rng.choice([ast.And, ast.Or])(), [part() for _ in range(rng.randint(2, 3))])
        case 4:
            kinds = [kind() for kind in rng.choices(list(COMPARISONS), k=rng.randint(1, 2))]
            return ast.Compare(part(), kinds, [part() for _ in kinds])
        case 5:
            return ast.IfExp(part(), part(), part())
    name = rng.choice(list(PLAIN))
    return ast.Call(ast.Name(name), [part() for _ in range(PLAIN[name][1])], [])


def plain_value(node: ast.expr, leaves: dict[str, float]) -> Any:
    """The reference: it walks the tree, and shares no code with the compiler."""
    match node:
        case ast.Constant(value):
            return float(value)
        case ast.BinOp(left, op, right):
            return ARITHMETIC[type(op)](plain_value(left, leaves), plain_value(right, leaves))
        case ast.UnaryOp(op, operand):
            return UNARY[type(op)](plain_value(operand, leaves))
        case ast.BoolOp(op, parts):
            for part in parts:
                if bool(value := plain_value(part, leaves)) == isinstance(op, ast.Or):
                    break
            return value
        case ast.Compare(left, ops, rights):
            pairs = pairwise(plain_value(part, leaves) for part in (left, *rights))
            return all(COMPARISONS[type(op)](*pair) for op, pair in zip(ops, pairs, strict=True))
        case ast.IfExp(test, yes, no):
            return plain_value(yes if plain_value(test, leaves) else no, leaves)
        case ast.Call(ast.Name(name), parts):
            values = [plain_value(part, leaves) for part in parts]
            if name == "clip" and (values[0] < values[1] or values[0] > values[2]):
                return values[1] if values[0] < values[1] else values[2]
            return math.nan if any(map(math.isnan, values)) else PLAIN[name][0](*values)
    return leaves[ast.unparse(node)]


def computed(text: str, a: float = 0.0, b: float = 0.0, obs: Any = (0, 0), info: Any = None) -> float:
    """What a teacher makes of an expression; NaN for a fault."""
    reads = {"a": "info['a']", "b": "info['b']"}
    teacher = _teacher_of(re.sub(r"\b[ab]\b", lambda name: reads[name[0]], text))
    teacher.reset(obs, {"a": a, "b": b} | (info or {}))
    return teacher.value(teacher.lesson.reward)


@lru_cache(maxsize=1)
def _teacher_of(text: str) -> Teacher:
    return Teacher({"format": 2, "actions": ["move"], "reward": f"({text})"}, spaces.Discrete(2))


def outcome(function: Any, *arguments: Any) -> str:
    try:
        return repr(float(function(*arguments)) + 0.0)
    except (ArithmeticError, ValueError):
        return "nan"


def mutated(rng: Random, text: str, marks: list[str]) -> str:
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([rng.choice(marks), ""]) + text[at + rng.choice([0, 0, 1, 3, 12]) :]
    return text


def expression_case(seed: int) -> None:
    rng = Random(seed)
    while len(text := ast.unparse(tree := random_tree(rng, rng.randint(1, 6)))) > 500:
        pass
    for _ in range(5):
        a, b, first, last, k = values = [rng.choice(NUMBERS) * rng.choice([1, -1]) for _ in range(5)]
        leaves = dict(zip(["a", "b", "obs[0]", "obs[-1]", "info['k']"], values, strict=True))
        got, wanted = (
            outcome(computed, text, a, b, [first, last], {"k": k}),
            outcome(plain_value, tree, leaves),
        )
        assert got == wanted, f"{text} is {got}, not {wanted}, for {leaves}"
    check_reach(mutated(rng, text, PYTHON))


def check_reach(hostile: str, per_choice: bool = False) -> None:
    """Any text is refused, or parses into terms that hold nothing but numbers, names and known functions."""
    try:
        waiting = [parse_expression(hostile, per_choice).term]
    except ValueError:
        return
    for term in waiting:
        assert isinstance(term, float | str | Call | Summary | Lookup | Indexed | None), hostile
        if isinstance(term, Call):
            assert term.function in {
                *FUNCTIONS,
                *[
                    "+",
                    "-",
                    "*",
                    "/",
                    "//",
                    "%",
                    "==",
                    "!=",
                    "<",
                    "<=",
                    ">",
                    ">=",
                    "and",
                    "or",
                    "not",
                    "negative",
                    "if",
                    "choice",
                    "since",
                    "slice",
                ],
            }
            waiting += term.arguments
        waiting += [term.array] if isinstance(term, Summary | Indexed) else ()
        waiting += getattr(term, "indices", ())


def random_lesson(rng: Random) -> dict[str, Any]:
    def some(**entries: Any) -> dict[str, Any]:
        return {key: value for key, value in entries.items() if rng.random() < 0.5}

    def expression() -> Any:
        tree = random_tree(rng, rng.randint(0, 2))
        return rng.choice([ast.unparse(tree), ast.unparse(tree), rng.choice(NUMBERS[:6]), True, "steps > 2"])

    def span(scale: float) -> Any:
        ends = sorted(round(rng.uniform(-scale, scale), rng.randint(0, 3)) for _ in range(2))
        advised = [{"range": ends, "advice": rng.choice([True, "loose", "strict"])}] * (number > 1)
        return rng.choice([ends, ends, {"range": ends, "when": expression()}, ["-abs(a)", ends[1]], *advised])

    def limits() -> dict[str, Any]:
        return some(
            angles={"up_hip": span(40)},
            commands={"down_hip": span(1)},
            goals={"b": [-1, rng.choice([2, "a"])]} if number > 1 else {},
            allow={"tool": rng.sample(tools, 2)},
            forbid={"tool": rng.choice([0, [1], []])},
        )

    def rules() -> list[Any]:
        return [limits() | some(when=expression(), name=rng.choice(NAMES)) for _ in range(rng.randint(0, 2))]

    def exits(source: str) -> dict[str, Any]:
        more = some(may=expression(), swap_roles=True, end=True, bonus=expression())
        return {
            name: {"must": expression()} | more for name in phases if name != source and rng.random() < 0.5
        }

    phases, tools = rng.sample(NAMES, rng.randint(1, 3)), rng.sample(NAMES, 3)
    number = rng.choice([1, 2])
    return {
        "format": number,
        "name": rng.choice(NAMES),
        "params": {"a": rng.choice([-0.0, 1e-7, 2e20, 3, {"value": 1, "range": [0, 2.5]}])},
        "signals": {"b": "obs[1]", "left_hip": expression(), "right_hip": expression()},
        "actions": ["gait", {"tool": tools}, "left_hip", "right_hip"],
        "selector": "gait",
        "roles": {"up": "left", "down": "right"},
        "joints": {"hip": {"limits": [-45, 45]} | some(gain=0.8, cap=0.5, firm_command=1)},
        "phases": {name: limits() | some(rules=rules(), next=exits(name), final=True) for name in phases},
    } | some(
        start=phases[-1],
        mirror=rng.choice([{}, {"swap": ["0:1", "1:2"]}]),
        rules=rules(),
        reflexes={"up_hip": expression()},
        widen={"by": 0.5, "steps": [0, 2e5]},
        on_empty="skip",
    )


def written(rng: Random, data: dict[str, Any]) -> str:
    """In one of three hands: maskteach's, JSON, or a YAML library's, with anchors and folded lines."""
    if rng.random() < 0.6:
        return rng.choice(
            [plain_yaml(data), json.dumps(data, indent=rng.choice([1, "\t"]), ensure_ascii=False)]
        )
    yaml, stream = YAML(typ="safe"), StringIO()
    yaml.sort_base_mapping_type_on_output = False
    yaml.default_flow_style, yaml.width = False, rng.choice([40, 200])
    yaml.dump(shared(data, {}), stream)
    return ("# kept\n" + stream.getvalue()).replace("\n", rng.choice(["\n", "\r\n"]))


def shared(data: Any, seen: dict[str, Any]) -> Any:
    """Equal parts become one object, which YAML writes as an anchor and its aliases."""
    if isinstance(data, dict):
        data = {key: shared(item, seen) for key, item in data.items()}
    elif isinstance(data, list):
        data = [shared(item, seen) for item in data]
    return seen.setdefault(repr(data), data)


def check_round_trips(lesson: Any) -> None:
    assert lesson_from_text(plain_yaml(lesson.to_data())) == lesson
    edited = edit_lesson(lesson, ("params", "added"), 0.25)
    assert lesson_from_text(lesson_text(edited)) == edited != lesson


def places(data: Any, key: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], Any]]:
    items = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    return [each for name, item in items for each in [((*key, name), item), *places(item, (*key, name))]]


def check_edits(rng: Random, lesson: Any) -> int:
    """Values are removed, or replaced by others that stood under the same key. Returns how many were taken."""
    donors, taken = places(lesson.to_data()) + places(random_lesson(rng)), 0
    for _ in range(12):
        key, _ = rng.choice(places(lesson.to_data()))
        if len(key) == 2 and key[0] == "phases" and rng.random() < 0.7:
            key = (*key, rng.choice(["angles", "commands", "allow", "rules", "final"]))
        value = rng.choice([None, *[item for at, item in donors if at[-1] == key[-1]][:4]])
        try:
            edited = edit_lesson(lesson, key, value)
        except LessonError:
            continue
        assert lesson_from_text(lesson_text(edited)) == edited, (key, value, lesson_text(edited))
        lesson, taken = edited, taken + 1
    return taken


def check_masks(rng: Random, lesson: Any) -> int:
    """A phase's one function allows what its rules allow one by one. Returns how many masks were compared."""

    def seen() -> tuple[list[float], dict[str, float]]:
        return [rng.uniform(-50, 50) for _ in range(2)], {"k": rng.choice(NUMBERS)}

    compared = 0
    with suppress(LessonError, MaskError), warnings.catch_warnings(action="ignore"):
        teacher = Teacher(lesson, spaces.MultiDiscrete([3, 3, 21, 21]), mirror=lesson.mirror is not None)
        teacher.reset(*seen())
        for _ in range(20):
            mask, action = bits_of(teacher.mask), []
            for dimension, allowed in enumerate(teacher.layout.everything):
                rules = teacher.allowances(dimension)
                for _, bits, *_ in rules:
                    allowed = allowed & bits or (allowed if lesson.on_empty == "skip" else 0)
                for _, bits, *_ in set(teacher.allowances(dimension, with_advice=True)) - set(rules):
                    assert bits and not bits & ~allowed, teacher.explain()
                    allowed = bits
                assert teacher.layout.options(mask, dimension) == allowed, teacher.explain()
                action.append(rng.choice(choices_in(allowed)))
            compared += 1
            teacher.step(action, *seen())
    return compared


def lesson_case(seed: int) -> int:
    rng = Random(seed)
    data = random_lesson(rng)
    try:
        lesson = lesson_from_data(data)
    except LessonError as error:  # the only faults that random_lesson can make
        assert any(part in str(error) for part in ("cannot have this name", "put a letter")), error
        return 0
    text = written(rng, data)
    assert lesson_from_text(text) == lesson
    with warnings.catch_warnings(action="ignore"):
        check_round_trips(lesson_from_text(text))
        check_edits(rng, lesson_from_text(text))
        survivors = []
        for _ in range(10):
            with suppress(LessonError):
                survivors.append(lesson_from_text(mutated(rng, text, YAML_MARKS)))
        for damaged in [each for each in survivors if each != lesson][:1]:
            check_round_trips(damaged)
            check_edits(rng, damaged)
        return check_masks(rng, lesson)
