"""Writing a seat's observation and mask, from the public record and its own secrets alone.

Seats are listed from the observer's, clockwise, and every number lies in [0, 1].
"""

import numpy as np

from gofish_env._jit import simd
from gofish_env._jit.decorators import Array, Record, jit, jit_inline
from gofish_env._jit.simd import LANES, Lanes
from gofish_env.core import cards, engine, knowledge, odds
from gofish_env.core.log import ASK, KINDS, cards_seen
from gofish_env.core.state import Own, holds_cards, left_of, own, places_between
from gofish_env.layouts import ABSENT, MOST_ASKS, MOST_UNSEEN

_KINDS = len(KINDS)


@jit_inline
def observe(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    """Fill `out` with the layout whose offsets are `at`."""
    _table(public, me, at, out)
    if at.known == ABSENT:
        on_table = public.booked_cards if public.by_card else public.booked
        mine = me.laid if public.by_card else cards.tally(me.laid)
        _put_counts(public, out, at.booked, on_table if public.books_face_up else mine)
        return
    out[at.stall] = np.float32(public.quiet_asks) / np.float32(public.stall_limit)
    if public.by_card:
        _card_summary(public, me, at, out)
    else:
        _rank_summary(public, me, at, out)
    if at.events != ABSENT:
        _history(public, me.seat, log, at, out)


@jit
def observe_seat(game: Record, log: Array, seat: int, at: Record, out: Array, mask: Array) -> None:
    observe(game.public, own(game, seat), log, at, out)
    write_mask(game.public, own(game, seat), mask)


@jit_inline
def write_mask(public: Record, me: Own, mask: Array) -> None:
    """1 for each legal action. All 0 unless the seat has the turn."""
    acting = public.turn == me.seat and not public.over
    wants = engine.legal_wants(public, me.hand) if acting else 0
    for places in range(1, public.players):
        allowed = wants if holds_cards(public, left_of(public, me.seat, places)) else 0
        _put_set(public, mask, (places - 1) * public.ranks * public.planes, allowed)


@jit_inline
def _put(public: Record, out: Array, start: int, plane: int, values: Lanes) -> None:
    """Write one plane of a row of wants. Cards are numbered rank by rank, so planes interleave."""
    if public.by_card:
        for rank in range(public.ranks):
            out[start + rank * public.suits + plane] = simd.lane(values, rank)
    else:
        simd.store(out, start, values, public.ranks)


@jit
def _put_cards(public: Record, out: Array, start: int, members: int) -> None:
    for rank in range(public.ranks):
        for suit in range(public.suits):
            out[start + rank * public.suits + suit] = members >> (4 * rank + suit) & 1


@jit_inline
def _put_set(public: Record, out: Array, start: int, wants: int) -> None:
    if public.by_card:
        _put_cards(public, out, start, wants)
    else:
        simd.store(out, start, simd.from_tally(wants), public.ranks)


@jit_inline
def _put_tally(public: Record, out: Array, start: int, counts: int) -> None:
    simd.store(out, start, simd.from_tally(counts) / public.suits, public.ranks)


@jit_inline
def _put_counts(public: Record, out: Array, start: int, counts: int) -> None:
    """Write a tally as fractions of a rank, or under card asks a set of cards as ones."""
    if public.by_card:
        _put_cards(public, out, start, counts)
    else:
        _put_tally(public, out, start, counts)


@jit_inline
def _put_held(public: Record, out: Array, start: int, held: int) -> None:
    _put_counts(public, out, start, held if public.by_card else cards.tally(held))


@jit_inline
def _table(public: Record, me: Own, at: Record, out: Array) -> None:
    deck = np.float32(public.ranks * public.suits)
    _put_held(public, out, at.hand, me.hand)
    out[at.stock] = np.float32(public.stock_size) / deck
    for places in range(public.players):
        seat = left_of(public, me.seat, places)
        out[at.hand_sizes + places] = np.float32(public.hand_sizes[seat]) / deck
        out[at.books + places] = np.float32(public.books[seat] * public.book_size) / deck
        out[at.turn + places] = seat == public.turn and not public.over


@jit_inline
def _capped(counts: Lanes, most: int) -> Lanes:
    return simd.minimum(counts, most) / most


@jit_inline
def _rank_summary(public: Record, me: Own, at: Record, out: Array) -> None:
    _put_tally(public, out, at.booked, public.booked + cards.tally(me.hidden))
    # The observer's own row shows what it has given away, so uses public knowledge alone.
    copies, places = odds.unplaced_ranks(public, odds.spectator())
    at_large = copies
    for row in range(public.players):
        seat, start = left_of(public, me.seat, row), row * public.ranks
        if row == 1:
            copies, places = odds.unplaced_ranks(public, me)
        unseen = simd.where(at_large, knowledge.unseen(public, seat, 0), 0)
        asks = knowledge.asks(public, seat, 0)
        _put_tally(public, out, at.known + start, public.known[seat])
        simd.store(out, at.asks + start, _capped(asks, MOST_ASKS), public.ranks)
        simd.store(out, at.unseen + start, _capped(unseen, MOST_UNSEEN), public.ranks)
        simd.store(out, at.odds + start, odds.rank_odds(public, seat, copies, places), public.ranks)


@jit
def _card_summary(public: Record, me: Own, at: Record, out: Array) -> None:
    _put_cards(public, out, at.booked, public.booked_cards | me.laid)
    _put_tally(public, out, at.booked_ranks, public.booked + cards.tally(me.hidden))
    placed = odds.placed_cards(public, odds.spectator())
    for row in range(public.players):
        seat, start = left_of(public, me.seat, row), row * public.ranks * public.suits
        observer = me if row else odds.spectator()
        _put_cards(public, out, at.known + start, public.known_cards[seat])
        _put_tally(public, out, at.known_ranks + row * public.ranks, public.known[seat])
        for suit in range(public.suits):
            is_placed = simd.from_tally(cards.in_suit(placed, suit))
            unseen = simd.where(is_placed, 0, knowledge.unseen(public, seat, suit))
            asks = knowledge.asks(public, seat, suit)
            _put(public, out, at.asks + start, suit, _capped(asks, MOST_ASKS))
            _put(public, out, at.unseen + start, suit, _capped(unseen, MOST_UNSEEN))
            _put(public, out, at.odds + start, suit, odds.catch_odds(public, observer, seat, suit))


@jit
def _history(public: Record, seat: int, log: Array, at: Record, out: Array) -> None:
    """One row per event, oldest first, ending with the latest. Rows before the deal are 0."""
    for index in range(at.events, at.size, LANES):
        simd.store(out, index, simd.splat(0), min(LANES, at.size - index))
    width = public.ranks * public.planes
    for age in range(min(at.history_length, public.events)):
        event = log[(public.events - 1 - age) % len(log)]
        start = at.size - (age + 1) * (_KINDS + 2 * public.players + width + 2)
        actors = start + _KINDS
        targets, wants = actors + public.players, actors + 2 * public.players
        out[start + event.kind] = 1
        out[actors + places_between(public, seat, event.seat)] = 1
        if event.kind == ASK:
            out[targets + places_between(public, seat, event.target)] = 1
            out[wants + engine.want_number(public, event.want)] = 1
        else:
            _put_held(public, out, wants, cards_seen(public, event, seat))
        out[wants + width] = min(event.count / public.suits, 1)
        out[wants + width + 1] = event.shown


@jit
def write_hands(game: Record, seat: int, out: Array) -> None:
    """Omniscient: every hand, one row each from `seat` clockwise, as the `hand` block shows one."""
    for places in range(game.public.players):
        _put_held(game.public, out[places], 0, game.hands[left_of(game.public, seat, places)])
