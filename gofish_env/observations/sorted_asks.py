"""The `sorted` observation: a row of facts for each ask, with the most promising ask first.

The other observations list the ranks from aces to kings, so an ordinary network must learn about
each rank apart. Here a row does not say which rank or which opponent it asks. The legal asks come
first, sorted by their rows, and action `n` plays the ask in row `n`. So what a network learns about
a row holds for every rank.

Trained policies depend on every number here, and on the order.
"""

import numpy as np

from gofish_env.core import cards, engine, knowledge, odds
from gofish_env.core.state import Own, holds_cards, left_of
from gofish_env.jit import simd
from gofish_env.jit.decorators import Array, Record, jit, jit_allocating, jit_inline
from gofish_env.jit.simd import LANES
from gofish_env.observations.blocks import Block, Observation, plain
from gofish_env.rules import Rules

ASK_FEATURES = (
    "legal",
    "certain",
    "possible",
    "holds_three",
    "holds_two",
    "holds_one",
    "odds",
    "shown",
    "completes",
    "elsewhere",
    "other_odds",
    "asked_before",
    "target_known",
    "target_size",
    "target_next",
    "not_shown",
)
"""The numbers of an ask's row. Rows are sorted by the first, then by the second, and so on."""

TABLE_FEATURES = (
    "stock",
    "stock_empty",
    "hand_size",
    "hand_shown",
    "lead",
    "lead_for_books_left",
    "books_left",
    "rival_ranks",
    "turn",
    "stall",
)
"""The numbers of the `table` block."""

_ROW = len(ASK_FEATURES)
_TABLE = len(TABLE_FEATURES)


def blocks(rules: Rules, history_length: int) -> dict[str, Block]:
    """Return the blocks: a row for each action, and then the facts that belong to no ask."""
    return {"sorted_asks": plain(rules.num_actions, _ROW), "table": plain(_TABLE)}


