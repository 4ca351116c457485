"""What champion-v1 and search-v1 aim at, as measured. `benchmarks.strength` prints it."""

import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from benchmarks import strangers
from gofish_agents import Result, evaluate, exploitability
from gofish_env import Rules
from gofish_train import exploiter, train

CHAMPION = "champion-v1"


class Setup(NamedTuple):
    games: int
    search_games: int
    seed: int
    threads: int

    def share(self, agent: object, other: object, rules: Rules, games: int = 0) -> "Share":
        result = evaluate(agent, other, rules, games or self.games, self.seed, self.threads)
        return Share.of(result)


class Share(NamedTuple):
    """A win share in percent, with the longer side of its 95% interval."""

    value: float
    reach: float
    games: int

    @classmethod
    def of(cls, result: Result) -> "Share":
        reach = max(abs(end - result.win_share) for end in result.ci95)
        return cls(100 * result.win_share, 100 * reach, result.games)

    def __str__(self) -> str:
        return f"{self.value:.1f} ± {self.reach:.1f}"


Rows = Iterator[list[str]]
HEADER = ("", "players", "goal", "measured", "games", "verdict")


def _verdict(lead: float, reach: float) -> str:
    return "met" if lead >= reach else "short" if lead < -reach else "too close to tell"


def _row(what: str, players: int, goal: float, found: Share, at_most: bool = False) -> list[str]:
    verdict = _verdict((goal - found.value) if at_most else (found.value - goal), found.reach)
    wanted = f"{'≤' if at_most else '≥'} {goal:g}"
    return [what, str(players), wanted, str(found), f"{found.games:,}", verdict]


def rivals(setup: Setup) -> Rows:
    for other, ask, goals in (
        ("champion-v0", "rank", (51.5, 26.5)),
        ("memory", "rank", (58, 43)),
        ("expert", "card", (65, 35)),
        ("memory", "card", (65, 35)),
    ):
        for players, goal in zip((2, 4), goals, strict=True):
            games = setup.games // 5 if ask == "card" else setup.games  # these take far longer
            found = setup.share(CHAMPION, other, Rules(players=players, ask=ask), games)
            what = f"against `{other}`" + ", exact-card asks" * (ask == "card")
            yield _row(what, players, goal, found)


def exploiters(setup: Setup) -> Rows:
    """As `gofish exploit champion-v1` trains them, with more games, since the goal is close."""
    usual = exploiter.exploiter_config(CHAMPION, Rules())
    for config in (usual, usual.replace(steps=4 * usual.steps)):
        with tempfile.TemporaryDirectory() as folder:
            found = exploiter.lower_bound(train(config, folder), CHAMPION, config, 5 * setup.games)
        what = f"conceded to an exploiter of {config.steps // 10**6}M steps"
        yield _row(what, 2, 52, Share.of(found.result), at_most=True)


def held_out(setup: Setup) -> Rows:
    """The goal is the better of `expert` and `champion-v0` against the same family."""

    def share(agent: str, name: str, rules: Rules) -> Share:
        members = strangers.family(name, rules)
        each = setup.games // (2 if rules.players == 2 else 10)  # with two, the agents are close
        # Each member gets other deals, so that their errors are independent.
        values, reaches, games = zip(
            *(
                setup._replace(seed=setup.seed + 1 + n).share(agent, one, rules, each)
                for n, one in enumerate(members)
            ),
            strict=True,
        )
        return Share(
            float(np.mean(values)), float(np.linalg.norm(reaches)) / len(members), sum(games)
        )

    for name in strangers.FAMILIES:
        for rules in (Rules(), Rules(players=4)):
            ours = share(CHAMPION, name, rules)
            best, who = max((share(one, name, rules), one) for one in ("expert", "champion-v0"))
            verdict = _verdict(ours.value - best.value, float(np.hypot(ours.reach, best.reach)))
            goal = f"> {best} (`{who}`)"
            yield [
                f"against {name}",
                str(rules.players),
                goal,
                str(ours),
                f"{ours.games:,}",
                verdict,
            ]


def small_decks(setup: Setup) -> Rows:
    for preset in ("tiny", "small"):
        found = exploitability(CHAMPION, preset).exploitability
        what = f"exploitability on `{preset}`"
        yield [what, "2", "≤ 0.01", f"{found:.4f}", "exact", _verdict(0.01 - found, 0)]


def search(setup: Setup) -> Rows:
    for players, goal in ((2, 52), (4, 26.5)):
        found = setup.share("search-v1", CHAMPION, Rules(players=players), setup.search_games)
        yield _row("`search-v1` against it", players, goal, found)


PARTS: dict[str, Callable[[Setup], Rows]] = {
    part.__name__: part for part in (rivals, exploiters, held_out, small_decks, search)
}
