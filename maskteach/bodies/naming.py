"""Names for a body's sides and parts, in the form SIDE_PART."""

import keyword
import re
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from functools import reduce

_FILLERS = {"joint", "jnt", "motor", "actuator", "servo", "link"}
LONGEST = 60


def words(label: str) -> list[str]:
    """Those of a model's name that say something.

    >>> words("FR_hipPitch_joint")
    ['fr', 'hip', 'pitch']
    """
    found = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label).lower())
    return [word for word in found if word not in _FILLERS]


def shared_part(labels: Sequence[str]) -> str:
    """What the names of like joints have in common.

    >>> shared_part(["thigh_joint", "thigh_left_joint"]), shared_part(["bshin", "fshin"])
    ('thigh', 'shin')
    """
    split = [words(label) for label in labels]
    if common := [word for word in split[0] if all(word in other for other in split)]:
        return "_".join(common)
    return reduce(_longest_common, ["_".join(each) for each in split]).strip("_")


def _longest_common(first: str, second: str) -> str:
    match = SequenceMatcher(None, first, second).find_longest_match()
    return first[match.a : match.a + match.size]


def rows(count: int) -> list[str]:
    """The words for so many legs behind each other, from the front."""
    named = {1: [""], 2: ["front", "back"], 3: ["front", "middle", "back"]}
    return named.get(count) or [f"row{index + 1}" for index in range(count)]


def usable(names: Sequence[str], taken: Collection[str], stand_in: str) -> list[str]:
    """The names, with a numbered one in place of each that is repeated or cannot be a signal's."""
    names = [name[:LONGEST] for name in names]
    counts = Counter(names)
    return [
        name
        if counts[name] == 1 and name.isidentifier() and not keyword.iskeyword(name) and name not in taken
        else f"{name if name.isidentifier() else stand_in}_{index}"
        for index, name in enumerate(names)
    ]
