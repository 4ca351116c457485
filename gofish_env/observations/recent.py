"""The `recent` observation: `hand`, and what has happened from the seat's own last ask on.

It holds nothing older, so an agent must do its own remembering. Events are folded by seat and want,
so that none is dropped however many there were.
"""

from gofish_env.core import cards, engine
from gofish_env.core.log import ASK, BOOK, cards_seen, log_mask
from gofish_env.core.state import Own, places_between
from gofish_env.jit import simd
from gofish_env.jit.decorators import Array, Record, jit, jit_inline
from gofish_env.jit.simd import LANES
from gofish_env.observations import hand
from gofish_env.observations.blocks import Block, Observation, clear, per_rank, per_want, plain
from gofish_env.rules import Rules


def blocks(rules: Rules, history_length: int) -> dict[str, Block]:
    by_seat = per_want(rules, rules.players)
    return hand.blocks(rules, 0) | {
        "has": by_seat,
        "lacks": by_seat,
        "asked_for": by_seat,  # the counts start here
        "was_asked": by_seat,
        "gained": by_seat,
        "laid": per_rank(rules, rules.players),
        "drawn": plain(rules.players),
    }


@jit
def write(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    clear(out, at.has, at.size)
    wrap = log_mask(public, log)
    for number in range(public.events - 1, max(public.events - len(log), 0) - 1, -1):
        event = log[number & wrap]
        places = places_between(public, me.seat, event.seat)
        if event.kind == ASK:
            asker = _place(public, me, event.seat, event.want)
            if public.must_hold or public.by_card or event.count:  # else the ask says nothing
                _mark(public, me, event.seat, event.want, at, out)
            out[at.asked_for + asker] += 1
            out[at.gained + asker] += event.count
            out[at.was_asked + _mark(public, me, event.target, event.want, at, out)] += 1
            if event.seat == me.seat:
                break
        elif event.kind == BOOK:
            seen = cards_seen(public, event, me.seat) or _shown_by(log[number - 1 & wrap])
            if seen:
                out[at.laid + places * public.ranks + cards.rank_of(cards.lowest(seen))] += 1
        else:
            _drew(public, me, event, at, out)
    for index in range(at.asked_for, at.size, LANES):
        count = min(LANES, at.size - index)
        counts = simd.load_first(out, index, count)
        simd.store(out, index, counts / (counts + 1), count)


@jit_inline
def _mark(public: Record, me: Own, seat: int, want: int, at: Record, out: Array) -> int:
    """Write the latest word on a want that an event names, and return its place in a block."""
    place = _place(public, me, seat, want)
    out[at.has + place] = public.has[seat] >> want & 1
    out[at.lacks + place] = public.lacks[seat] >> want & 1
    return place


@jit_inline
def _place(public: Record, me: Own, seat: int, want: int) -> int:
    row = places_between(public, me.seat, seat) * public.ranks * public.planes
    return int(row + engine.want_number(public, want))


@jit_inline
def _drew(public: Record, me: Own, event: Record, at: Record, out: Array) -> None:
    """A deal, a draw or a refill."""
    if event.shown:
        _mark(public, me, event.seat, engine.want_of(public, cards.lowest(event.cards)), at, out)
    else:
        out[at.drawn + places_between(public, me.seat, event.seat)] += event.count
    seen = cards_seen(public, event, me.seat)
    while seen:
        want = engine.want_of(public, cards.lowest(seen))
        out[at.gained + _place(public, me, event.seat, want)] += 1
        seen = cards.without_lowest(seen, 1)


@jit_inline
def _shown_by(event: Record) -> int:
    """A face-down book straight after a catch or a shown draw can only be of that rank."""
    return int(event.cards) if event.shown and event.kind != BOOK else 0


V0 = Observation(blocks, (*hand.V0.writers, write), reads_whole_log=True)