@jit_allocating
def write(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    """Write the rows in their sorted order, and then the table."""
    order = np.empty(engine.num_actions(public), np.int64)
    rows = _sorted_rows(public, me, order)
    for place in range(len(order)):
        row = simd.load(rows, order[place] * LANES)
        simd.store(out, at.sorted_asks + place * _ROW, row, _ROW)
    _write_table(public, me, out[at.table :])


@jit_allocating
def write_order(public: Record, me: Own, order: Array) -> None:
    """Write the engine's action for each row of the observation."""
    _sorted_rows(public, me, order)


@jit_allocating
def _sorted_rows(public: Record, me: Own, order: Array) -> Array:
    """Return `LANES` numbers for each of the engine's actions, and write those rows' order."""
    catch_odds = np.empty(public.players * public.planes * LANES, np.float32)
    rows = np.zeros(engine.num_actions(public) * LANES, np.float32)
    _write_odds(public, me, catch_odds)
    _write_rows(public, me, catch_odds, rows)
    _sort(rows, order)
    return rows


@jit
def _write_rows(public: Record, me: Own, catch_odds: Array, rows: Array) -> None:
    """Write the row of each ask that the seat could make if it had the turn."""
    for places in range(1, public.players):
        target = left_of(public, me.seat, places)
        wants = engine.legal_wants(public, me.hand) if holds_cards(public, target) else 0
        while wants:
            want = cards.lowest(wants)
            start = engine.to_action(public, me.seat, target, want) * LANES
            _write_row(public, me, target, want, catch_odds, rows[start:])
            wants = cards.without_lowest(wants, 1)


@jit
def _write_odds(public: Record, me: Own, catch_odds: Array) -> None:
    """Write the odds that each opponent holds each want, for `_odds_of` to read."""
    for places in range(1, public.players):
        seat = left_of(public, me.seat, places)
        for plane in range(public.planes):
            start = (seat * public.planes + plane) * LANES
            simd.store(catch_odds, start, odds.catch_odds(public, me, seat, plane), LANES)


@jit_inline
def _odds_of(public: Record, catch_odds: Array, seat: int, want: int) -> float:
    start = (seat * public.planes + cards.suit_of(want)) * LANES
    return float(catch_odds[start + cards.rank_of(want)])


@jit_inline
def _write_row(
    public: Record, me: Own, target: int, want: int, catch_odds: Array, row: Array
) -> None:
    """Write the `ASK_FEATURES` of one legal ask."""
    rank = cards.rank_of(want)
    catch = _odds_of(public, catch_odds, target, want)
    held = cards.count(cards.tally(me.hand), rank)
    theirs = cards.count(public.known[target], rank)
    least_caught = 1 if public.by_card else max(theirs, 1)
    elsewhere = 0
    other_odds = 0.0
    for seat in range(public.players):
        if seat != me.seat and seat != target:
            elsewhere += cards.count(public.known[seat], rank)
            other_odds = max(other_odds, _odds_of(public, catch_odds, seat, want))
    asked = simd.lane(knowledge.asks(public, me.seat, cards.suit_of(want)), rank)
    row[0] = 1
    row[1] = catch >= 1
    row[2] = catch > 0
    row[3] = held == 3
    row[4] = held == 2
    row[5] = held == 1
    row[6] = catch
    row[7] = cards.count(public.known[me.seat], rank) > 0
    row[8] = held + least_caught >= public.book_size
    row[9] = min(elsewhere / 2, 1)
    row[10] = other_odds
    row[11] = min(asked / 4, 1)
    row[12] = min(theirs / 2, 1)
    row[13] = min(public.hand_sizes[target] / 12, 1)
    row[14] = target == left_of(public, me.seat, 1)
    row[15] = min((held - cards.count(public.known[me.seat], rank)) / 2, 1)


@jit
def _sort(rows: Array, order: Array) -> None:
    """List the legal actions from the greatest row to the least, and then the illegal ones.

    Asks whose rows are equal keep the engine's order.
    """
    actions = len(rows) // LANES
    listed = 0
    for action in range(actions):
        if rows[action * LANES]:
            place = listed
            while place and _is_greater(rows, action, order[place - 1]):
                order[place] = order[place - 1]
                place -= 1
            order[place] = action
            listed += 1
    for action in range(actions):
        if not rows[action * LANES]:
            order[listed] = action
            listed += 1


@jit_inline
def _is_greater(rows: Array, action: int, other: int) -> bool:
    """Return whether one action's row is greater than another's, where they first differ."""
    first = simd.load(rows, action * LANES)
    second = simd.load(rows, other * LANES)
    greater = simd.to_ranks(first > second)  # a bit for each feature, the earliest lowest
    different = greater | simd.to_ranks(second > first)
    return bool(greater & different & -different)


@jit
def _write_table(public: Record, me: Own, table: Array) -> None:
    """Write the `TABLE_FEATURES`."""
    deck = public.ranks * public.suits
    books_left = deck // public.book_size - public.books[me.seat]
    best_rival = 0
    rival_ranks = 0
    for places in range(1, public.players):
        seat = left_of(public, me.seat, places)
        books_left -= public.books[seat]
        best_rival = max(best_rival, public.books[seat])
        rival_ranks |= cards.ranks_held(public.known[seat])
    lead = public.books[me.seat] - best_rival
    hand_size = cards.size(me.hand)
    table[0] = public.stock_size / deck
    table[1] = public.stock_size == 0
    table[2] = min(hand_size / 16, 1)
    table[3] = cards.total(public.known[me.seat]) / max(hand_size, 1)
    table[4] = _centred(lead / 4)
    table[5] = _centred(lead / max(books_left, 1))
    table[6] = books_left * public.book_size / deck
    table[7] = min(cards.size(rival_ranks & ~cards.ranks_held(me.hand)) / 6, 1)
    table[8] = public.turn == me.seat and not public.over
    table[9] = public.quiet_asks / public.stall_limit


@jit_inline
def _centred(number: float) -> float:
    """Map -1 to 0, 0 to 0.5 and 1 to 1, and clip what lies beyond."""
    return min(max(0.5 + number / 2, 0.0), 1.0)


V0 = Observation(blocks, (write,), write_order=write_order)
