"""Tune the expert bot's weights by the cross-entropy method, and print them.

    python train/tune_expert.py --players 2

expert-v0 is frozen with what this prints for 2 and for 4 players. Other weights are another bot.
"""

import argparse

import numpy as np

from gofish_agents import evaluate
from gofish_agents.bots import Bot
from gofish_agents.bots.choosing import EXPERT
from gofish_agents.bots.expert import TERMS

OPPONENTS = {"memory": 0.7, "counter": 0.15, "random": 0.15}
FIRST_SEED = 1_000_000
"""Tuning takes its deals from here on, which leaves the low seeds for measuring."""


def strength(weights: list[float], players: int, games: int, seed: int) -> float:
    bot = Bot("candidate", EXPERT, tuple(weights))
    return sum(
        share
        * evaluate(bot, name, games=round(games * share), seed=seed, players=players).win_share
        for name, share in OPPONENTS.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--generations", type=int, default=30)
    parser.add_argument("--population", type=int, default=40)
    parser.add_argument("--games", type=int, default=8000, help="for each candidate")
    args = parser.parse_args()

    rng = np.random.default_rng(0)
    mean, spread = np.zeros(len(TERMS)), np.full(len(TERMS), 0.7)
    for generation in range(args.generations):
        candidates = rng.normal(mean, spread, (args.population, len(mean)))
        seed = FIRST_SEED + generation
        scores = [strength(one.tolist(), args.players, args.games, seed) for one in candidates]
        elite = candidates[np.argsort(scores)[-max(2, args.population // 5) :]]
        # The spread is taken about the old mean, so that it stays wide while the mean is moving.
        spread = 0.7 * spread + 0.3 * np.sqrt(((elite - mean) ** 2).mean(axis=0))
        mean = elite.mean(axis=0)
        print(f"generation {generation}: mean win share {np.mean(scores):.3f}", flush=True)
    print(dict(zip(TERMS, mean.round(2).tolist(), strict=True)))


if __name__ == "__main__":
    main()
