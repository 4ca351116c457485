"""How far the cheap odds in `summary` are from beliefs, over the legal asks of whole games.

python benchmarks/odds_error.py --games 25
"""

import argparse

import numpy as np

from gofish_agents import load
from gofish_agents.beliefs import hold_probabilities
from gofish_env import Game, Layout, Rules

GAMES = (
    Rules(),
    Rules(players=4),
    Rules(players=6),
    Rules.preset("pairs"),
    Rules.preset("pairs", players=4),
    Rules(players=4, ask="card"),
    Rules(players=4, books_face_up=False),
)
SHARE_OF_POSITIONS = 0.1


def measure(rules: Rules, player: str, games: int, samples: int) -> str:
    """A table row. Two independent chains give the beliefs, and their gap the sampling noise."""
    agent, layout, rng = load(player, rules), Layout(rules), np.random.default_rng(0)
    errors, noise, losses = [], [], []
    for seed in range(games):
        game = Game(rules, seed)
        while not game.over:
            view = game.view(game.turn)
            if rng.random() < SHARE_OF_POSITIONS:
                legal = view.legal_actions()
                asks = tuple(np.transpose([view.ask_of(action) for action in legal]))
                one, other = (hold_probabilities(view, rng, samples // 2)[asks] for _ in range(2))
                cheap = layout.split(view.observation())["odds"][1:].ravel()[legal]
                believed = (one + other) / 2
                errors += [*abs(cheap - believed)]
                noise += [*abs(one - other) / 2]
                losses.append(believed.max() - believed[cheap == cheap.max()].mean())
            game.step(agent.act(view, rng))
    figures = (np.mean(errors), np.quantile(errors, 0.95), np.max(errors))
    cells = [f"{figure:.3f}" for figure in (*figures, np.mean(losses), np.mean(noise))]
    return f"| {rules} | {len(losses):,} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=25)
    parser.add_argument("--samples", type=int, default=2000, help="for each position")
    parser.add_argument("--agent", default="memory", help="plays every seat")
    args = parser.parse_args()

    print("| rules | positions | mean error | 95th percentile | largest | catches lost | noise |")
    print("|---|---|---|---|---|---|---|")
    for rules in GAMES:
        print(measure(rules, args.agent, args.games, args.samples), flush=True)


if __name__ == "__main__":
    main()
