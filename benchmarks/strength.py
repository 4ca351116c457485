"""The tables of docs/agents.md: champion-v1's goals, who beats whom, and the agents' habits.

python -m benchmarks.strength [PART ...]
"""

import argparse
import sys
from collections import defaultdict

import numpy as np

from benchmarks import goals
from benchmarks.goals import CHAMPION, Setup
from benchmarks.timing import show
from gofish_agents import Agent, load
from gofish_agents.evaluation.results import REPORT_BOTS
from gofish_env import Game, Layout, Rules

HOUSE_RULES = (
    Rules(players=4, turn_passes_to="asked", refill=5, refill_when="at_once"),
    Rules(players=2, must_hold=False),
    Rules(players=3, show_draws=True, lucky_draw_again=False),
    Rules(players=5, books_face_up=False, ends="first_out"),
    Rules(players=3, ranks=7, hand_size=4, refill=0),
    Rules(players=2, ranks=10, suits=3, book_size=3),
    Rules.preset("pairs", players=3, ranks=8, hand_size=6, ends="first_out"),
    Rules.preset("pairs", players=4, show_draws=False),
    Rules(players=4, ask="card", hand_size=13, turn_passes_to="asked"),
    Rules(players=6, ask="card"),
    Rules(players=3, ask="card", book_size=2),
)


def _row(setup: Setup, agent: str, rules: Rules, others: tuple[str, ...]) -> list[str]:
    return [str(setup.share(agent, other, rules)) for other in others]


def bots(setup: Setup) -> None:
    for preset in ("classic", "pairs"):
        rows = [
            [str(at.players), f"{100 / at.players:.1f}", *_row(setup, CHAMPION, at, REPORT_BOTS)]
            for at in (Rules.preset(preset, players=players) for players in range(2, 7))
        ]
        show(f"{CHAMPION} in {preset}", ("players", "fair share", *REPORT_BOTS), rows)


def house_rules(setup: Setup) -> None:
    others, setup = ("memory", "counter", "expert"), setup._replace(games=setup.games // 5)
    rows = [
        [str(rules), f"{100 / rules.players:.1f}", *_row(setup, CHAMPION, rules, others)]
        for rules in HOUSE_RULES
    ]
    show(f"{CHAMPION} under house rules", ("rules", "fair share", *others), rows)


def each_other(setup: Setup) -> None:
    for players, policies in ((2, ("robust", "champion")), (4, ("champion",))):
        rules, field = Rules(players=players), (*REPORT_BOTS, *policies, CHAMPION)
        rows = [[agent, *_row(setup, agent, rules, field)] for agent in field]
        rows.append(["cheater (sees all cards)", *_row(setup, "cheater", rules, field)])
        show(f"One against copies of the other, classic, {players} players", ("", *field), rows)


def _choices(agent: Agent, rules: Rules, games: int, seed: int) -> dict[str, list[bool]]:
    """For each kind of choice that the agent met against `memory`, whether it took it."""
    layout, memory, rng = Layout(rules), load("memory"), np.random.default_rng(seed)
    choices: dict[str, list[bool]] = defaultdict(list)
    for number in range(games):
        game = Game(rules, deck=rng.permutation(rules.deck_size), dealer=number % rules.players)
        player = agent.for_game()
        while not game.over:
            view = game.view(game.turn)
            action = (memory if game.turn else player).act(view, rng)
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


def habits(setup: Setup, games: int) -> None:
    for rules in (Rules(), Rules(players=4)):
        names = ("memory", "counter", "expert", "champion", CHAMPION)
        found = [_choices(load(name, rules), rules, games, setup.seed) for name in names]
        rows = [
            [kind, *(f"{np.mean(each[kind]):.0%}" for each in found)] for kind in sorted(found[0])
        ]
        show(f"Habits while there is a stock, {rules.players} players", ("", *names), rows)


def main() -> None:
    tables = {table.__name__: table for table in (bots, house_rules, each_other)}
    parts = [*goals.PARTS, *tables, "habits"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of {', '.join(parts)}")
    parser.add_argument("--goal-games", type=int, default=200_000, help="for each goal")
    parser.add_argument("--search-games", type=int, default=10_000, help="for search-v1's goals")
    parser.add_argument("--games", type=int, default=50_000, help="for each other win share")
    parser.add_argument("--watched", type=int, default=500, help="games for each agent's habits")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    chosen = args.parts or parts
    if unknown := {*chosen} - {*parts}:
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    setup = Setup(args.goal_games, args.search_games, args.seed, args.threads)
    rows = []
    for name in filter(chosen.__contains__, goals.PARTS):
        for row in goals.PARTS[name](setup):
            print(*row, sep=", ", file=sys.stderr)  # the whole table takes hours
            rows.append(row)
    if rows:
        show(f"{CHAMPION}'s goals, in classic", goals.HEADER, rows)
    for name in filter(tables.__contains__, chosen):
        tables[name](setup._replace(games=args.games))
    if "habits" in chosen:
        habits(setup, args.watched)


if __name__ == "__main__":
    main()
