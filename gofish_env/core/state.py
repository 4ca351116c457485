"""A game's fixed-size record, with what everyone knows kept apart from the secrets.

Sets, spots and tallies are those of `cards`. Every field is signed, because numba turns a mix of
signed and unsigned 64-bit integers into a float.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_env.jit.decorators import Record, jit_inline
from gofish_env.jit.simd import LANES
from gofish_env.rules import MAX_PLAYERS, Rules

Records = NDArray[np.void]

MAX_CARDS = 52
MAX_PLANES = 4
"""Facts about wants come in planes of one lane per rank: one plane, or one per suit for cards."""

_SETTINGS: dict[str, Callable[[Rules], int]] = {
    "stall_limit": lambda rules: rules.stall_limit,
    "players": lambda rules: rules.players,
    "ranks": lambda rules: rules.ranks,
    "suits": lambda rules: rules.suits,
    "planes": lambda rules: rules.width // rules.ranks,
    "book_size": lambda rules: rules.book_size,
    "cards_each": lambda rules: rules.cards_each,
    "refill": lambda rules: rules.refill,
    "by_card": lambda rules: rules.ask == "card",
    "must_hold": lambda rules: rules.must_hold,
    "lucky_draw_again": lambda rules: rules.lucky_draw_again,
    "show_draws": lambda rules: rules.show_draws,
    "books_face_up": lambda rules: rules.books_face_up,
    "refill_at_once": lambda rules: rules.refill_when == "at_once",
    "pass_to_asked": lambda rules: rules.turn_passes_to == "asked",
    "first_out": lambda rules: rules.ends == "first_out",
}

PUBLIC = np.dtype(
    [
        *((name, "i2" if name == "stall_limit" else "i1") for name in _SETTINGS),
        ("dealer", "i1"),
        ("turn", "i1"),
        ("over", "i1"),
        ("forfeited", "i1"),  # by the seat with the turn, whose illegal action ended the game
        ("stock_size", "i1"),
        ("holders", "i1"),  # bit s is set while seat s holds a card
        ("quiet_asks", "i2"),  # the stall count
        ("events", "i4"),  # how many there have been
        ("hand_sizes", "i1", MAX_PLAYERS),
        ("books", "i1", MAX_PLAYERS),
        # `knowledge` keeps the rest, and explains it.
        ("unwatched", "i1"),
        ("booked", "i8"),
        ("booked_cards", "i8"),
        ("known", "i8", MAX_PLAYERS),
        ("has", "i8", MAX_PLAYERS),
        ("lacks", "i8", MAX_PLAYERS),
        ("asks", "i8", MAX_PLANES * MAX_PLAYERS),
        ("known_cards", "i8", MAX_PLAYERS),
        ("unseen", "i1", MAX_PLANES * MAX_PLAYERS * LANES),
    ],
    align=True,
)

GAME = np.dtype(
    [
        ("deck", "i1", MAX_CARDS),  # spots, top first; the stock is its last `stock_size` cards
        ("laid", "i8", MAX_PLAYERS),  # the cards of each seat's books
        ("hidden", "i8"),  # the cards of the books whose rank only their owner knows
        ("paid_leads", "i2", MAX_PLAYERS),  # each seat's `rewards.lead` when it was last paid
        ("hands", "i8", MAX_PLAYERS),
        ("public", PUBLIC),
    ],
    align=True,
)

SIGHT = np.dtype(
    [("seat", "i8"), ("hand", "i8"), ("laid", "i8"), ("hidden", "i8"), ("public", PUBLIC)],
    align=True,
)
"""What one seat knows of a `GAME`, as a record of its own."""


class Own(NamedTuple):
    """One seat's secrets. With the public record, this is all that a bot or an observation gets."""

    seat: int
    hand: int
    laid: int
    hidden: int


@jit_inline
def own(game: Record, seat: int) -> Own:
    return Own(seat, game.hands[seat], game.laid[seat], game.laid[seat] & game.hidden)


@jit_inline
def own_in(sight: Record) -> Own:
    return Own(sight.seat, sight.hand, sight.laid, sight.hidden)


@jit_inline
def left_of(public: Record, seat: int, places: int) -> int:
    """The seat that many places clockwise, for at most one lap."""
    seat += places
    return seat - public.players if seat >= public.players else seat


@jit_inline
def places_between(public: Record, seat: int, other: int) -> int:
    """How many places to the left of `seat` the `other` sits."""
    return other - seat + (public.players if other < seat else 0)


@jit_inline
def holds_cards(public: Record, seat: int) -> bool:
    return bool(public.holders >> seat & 1)


@functools.lru_cache(maxsize=64)
def _blank(rules: Rules) -> bytes:
    game = np.zeros(1, GAME)
    for name, setting in _SETTINGS.items():
        game["public"][name] = setting(rules)
    return game.tobytes()


def new_games(rules: Rules, count: int) -> Records:
    """Records for `count` games under `rules`, not yet dealt."""
    return np.frombuffer(bytearray(_blank(rules)) * count, GAME)


def copy_records(records: Records) -> Records:
    """A copy as plain bytes, many times faster than NumPy's field by field."""
    return np.frombuffer(bytearray(records.view(np.uint8)), records.dtype)
