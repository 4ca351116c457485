"""Ratings from a cross-table, by the Bradley–Terry model and Luce's extension to more players.

An agent of strength s, among copies of one of strength t, expects s / (s + (players - 1) * t).
Its rating is 400 * log10(s), as in Elo's system.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_TENFOLD = 400
_POINTS = _TENFOLD / math.log(10)


def elo(win_share: float, players: int) -> float:
    """Return how far above its opponents a win share rates a player. The fair share gives 0."""
    share = min(max(win_share, 0.005), 0.995)
    return _TENFOLD * math.log10(share * (players - 1) / (1 - share))


def odds(lead: float) -> float:
    """Return how many times stronger a player is than one that it leads by this many points."""
    return math.pow(10, lead / _TENFOLD)


def predicted(ratings: Floats, players: int) -> Floats:
    """Return the win share of each row's agent against copies of each column's."""
    odds_against = (players - 1) * np.exp((ratings - ratings[:, None]) / _POINTS)
    return np.asarray(1 / (1 + odds_against))


def fit(shares: Floats, games: int, players: int) -> Floats:
    """Return the likeliest ratings, with a mean of 0. The diagonal of `shares` is ignored.

    Each pairing gets one more game at the fair share, so that a clean sweep has a finite rating.
    """
    played = ~np.eye(len(shares), dtype=bool)
    shares = np.where(played, (shares * games + 1 / players) / (games + 1), 0)
    ratings = np.zeros(len(shares))
    # Newton's method, in steps too short to overshoot. SciPy's `root` diverges on clean sweeps.
    for _ in range(200):
        expected = predicted(ratings, players) * played
        surprise = shares - expected
        variance = expected * (1 - expected)
        links = variance + variance.T
        slope = surprise.sum(axis=1) - surprise.sum(axis=0)
        step = np.linalg.lstsq(np.diag(links.sum(axis=1)) - links, slope)[0]
        ratings += _POINTS * step / max(1, 2 * abs(step).max())
        if abs(step).max() < 1e-10:
            break
    return np.asarray(ratings - ratings.mean())
