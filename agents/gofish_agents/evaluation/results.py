"""What an evaluation measured, and its intervals."""

import csv
import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.evaluation.tables import Table, interval, untrained_notes
from gofish_agents.play.seating import WHOLE_WIN
from gofish_env import GoFishError, Rules
from gofish_env.io import StrPath, replacing

FORMAT = "gofish-evaluation"
VERSION = 1
DEALS_VERSION = 1

REPORT_BOTS = ("random", "greedy", "memory", "counter", "expert")
"""A report measures an agent against these scripted bots, weakest first."""

SHARE, BOOKS, ENDING = range(3)
"""These are the columns of a game's outcome."""

STALLED, FORFEITED, VS_FORFEITED = range(1, 4)
"""These are the values of `ENDING`, which is 0 for a game that was played to its end."""


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """A `Result` holds what `evaluate` measured, and prints as a table.

    A win share is 1 for a win, 0 for a loss, and 1/w for a tie among w winners.
    """

    agent: str
    """This is the name of the agent that was measured."""
    vs: tuple[str, ...]
    """These are its opponents, clockwise from it."""
    rules: Rules
    """These are the rules of every game."""
    seed: int
    """The seed decided the deals, and the agents' randomness."""
    games: int
    """This is the number of games played."""
    deals: int
    """Each deal was played once from every seat."""
    win_share: float
    """This is the agent's mean win share. Equal players get 1 / players."""
    ci95: tuple[float, float]
    """These are the ends of a 95% interval for `win_share`, clustered by deal."""
    mean_books: float
    """The agent laid this many books in a game, on average."""
    ties: int
    """The agent shared the win in this many games."""
    stalls: int
    """`stall_limit` ended this many games."""
    by_seat: tuple[float, ...]
    """This is the win share from each seat, over `deals` games. Seat 0 asks first."""
    by_seat_ci95: tuple[tuple[float, float], ...]
    """These are the 95% intervals of `by_seat`."""
    answers: int = 0
    """If the agent is a `TextAgent`, it was prompted for this many asks."""
    bad_answers: int = 0
    """Both of its tries were refused at this many of them."""
    vs_answers: int = 0
    """This is `answers` for all the opponents together."""
    vs_bad_answers: int = 0
    """This is `bad_answers` for all the opponents together."""
    forfeits: int = 0
    """The agent forfeited this many games."""
    vs_forfeits: int = 0
    """An opponent forfeited this many games."""
    untrained: tuple[str, ...] = ()
    """These models, on either side, played outside the rules that they were trained under."""
    by_deal: NDArray[np.float64] | None = dataclasses.field(default=None, compare=False)
    """With `by_deal=True`, this holds each deal's win share: the mean over its seats."""
    resumed_games: int = dataclasses.field(default=0, compare=False)
    """This many of the games were played by an earlier call, which an error stopped."""

    def to_json(self) -> dict[str, Any]:
        """Return the fields as `gofish eval --json` prints them."""
        fields = vars(self) | {"rules": dataclasses.asdict(self.rules)}
        del fields["by_deal"], fields["resumed_games"]
        return {"format": FORMAT, "version": VERSION, **fields}

    def save_deals(self, path: StrPath) -> None:
        """Replace a CSV file with a row for each deal."""
        if self.by_deal is None:
            raise GoFishError("this result kept no deals: call evaluate with by_deal=True")
        about = {
            "agent": spreadsheet_text(self.agent),
            "vs": spreadsheet_text(",".join(self.vs)),
            "rules": self.rules,
            "players": self.rules.players,
            "seed": self.seed,
            "version": DEALS_VERSION,
        }
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["deal", "win_share", *about])
            shares = enumerate(map(float, self.by_deal))
            writer.writerows([deal, share, *about.values()] for deal, share in shares)

    def __repr__(self) -> str:
        return results_table([self]).text()

    def _repr_html_(self) -> str:
        return results_table([self]).html()


