"""The other seats of a turn-taking game, each beneath wrappers of its own like the learner's."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from queue import SimpleQueue
from threading import Thread
from typing import Any

import gymnasium as gym

from maskteach.envs.protocols import Step
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Layout
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env

Wrap = Callable[[Env], Env]
"""Puts a run's wrappers around a seat."""


class GameEnv(gym.Env[Any, Any]):
    """An env for one agent of a game. A wrapper that asks it for an attribute also finds the game's."""

    game: Any
    agent: Any

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self if hasattr(self, name) else self.game, name)

    def render(self) -> Any:
        return self.game.render()


class _GameOver(BaseException):
    """Leaves a wrapper's step that waits for a turn which will not come."""


class OtherSeat(GameEnv):
    """A wrapper's `step` returns only at this seat's next turn, and the learner has to move before that.

    So it runs in a thread, which stands still in between. Only one thread runs at a time.
    """

    def __init__(self, seat: GameEnv, agent: Any, wrap: Wrap | None) -> None:
        self.game, self.agent, self.agents = seat.game, agent, list(seat.game.possible_agents)
        self.observation_space, self.action_space = seat.observation_space, seat.action_space
        self.metadata, self.render_mode = seat.metadata, seat.render_mode
        self.sight: tuple[Any, dict[str, Any]] | None = None
        """The observation and info that came out of the wrappers; None before its first turn in a game."""
        self.moves: list[Any] = []
        """The action that the wrappers have passed on, until the game takes it."""
        self.is_cut = False
        """Whether a wrapper has ended its episode."""
        self._paid = 0.0
        self._thread: Thread | None = None
        self._steps: SimpleQueue[Step | None] = SimpleQueue()
        self._replies: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self.outer: Env = self if wrap is None else wrap(self)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._first

    def step(self, action: Any) -> Step:
        self.moves.append(action)
        self._replies.put((None, None))
        step = self._steps.get()
        if step is None:
            raise _GameOver
        return step

    def attend(self, obs: Any, total: float, info: dict[str, Any], seed: int) -> None:
        """Takes in what the game shows at this seat's turn, and its return so far."""
        if self.outer is self:
            self.sight = obs, info
        elif self._thread is not None:
            self._steps.put((obs, total - self._paid, False, False, info))
            self._paid = total
            self._wait()
        elif self.sight is None:
            self._first = obs, info
            self._start(partial(self.outer.reset, seed=seed))

    def choose(self, action: Any) -> None:
        """Hands a policy's action to the wrappers."""
        if self.outer is self:
            self.moves.append(action)
        else:
            is_single = isinstance(self.outer.action_space, gym.spaces.Discrete)
            self._start(partial(self.outer.step, int(action) if is_single else action))

    def _start(self, call: Callable[[], Any]) -> None:
        def run() -> None:
            try:
                with suppress(_GameOver):
                    self._replies.put((call(), None))
            except BaseException as error:
                self._replies.put((None, error))

        self._thread = Thread(target=run, daemon=True)
        self._thread.start()
        self._wait()

    def _wait(self) -> None:
        result, error = self._replies.get()
        if result is None and error is None:
            return
        self._thread = None
        if error is not None:
            raise error
        self.sight, self.is_cut = (result[0], result[-1]), any(result[2:-1])

    def leave(self) -> None:
        """Call when the game is over."""
        if self._thread is not None:
            self._steps.put(None)
            self._thread.join()
            self._steps, self._replies = SimpleQueue(), SimpleQueue()
        self._thread, self.sight, self.moves, self.is_cut, self._paid = None, None, [], False, 0.0

    @cached_property
    def _masking(self) -> tuple[ActionCodec, OwnMask]:
        codec = ActionCodec(self.outer.action_space)
        own = OwnMask(codec, self.outer)
        own.guesses = 0
        return codec, own

    def draw(self, rng: Any) -> Any:
        """One of the actions that the game and the wrappers allow now."""
        assert self.sight is not None
        codec, own = self._masking
        layout = Layout(codec.sizes)
        return codec.decode_one(layout.sample(layout.pack(own.read(*self.sight) or layout.everything), rng))
