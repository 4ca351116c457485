"""Rewards: a weighted sum of the game's result and of books as they are laid."""

from collections.abc import Mapping

import numpy as np

from gofish_env._input.values import as_choice, as_number
from gofish_env._jit.decorators import Record, jit, jit_inline
from gofish_env.core import engine
from gofish_env.errors import GoFishError

RewardLike = str | Mapping[str, float]

REWARDS = ("win", "books")
WEIGHTS = np.dtype([(name, "f8") for name in REWARDS], align=True)


def reward_weights(reward: RewardLike) -> tuple[float, float]:
    """The weights of the result and of books, from a reward's name or `{name: weight}`."""
    names = [*REWARDS, *(f"{name}-v0" for name in REWARDS)]
    weights = dict.fromkeys(REWARDS, 0.0)
    for name, weight in reward.items() if isinstance(reward, Mapping) else [(reward, 1.0)]:
        kind = as_choice("reward", name, names).removesuffix("-v0")
        weights[kind] += as_number(f"the weight of reward {kind!r}", weight, 0, 1000)
    if not any(weights.values()):
        raise GoFishError("reward needs a weight above 0 for 'win' or for 'books'")
    return weights["win"], weights["books"]


@jit_inline
def lead(public: Record, seat: int) -> int:
    """A seat's book reward so far, times the number of its opponents, so that it is exact."""
    points = public.books[seat] * public.players
    for other in range(public.players):
        points -= public.books[other]
    return int(points)


@jit_inline
def reward_due(public: Record, seat: int, weights: Record, paid_lead: int) -> float:
    """What a seat has earned since its `lead` was `paid_lead`."""
    reward = 0.0
    if weights.books:
        reward += weights.books * (lead(public, seat) - paid_lead) / (public.players - 1)
    if public.over:
        reward += weights.win * engine.final_return(public, seat)
    return reward


@jit
def forfeit_due(public: Record, seat: int, weights: Record, paid_lead: int) -> float:
    """The least that playing on could pay: the worst loss, and every book left to the others."""
    books_left = public.ranks * public.suits // public.book_size
    for other in range(public.players):
        books_left -= public.books[other]
    unpaid = lead(public, seat) - books_left - paid_lead
    return float(weights.books * unpaid / (public.players - 1) - weights.win)
