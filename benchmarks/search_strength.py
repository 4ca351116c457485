"""Measure a search bot's win share, and the processor time that it takes for a move.

python benchmarks/search_strength.py search:rollouts=200 --vs expert --players 4 --games 2000
"""

import argparse
import time

import numpy as np

from gofish_agents import Agent, evaluate, load
from gofish_env import View
from gofish_env.rules import as_rules


class Timed(Agent):
    def __init__(self, agent: Agent) -> None:
        self.agent, self.name = agent, agent.name
        self.seconds: list[float] = []

    def act(self, view: View, rng: np.random.Generator) -> int:
        start = time.process_time()
        action = self.agent.act(view, rng)
        self.seconds.append(time.process_time() - start)
        return action


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=["search"])
    parser.add_argument("--vs", default="expert")
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--rules", default="classic", help="a preset or a rules file")
    parser.add_argument("--games", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    rules = as_rules(args.rules, players=args.players)
    for name in args.agents:
        agent = load(name, rules)
        evaluate(agent, args.vs, rules, games=1)  # compiles
        timed = Timed(agent)
        result = evaluate(timed, args.vs, rules, args.games, args.seed)
        mean, most = 1000 * np.mean(timed.seconds), 1000 * max(timed.seconds)
        print(f"{rules}: {result}; {mean:.2f} ms a move, {most:.0f} at most", flush=True)


if __name__ == "__main__":
    main()
