"""Every pairing of some agents on the same deals: the cross-table, its ratings and its files."""

import csv
import dataclasses
import io
import itertools
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gofish_agents.agent import Agent, label
from gofish_agents.evaluation import ratings
from gofish_agents.evaluation.arena import MAX_GAMES, evaluate
from gofish_agents.evaluation.results import spreadsheet_text
from gofish_agents.loading import AgentLike, load, own_rules, split_names
from gofish_env import GoFishError, Rules
from gofish_env.errors import brief
from gofish_env.io import StrPath, as_count, as_path, as_seed, write_together
from gofish_env.rules import RulesLike, as_rules, check_options

FORMAT, VERSION = "gofish-tournament", 1
MAX_AGENTS = 64
FILES = ("tournament.json", "tournament.csv", "tournament.png")


@dataclasses.dataclass(frozen=True)
class Pairing:
    """One cell of the cross-table: `agent` in one seat, and copies of `vs` in the others."""

    agent: str
    vs: str
    win_share: float
    ci95: tuple[float, float]
    games: int
    ties: int
    stalls: int
    answers: int = 0
    bad_answers: int = 0
    vs_answers: int = 0
    vs_bad_answers: int = 0
    """These four are as in `Result`."""


@dataclasses.dataclass(frozen=True)
class Tournament:
    """A cross-table of win shares, and the ratings that fit it."""

    rules: Rules
    seed: int
    games: int
    """In each pairing."""
    table: dict[tuple[str, str], Pairing]
    """By the names of the agent and of its opponent. No agent meets itself."""
    ratings: dict[str, float]
    """On the Elo scale, with a mean of 0, best first."""
    misfit: float
    """The widest gap between a win share in the table and the one that the ratings predict."""

    @property
    def agents(self) -> list[str]:
        """The names, best first."""
        return list(self.ratings)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "rules": dataclasses.asdict(self.rules),
            "seed": self.seed,
            "games": self.games,
            "ratings": self.ratings,
            "misfit": self.misfit,
            "pairings": [dataclasses.asdict(pairing) for pairing in self.table.values()],
        }

    def to_csv(self) -> str:
        """A row for each pairing."""
        rows = [
            {
                "agent": spreadsheet_text(cell.agent),
                "vs": spreadsheet_text(cell.vs),
                "win_share": cell.win_share,
                "ci95_low": cell.ci95[0],
                "ci95_high": cell.ci95[1],
                "games": cell.games,
                "ties": cell.ties,
                "stalls": cell.stalls,
                "agent_rating": self.ratings[cell.agent],
                "rules": self.rules,
                "players": self.rules.players,
                "seed": self.seed,
                "version": VERSION,
                "answers": cell.answers,
                "bad_answers": cell.bad_answers,
                "vs_answers": cell.vs_answers,
                "vs_bad_answers": cell.vs_bad_answers,
            }
            for cell in self.table.values()
        ]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    def save(self, folder: StrPath) -> None:
        """Replace `tournament.json`, `tournament.csv` and the heat map `tournament.png`."""
        from gofish_agents.evaluation.heat_map import heat_map  # matplotlib is slow to import

        cells = {
            pair: (cell.win_share, cell.ci95, cell.bad_answers + cell.vs_bad_answers)
            for pair, cell in self.table.items()
        }
        picture = heat_map(cells, self.ratings, self.rules, self.games)
        contents = (json.dumps(self.to_json(), indent=2) + "\n", self.to_csv(), picture)
        write_together(as_path(folder), dict(zip(FILES, contents, strict=True)))


def pairings(agents: int, players: int) -> list[tuple[int, int]]:
    """Who must play whom. With two players, one set of games serves both sides."""
    pairs = itertools.combinations if players == 2 else itertools.permutations
    return [(one, other) for one, other in pairs(range(agents), 2)]


def common_rules(agents: Sequence[Agent]) -> Rules:
    """The game to play when nobody names one: the trained models' own, or else `classic`."""
    others = {own_rules(agent) for agent in agents} - {Rules()}
    return others.pop() if len(others) == 1 else Rules()


def tournament(
    agents: Sequence[AgentLike],
    rules: RulesLike | None = None,
    games: int = 10_000,
    seed: int = 0,
    threads: int = 1,
    *,
    progress: Callable[[int], object] | None = None,
    **options: Any,
) -> Tournament:
    """Play each agent against copies of each other one, all on the same deals.

    `games` is for each pairing. The other arguments are those of `evaluate`.
    """
    check_options(options, tournament)
    seed, games = as_seed(seed), as_count("games", games, 1, MAX_GAMES)
    agents = split_names(agents) if isinstance(agents, str) else agents
    if not isinstance(agents, list | tuple) or not 2 <= len(agents) <= MAX_AGENTS:
        raise GoFishError(f"a tournament needs 2 to {MAX_AGENTS} agents, not {brief(agents)}")
    entrants = [load(agent) for agent in agents]
    rules = as_rules(common_rules(entrants) if rules is None else rules, **options)
    players = [load(agent, rules) for agent in entrants]
    names, table = _distinct_names(players), {}
    for one, other in pairings(len(players), rules.players):
        got = evaluate(players[one], players[other], rules, games, seed, threads, progress=progress)
        pair, counts = (names[one], names[other]), (got.games, got.ties, got.stalls)
        own, theirs = (got.answers, got.bad_answers), (got.vs_answers, got.vs_bad_answers)
        table[pair] = Pairing(*pair, got.win_share, got.ci95, *counts, *own, *theirs)
        if rules.players == 2:  # the same games, from the other side
            rest = 1 - got.win_share, (1 - got.ci95[1], 1 - got.ci95[0])
            table[pair[::-1]] = Pairing(*pair[::-1], *rest, *counts, *theirs, *own)
    shares = np.array([[table[a, b].win_share if a != b else np.nan for b in names] for a in names])
    points = ratings.fit(shares, got.games, rules.players)
    misfit = float(np.nanmax(abs(shares - ratings.predicted(points, rules.players))))
    ranked = {names[index]: float(points[index]) for index in np.argsort(-points, kind="stable")}
    table = {(a, b): table[a, b] for a, b in itertools.permutations(ranked, 2)}
    return Tournament(rules, seed, got.games, table, ranked, misfit)


def _distinct_names(agents: Sequence[Agent]) -> list[str]:
    names: list[str] = []
    for name in map(label, agents):
        numbered = (f"{name} #{number}" for number in itertools.count(2))
        names.append(next(n for n in itertools.chain([name], numbered) if n not in names))
    return names
