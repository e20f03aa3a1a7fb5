"""Random conditions over choices and arrays, against Python's own `eval` on one number at a time."""

import ast
import math
import re
from random import Random

import numpy as np
from fuzz_cases import PLAIN, PYTHON, check_reach, mutated, random_tree
from gymnasium import spaces

from maskteach import LessonError, Teacher, load_lesson
from maskteach.masks.layout import choices_in

CHOICES = 5
EACH = [
    "choice",
    "obs['w'][choice]",
    "obs['w'][choice + 1]",
    "obs['g'][choice // 2][choice % 2]",
    "obs['w'][2]",
    "since(item)",
]
EACH += ["obs['w'][last(item)]", "obs['g'][0, choice % 3]"]
SUMMED = {
    "obs['w']": "obs['w'][i]",
    "obs['g'][choice % 3]": "obs['g'][choice % 3][i]",
    "obs['g'][:, 1]": "obs['g'][i][1]",
}
OTHERS = ["choice", "info['k']"]


class Whole:
    """An array that takes whole floats as indices, and gives Python's floats."""

    def __init__(self, array):
        self.array = array

    def __getitem__(self, index):
        part = self.array[tuple(map(int, index)) if isinstance(index, tuple) else int(index)]
        return Whole(part) if part.ndim else float(part)


def checked(value):
    if math.isnan(value):
        raise ValueError
    return value


def array_case(seed):
    """Gives whether a mask came of it."""
    rng = Random(seed)
    name, (array, entry) = rng.choice(["sum", "any", "all", "min", "max"]), rng.choice(list(SUMMED.items()))
    factor = ast.unparse(random_tree(rng, rng.randint(0, 3), ["E", "E", *OTHERS])).replace("1e+200", "3.0")
    inner = f"E * ({factor}) + 0"  # with no -0.0, which min and max may or may not prefer to 0.0
    outer = ast.unparse(random_tree(rng, rng.randint(1, 4), [*EACH, "S", "S"])).replace("1e+200", "3.0")
    text = outer.replace("S", f"{name}({inner.replace('E', array)})")
    if len(text) > 900:
        return False
    length = CHOICES if array == "obs['w']" else 3
    plain = outer.replace("S", f"{name}_of([checked({inner.replace('E', entry)}) for i in range({length})])")
    obs = {
        "w": np.array(rng.choices([0, 1, 2, -3, 0.5], k=CHOICES), np.float32),
        "g": np.array([rng.choices([0, 1, 255], k=3) for _ in range(3)], np.uint8),
    }
    info, made = {"k": rng.choice([0.0, 2.0])}, rng.randrange(CHOICES)
    scope = {name: function for name, (function, _) in PLAIN.items()} | {
        "sum_of": sum,
        "any_of": any,
        "all_of": all,
        "min_of": min,
        "max_of": max,
    }
    scope |= {
        "obs": {key: Whole(part) for key, part in obs.items()},
        "info": info,
        "item": None,
        "checked": checked,
        "last": lambda _: float(made),
    }
    try:
        wanted = [
            choice
            for choice in range(CHOICES)
            if eval(
                plain,
                scope
                | {"choice": float(choice), "since": lambda _, choice=choice: 1.0 if choice == made else 1e6},
            )
        ]
    except (ArithmeticError, IndexError, ValueError):
        wanted = None
    if re.fullmatch(r"-?\d+(\.0)?", text):  # a bare whole number is that choice
        wanted = [int(float(text))] if 0 <= float(text) < CHOICES else None
    teacher = Teacher({"actions": ["item"]}, spaces.Discrete(CHOICES))
    teacher.reset(obs, info)
    teacher.step([made], obs, info)
    try:
        teacher.set_lesson(
            load_lesson({"actions": ["item"], "on_empty": "skip", "rules": [{"only": {"item": text}}]})
        )
        [_, allowance] = teacher.allowances(0)
        got = choices_in(allowance.bits)
    except LessonError:
        got = None
    assert got == wanted, f"{text} allows {got}, not {wanted}, for {obs}, {info} after {made}"
    check_reach(mutated(rng, text, PYTHON), True)
    return got is not None
