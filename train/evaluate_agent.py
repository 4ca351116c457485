"""Measure an agent against each scripted bot, on the same deals, which training never uses.

python train/evaluate_agent.py runs/classic
"""

import argparse

from gofish_agents import evaluate, load
from gofish_agents.evaluation.results import REPORT_BOTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", help="a name such as champion, a run's folder or a policy file")
    parser.add_argument("--rules", help="by default a policy's own, and otherwise classic")
    parser.add_argument("--games", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    agent = load(args.agent)
    for bot in REPORT_BOTS:
        result = evaluate(agent, vs=bot, rules=args.rules, games=args.games, seed=args.seed)
        seats = ", ".join(f"{share:.1%}" for share in result.by_seat)
        print(f"{result}; by seat {seats}")


if __name__ == "__main__":
    main()
