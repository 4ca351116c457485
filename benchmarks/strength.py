"""The tables of docs/agents.md: the champion's results, who beats whom, and the agents' habits.

python -m benchmarks.strength [PART ...]
"""

import argparse
import itertools
import random
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from benchmarks.soak import random_rules
from benchmarks.timing import show
from gofish_agents import Agent, Result, evaluate, load
from gofish_agents.evaluation.results import REPORT_BOTS
from gofish_agents.held_out import FAMILIES
from gofish_env import Game, Layout, Rules
from gofish_train import exploiter

CHAMPION = "champion-v3"
FORMER = "champion-v2"
TWO_AND_FOUR = (Rules(), Rules(players=4))
ANY_RANK = (Rules(must_hold=False), Rules(players=4, must_hold=False))
EXPLOITER_STEPS = 10_000_000
LONG_REPEAT = 10
BEST_BOTS = ("memory", "counter", "expert")
RULE_SETS = 200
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


class Share(NamedTuple):
    """A win share in percent, with the longer side of its 95% interval."""

    value: float
    margin: float

    @classmethod
    def of(cls, result: Result) -> "Share":
        margin = max(abs(end - result.win_share) for end in result.ci95)
        return cls(100 * result.win_share, 100 * margin)

    def __str__(self) -> str:
        return f"{self.value:.1f} ± {self.margin:.1f}"


class Setup(NamedTuple):
    games: int
    seed: int
    threads: int

    def share(self, agent: object, other: object, rules: Rules) -> Share:
        return Share.of(evaluate(agent, other, rules, self.games, self.seed, self.threads))


def _row(setup: Setup, agent: str, rules: Rules, others: tuple[str, ...]) -> list[str]:
    return [str(setup.share(agent, other, rules)) for other in others]


def rivals(setup: Setup) -> None:
    header = ("rules", FORMER, "expert", "memory", f"{FORMER} v expert", f"{FORMER} v memory")
    rows = [
        [
            str(rules),
            *_row(setup, CHAMPION, rules, (FORMER, "expert", "memory")),
            *_row(setup, FORMER, rules, ("expert", "memory")),
        ]
        for rules in (*(Rules(players=players) for players in (2, 3, 4, 6)), *ANY_RANK)
    ]
    show(f"{CHAMPION} against its rivals", header, rows)


def search(setup: Setup) -> None:
    rows = [[str(rules), *_row(setup, "search", rules, (CHAMPION,))] for rules in TWO_AND_FOUR]
    show("The search against the policy that it rolls out with", ("rules", CHAMPION), rows)


def exploiters(setup: Setup) -> None:
    """Measure the better of two exploiters, which start from the two champions before this one."""
    rows = []
    for rules in (*TWO_AND_FOUR, ANY_RANK[0]):
        bound = exploiter.lower_bound(
            CHAMPION,
            rules,
            steps=EXPLOITER_STEPS,
            games=setup.games,
            test_seed=setup.seed,
            starts=(FORMER, "champion-v1"),
            settings=["algorithm=ppo"],
        )
        rows.append([str(rules), str(Share.of(bound.result)), bound.start_from])
    show(f"Conceded by {CHAMPION}", ("rules", "win share", "the exploiter's start"), rows)


def held_out(setup: Setup) -> None:
    def share(agent: str, name: str, rules: Rules) -> str:
        members = [f"{name}:member={number}" for number in (1, 2, 3)]
        games = setup.games // len(members) // (1 if rules.players == 2 else 5)
        # Each member gets other deals, so that their errors are independent.
        setups = [Setup(games, setup.seed + 1 + n, setup.threads) for n in range(len(members))]
        found = [each.share(agent, one, rules) for each, one in zip(setups, members, strict=True)]
        values, margins = zip(*found, strict=True)
        return str(Share(float(np.mean(values)), float(np.linalg.norm(margins)) / len(members)))

    agents = (CHAMPION, FORMER, "expert")
    for rules in TWO_AND_FOUR:
        rows = [[name, *(share(agent, name, rules) for agent in agents)] for name in FAMILIES]
        show(f"Against held-out opponents, {rules.players} players", ("", *agents), rows)


def bots(setup: Setup) -> None:
    for preset in ("classic", "pairs"):
        rows = [
            [str(at.players), f"{100 / at.players:.1f}", *_row(setup, CHAMPION, at, REPORT_BOTS)]
            for at in (Rules.preset(preset, players=players) for players in range(2, 7))
        ]
        show(f"{CHAMPION} in {preset}", ("players", "fair share", *REPORT_BOTS), rows)


def house_rules(setup: Setup) -> None:
    others = (*BEST_BOTS, FORMER)
    rows = [
        [str(rules), f"{100 / rules.players:.1f}", *_row(setup, CHAMPION, rules, others)]
        for rules in HOUSE_RULES
    ]
    show(f"{CHAMPION} under house rules", ("rules", "fair share", *others), rows)


