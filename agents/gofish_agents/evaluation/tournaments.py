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
from gofish_agents.evaluation import ratings, unfinished
from gofish_agents.evaluation.measuring import MAX_GAMES, evaluate
from gofish_agents.evaluation.results import Result, spreadsheet_text
from gofish_agents.evaluation.tables import Table, untrained_notes
from gofish_agents.loading import AgentLike, expand, load, own_rules, split_names
from gofish_env import GoFishError, Rules
from gofish_env.errors import brief
from gofish_env.io import StrPath, as_count, as_path, as_seed, write_together
from gofish_env.rules import RulesLike, as_rules, check_options

FORMAT = "gofish-tournament"
VERSION = 1
MAX_AGENTS = 64
FILES = ("tournament.json", "tournament.csv", "tournament.png")


@dataclasses.dataclass(frozen=True)
class Pairing:
    """A `Pairing` is one cell of the cross-table. Its numbers mean what they do in a `Result`."""

    agent: str
    """This agent took one seat."""
    vs: str
    """Copies of this agent took the other seats."""
    win_share: float
    """This is `agent`'s mean win share."""
    ci95: tuple[float, float]
    """These are the ends of its 95% interval."""
    games: int
    """This is the number of games played."""
    ties: int
    """`agent` shared the win in this many games."""
    stalls: int
    """`stall_limit` ended this many games."""
    answers: int = 0
    """If `agent` is a `TextAgent`, it was prompted for this many asks."""
    bad_answers: int = 0
    """Both of its tries were refused at this many of them."""
    vs_answers: int = 0
    """This is `answers` for the opponents."""
    vs_bad_answers: int = 0
    """This is `bad_answers` for the opponents."""
    forfeits: int = 0
    """`agent` forfeited this many games."""
    vs_forfeits: int = 0
    """An opponent forfeited this many games."""


@dataclasses.dataclass(frozen=True, repr=False)
class Tournament:
    """A `Tournament` holds a cross-table of win shares and its ratings, and prints as a table."""

    rules: Rules
    """These are the rules of every game."""
    seed: int
    """The seed decided the deals, which were the same for every pairing."""
    games: int
    """Each pairing played this many games."""
    table: dict[tuple[str, str], Pairing]
    """The cells go by the names of the agent and of its opponent. No agent meets itself."""
    ratings: dict[str, float]
    """The ratings are on the Elo scale, with a mean of 0, best first."""
    misfit: float
    """This is the widest gap between a cell's win share and the one that the ratings predict."""
    untrained: tuple[str, ...] = ()
    """These models played outside the rules that they were trained under."""

    @property
    def agents(self) -> list[str]:
        """The list holds the agents' names, best first."""
        return list(self.ratings)

    def to_json(self) -> dict[str, Any]:
        """Return what `tournament.json` holds."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "rules": dataclasses.asdict(self.rules),
            "seed": self.seed,
            "games": self.games,
            "ratings": self.ratings,
            "misfit": self.misfit,
            "untrained": self.untrained,
            "pairings": [dataclasses.asdict(pairing) for pairing in self.table.values()],
        }

    def to_csv(self) -> str:
        """Return CSV text with a row for each pairing."""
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
                "forfeits": cell.forfeits,
                "vs_forfeits": cell.vs_forfeits,
                "agent_untrained": cell.agent in self.untrained,
                "vs_untrained": cell.vs in self.untrained,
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

    def __repr__(self) -> str:
        return cross_table(self).text()

    def _repr_html_(self) -> str:
        return cross_table(self).html()


def cross_table(played: Tournament) -> Table:
    """Lay out a tournament. Its columns go by number, so that eight fit a narrow terminal."""
    names = played.agents
    players = played.rules.players
    fair = 1 / players
    against = "each column's" if players == 2 else f"{players - 1} copies of each column's"
    rows = []
    for number, name in enumerate(names, 1):
        cells = [played.table.get((name, other)) for other in names]
        shares = [f"{cell.win_share:.1%}" if cell else "" for cell in cells]
        rows.append([f"{number} {name}", f"{round(played.ratings[name]):+d}", *shares])
        for title, write in _DETAILS.items():
            texts = [write(cell) if cell else "" for cell in cells]
            if any(texts):
                rows.append([title, "", *texts])
    misfit = 100 * played.misfit
    notes = [f"Ratings are on the Elo scale, and miss a cell by up to {misfit:.1f} points."]
    if stalls := max(cell.stalls for cell in played.table.values()):
        notes.append(f"The stall limit ended up to {stalls:,} of a pairing's games.")
    return Table(
        title=[
            f"{played.rules}; {played.games:,} games a pairing; the fair share is {fair:.1%}",
            f"Win share of each row's agent against {against}, ± its 95% interval",
        ],
        header=["agent", "rating", *(f"vs {number + 1}" for number in range(len(names)))],
        rows=rows,
        notes=notes + untrained_notes(played.untrained),
    )


def _out_of(count: int, total: int) -> str:
    return f"{count:,}/{total:,}" if total else ""


_DETAILS: dict[str, Callable[[Pairing], str]] = {
    "": lambda cell: f"±{100 * max(abs(end - cell.win_share) for end in cell.ci95):.1f}",
    "  bad answers": lambda cell: _out_of(cell.bad_answers, cell.answers),
    "  opponents' bad": lambda cell: _out_of(cell.vs_bad_answers, cell.vs_answers),
    "  forfeits": lambda cell: f"{cell.forfeits:,}" if cell.forfeits else "",
}
"""These lines stand under an agent's win shares, wherever they have anything to say."""


