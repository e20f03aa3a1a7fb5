"""Reading an env's own mask: `action_masks()`, `info["action_mask"]` or `obs["action_mask"]`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from maskteach.errors import MaskError
from maskteach.masks.forms import NO_OP, read_mask
from maskteach.masks.survey import KEY, METHOD, Env, Layer, layers, near_keys, survey

UNUSED = "the env offers what looks like a mask"


class OwnMask:
    """Reads every mask that one env offers, and intersects them.

    Every layer's `action_masks()` counts, because `ActionMasker` would hide an inner one. For an env in
    another process, give `look`, which surveys it there, and add a function to `methods`.
    """

    def __init__(
        self, sizes: Sequence[int], env: Env | None = None, look: Callable[[], list[Layer]] | None = None
    ) -> None:
        self.sizes = sizes
        self.methods: list[tuple[str, Callable[[], Any]]] = []
        self.seen: set[str] = set()
        """Where observations or infos have carried a mask."""
        self.no_op: Sequence[int] = ()
        """For each dimension, the choice that stands in where the masks leave none."""
        self.guesses = 2
        """How many more infos to search for masks under other names: that of a reset, and that of a step."""
        self._look = look or (list if env is None else partial(survey, env))
        self._reads_data, self._dropper, remapper = True, "", ""
        found, count = self._look(), 0
        for index, layer in enumerate(found):
            if layer.has_method:
                count += 1
                if remapper:
                    raise MaskError(
                        f"{remapper} changes actions outside {layer.name}.{METHOD}(), so that mask may speak of other "
                        "actions; mask outside the wrapper, or set keeps_actions = True on it if each choice keeps its meaning"
                    )
                if env is not None:
                    self.methods.append((f"{METHOD}()", getattr(list(layers(env))[index], METHOD)))
            if layer.translates:
                self._reads_data = False
                break
            if layer.remaps:
                remapper = layer.name
            if not layer.has_key and any(inner.has_key for inner in found[index + 1 : index + 2]):
                self._dropper = layer.name
        if env is None and count > 1:
            warnings.warn(
                f"a wrapper's {METHOD}() hides an inner one, which cannot be reached in a worker; "
                "call maskteach.teach() in the function that makes the env, and both will count",
                stacklevel=2,
            )

    @property
    def sources(self) -> list[str]:
        return [*dict(self.methods), *sorted(self.seen)]

    def read(self, obs: Any, info: Mapping[str, Any]) -> list[int] | None:
        """The bits of each dimension, or None if the env offers no mask."""
        if not (self.methods or self.seen or self.guesses or KEY in info or isinstance(obs, dict)):
            return None
        found = [(source, method()) for source, method in self.methods]
        for source, data in ((f'info["{KEY}"]', info), (f'obs["{KEY}"]', obs)) if self._reads_data else ():
            if isinstance(data, Mapping) and KEY in data:
                self.seen.add(source)
                found.append((source, data[KEY]))
            elif source in self.seen:
                raise MaskError(f"{source} is missing, though the env gave it before; pass it on every time")
        if self._dropper and not found:
            raise MaskError(
                f'{self._dropper} drops obs["{KEY}"], so the mask would be lost; '
                "put maskteach.envs.MaskFrom inside that wrapper, or leave the wrapper out"
            )
        if self.guesses:
            self._first_look(info)
        return self._intersected(found) if found else None

    def _intersected(self, found: Sequence[tuple[str, Any]]) -> list[int]:
        allowed, *others = (read_mask(mask, self.sizes, source, bool(self.no_op)) for source, mask in found)
        for bits in others:
            allowed = [first & second for first, second in zip(allowed, bits, strict=True)]
        if self.no_op:
            return [bits or 1 << choice for bits, choice in zip(allowed, self.no_op, strict=True)]
        if not all(allowed):
            sources = ", ".join(source for source, _ in found)
            raise MaskError(
                f"dimension {allowed.index(0)} is empty: the env's masks ({sources}) clash; {NO_OP}"
            )
        return allowed

    def _first_look(self, info: Mapping[str, Any]) -> None:
        self.guesses -= 1
        if self.sources:
            self.guesses = 0
        elif near := [*(name for layer in self._look() for name in layer.near), *near_keys(info, "info")]:
            self.guesses = 0
            warnings.warn(
                f"{UNUSED}, which is not used: {', '.join(dict.fromkeys(near))}. To use it, wrap the env in "
                f"maskteach.envs.MaskFrom(env, {near[0]!r}), in a config `wrappers: [{{MaskFrom: {{source: "
                f"{near[0]!r}}}}}]`; if it is no mask, do so without the name",
                stacklevel=2,
            )