def results_table(results: Sequence[Result]) -> Table:
    """Lay out one agent's results under one set of rules, with a row for each set of opponents."""
    columns: dict[str, Callable[[Result], str]] = {
        "against": lambda one: ", ".join(one.vs if len(set(one.vs)) > 1 else one.vs[:1]),
        "win share": lambda one: f"{one.win_share:.1%}",
        "95% interval": lambda one: interval(one.ci95),
    }
    if any(one.answers for one in results):
        columns["bad answers"] = lambda one: f"{one.bad_answers:,} of {one.answers:,}"
    if any(one.vs_answers for one in results):
        columns["opponents' bad answers"] = lambda one: (
            f"{one.vs_bad_answers:,} of {one.vs_answers:,}"
        )
    columns |= {
        "games": lambda one: f"{one.games:,}",
        "books": lambda one: f"{one.mean_books:.2f}",
        "ties": lambda one: f"{one.ties:,}",
        "stalls": lambda one: f"{one.stalls:,}",
    }
    first = results[0]
    notes = untrained_notes([name for one in results for name in one.untrained])
    if forfeits := sum(one.forfeits for one in results):
        notes.append(f"{first.agent} forfeited {forfeits:,} of the games.")
    if forfeits := sum(one.vs_forfeits for one in results):
        notes.append(f"An opponent forfeited {forfeits:,} of the games.")
    if resumed := sum(one.resumed_games for one in results):
        notes.append(f"{resumed:,} of the games were kept from an earlier, unfinished call.")
    return Table(
        title=[f"{first.agent} in {first.rules}; the fair share is {1 / first.rules.players:.1%}"],
        header=list(columns),
        rows=[[cell(one) for cell in columns.values()] for one in results],
        notes=notes,
    )


def spreadsheet_text(name: str) -> str:
    """Return a name in a form that no spreadsheet will take for a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


class Totals:
    """`Totals` holds running sums over deals, whose size does not grow with the number of games.

    Attributes:
        answers: what text agents have counted, by the names of `Result`'s fields.
        by_deal: if it is set, an array that gets each deal's win share.
    """

    def __init__(self, players: int) -> None:
        self.deals = 0
        self.games = 0
        self.answers: Counter[str] = Counter()
        self.by_deal: NDArray[np.float64] | None = None
        self._books = 0
        self._ties = 0
        self._endings = np.zeros(VS_FORFEITED + 1, np.int64)
        self._sums = np.zeros(players + 1, np.int64)  # each seat's shares, then whole deals'
        self._squares = np.zeros(players + 1, np.int64)

    def add(self, outcomes: NDArray[np.int64]) -> None:
        """Count whole deals, shaped [columns, deals, seats]."""
        shares = outcomes[SHARE]
        if self.by_deal is not None:
            self.by_deal[self.deals : self.deals + len(shares)] = shares.mean(axis=1) / WHOLE_WIN
        self.deals += len(shares)
        self.games += shares.size
        self._books += int(outcomes[BOOKS].sum())
        if outcomes[ENDING].any():
            self._endings += np.bincount(outcomes[ENDING].ravel(), minlength=len(self._endings))
        self._ties += int(np.count_nonzero(shares) - np.count_nonzero(shares == WHOLE_WIN))
        for index, column in enumerate([*shares.T, np.sum([*shares.T], axis=0)]):
            self._sums[index] += column.sum()
            self._squares[index] += column @ column

    def result(
        self, agent: str, vs: tuple[str, ...], rules: Rules, seed: int, **fields: Any
    ) -> Result:
        """Return the result of the deals so far, with any other of its fields that are given."""
        scales = [WHOLE_WIN] * rules.players + [WHOLE_WIN * rules.players]
        *seats, (share, ci95) = [
            _estimate(self.deals, int(total), int(squares), scale)
            for total, squares, scale in zip(self._sums, self._squares, scales, strict=True)
        ]
        fields.update(self.answers)
        means, intervals = zip(*seats, strict=True)
        return Result(
            agent=agent,
            vs=vs,
            rules=rules,
            seed=seed,
            games=self.games,
            deals=self.deals,
            win_share=share,
            ci95=ci95,
            mean_books=self._books / self.games,
            ties=self._ties,
            stalls=int(self._endings[STALLED]),
            by_seat=means,
            by_seat_ci95=intervals,
            forfeits=int(self._endings[FORFEITED]),
            vs_forfeits=int(self._endings[VS_FORFEITED]),
            by_deal=self.by_deal,
            **fields,
        )


def _estimate(
    count: int, total: int, squares: int, scale: int
) -> tuple[float, tuple[float, float]]:
    """Return the mean of independent values in [0, 1], given in 1/scale, and its interval.

    This is Wilson's interval at the effective sample size that the variance implies, with
    Student's t. So it stays inside [0, 1], and is not empty when every deal ended alike.
    """
    from scipy.special import stdtrit  # slow to import, and only needed here

    mean = total / (count * scale)
    if count < 2:
        return mean, (0.0, 1.0)
    variance = (count * squares - total**2) / (count * (count - 1) * scale**2)
    effective = count * mean * (1 - mean) / variance if variance else count
    pull = float(stdtrit(count - 1, 0.975)) ** 2 / effective
    centre = (mean + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return mean, (max(0.0, min(mean, centre - reach)), min(1.0, max(mean, centre + reach)))
