"""Writing a lesson's phases out for each side, so that the two sides can differ."""

import re
from typing import Any

from maskteach.lesson.authoring import free_name
from maskteach.lesson.goals import is_condition
from maskteach.lesson.loading import lesson_from_data
from maskteach.lesson.names import Names, all_names, expressions, recall
from maskteach.lesson.schema import Lesson

_BY_NAME = ("angles", "commands", "goals", "allow", "forbid", "only", "given", "reflexes")


def swaps_roles(lesson: Lesson) -> bool:
    return any(step.swap_roles for phase in lesson.phases.values() for step in phase.next.values())


def unfolded(lesson: Lesson) -> Lesson:
    """Each phase twice, with sides in place of roles. It allows and advises the same, and has no mirror."""
    _check(lesson)
    data, phases = lesson.to_data(), {}
    others = {name: free_name(f"{name}_other", lesson.phases) for name in lesson.phases}
    shared = {key: data.pop(key) for key in ("rules", "reflexes") if key in data}
    for names in all_names(lesson)[-2:]:
        for name, phase in data["phases"].items():
            own = phase | {"rules": [*phase.get("rules", ()), *shared.get("rules", ())]}
            own["reflexes"] = dict(phase.get("reflexes", {}))
            for action, reflex in shared.get("reflexes", {}).items():
                own["reflexes"][action] = f"({own['reflexes'].get(action, 0)}) + ({reflex})"
            own = _sided(own, names)
            own["next"] = {
                others.get(target, target) if names.swapped != step.pop("swap_roles", False) else target: step
                for target, step in own.get("next", {}).items()
            }
            phases[others[name] if names.swapped else name] = own
    kept = {key: value for key, value in data.items() if key not in ("mirror", "roles_when")}
    return lesson_from_data(kept | {"phases": phases}, lesson._source)


def _check(lesson: Lesson) -> None:
    names = Names(lesson)
    for name, phase in lesson.phases.items():
        if phase.lasts or phase.toward:
            raise lesson.error(
                ("phases", name), "a phase with `lasts` or `toward` cannot be written out twice"
            )
    if set(lesson.roles_when) - {"true"}:
        raise lesson.error(("roles_when",), "roles that change cannot be written out; remove this")
    for key, expression in expressions(lesson):
        has_role = any(
            names.resolve(recall(name)[1] or name) != (recall(name)[1] or name) for name in expression.names
        )
        if has_role and key[0] not in ("phases", "rules", "reflexes"):
            raise lesson.error(key, "it reads a role, which would no longer swap; name a side")


def _sided(block: dict[str, Any], names: Names) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in block.items():
        if key in _BY_NAME:
            result[key] = {
                _reworded(name, each) if is_condition(name) else each.resolve(name): _reworded(
                    item, each, key in ("angles", "goals") and each.is_negated(name)
                )
                for name, item in value.items()
                for each in names.members(name)
            }
        elif key == "rules":
            result[key] = [_sided(rule, names) for rule in value]
        else:
            result[key] = value if key == "name" else _reworded(value, names)
    return result


def _reworded(value: Any, names: Names, is_negated: bool = False) -> Any:
    """With `is_negated`, a range is turned about 0."""
    if isinstance(value, dict):
        return {key: _reworded(item, names, is_negated and key == "range") for key, item in value.items()}
    if isinstance(value, list):
        items = [_reworded(item, names) for item in value]
        return [f"-({end})" if isinstance(end, str) else -end for end in items[::-1]] if is_negated else items

    def side(word: re.Match[str]) -> str:
        reads = ["-" * each.is_negated(word[0]) + each.resolve(word[0]) for each in names.members(word[0])]
        if word[0] in names.slots or word[0][0] in "'\"":
            return word[0]
        return reads[0] if len(reads) == 1 else f"({' + '.join(reads)}) / {len(reads)}".join("()")

    return re.sub(r""""[^"]*"|'[^']*'|[^\W\d]\w*""", side, value) if isinstance(value, str) else value
