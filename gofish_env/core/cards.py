"""Sets of cards as 64-bit integers, four bits to a rank.

A *spot* is a card's bit position, `4 * rank + suit`. A rank on its own takes the spot of its first
suit, so a set of ranks is a set of cards too. A *tally* holds a count in each rank's four bits.
"""

from gofish_env.jit import bits
from gofish_env.jit.decorators import jit_inline

EVERY_RANK = 0x1111111111111
_PAIRS, _NIBBLES, _BYTES = 5 * EVERY_RANK, 3 * EVERY_RANK, 0x0F0F0F0F0F0F0F

size = bits.count_ones
"""How many members a set has."""

lowest = bits.lowest_one
"""The lowest spot in a set that is not empty."""


@jit_inline
def rank_of(spot: int) -> int:
    return spot >> 2


@jit_inline
def suit_of(spot: int) -> int:
    return spot & 3


@jit_inline
def one(rank: int) -> int:
    """A tally of one card of `rank`, which is also the set of that rank alone."""
    return 1 << 4 * rank


@jit_inline
def of_rank(rank: int) -> int:
    """Every card of `rank`, which is also that rank's place in a tally."""
    return 15 << 4 * rank


@jit_inline
def first_ranks(ranks: int) -> int:
    return EVERY_RANK & (one(ranks) - 1)


@jit_inline
def in_all_suits(ranks: int, suits: int) -> int:
    """Every card of a set of ranks."""
    return ranks * ((1 << suits) - 1)


@jit_inline
def in_suit(cards: int, suit: int) -> int:
    """The ranks that `cards` holds in one suit."""
    return cards >> suit & EVERY_RANK


@jit_inline
def ranks_held(cards: int) -> int:
    halves = cards | cards >> 2
    return (halves | halves >> 1) & EVERY_RANK


@jit_inline
def tally(cards: int) -> int:
    pairs = cards - (cards >> 1 & _PAIRS)
    return (pairs & _NIBBLES) + (pairs >> 2 & _NIBBLES)


@jit_inline
def count(counts: int, rank: int) -> int:
    return counts >> 4 * rank & 15


@jit_inline
def total(counts: int) -> int:
    return ((counts & _BYTES) + (counts >> 4 & _BYTES)) * 0x0101010101010101 >> 56 & 255


@jit_inline
def at_least(counts: int, least: int) -> int:
    """The ranks with `least` or more, in a tally of at most 4 each."""
    return (counts + (8 - least) * EVERY_RANK) >> 3 & EVERY_RANK


@jit_inline
def without_suits(cards: int) -> int:
    """As many cards of each rank as `cards` holds, in the lowest suits."""
    return in_lowest_suits(tally(cards))


@jit_inline
def in_lowest_suits(counts: int) -> int:
    """A set of cards that has this tally."""
    low = at_least(counts, 1) | at_least(counts, 2) << 1
    return low | at_least(counts, 3) << 2 | at_least(counts, 4) << 3


@jit_inline
def without_lowest(cards: int, how_many: int) -> int:
    for _ in range(how_many):
        cards &= cards - 1
    return cards


@jit_inline
def nth(cards: int, index: int) -> int:
    """The spot of a set's member number `index`, counting from 0."""
    if cards & ~EVERY_RANK:
        return lowest(without_lowest(cards, index))
    # For a set of ranks, one product gives running totals; find the first that equals index + 1.
    gaps = cards * EVERY_RANK ^ (index + 1) * EVERY_RANK
    return lowest(EVERY_RANK & ~ranks_held(gaps))
