"""Rewards: a weighted sum of the game's result and of books as they are laid."""

from collections.abc import Mapping

import numpy as np

from gofish_env.core import engine
from gofish_env.errors import GoFishError
from gofish_env.io.values import as_number
from gofish_env.io.versions import Registry
from gofish_env.jit.decorators import Record, jit, jit_inline

RewardLike = str | Mapping[str, float]

_NAMES = Registry("reward", {"win-v0": "win", "books-v0": "books"})
REWARDS = tuple(_NAMES.values())
WEIGHTS = np.dtype([(name, "f8") for name in REWARDS], align=True)


def reward_weights(reward: RewardLike) -> tuple[float, float]:
    """The weights of the result and of books, from a reward's name or `{name: weight}`."""
    weights = dict.fromkeys(REWARDS, 0.0)
    for name, weight in reward.items() if isinstance(reward, Mapping) else [(reward, 1.0)]:
        kind = _NAMES[_NAMES.full_name(name)]
        weights[kind] += as_number(f"the weight of reward {kind!r}", weight, 0, 1000)
    if not any(weights.values()):
        raise GoFishError("reward needs a weight above 0 for 'win' or for 'books'")
    return weights["win"], weights["books"]


@jit_inline
def others_books(public: Record, seat: int) -> int:
    books = -public.books[seat]
    for other in range(public.players):
        books += public.books[other]
    return int(books)


@jit_inline
def lead(public: Record, seat: int) -> int:
    """A seat's book reward so far, times the number of its opponents, so that it is exact."""
    return int(public.books[seat] * (public.players - 1) - others_books(public, seat))


@jit_inline
def collect(game: Record, seat: int, weights: Record) -> float:
    """What a seat has earned since it last collected. Once the game has ended, collect once."""
    public, reward = game.public, 0.0
    if public.forfeited:  # what that costs one seat, the others share
        loss = _forfeit(public, public.turn, weights, game.paid_leads[public.turn])
        return float(loss if seat == public.turn else -loss / (public.players - 1))
    if weights.books:
        paid, game.paid_leads[seat] = game.paid_leads[seat], lead(public, seat)
        reward += weights.books * (game.paid_leads[seat] - paid) / (public.players - 1)
    if public.over:
        reward += weights.win * engine.final_return(public, seat)
    return reward


@jit
def _forfeit(public: Record, seat: int, weights: Record, paid_lead: int) -> float:
    """The least that playing on could pay: the worst loss, and every book left to the others."""
    laid = public.books[seat] + others_books(public, seat)
    books_left = public.ranks * public.suits // public.book_size - laid
    unpaid = lead(public, seat) - books_left - paid_lead
    return float(weights.books * unpaid / (public.players - 1) - weights.win)
