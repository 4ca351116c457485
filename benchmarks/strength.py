"""The tables of docs/agents.md: the shipped policies against each bot, and how they choose.

python -m benchmarks.strength
"""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks.timing import show
from gofish_agents import Agent, Result, evaluate, load
from gofish_agents.evaluation.results import REPORT_BOTS
from gofish_env import Game, Layout, Rules


def cell(result: Result) -> str:
    """A win share in percent, with the longer side of its 95% interval."""
    reach = max(abs(end - result.win_share) for end in result.ci95)
    return f"{100 * result.win_share:.1f} ± {100 * reach:.1f}"


def against_bots(games: int, seed: int, threads: int) -> None:
    def row(agent: str, rules: Rules, others: tuple[str, ...] = REPORT_BOTS) -> list[str]:
        return [cell(evaluate(agent, other, rules, games, seed, threads)) for other in others]

    for preset in ("classic", "pairs"):
        tables = [Rules.preset(preset, players=players) for players in range(2, 7)]
        rows = [[str(at.players), f"{100 / at.players:.1f}", *row("champion", at)] for at in tables]
        show(f"champion in {preset}", ("players", "fair share", *REPORT_BOTS), rows)
    for players, field in (
        (2, (*REPORT_BOTS, "robust", "champion")),
        (4, (*REPORT_BOTS, "champion")),
    ):
        rows = [[agent, *row(agent, Rules(players=players), field)] for agent in field]
        rows.append(["cheater (sees all cards)", *row("cheater", Rules(players=players), field)])
        show(f"One against copies of the other, classic, {players} players", ("", *field), rows)


def habits(agent: Agent, rules: Rules, games: int, seed: int) -> dict[str, list[bool]]:
    """For each kind of choice that the agent met against `memory`, whether it took it."""
    layout, memory, rng = Layout(rules), load("memory"), np.random.default_rng(seed)
    choices: dict[str, list[bool]] = defaultdict(list)
    for number in range(games):
        game = Game(rules, deck=rng.permutation(rules.deck_size), dealer=number % rules.players)
        while not game.over:
            view = game.view(game.turn)
            action = (memory if game.turn else agent).act(view, rng)
            if game.turn == 0 and game.stock_size:
                seen, legal = layout.split(view.observation()), view.action_mask() == 1
                odds = seen["odds"][1:].ravel()
                told = np.tile(seen["known"][0] > 0, rules.players - 1)
                guessing = odds[legal].max() < 1
                kinds = {
                    "takes a certain catch": odds == 1,
                    "without one, takes the likeliest catch": guessing
                    & (odds == odds[legal].max()),
                    "without one, repeats a rank that it has shown": guessing & told,
                    "without one, asks for what it knows is not there": guessing & (odds == 0),
                }
                for name, asks in kinds.items():
                    if asks[legal].any() and not asks[legal].all():
                        choices[name].append(bool(asks[action]))
            game.step(action)
    return choices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=50_000, help="for each win share")
    parser.add_argument("--watched", type=int, default=500, help="games for each agent's habits")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    against_bots(args.games, args.seed, args.threads)
    for rules in (Rules(), Rules(players=4)):
        names = ("memory", "counter", "expert", "champion")
        found = [habits(load(name, rules), rules, args.watched, args.seed) for name in names]
        rows = [
            [kind, *(f"{np.mean(each[kind]):.0%}" for each in found)] for kind in sorted(found[0])
        ]
        show(f"Habits while there is a stock, {rules.players} players", ("", *names), rows)


if __name__ == "__main__":
    main()
