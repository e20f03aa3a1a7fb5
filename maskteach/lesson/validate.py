"""The faults that make a lesson unusable on any env: unknown names and impossible values."""

import ast
import keyword
import math

from maskteach.errors import suggest
from maskteach.files.document import Key
from maskteach.files.fields import fold, listed
from maskteach.lesson.expressions import RESERVED, Expression, parse_expression, syntax_tree
from maskteach.lesson.goals import NO_NAME, is_condition
from maskteach.lesson.names import COUNTERS, Names, all_names, expressions, is_only
from maskteach.lesson.schema import Joint, Lesson, Limits, Range, Rule
from maskteach.lesson.syntax import CHOICE

MAX_SHARED = 1024 * 1024
MOST_SIDES = 8


def validate_lesson(lesson: Lesson) -> None:
    """Raises LessonError for the first fault."""
    _size(lesson)
    _advice(lesson)
    _declarations(lesson)
    _roles(lesson)
    _transitions(lesson)
    _joints(lesson)
    for section, actions in (("features", lesson.features), ("prefer", lesson.prefer)):
        for name in actions.keys() - {action.name for action in lesson.actions}:
            hint = suggest(name, [action.name for action in lesson.actions])
            raise lesson.error((section, name), f"unknown action {name!r}; {hint}")
    for names in all_names(lesson):
        _paths(names)
        for key, expression in expressions(lesson):
            if is_only(key) and CHOICE in names.slots:
                raise lesson.error(
                    key, "here `choice` is the choice's number; rename the signal or param of that name"
                )
            for each in names.members(str(key[-1])) if key[0] != "signals" else [names]:
                for name in expression.names:
                    if not each.is_action(name):
                        each.slots_of(name, key)
            if key[0] != "signals":
                _per_choice(names, key, expression)
        names.signal_order(at_start=True)
        for key, block in lesson.limits():
            _limits(names, key, block)
        for name in lesson.reflexes:
            _ordered(names, name, ("reflexes", name))
        for phase_name, phase in lesson.phases.items():
            for name in phase.reflexes:
                _ordered(names, name, ("phases", phase_name, "reflexes", name))


def _goal_signal(names: Names, name: str, key: Key) -> None:
    if NO_NAME.search(name) and not {name, names.resolve(name)} & names.slots.keys():
        try:
            parse_expression(name)
        except ValueError as cause:
            raise names.lesson.error(key, f"this is no signal, and no condition: {cause}") from None
    for each in names.members(name):
        each.signal_slot(name, key)


def _per_choice(names: Names, key: Key, expression: Expression) -> None:
    """`choice`, and the choice of an earlier action, have a meaning only in what is said of one action."""
    lesson, earlier = names.lesson, names.earlier_read(expression.text)
    for name in expression.arrays:
        if name not in lesson.signals and _is_indexed(name, expression):
            raise lesson.error(
                key, f"{name} is no signal, and so takes no [ ]; {suggest(name, lesson.signals)}"
            )
    if CHOICE in names.reached(expression.text) and not is_only(key):
        names.slot(CHOICE, key)
    is_scored = key[0] in ("features", "prefer")
    if not earlier:
        return
    first = lesson.actions[earlier[0]].name
    if not (is_scored or (len(key) > 3 and key[-2] in ("only", "commands"))):
        where = "only a later action's `only`, `commands`, `features` or `prefer` can read"
        raise lesson.error(key, f"{where} the choice of {first}; for the step before, write last({first})")
    own = min(each.dimension(str(key[1 if is_scored else -1]), key) for each in names.members(str(key[-1])))
    if earlier[-1] >= own:
        fix = "write `choice` for its own" if earlier[-1] == own else "put that first in `actions`"
        raise lesson.error(
            key,
            f"it can read only an action that comes before, not {lesson.actions[earlier[-1]].name}; {fix}",
        )
    if len(earlier) > 1:
        raise lesson.error(key, f"an action can depend on one earlier action, and this reads {len(earlier)}")


def _is_indexed(name: str, expression: Expression) -> bool:
    nodes = ast.walk(syntax_tree(expression.text))
    return any(isinstance(each, ast.Subscript) and fold(ast.unparse(each.value)) == name for each in nodes)


def _paths(names: Names) -> None:
    for name, phase in names.lesson.phases.items():
        for kind, signals in (("toward", phase.toward), ("from", phase.begins)):
            for signal in signals:
                for each in names.members(signal):
                    each.signal_slot(signal, ("phases", name, kind, signal))
        if phase.begins and not phase.toward:
            raise names.lesson.error(("phases", name, "from"), "it says where a path begins; add `toward`")


