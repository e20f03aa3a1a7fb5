"""Who plays with whom, and who has won. PettingZoo does not say, so it is read from the rewards."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from maskteach.errors import RunError
from maskteach.masks.layout import Array

OUTCOMES = ("wins", "draws", "losses")
FEWEST_DECIDED = 5
"""So many games with a winner are taken for a rule."""
Sides = list[list[Any]]
"""The agents of each side. With one side, all win or lose together."""


@dataclass
class Result:
    """What one game has paid to those who took part: in all, and at its latest step."""

    returns: dict[Any, float] = field(default_factory=dict)
    latest: dict[Any, float] = field(default_factory=dict)


def tally_names(agents: Iterable[Any]) -> list[str]:
    return [f"{outcome}_as_{agent}" for agent in agents for outcome in OUTCOMES]


class Standings:
    """The sides of a game, as far as they are known, and the result of the one that is being played."""

    def __init__(self, game: Any) -> None:
        self.agents = list(game.possible_agents)
        self.sides = _declared(game)
        self.needs_rivals = False
        """Whether an opponent has been asked for."""
        self.trials: list[Result] = []
        """Of the games that were played to find the sides."""
        self.result = Result()
        self._was_uneven = False

    def begin(self, seated: Iterable[Any]) -> None:
        self._was_uneven |= len(set(self.result.returns.values())) > 1
        self.result = Result(dict.fromkeys(seated, 0.0))

    def pay(self, rewards: Mapping[Any, Any], present: Iterable[Any]) -> None:
        result = self.result
        result.latest = {agent: float(rewards.get(agent, 0)) for agent in present}
        for agent, reward in result.latest.items():
            result.returns[agent] = result.returns.get(agent, 0.0) + reward

    def side_of(self, agent: Any) -> list[Any]:
        return next((side for side in self.sides or () if agent in side), [agent])

    def outcome(self, agent: Any) -> str:
        """The highest return wins, also when partners share it. Without rivals, the return's sign decides."""
        returns = self.result.returns
        scores = {
            each: fmean(returns[partner] for partner in self.side_of(each) if partner in returns)
            for each in returns
        }
        best, worst = max(scores.values()), min(scores.values())
        if best > worst:
            return "wins" if scores[agent] == best else "losses"
        has_rivals = self._was_uneven if self.sides is None else len(self.sides) > 1
        if has_rivals or best == 0:
            return "draws"
        return "wins" if best > 0 else "losses"


def _declared(game: Any) -> Sides | None:
    given = game.metadata.get("sides")
    if given is None:
        return None
    agents = list(game.possible_agents)
    is_nested = isinstance(given, list | tuple) and all(isinstance(side, list | tuple) for side in given)
    listed = [agent for side in given for agent in side] if is_nested else []
    if len(listed) != len(agents) or any(agent not in listed for agent in agents):
        raise RunError(
            f'metadata["sides"] is {given!r:.80}; give a list of lists that holds each of {agents!r:.80} once'
        )
    return [list(side) for side in given if side]


def tell_nothing(results: Sequence[Result]) -> bool:
    """Whether every agent got one and the same return in all these games."""
    return len({total for result in results for total in result.returns.values()}) < 2


def find_sides(agents: Sequence[Any], results: Sequence[Result], takes_turns: bool) -> Sides:
    """Agents whose returns are always equal are partners.

    Those who move at once are one team, unless one's gain is another's loss.
    """
    seated = [agent for agent in agents if any(agent in result.returns for result in results)]
    returns = np.array([[result.returns.get(agent, np.nan) for agent in seated] for result in results])
    is_contest = _are_opposed(returns) or _end_with_a_winner(results)
    if not (is_contest or takes_turns):
        return [list(agents)]
    gains = np.nan_to_num(returns - np.nanmean(returns, 1, keepdims=True))
    groups: list[list[int]] = []
    for index in range(len(seated)):
        for group in groups:
            pair = [group[0], index]
            if _are_equal(returns[:, pair]) or (is_contest and _move_together(gains[:, pair])):
                group.append(index)
                break
        else:
            groups.append([index])
    sides = [[seated[index] for index in group] for group in groups]
    others = [agent for agent in agents if agent not in seated]
    return [list(agents)] if len(sides) == 1 else sides + [[agent] for agent in others]


def are_plain(results: Sequence[Result], sides: Sides, takes_turns: bool) -> bool:
    """Whether more games could hardly show other sides than these."""
    uneven = sum(len(set(result.returns.values())) > 1 for result in results)
    if len(sides) > 1:
        return all(len(side) == 1 for side in sides) and uneven >= (1 if takes_turns else 2 * FEWEST_DECIDED)
    returns = np.array([[result.returns.get(agent, 0.0) for agent in sides[0]] for result in results])
    return uneven >= 4 * FEWEST_DECIDED and bool(returns.sum(1).var() > 1.3 * returns.var(0).sum())


def _are_equal(pair: Array) -> bool:
    both = pair[~np.isnan(pair).any(1)]
    return len(both) > 0 and bool(np.allclose(both[:, 0], both[:, 1]))


def _move_together(pair: Array) -> bool:
    return bool(pair.std(0).all() and np.corrcoef(pair.T)[0, 1] > 0.8)


def _are_opposed(returns: Array) -> bool:
    """Whether the returns add up to 0, or their sum varies far less than it would if each agent played alone."""
    returns = np.nan_to_num(returns)
    (games, agents), sums = returns.shape, returns.sum(1)
    if returns.any() and np.allclose(sums, 0):
        return True
    noise = math.sqrt(2 * (agents - 1) / agents / max(games - 1, 1))
    return agents > 1 and bool(sums.var() < returns.var(0).sum() * math.exp(-4 * noise))


def _end_with_a_winner(results: Sequence[Result]) -> bool:
    """Whether a game's last step hands out one and the same prize, and not always to the same agents."""
    decided = [result.latest for result in results if len(set(result.latest.values())) > 1]
    if len(decided) < FEWEST_DECIDED or all(each == decided[0] for each in decided):
        return False
    prizes = [sum(each.values()) for each in decided]
    most = max(sum(result.latest.values()) for result in results)
    return bool(np.allclose(prizes, most))
