"""Reading an env's own mask: `action_masks()`, `info["action_mask"]` or `obs["action_mask"]`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from maskteach.errors import MaskError
from maskteach.masks import strays
from maskteach.masks.actions import ActionCodec
from maskteach.masks.forms import NO_OP
from maskteach.masks.resizing import Resizing, spaces_of
from maskteach.masks.strays import UNUSED as UNUSED
from maskteach.masks.survey import KEY, METHOD, Env, Layer, Visit, layers, near_keys, survey


class OwnMask:
    """Reads every mask that one env offers, and intersects them.

    Every layer's `action_masks()` counts, because `ActionMasker` would hide an inner one. For an env in
    another process, give `look` and `visit`, or `space` to fetch its action space where `visit` cannot reach it; and add a function for its outermost method to `methods`.
    """

    def __init__(
        self,
        codec: ActionCodec,
        env: Env | None = None,
        look: Callable[[], list[Layer]] | None = None,
        visit: Visit | None = None,
        space: Callable[[], Any] | None = None,
    ) -> None:
        self.codec = codec
        self.methods: list[tuple[str, Callable[[], Any]]] = []
        self.seen: set[str] = set()
        """Where observations or infos have carried a mask."""
        self.no_op: Sequence[int] = ()
        """For each dimension, the choice that stands in where the masks leave none."""
        self.guesses = 2
        """How many more infos to search for masks under other names: that of a reset, and that of a step."""
        self._env, self._visit, self._space = env, visit, space
        self._look = look or (list if env is None else partial(survey, env))
        first = self._spaces()
        self._resizing = first and Resizing(codec, first)
        self._in_space: list[int] | None = None
        self.has_resized = False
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
                elif count > 1:
                    self.methods.append(
                        (f"{METHOD}()", partial(self._in_env, partial(_mask_of_layer, index)))
                    )
            if layer.translates:
                self._reads_data = False
                break
            if layer.remaps:
                remapper = layer.name
            if not layer.has_key and any(inner.has_key for inner in found[index + 1 : index + 2]):
                self._dropper = layer.name

    def _in_env(self, function: Callable[[Env], Any]) -> Any:
        """None where the env cannot be reached."""
        if self._env is not None:
            return function(self._env)
        return self._visit(function) if self._visit else None

    def _spaces(self) -> Any:
        return self._in_env(spaces_of) or (self._space and (self._space(),) * 2)

    def _is_mask(self, source: str, obs: Any, info: Mapping[str, Any]) -> bool:
        look = partial(strays.is_mask, source, self.codec, obs, info)
        found = self._in_env(look)
        return look(None) if found is None else bool(found)

    @property
    def sources(self) -> list[str]:
        return [*dict(self.methods), *sorted(self.seen)]

    def check_space(self) -> None:
        """Call after each reset, at which an env may have changed its action space."""
        if self._resizing:
            self._in_space = self._resizing.allowed(*self._spaces())
            self.has_resized |= self._in_space is not None

    def read(self, obs: Any, info: Mapping[str, Any]) -> list[int] | None:
        """The bits of each dimension, or None if the env offers no mask."""
        if self._in_space:  # it may go on changing within the episode
            self.check_space()
        if not (self.methods or self.seen or self.guesses or KEY in info or isinstance(obs, dict)):
            return self._in_space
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
            self._first_look(obs, info)
        return self._intersected(found) if found else self._in_space

    def _intersected(self, found: Sequence[tuple[str, Any]]) -> list[int]:
        allowed, *others = (self._bits(mask, source) for source, mask in found)
        for bits in [*others, self._in_space or allowed]:
            allowed = [first & second for first, second in zip(allowed, bits, strict=True)]
        if self.no_op:
            return [bits or 1 << choice for bits, choice in zip(allowed, self.no_op, strict=True)]
        if not all(allowed):
            sources = ", ".join(source for source, _ in found)
            raise MaskError(
                f"dimension {allowed.index(0)} is empty: the env's masks ({sources}) clash; {NO_OP}"
            )
        return allowed

    def _bits(self, mask: Any, source: str) -> list[int]:
        try:
            return self.codec.read_mask(mask, source, bool(self.no_op))
        except MaskError:
            if not self._in_space or self.codec.values is not None:
                raise
        # It may have as many flags as the space of this episode has choices.
        now = ActionCodec(self._spaces()[0]).read_mask(mask, source, bool(self.no_op))
        return [now[at] * (bits & -bits) for at, bits in zip(self.codec.order, self._in_space, strict=True)]

    def _first_look(self, obs: Any, info: Mapping[str, Any]) -> None:
        self.guesses -= 1
        if self.sources:
            self.guesses = 0
        elif near := [*(name for layer in self._look() for name in layer.near), *near_keys(info, "info")]:
            masks = [name for name in near if self._is_mask(name, obs, info)]
            self.guesses = 1 if masks else 0
            strays.report(masks or near, bool(masks))


def _mask_of_layer(index: int, env: Env) -> Any:
    return getattr(list(layers(env))[index], METHOD)()
