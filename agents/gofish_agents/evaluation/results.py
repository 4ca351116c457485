"""What an evaluation measured, and its intervals."""

import csv
import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_env import GoFishError, Rules
from gofish_env.io import StrPath, replacing

FORMAT, VERSION = "gofish-evaluation", 1
DEALS_VERSION = 1

REPORT_BOTS = ("random", "greedy", "memory", "counter", "expert")
"""The scripted bots that a report measures an agent against, weakest first."""

WHOLE_WIN = 60
"""Win shares are counted in 60ths, so that sums are exact in any order."""

SHARE, BOOKS, STALLED = range(3)
"""The columns of a game's outcome."""


@dataclasses.dataclass(frozen=True)
class Result:
    """One agent's results. A win share is 1 for a win, and 1/w for a tie among w winners."""

    agent: str
    vs: tuple[str, ...]
    """The opponents, clockwise from the agent."""
    rules: Rules
    seed: int
    games: int
    deals: int
    """Each deal was played once from every seat."""
    win_share: float
    ci95: tuple[float, float]
    """The low and high ends of a 95% interval for `win_share`, clustered by deal."""
    mean_books: float
    ties: int
    """Games in which the agent shared the win."""
    stalls: int
    """Games that `stall_limit` ended."""
    by_seat: tuple[float, ...]
    """The win share from each seat, over `deals` games. Seat 0 asks first."""
    by_seat_ci95: tuple[tuple[float, float], ...]
    answers: int = 0
    """The asks that a `TextAgent` was prompted for."""
    bad_answers: int = 0
    """Those of them that were made at random, because both of its tries were refused."""
    vs_answers: int = 0
    vs_bad_answers: int = 0
    """The same two for all the opponents together."""
    by_deal: NDArray[np.float64] | None = dataclasses.field(default=None, compare=False, repr=False)
    """With `by_deal=True`: each deal's win share, the mean of its games from every seat."""

    def to_json(self) -> dict[str, Any]:
        fields = vars(self) | {"rules": dataclasses.asdict(self.rules)}
        del fields["by_deal"]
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

    def __str__(self) -> str:
        low, high = self.ci95
        text = (
            f"{self.agent} against {', '.join(dict.fromkeys(self.vs))}: win share "
            f"{self.win_share:.1%} (95% interval {low:.1%} to {high:.1%}) in {self.games:,} games"
        )
        if self.answers:
            text += f"; bad answers: {self.bad_answers:,} of {self.answers:,}"
        if self.vs_answers:
            text += f"; opponents' bad answers: {self.vs_bad_answers:,} of {self.vs_answers:,}"
        return text


def spreadsheet_text(name: str) -> str:
    """A name that no spreadsheet will take for a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


class Totals:
    """Running sums over deals. Their size does not grow with the number of games."""

    def __init__(self, players: int) -> None:
        self.deals = self.books = self.ties = self.stalls = 0
        self._sums = np.zeros(players + 1, np.int64)  # each seat's shares, then whole deals'
        self._squares = np.zeros(players + 1, np.int64)

    def add(self, outcomes: NDArray[np.int64]) -> None:
        """Count whole deals, shaped [columns, deals, seats]."""
        shares = outcomes[SHARE]
        self.deals += len(shares)
        self.books += int(outcomes[BOOKS].sum())
        self.stalls += int(outcomes[STALLED].sum())
        self.ties += int(np.count_nonzero(shares) - np.count_nonzero(shares == WHOLE_WIN))
        for index, column in enumerate([*shares.T, np.sum([*shares.T], axis=0)]):
            self._sums[index] += column.sum()
            self._squares[index] += column @ column

    def result(self, agent: str, vs: tuple[str, ...], rules: Rules, seed: int) -> Result:
        games = self.deals * rules.players
        scales = [WHOLE_WIN] * rules.players + [WHOLE_WIN * rules.players]
        *seats, (share, ci95) = [
            _estimate(self.deals, int(total), int(squares), scale)
            for total, squares, scale in zip(self._sums, self._squares, scales, strict=True)
        ]
        means, intervals = zip(*seats, strict=True)
        counts = (self.books / games, self.ties, self.stalls)
        return Result(
            agent, vs, rules, seed, games, self.deals, share, ci95, *counts, means, intervals
        )


def _estimate(
    count: int, total: int, squares: int, scale: int
) -> tuple[float, tuple[float, float]]:
    """The mean of independent values in [0, 1], given as multiples of 1/scale, and its interval.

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