def _joints(lesson: Lesson) -> None:
    for name, joint in lesson.joints.items():
        if joint.opposite and not (name in lesson.signals and Names(lesson).twin(name) != name):
            raise lesson.error(
                ("joints", name, "opposite"), "only the joint of one side can be opposite; write SIDE_PART"
            )
        for field, least in (("gain", "above 0"), ("damping", "0 or more")):
            key, value = ("joints", name, field), getattr(joint, field)
            if isinstance(value, str):
                if value not in lesson.params:
                    hint = suggest(value, lesson.params)
                    raise lesson.error(key, f"{value!r} is neither a number nor a param; {hint}")
                value = lesson.params[value].value
            if value < 0 or (value == 0 and field == "gain"):
                raise lesson.error(key, f"it is {value:g}, but must be {least}")


def looks_like_radians(span: Range, joint: Joint) -> bool:
    """The range is small and has a fraction, and the joint's limits are far wider or look the same."""
    is_wide = joint.limits[1] - joint.limits[0] > 20
    return _small_with_fraction(span.range) and (is_wide or _small_with_fraction(joint.limits))


def _small_with_fraction(ends: tuple[float | str, float | str]) -> bool:
    small = [end for end in ends if isinstance(end, float) and abs(end) <= math.pi + 0.01]
    return len(small) == 2 and not all(end.is_integer() for end in small)


def _size(lesson: Lesson) -> None:
    """Lesson-wide rules and reflexes are compiled for each phase, so a short file could cost a great deal."""
    shared = lesson.model_dump_json(include={"rules", "reflexes"}, exclude_defaults=True)
    if len(lesson.roles_when) > MOST_SIDES:
        raise lesson.error(("roles_when",), f"these are more than the limit of {MOST_SIDES} entries")
    if (
        len(shared)
        * len(lesson.phases)
        * (1 + len(lesson.roles_when))
        * len(max(lesson.sides, default=" ", key=len))
        > MAX_SHARED
    ):
        raise lesson.error(
            ("rules" if lesson.rules else "reflexes",),
            f"written out in each of {len(lesson.phases)} phases, these are larger than the limit of "
            f"{MAX_SHARED // 1024} KiB; move each to the phases that need it",
        )


def _advice(lesson: Lesson) -> None:
    for key, block in lesson.limits():
        for kind, name, span in block.ranges():
            here = (*key, kind, name)
            if kind == "goals" and span.advice == "binding":
                message = "a goal masks no action, so it cannot bind; write loose, normal or strict"
                raise lesson.error((*here, "advice"), message)
            if span.firm and kind != "angles":
                raise lesson.error((*here, "firm"), "only an angle range can be firm; remove it")
            if span.firm and span.advice:
                raise lesson.error(here, "a firm range is a rule, not advice; remove `firm` or `advice`")


def _declarations(lesson: Lesson) -> None:
    taken = {*RESERVED, *COUNTERS}
    for section, declared in (
        ("params", lesson.params),
        ("signals", lesson.signals),
        ("memory", lesson.memory),
        ("orders", lesson.orders),
    ):
        for name in declared:
            if name in taken or keyword.iskeyword(name):
                raise lesson.error((section, name), "this name is already in use; choose another")
            if not name.isidentifier():
                raise lesson.error((section, name), "use letters, digits and _ only, with a letter first")
            taken.add(name)
    for name, order in lesson.orders.items():
        for choice in order.choices:
            if choice in taken or keyword.iskeyword(choice):
                raise lesson.error(("orders", name), f"the name {choice!r} is already in use; choose another")
    actions: set[str] = set()
    for index, action in enumerate(lesson.actions):
        if action.name in actions or len(set(action.choices)) < len(action.choices):
            raise lesson.error(("actions", index), "a name is given twice; each needs its own")
        actions.add(action.name)
    if lesson.selector is not None and lesson.selector not in actions:
        hint = suggest(lesson.selector, sorted(actions))
        raise lesson.error(("selector",), f"unknown action {lesson.selector!r}; {hint}")
    if lesson.selector is not None and not lesson.phases:
        raise lesson.error(("selector",), "there are no phases to select; add some, or remove the selector")


def _roles(lesson: Lesson) -> None:
    actions = {action.name for action in lesson.actions}
    words = [*lesson.roles, *(side for sides in lesson.sides for side in sides)]
    is_paired = len(lesson.roles) == 2 and len(lesson.sides[0]) == len(lesson.sides[1]) <= MOST_SIDES
    if lesson.roles and (
        not is_paired or len(set(words)) < len(words) or any("_" in role for role in lesson.roles)
    ):
        raise lesson.error(
            ("roles",),
            "give two roles of one word each, and two sides: {leading: a, trailing: b}; "
            f"or for each role a list of as many sides, {MOST_SIDES} at most",
        )
    known = words[len(lesson.roles) :]
    for text, roles in lesson.roles_when.items():
        given = [listed(sides) for sides in roles.values()]
        if not lesson.roles or roles.keys() != lesson.roles.keys() or len(given[0]) != len(given[1]):
            raise lesson.error(("roles_when", text), "give the two roles of `roles`, each with as many sides")
        named = [*given[0], *given[1]]
        for side in named:
            if side not in known or named.count(side) > 1:
                fault = (
                    "is named twice" if side in known else f"is no side of `roles`; {suggest(side, known)}"
                )
                raise lesson.error(("roles_when", text), f"{side!r} {fault}")
    if lesson.mirror is not None:
        if not lesson.roles:
            raise lesson.error(("mirror",), "mirroring follows the roles; add `roles`")
        names = Names(lesson)
        for name in sorted(actions):
            if names.twin(name) not in actions:
                raise lesson.error(("mirror",), f"the action {name!r} needs a twin, {names.twin(name)!r}")
        for name in lesson.flipped_actions:
            _ordered(names, name, ("mirror", "flip"))
        for name in lesson.mirror.flip:
            if name in lesson.orders and lesson.orders[name].choices:
                raise lesson.error(
                    ("mirror", "flip"), f"the order {name} has choices, and so no sign; remove it"
                )


