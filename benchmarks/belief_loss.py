"""The log loss of beliefs on the true hands, with and without reading play.

python -m benchmarks.belief_loss

Seat 0 is champion-v2, and reads the other seats' asks as champion-v2's, whoever really sits there.
"""

import argparse

import numpy as np

from benchmarks.timing import show
from gofish_agents import Agent, load
from gofish_agents.beliefs import hold_probabilities
from gofish_env import Game, Rules

POLICY = "champion-v2"
POSITIONS_A_GAME = 2


def losses(rules: Rules, other: Agent, seed: int, samples: int) -> list[float]:
    """Of uniform beliefs and of reading ones, at some of one game's positions: the mean, in nats,
    of their sums over every other seat and rank."""
    me, rng = load(POLICY, rules), np.random.default_rng(seed)
    game = Game(rules, deck=rng.permutation(rules.deck_size), dealer=seed % rules.players)
    players, positions = [(other if seat else me).for_game() for seat in range(rules.players)], []
    while not game.over:
        view = game.view(game.turn)
        if game.turn == 0:
            truth = np.zeros((rules.players, rules.width), bool)
            for seat in range(rules.players):
                truth[seat, list(game.view(seat).hand)] = True
            positions.append((view, truth))
        game.step(players[game.turn].act(view, rng))
    found = np.zeros(2)
    for place in rng.integers(len(positions), size=POSITIONS_A_GAME) if positions else ():
        view, truth = positions[place]
        for index, policy in enumerate((None, POLICY)):
            counts = samples * hold_probabilities(view, rng, samples, policy)
            probs = (counts + 0.5) / (samples + 1)  # so that no count gives an infinite loss
            found[index] -= np.log(np.where(truth, probs, 1 - probs)[1:]).sum()
    return [*found / POSITIONS_A_GAME]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=50)
    parser.add_argument("--samples", type=int, default=1000, help="for each position")
    parser.add_argument("--seed", type=int, default=2026_000)
    args = parser.parse_args()
    rows = []
    for rules in (Rules(), Rules(players=4)):
        for name in (POLICY, "expert", "memory", "random", "copycats:member=2"):
            other = load(name, rules)
            seeds = range(args.seed, args.seed + args.games)
            found = np.array([losses(rules, other, seed, args.samples) for seed in seeds])
            changes = found[:, 1] - found[:, 0]
            reach = 1.96 * changes.std(ddof=1) / len(changes) ** 0.5
            means = (f"{mean:.2f}" for mean in found.mean(axis=0))
            rows.append(
                [str(rules.players), other.name, *means, f"{changes.mean():+.2f} ± {reach:.2f}"]
            )
    show("Log loss at a position", ("players", "opponents", "uniform", "reading", "change"), rows)


if __name__ == "__main__":
    main()
