"""The `hand` observation: what lies on the table now, with no memory."""

import numpy as np

from gofish_env.core import cards
from gofish_env.core.state import Own, left_of
from gofish_env.jit.decorators import Array, Record, jit_inline
from gofish_env.observations.blocks import (
    Block,
    Observation,
    per_want,
    plain,
    put_counts,
    put_held,
)
from gofish_env.rules import Rules


def blocks(rules: Rules, history_length: int) -> dict[str, Block]:
    return {
        "hand": per_want(rules),
        "booked": per_want(rules),
        "hand_sizes": plain(rules.players),
        "books": plain(rules.players),
        "stock": plain(1),
        "turn": plain(rules.players),
    }


@jit_inline
def write_table(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    """Every block but `booked`."""
    deck = np.float32(public.ranks * public.suits)
    put_held(public, out, at.hand, me.hand)
    out[at.stock] = np.float32(public.stock_size) / deck
    for places in range(public.players):
        seat = left_of(public, me.seat, places)
        out[at.hand_sizes + places] = np.float32(public.hand_sizes[seat]) / deck
        out[at.books + places] = np.float32(public.books[seat] * public.book_size) / deck
        out[at.turn + places] = seat == public.turn and not public.over


@jit_inline
def write_booked(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    """The books that the seat can see now. It does not recall what went into a face-down one."""
    on_table = public.booked_cards if public.by_card else public.booked
    mine = me.laid if public.by_card else cards.tally(me.laid)
    put_counts(public, out, at.booked, on_table if public.books_face_up else mine)


V0 = Observation(blocks, (write_table, write_booked))