def _transitions(lesson: Lesson) -> None:
    if lesson.start is not None and lesson.start not in lesson.phases:
        raise lesson.error(
            ("start",), f"unknown phase {lesson.start!r}; {suggest(lesson.start, lesson.phases)}"
        )
    choices = lesson.phase_choices()
    for name, phase in lesson.phases.items():
        if name in ("*", "="):  # wildcards to a transitions Machine
            raise lesson.error(("phases", name), "a phase cannot have this name; use a word")
        chosen = {choices[name]: name}
        for target, step in phase.next.items():
            key = ("phases", name, "next", target)
            if target not in lesson.phases and not (step.end and step.may is None):
                raise lesson.error(key, f"unknown phase {target!r}; {suggest(target, lesson.phases)}")
            if step.swap_roles and not lesson.roles:
                raise lesson.error((*key, "swap_roles"), "there are no roles to swap; add `roles`")
            if step.may is None:
                continue
            if lesson.selector is None:
                raise lesson.error((*key, "may"), "the policy needs an action to choose with; add `selector`")
            if choices[target] in chosen:
                twin = chosen[choices[target]]
                message = f"the policy cannot tell {target} from {twin}: both have choice {choices[target]}"
                raise lesson.error((*key, "may"), f"{message}; give them different ones, or use `must`")
            chosen[choices[target]] = target


def _ordered(names: Names, name: str, key: Key) -> None:
    for each in names.members(name):
        action = names.lesson.actions[each.dimension(name, key)]
        if action.choices or action.name == names.lesson.selector:
            raise names.lesson.error(key, f"{name} has named choices, not commands; use `allow` or `forbid`")


def _limits(names: Names, key: Key, block: Limits) -> None:
    lesson = names.lesson
    for name, span in block.angles.items():
        here = (*key, "angles", name)
        _ordered(names, name, here)
        for each in names.members(name):
            each.angle_slot(name, here)
            joint = each.joint(name, here)
            if joint.damping:
                each.speed_name(name, here)
            if not looks_like_radians(span, joint):
                _within(lesson, here, span, joint.limits, "the joint's limits")
    for name in block.only:
        for each in names.members(name):
            each.dimension(name, (*key, "only", name))
    for name, span in block.commands.items():
        here = (*key, "commands", name)
        _ordered(names, name, here)
        _within(lesson, here, span, (-1, 1), "the commands")
    given = block.given if isinstance(block, Rule) else {}
    for name, span in block.goals.items():
        here = (*key, "goals", name)
        if not is_condition(name):
            _goal_signal(names, name, here)
        elif span.flag is None:
            raise lesson.error(here, "a condition takes true or false; for a range, name it as a signal")
        if span.range[0] == span.range[1] and span.flag is None:
            raise lesson.error(
                here,
                "straying is measured in widths of the range; move its ends apart, or write true or false",
            )
        if given:
            raise lesson.error(here, "a goal cannot depend on an action; give it a rule without `given`")
    for kind, table in (("allow", block.allow), ("forbid", block.forbid), ("given", given)):
        for name, choices in table.items():
            here = (*key, kind, name)
            known, *others = (each.choice_names(each.dimension(name, here)) for each in names.members(name))
            if others and kind == "given":
                raise lesson.error(here, f"{name} stands for several actions; name one of them")
            if not choices and kind != "forbid":
                raise lesson.error(here, "the list is empty; name at least one choice")
            for choice in choices:
                if isinstance(choice, str) and not all(choice in each for each in (known, *others)):
                    raise lesson.error(here, f"unknown choice {choice!r}; {suggest(choice, known)}")
    for parent in given:
        for child in (*block.angles, *block.commands, *block.allow, *block.forbid, *block.only):
            if any(
                names.dimension(parent, key) >= each.dimension(child, key) for each in names.members(child)
            ):
                message = f"{child} can only depend on an action that comes before it in `actions`"
                raise lesson.error((*key, "given", parent), message)


def _within(lesson: Lesson, key: Key, span: Range, limits: tuple[float, float], what: str) -> None:
    for end in span.range:
        if isinstance(end, float) and not limits[0] <= end <= limits[1]:
            raise lesson.error(
                key, f"{end:g} lies outside {what}; keep within [{limits[0]:g}, {limits[1]:g}]"
            )