def pairings(agents: int, players: int) -> list[tuple[int, int]]:
    """List who must play whom. With two players, one set of games serves both sides."""
    pairs = itertools.combinations if players == 2 else itertools.permutations
    return [(one, other) for one, other in pairs(range(agents), 2)]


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

    `games` is for each pairing. The other arguments are those of `evaluate`, and as there, the same
    call goes on after an error that may pass.

    Example:
        ```python
        played = tournament(["random", "memory", "expert"], players=4, games=2000)
        print(played.table["expert-v0", "memory-v0"].win_share)
        ```
    """
    check_options(options, tournament)
    seed = as_seed(seed)
    games = as_count("games", games, 1, MAX_GAMES)
    given = entrants(agents)
    loaded = [load(agent) for agent in given]
    rules = as_rules(own_rules(*loaded) if rules is None else rules, **options)
    call = unfinished.Call(given, loaded, ("tournament", rules, games, seed))
    call.take_fingerprints()
    kept = unfinished.take_from_memory(call)
    players: list[Agent] = kept[0] if kept else [load(agent, rules) for agent in loaded]
    results: list[Result] = kept[1] if kept else []
    pairs = pairings(len(players), rules.players)
    if progress and results:
        progress(sum(result.games for result in results))
    try:
        for one, other in pairs[len(results) :]:
            pair = (players[one], players[other])
            results.append(evaluate(*pair, rules, games, seed, threads, progress=progress))
    except BaseException as error:
        if unfinished.is_worth_keeping(error, players):
            unfinished.keep_in_memory(call, (players, results))
            error.add_note(f"{len(results)} of {len(pairs)} pairings are kept for the same call.")
        raise
    return _rated(players, dict(zip(pairs, results, strict=True)))


def entrants(agents: Sequence[AgentLike]) -> list[AgentLike]:
    """List a tournament's agents. Each model that a pattern matches enters by itself."""
    agents = split_names(agents) if isinstance(agents, str) else agents
    if isinstance(agents, list | tuple):
        agents = [
            one for name in agents for one in (expand(name) if isinstance(name, str) else [name])
        ]
    if not isinstance(agents, list | tuple) or not 2 <= len(agents) <= MAX_AGENTS:
        raise GoFishError(f"a tournament needs 2 to {MAX_AGENTS} agents, not {brief(agents)}")
    return list(agents)


def _rated(agents: Sequence[Agent], results: dict[tuple[int, int], Result]) -> Tournament:
    names = _distinct_names(agents)
    first = next(iter(results.values()))
    rules = first.rules
    cells = {}
    for (one, other), result in results.items():
        numbers = {field.name: vars(result)[field.name] for field in dataclasses.fields(Pairing)}
        numbers.update(agent=names[one], vs=names[other])
        cell = Pairing(**numbers)
        cells[cell.agent, cell.vs] = cell
        if rules.players == 2:
            cells[cell.vs, cell.agent] = _from_the_other_side(cell)
    shares = np.array([[cells[a, b].win_share if a != b else np.nan for b in names] for a in names])
    points = ratings.fit(shares, first.games, rules.players)
    ranked = {names[index]: float(points[index]) for index in np.argsort(-points, kind="stable")}
    trained = [agent.is_trained_for(rules) for agent in agents]
    return Tournament(
        rules=rules,
        seed=first.seed,
        games=first.games,
        table={pair: cells[pair] for pair in itertools.permutations(ranked, 2)},
        ratings=ranked,
        misfit=float(np.nanmax(abs(shares - ratings.predicted(points, rules.players)))),
        untrained=tuple(name for name, fits in zip(names, trained, strict=True) if not fits),
    )


def _from_the_other_side(cell: Pairing) -> Pairing:
    """Return the opponent's cell, from the same two-player games."""
    return dataclasses.replace(
        cell,
        agent=cell.vs,
        vs=cell.agent,
        win_share=1 - cell.win_share,
        ci95=(1 - cell.ci95[1], 1 - cell.ci95[0]),
        answers=cell.vs_answers,
        bad_answers=cell.vs_bad_answers,
        forfeits=cell.vs_forfeits,
        vs_answers=cell.answers,
        vs_bad_answers=cell.bad_answers,
        vs_forfeits=cell.forfeits,
    )


def _distinct_names(agents: Sequence[Agent]) -> list[str]:
    names: list[str] = []
    for name in map(label, agents):
        numbered = (f"{name} #{number}" for number in itertools.count(2))
        names.append(next(n for n in itertools.chain([name], numbered) if n not in names))
    return names