def shortfalls(setup: Setup, agent: object, rules: Rules) -> tuple[dict[str, Share], int]:
    """The bots that hold it under its fair share, and how many more games it stalls than `expert`.

    A share that looks low is measured again, in ten times as many new games. It counts if the whole
    of that interval is low, since under some rules nobody can do better than the fair share.
    """
    fair, again = 100 / rules.players, Setup(10 * setup.games, setup.seed + 1, setup.threads)
    low = (bot for bot in BEST_BOTS if setup.share(agent, bot, rules).value < fair)
    shares = {bot: again.share(agent, bot, rules) for bot in low}
    ours, experts = (evaluate(one, one, rules, *setup).stalls for one in (agent, "expert"))
    return {bot: one for bot, one in shares.items() if sum(one) < fair - 1e-9}, ours - experts


def any_rules(setup: Setup) -> None:
    """The soak test draws these rules, by other odds than training does."""
    rng, drawn, rows = random.Random(setup.seed), set[Rules](), []
    while len(drawn) < RULE_SETS:
        if (rules := random_rules(rng)) not in drawn:
            drawn.add(rules)
            low, stalls = shortfalls(setup, CHAMPION, rules)
            if low or stalls > 0.05 * setup.games:
                shares = ", ".join(f"{bot} {share}" for bot, share in low.items())
                rows.append([str(rules), shares, f"{stalls / setup.games:+.1%}"])
    title = f"Of {RULE_SETS} rule sets, those where {CHAMPION} falls short"
    show(title, ("rules", "under its fair share against", "stalls, beside expert's"), rows)


def each_other(setup: Setup) -> None:
    champions = ("champion-v0", "champion-v1", FORMER, CHAMPION)
    for players, policies in ((2, ("robust", *champions)), (4, champions)):
        rules = Rules(players=players)
        field = (*REPORT_BOTS, *policies)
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


def habits(setup: Setup) -> None:
    for rules in TWO_AND_FOUR:
        names = ("memory", "expert", CHAMPION)
        found = [_choices(load(name, rules), rules, setup.games, setup.seed) for name in names]
        rows = [
            [kind, *(f"{np.mean(each[kind]):.0%}" for each in found)] for kind in sorted(found[0])
        ]
        show(f"Habits while there is a stock, {rules.players} players", ("", *names), rows)


def longest_repeats(seats: list[Agent], game: Game, rng: np.random.Generator) -> tuple[int, int]:
    """Play a game, and return the first seat's longest run of one failing ask.

    The first figure counts the asks made while there was a stock, and the second those after it.
    """
    longest = [0, 0]
    failed: list[int] = []
    while not game.over:
        view = game.view(game.turn)
        action = seats[game.turn].act(view, rng)
        assert isinstance(action, int)
        if game.turn == 0:
            target, want = view.ask_of(action)
            per_want = game.rules.deck_size // game.rules.width
            if any(card // per_want == want for card in game.hand(target)):
                failed = []
            else:
                failed = [*failed, action] if action in failed else [action]
            is_empty = game.stock_size == 0
            longest[is_empty] = max(longest[is_empty], len(failed))
        game.step(action)
    return longest[0], longest[1]


def repeats(setup: Setup) -> None:
    """Count long runs of one failing ask, at tables whose other seats are of mixed levels."""
    kinds = (Rules(), Rules(ask="card"), Rules.preset("pairs"))
    tables = [
        kind.replace(players=players, must_hold=must_hold)
        for kind, players, must_hold in itertools.product(kinds, range(2, 7), (True, False))
    ]
    rows = []
    for name in (CHAMPION, FORMER):
        rng = np.random.default_rng(setup.seed)
        found: Counter[tuple[str, bool]] = Counter()
        for number, rules in zip(range(setup.games), itertools.cycle(tables)):
            others = rng.choice(["easy", "medium", name], rules.players - 1)
            seats = [load(str(one), rules) for one in (name, *others)]
            game = Game(rules, deck=rng.permutation(rules.deck_size), dealer=number % rules.players)
            runs = longest_repeats(seats, game, rng)
            for is_empty, longest in zip((False, True), runs, strict=True):
                if longest >= LONG_REPEAT:
                    found[str(rules), is_empty] += 1
        rows += [
            [name, rules, "empty" if is_empty else "not empty", str(count)]
            for (rules, is_empty), count in found.items()
        ]
    title = f"Of {setup.games:,} games, those with {LONG_REPEAT} failing asks alike in a row"
    show(title, ("agent", "rules", "stock", "games"), rows)


GAMES = {
    rivals: 120_000,
    bots: 20_000,
    house_rules: 10_000,
    any_rules: 1000,
    each_other: 50_000,
    held_out: 300_000,
    exploiters: 100_000,
    repeats: 6000,
    search: 7200,
    habits: 500,
}


def main() -> None:
    parts = {part.__name__: part for part in GAMES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of {', '.join(parts)}")
    parser.add_argument("--games", type=int, help="for each cell, in place of the manual's")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if unknown := {*args.parts} - {*parts}:
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    for part in map(parts.__getitem__, args.parts or parts):
        part(Setup(args.games or GAMES[part], args.seed, args.threads))


if __name__ == "__main__":
    main()
