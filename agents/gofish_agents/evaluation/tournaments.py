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
from gofish_agents.loading import AgentLike, load, split_names
from gofish_env import GoFishError, Rules
from gofish_env.errors import brief
from gofish_env.io.files import StrPath, as_path, write_together
from gofish_env.io.values import as_count, as_seed
from gofish_env.rules import RulesLike, as_rules, check_options

FORMAT, VERSION = "gofish-tournament", 1
MAX_AGENTS = 64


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

    def reversed(self) -> "Pairing":
        """The same two-player games, from the other side."""
        low, high = self.ci95
        turned = (self.vs, self.agent, 1 - self.win_share, (1 - high, 1 - low))
        return Pairing(*turned, self.games, self.ties, self.stalls)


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
                "agent": _as_text(cell.agent),
                "vs": _as_text(cell.vs),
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
            }
            for cell in self.table.values()
        ]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    def save(self, folder: StrPath) -> None:
        """Write `tournament.json`, `tournament.csv` and the heat map `tournament.png`."""
        from gofish_agents.evaluation.heat_map import heat_map  # matplotlib is slow to import

        cells = {pair: (cell.win_share, cell.ci95) for pair, cell in self.table.items()}
        files: dict[str, bytes | str] = {
            "tournament.json": json.dumps(self.to_json(), indent=2) + "\n",
            "tournament.csv": self.to_csv(),
            "tournament.png": heat_map(cells, self.ratings, self.rules, self.games),
        }
        write_together(as_path(folder), files)


def _as_text(name: str) -> str:
    """A name that no spreadsheet will take for a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def pairings(agents: int, players: int) -> list[tuple[int, int]]:
    """Who must play whom. With two players, one set of games serves both sides."""
    pairs = itertools.combinations if players == 2 else itertools.permutations
    return [(one, other) for one, other in pairs(range(agents), 2)]


def tournament(
    agents: Sequence[AgentLike],
    rules: RulesLike = "classic",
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
    rules, seed = as_rules(rules, **options), as_seed(seed)
    games = as_count("games", games, 1, MAX_GAMES)
    agents = split_names(agents) if isinstance(agents, str) else agents
    if not isinstance(agents, list | tuple) or not 2 <= len(agents) <= MAX_AGENTS:
        raise GoFishError(f"a tournament needs 2 to {MAX_AGENTS} agents, not {brief(agents)}")
    players = [load(agent, rules) for agent in agents]
    names, table = _distinct_names(players), {}
    for one, other in pairings(len(players), rules.players):
        got = evaluate(players[one], players[other], rules, games, seed, threads, progress=progress)
        pair = names[one], names[other]
        table[pair] = Pairing(*pair, got.win_share, got.ci95, got.games, got.ties, got.stalls)
        if rules.players == 2:
            table[pair[::-1]] = table[pair].reversed()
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
