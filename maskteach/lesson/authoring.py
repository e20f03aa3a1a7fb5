"""Adding, copying, renaming, moving and removing the parts of a lesson. Each gives a new, checked lesson.

A part is a phase, transition, rule, reflex, signal, param or memory, and goes by its key in `Lesson.to_data()`.
"""

import re
from collections.abc import Iterable
from copy import deepcopy
from itertools import chain, count
from typing import Any

from maskteach.files.document import Key
from maskteach.files.fields import fold
from maskteach.lesson.loading import lesson_from_data
from maskteach.lesson.names import Names, expressions
from maskteach.lesson.schema import Lesson

FIRST_EXIT = {"must": "steps >= 10"}
SELECTOR = "next_phase"
_DECLARED = ("signals", "params", "memory")


def _at(data: Any, key: Key) -> Any:
    for part in key:
        data = data.setdefault(part, [] if part == "rules" else {}) if isinstance(data, dict) else data[part]
    return data


def _made(lesson: Lesson, data: dict[str, Any]) -> Lesson:
    return lesson_from_data(data, lesson._source)


def _refill(table: dict[str, Any], items: Iterable[tuple[str, Any]]) -> None:
    items = list(items)
    table.clear()
    table.update(items)


def _insert(table: dict[str, Any], after: object, name: str, item: Any) -> None:
    items = list(table.items())
    items.insert(list(table).index(after) + 1 if after in table else len(items), (name, item))
    _refill(table, items)


def is_phase(key: Key) -> bool:
    return len(key) == 2 and key[0] == "phases"


def free_name(stem: str, taken: Iterable[str]) -> str:
    stem, used = re.sub(r"_\d+$", "", stem), set(taken)
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(name for name in names if name not in used)


def keys_in(lesson: Lesson, table: Key) -> list[str | int]:
    parts = _at(lesson.to_data(), table)
    return list(parts if isinstance(parts, dict) else range(len(parts)))


def free_names(lesson: Lesson, table: Key) -> list[str]:
    """What a new transition can lead to, or a new reflex act on."""
    taken = _at(lesson.to_data(), table)
    if table[-1] == "next":
        return [name for name in lesson.phases if name not in taken]
    names = Names(lesson)
    actions = [each.name for each in lesson.actions if not each.choices and each.name != lesson.selector]
    return [name for name in dict.fromkeys(map(names.by_role, actions)) if name not in taken]


def _keep_numbers(lesson: Lesson, data: dict[str, Any]) -> None:
    """Writes down what went by position, so that a trained selector and the flags of `show` keep their meaning."""
    numbers, phases = lesson.phase_choices(), data.get("phases", {})
    for position, (name, phase) in enumerate(phases.items()):
        number = numbers.get(name, max(numbers.values(), default=-1) + 1)
        phase.pop("choice", None)
        phase |= {"choice": number} if number != position else {}
    if lesson.first_phase in phases and next(iter(phases)) != lesson.first_phase:
        data["start"] = lesson.first_phase


def with_phase(lesson: Lesson, name: str, after: str = "", like: str = "") -> Lesson:
    """A new phase follows `after`, by default the last, and takes over its transitions. It may copy another's ranges."""
    data, name = lesson.to_data(), _checked_name(lesson, name, lesson.phases)
    phases, after = _at(data, ("phases",)), after or next(reversed(lesson.phases), "")
    phase = {
        key: item for key, item in deepcopy(phases.get(like, {})).items() if key not in ("next", "final")
    }
    if after and lesson.phases[after].lasts:  # the order of the file leads on, and the path stays where it is
        phase |= {key: phases[after].pop(key) for key in ("final", "next") if key in phases[after]}
        phase = {"lasts": phases[after]["lasts"], "toward": dict(phases[after].get("toward", {}))} | phase
    elif after:
        phase |= {key: phases[after].pop(key) for key in ("final", "next") if key in phases[after]}
        phases[after]["next"] = {name: dict(FIRST_EXIT)}
    _insert(phases, after, name, phase)
    _keep_numbers(lesson, data)
    return _made(lesson, data)


def added(lesson: Lesson, table: Key, name: str = "") -> Lesson:
    """A new rule, or a new transition, reflex, signal, param or memory of that name."""
    data = lesson.to_data()
    place = _at(data, table)
    if isinstance(place, list):
        place.append({"name": name} if name else {})
    else:
        firsts = {"next": FIRST_EXIT, "memory": {"next": 0}, "params": {"value": 0, "range": [-1, 1]}}
        place[_checked_name(lesson, name, place)] = firsts.get(str(table[-1]), 0)
    return _made(lesson, data)


