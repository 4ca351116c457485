"""What a scripted bot is made of.

A strategy looks at one opponent, and returns the legal wants that it likes best there, with a
score. The bot then picks uniformly among all the (opponent, want) pairs with the top score. A
strategy gets the public record and its own secrets, so it cannot cheat.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gofish_env import Rules
from gofish_env.core import cards
from gofish_env.core.state import Own
from gofish_env.jit import Array, Lanes, jit_inline, simd

Liking = tuple[float, int]
"""A score, and the set of wants that have it."""

NOTHING = -1e30


def _no_options() -> dict[str, float]:
    return {}


class Strategy(NamedTuple):
    summary: str
    likes: Callable[..., Liking]
    """A compiled function of (public, me, target, wants, settings, stream)."""
    options: Callable[..., dict[str, float]] = _no_options
    """Takes what users may write after the name, and checks it. `settings` starts with these."""
    weights: Callable[[Rules], tuple[float, ...]] = lambda _: ()
    """The rest of `settings`."""
    uses_stream: Callable[[Array], bool] = lambda _: False
    """Whether chance decides what it likes under these settings, so that no exact answer exists."""
    reads_knowledge: bool = True
    """Whether it reads what `knowledge` keeps. Games between bots that do not are much quicker."""


@jit_inline
def held_most(me: Own, wants: int) -> Liking:
    """The wants of the ranks that the seat holds most of, scored by that count."""
    held = cards.tally(me.hand)
    one = wants & cards.in_all_suits(cards.at_least(held, 1), 4)
    two = wants & cards.in_all_suits(cards.at_least(held, 2), 4)
    three = wants & cards.in_all_suits(cards.at_least(held, 3), 4)
    return float((one != 0) + (two != 0) + (three != 0)), three or two or one or wants


@jit_inline
def better(best: Liking, scores: Lanes, wants: int, plane: int) -> Liking:
    """Take one more plane's scores into account, for its legal wants."""
    ranks = cards.in_suit(wants, plane)
    scores = simd.where(simd.from_tally(ranks), scores, NOTHING)
    top = np.float64(simd.largest(scores))
    liked = (simd.to_ranks(scores >= top) & ranks) << plane
    if top == best[0]:
        return best[0], best[1] | liked
    return (top, liked) if top > best[0] else best
