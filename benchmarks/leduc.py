"""How far self-play at Leduc poker, under the config that `init` writes, can be exploited. It needs rlcard.

    python benchmarks/leduc.py [--seeds 1 2 3]

The figure is what a best response wins in a hand, in the env's reward, on average over the two seats. It is exact.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import rlcard
from common import report, training_parser
from games import started

import maskteach
from maskteach.runs.agent import Agent
from maskteach.training.trainer import Trainer

Seen = tuple[tuple[float, ...], tuple[int, ...]]
"""An observation, and the legal moves."""
Tree = tuple[int, Seen, dict[int, Any]] | list[float]
"""The mover, what they see, and what follows each move; or the payoffs."""


@cache
def deals() -> list[Tree]:
    """One tree for each deal of three cards, and for each seat of the small blind."""
    env, trees = rlcard.make("leduc-holdem"), []

    def grown(game: Any) -> Tree:
        if game.is_over():
            return list(game.get_payoffs())
        state, after = env._extract_state(game.get_state(mover := game.get_player_id())), {}
        for move in state["legal_actions"]:
            (later := deepcopy(game)).step(env.actions[move])
            after[move] = grown(later)
        return mover, (tuple(state["obs"]), tuple(after)), after

    while env.reset()[1] != 0:  # the seats differ in nothing but who starts
        pass
    cards = [*env.game.dealer.deck, *(player.hand for player in env.game.players)]
    for first, second, public in permutations(cards, 3):
        game = deepcopy(env.game)
        game.players[0].hand, game.players[1].hand, game.dealer.deck = first, second, [public]
        trees.append(grown(game))
    return trees


def best_response(seat: int, reached: list[tuple[float, Any]], policy: Callable[[Seen], Any]) -> float:
    """The worth of some deals that have had the same moves, each with its chance."""
    if isinstance(reached[0][1], list):
        return sum(chance * payoffs[seat] for chance, payoffs in reached)
    mover, _, moves = reached[0][1]
    if mover != seat:
        later = (
            [(chance * policy(node[1])[move], node[2][move]) for chance, node in reached] for move in moves
        )
        return sum(best_response(seat, each, policy) for each in later)
    alike = defaultdict(list)
    for chance, node in reached:
        alike[node[1]].append((chance, node[2]))
    return sum(
        max(best_response(seat, [(chance, after[move]) for chance, after in group], policy) for move in moves)
        for group in alike.values()
    )


def exploitability(agent: Agent, is_mixed: bool) -> float:
    @cache
    def policy(seen: Seen) -> Any:
        agent.reset()
        obs = {"observation": np.float32(seen[0]), "action_mask": np.isin(range(4), seen[1]).astype(np.int8)}
        move = agent.act(obs, {}, deterministic=True)
        return agent.probabilities() if is_mixed else np.eye(4)[move]

    start = [(1 / len(deals()), tree) for tree in deals()]
    return round(float(sum(best_response(seat, start, policy) for seat in (0, 1)) / 2), 3)


def main() -> None:
    parser = training_parser(__doc__, actors=2)
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for seed in args.seeds:
            config = started("classic/leduc_holdem-v4", Path(folder)).changed(
                {"seed": seed, "actors": args.actors}
            )
            with Trainer(config, out := (args.keep or Path(folder)) / f"leduc-{seed}") as trainer:
                trainer.run()
                row = {"seed": seed, "seconds": round(trainer.seconds)}
            agent = maskteach.load(out)
            row["untrained"] = exploitability(Agent.untrained(agent.config, None), True)
            rows.append(
                row
                | {
                    "as it plays": exploitability(agent, agent.is_mixed),
                    "likeliest move": exploitability(agent, False),
                }
            )
    report({"runs": rows}, args.json)


if __name__ == "__main__":
    main()