def copied(lesson: Lesson, key: Key, name: str = "") -> Lesson:
    if is_phase(key):
        return with_phase(lesson, name, after=str(key[1]), like=str(key[1]))
    data = lesson.to_data()
    place = _at(data, key[:-1])
    if isinstance(place, list):
        place.insert(int(key[-1]) + 1, deepcopy(place[int(key[-1])]))
    else:
        _insert(place, key[-1], _checked_name(lesson, name, place), deepcopy(place[key[-1]]))
    return _made(lesson, data)


def moved(lesson: Lesson, key: Key, by: int) -> Lesson:
    data = lesson.to_data()
    place = _at(data, key[:-1])
    items = list(place.items()) if isinstance(place, dict) else place
    index = list(place).index(key[-1]) if isinstance(place, dict) else int(key[-1])
    items.insert(max(index + by, 0), items.pop(index))
    if isinstance(place, dict):
        _refill(place, items)
    if is_phase(key):
        _keep_numbers(lesson, data)
    return _made(lesson, data)


def removed(lesson: Lesson, key: Key) -> Lesson:
    """The transitions into a phase go on to where it led."""
    data = lesson.to_data()
    gone = _at(data, key[:-1]).pop(key[-1])
    if is_phase(key):
        onward = next((name for name in gone.get("next", {}) if name != key[1]), "")
        swaps = bool(onward and gone["next"][onward].get("swap_roles"))
        for phase in data["phases"].values():
            into = phase.get("next", {}).get(key[1])
            if into is not None:
                into["swap_roles"] = into.get("swap_roles", False) != swaps
                is_kept = onward in data["phases"] and onward not in phase["next"]
                _refill(
                    phase["next"],
                    [
                        (onward if name == key[1] else name, each)
                        for name, each in phase["next"].items()
                        if name != key[1] or is_kept
                    ],
                )
        if data.get("start") == key[1]:
            del data["start"]
        _keep_numbers(lesson, data)
    return _made(lesson, data)


def renamed(lesson: Lesson, key: Key, name: str) -> Lesson:
    """Whatever refers to it follows. A transition's name is its target, and a reflex's its action."""
    data, old = lesson.to_data(), key[-1]
    place = _at(data, key[:-1])
    if isinstance(place, list):
        place[int(old)]["name"] = name
        return _made(lesson, data)
    name = _checked_name(lesson, name, place.keys() - {old})

    def rename_in(table: dict[str, Any]) -> None:
        _refill(table, [(name if each == old else each, item) for each, item in table.items()])

    blocks = [_at(data, each) for each, _ in lesson.limits()]
    if is_phase(key):
        data |= {"start": name} if lesson.start == old else {}
        for block in blocks:
            rename_in(block.get("next", {}))
            for table in (block.get(verb, {}) for verb in ("allow", "forbid", "given")):
                if lesson.selector in table:
                    table[lesson.selector] = [
                        name if each == old else each for each in table[lesson.selector]
                    ]
    elif key[0] in _DECLARED:
        for where in dict.fromkeys(where for where, each in expressions(lesson) if old in each.names):
            table = _at(data, where[:-1])
            table[where[-1]] = _reworded(table[where[-1]], str(old), name)
            if where[-2:-1] == ("goals",):
                _refill(
                    table,
                    [
                        (_reworded(key, str(old), name) if key == where[-1] else key, item)
                        for key, item in table.items()
                    ],
                )
        for block in blocks:
            for table in ("goals", "toward", "from"):
                rename_in(block.get(table, {}))
        data["joints"] = _reworded(data.get("joints", {}), str(old), name)
    rename_in(place)
    return _made(lesson, data)


def with_exit(lesson: Lesson, key: Key, condition: str | None) -> Lesson:
    """Sets the `may` or `must` of a transition. The first `may` brings a selector with it."""
    data = lesson.to_data()
    _at(data, key[:-1])[key[-1]] = condition
    if key[-1] == "may" and condition is not None and lesson.selector is None:
        data["selector"] = free_name(SELECTOR, (each.name for each in lesson.actions))
        data["actions"].insert(0, data["selector"])
    return _made(lesson, data)


def _reworded(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "advice" else _reworded(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_reworded(item, old, new) for item in value]
    words = r""""[^"]*"|'[^']*'|\b(?:last|since)\(\s*\w+|\w+\(?"""
    return (
        re.sub(words, lambda word: new if fold(word[0]) == old else word[0], value)
        if isinstance(value, str)
        else value
    )


def _checked_name(lesson: Lesson, typed: str, taken: Iterable[str]) -> str:
    name = "_".join(fold(typed).split())
    if name in taken:
        raise lesson.error((), f"there is a {name!r} already; choose another name")
    return name
