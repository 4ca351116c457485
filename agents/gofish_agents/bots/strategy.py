"""What a scripted bot is made of.

A strategy looks at one opponent, and returns the best legal wants to ask it for, with their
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

ScoredWants = tuple[float, int]
"""A strategy's answer is a score, and the set of wants that have it."""

NOTHING = -1e30
"""This score is below that of every legal ask."""


def _no_options() -> dict[str, float]:
    return {}


class Strategy(NamedTuple):
    """A strategy defines one scripted bot."""

    summary: str
    """`gofish agents` shows this line about the bot."""
    best_wants: Callable[..., ScoredWants]
    """This compiled function takes (public, me, target, wants, parameters, stream)."""
    options: Callable[..., dict[str, float]] = _no_options
    """This function checks what users write after the name. `parameters` starts with its values."""
    weights: Callable[[Rules], tuple[float, ...]] = lambda _: ()
    """This function gives the rest of `parameters`, which may depend on the rules."""
    uses_stream: Callable[[Array], bool] = lambda _: False
    """This function says whether chance changes the scores, so that no exact answer exists."""
    reads_knowledge: bool = True
    """Games are much quicker if no bot at the table reads what `core.knowledge` keeps."""


@jit_inline
def held_most(me: Own, wants: int) -> ScoredWants:
    """Return the wants of the ranks that the seat holds most of, scored by that count."""
    held = cards.tally(me.hand)
    one = wants & cards.in_all_suits(cards.at_least(held, 1), 4)
    two = wants & cards.in_all_suits(cards.at_least(held, 2), 4)
    three = wants & cards.in_all_suits(cards.at_least(held, 3), 4)
    return float((one != 0) + (two != 0) + (three != 0)), three or two or one or wants


@jit_inline
def better(best: ScoredWants, scores: Lanes, wants: int, plane: int) -> ScoredWants:
    """Take one more plane's scores into account, for its legal wants."""
    ranks = cards.in_suit(wants, plane)
    scores = simd.where(simd.from_tally(ranks), scores, NOTHING)
    top = np.float64(simd.largest(scores))
    top_wants = (simd.to_ranks(scores >= top) & ranks) << plane
    if top == best[0]:
        return best[0], best[1] | top_wants
    return (top, top_wants) if top > best[0] else best
