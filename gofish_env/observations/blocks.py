"""What an observation is made of: named blocks of numbers in [0, 1], and ways to fill them.

Seats are listed from the observer's, clockwise.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_env.core import cards
from gofish_env.jit import simd
from gofish_env.jit.decorators import Array, Record, jit, jit_inline
from gofish_env.jit.simd import LANES, Lanes
from gofish_env.rules import Rules

Block = NDArray[np.int64]
"""A `Block` has a block's shape, and says what each number is about: a want, `rules.width` plus a
rank, or `NO_WANT`."""

NO_WANT = -1


class Observation(NamedTuple):
    """An `Observation` names its blocks, and the compiled functions that fill them."""

    blocks: Callable[[Rules, int], dict[str, Block]]
    """This returns the blocks in order, given the rules and `history_length`."""
    writers: tuple[Callable[..., None], ...]
    """These compiled functions of (public, me, log, at, out) between them fill all of `out`. `at`
    holds each block's first index, by its name."""
    history_length: int = 0
    """It holds this many events by default, if the user may choose."""
    reads_whole_log: bool = False
    """This is true if there is no bound on how far back it may look."""
    write_order: Callable[..., None] | None = None
    """An observation that numbers the actions in its own way has this compiled function of (public,
    me, order). It writes the engine's number for each action, and must put the legal ones first."""


def plain(*shape: int) -> Block:
    """Return a block whose numbers belong to no want."""
    return np.full(shape, NO_WANT)


def per_want(rules: Rules, *rows: int) -> Block:
    """Return a block whose last axis has a number for each want."""
    return np.broadcast_to(np.arange(rules.width), (*rows, rules.width))


def per_rank(rules: Rules, *rows: int) -> Block:
    """Return a block whose last axis has a number for each rank, even under card asks."""
    return np.broadcast_to(rules.width + np.arange(rules.ranks), (*rows, rules.ranks))


@jit_inline
def clear(out: Array, start: int, stop: int) -> None:
    """Set `out[start:stop]` to 0."""
    whole = stop - (stop - start) % LANES
    for index in range(start, whole, LANES):
        simd.store(out, index, simd.splat(0), LANES)
    if whole < stop:
        simd.store(out, whole, simd.splat(0), stop - whole)


@jit_inline
def put_by_card(public: Record, out: Array, start: int, values: Lanes) -> None:
    """Write a row of cards. Lanes have four suits to a rank, and a small deck's rows have fewer."""
    if public.suits == 4:
        simd.store(out, start, values, 4 * public.ranks)
    else:
        _put_few_suits(public, out, start, values)


@jit
def _put_few_suits(public: Record, out: Array, start: int, values: Lanes) -> None:
    for rank in range(public.ranks):
        for suit in range(public.suits):
            out[start + rank * public.suits + suit] = simd.lane(values, 4 * rank + suit)


@jit
def put_cards(public: Record, out: Array, start: int, members: int) -> None:
    """Write a row of cards, with 1 for each member of a set."""
    put_by_card(public, out, start, simd.from_cards(members))


@jit_inline
def put_set(public: Record, out: Array, start: int, wants: int) -> None:
    """Write a row of wants, with 1 for each member of a set."""
    if public.by_card:
        put_cards(public, out, start, wants)
    else:
        simd.store(out, start, simd.from_tally(wants), public.ranks)


@jit_inline
def over_suits(suits: int, counts: int) -> Lanes:
    """Return a tally as fractions of a rank. Up to `suits`, this product equals the quotient."""
    return simd.from_tally(counts) * (np.float32(1) / np.float32(suits))


@jit_inline
def put_tally(public: Record, out: Array, start: int, counts: int) -> None:
    """Write a tally as fractions of a rank."""
    simd.store(out, start, over_suits(public.suits, counts), public.ranks)


@jit_inline
def put_counts(public: Record, out: Array, start: int, counts: int) -> None:
    """Write a tally as fractions of a rank, or under card asks a set of cards as ones."""
    if public.by_card:
        put_cards(public, out, start, counts)
    else:
        put_tally(public, out, start, counts)


@jit_inline
def put_held(public: Record, out: Array, start: int, held: int) -> None:
    """Write a set of cards as the `hand` block shows one."""
    put_counts(public, out, start, held if public.by_card else cards.tally(held))
