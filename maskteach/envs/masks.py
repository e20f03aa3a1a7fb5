"""Wrappers that speak for the masks of the env inside them."""

from collections.abc import Callable, Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.actions import DEFAULT_BINS, ActionCodec
from maskteach.masks.layout import Array, Layout
from maskteach.masks.own import OwnMask
from maskteach.masks.strays import entry_of
from maskteach.masks.survey import BYSTANDERS, Env, layers


class MaskingWrapper(gym.Wrapper[Any, Any, Any, Any]):
    """Gives all the masks inside it as one `action_masks()`, for the policy's choices under `codec`."""

    translates_masks = True

    def __init__(self, env: Env, codec: ActionCodec) -> None:
        super().__init__(env)
        self._codec, self._layout = codec, Layout(codec.sizes)
        self._own = OwnMask(codec, env)
        self._seen: tuple[Any, dict[str, Any]] = None, {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the env, and keeps its observation and info, in which a mask may lie."""
        self._seen = self.env.reset(seed=seed, options=options)
        self._own.check_space()
        return self._seen

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Steps the env, and keeps its observation and info, in which a mask may lie."""
        result = self.env.step(action)
        self._seen = result[0], result[4]
        return result

    def action_masks(self) -> Array:
        """True for each allowed choice, one dimension after another: shape (the sum of their sizes,)."""
        everything, added = self._layout.everything, self._codec.added
        allowed = [*everything[:added], *(self._own.read(*self._seen) or everything[added:])]
        mask: Array = self._layout.to_array([self._layout.pack(allowed)])[0]
        return mask


class MaskFrom(MaskingWrapper, gym.utils.RecordConstructorArgs):
    """Takes a mask from where the env keeps it, and gives it as `action_masks()`.

    Masks in the usual places count too. Put it inside any wrapper that changes observations.

    Args:
        env: The env to wrap.
        source: The name of a method, property or attribute; an entry such as `info["legal"]` or
            `obs["me"]["mask"]`; or a function of the env. None for the usual places alone.
        no_op: The choice that is allowed in a dimension where the masks allow none, or a list with one
            for each dimension. Without it, an empty mask is an error.
        indices: Whether the source lists the allowed choices of a Discrete action, in place of flags.
        bins: The number of flags for each dimension, if the env's actions are a Box.

    >>> env = MaskFrom(gym.make("CartPole-v1"), lambda env: [False, False], no_op=1)
    >>> _ = env.reset()
    >>> env.action_masks().tolist()
    [False, True]
    """

    keeps_actions = True

    def __init__(
        self,
        env: Env,
        source: str | Callable[[Any], Any] | None = None,
        no_op: int | Sequence[int] | None = None,
        indices: bool = False,
        bins: int = DEFAULT_BINS,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, source=source, no_op=no_op, indices=indices, bins=bins, _disable_deepcopy=True
        )
        codec = ActionCodec(env.action_space, bins)
        super().__init__(env, codec)
        self._source, self._indices, self._own.guesses = source, indices, 0
        if indices and len(codec.sizes) > 1:
            raise MaskError(
                "a list of indices can only stand for the mask of one action dimension; give flags"
            )
        if source is not None:
            self._own.methods.append((getattr(source, "__name__", str(source)), self._named))
        if no_op is not None:
            choices = np.ravel(no_op)
            fits = choices.dtype.kind in "iu" and len(choices) in (1, len(codec.sizes))
            if not fits or ((choices := choices - codec.starts) // codec.sizes).any():
                raise MaskError(
                    f"no_op is {no_op}; give one choice of {env.action_space}, or one for each dimension"
                )
            self._own.no_op = choices.tolist()

    def _named(self) -> Any:
        mask = (
            self._source(as_written_for(self.env))
            if callable(self._source)
            else entry_of(self.env, *self._seen, str(self._source))
        )
        if not self._indices:
            return mask
        choices = np.arange(self._codec.sizes[0]) + self._codec.starts[0]
        listed = list(mask)
        if not np.isin(listed, choices).all():
            raise MaskError(
                f"the mask lists {listed!s:.60}, which are not all choices of {self.action_space}"
            )
        return np.isin(choices, listed)


class _Forwarding(gym.Wrapper[Any, Any, Any, Any]):
    def __getattr__(self, name: str) -> Any:
        return (
            vars(self)["env"].get_wrapper_attr(name)
            if "env" in vars(self)
            else object.__getattribute__(self, name)
        )


def as_written_for(env: Env) -> Env:
    """The env as a `mask_fn(env)` expects it: its attributes are not hidden by wrappers that others added."""
    names = {type(layer).__name__ for layer in layers(env) if layer is not env.unwrapped}
    return env.unwrapped if names <= BYSTANDERS - {"TimeLimit"} else _Forwarding(env)
