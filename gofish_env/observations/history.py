"""The `history` observation: `summary`, and the latest events one by one."""

import numpy as np

from gofish_env.core import cards
from gofish_env.core.cards import one
from gofish_env.core.log import ASK, KINDS, cards_seen, log_mask
from gofish_env.core.state import Own, places_between
from gofish_env.jit import simd
from gofish_env.jit.decorators import Array, Record, jit, jit_inline
from gofish_env.jit.simd import LANES
from gofish_env.observations import summary
from gofish_env.observations.blocks import (
    Block,
    Observation,
    clear,
    over_suits,
    per_want,
    plain,
    put_held,
    put_set,
)
from gofish_env.rules import Rules

_KINDS = len(KINDS)


def blocks(rules: Rules, history_length: int) -> dict[str, Block]:
    row = np.concatenate([plain(_KINDS + 2 * rules.players), per_want(rules), plain(2)])
    return summary.blocks(rules, 0) | {"events": np.tile(row, (history_length, 1))}


@jit
def write(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    """One row per event, oldest first, ending with the latest. Rows before the deal are 0."""
    rows, wrap = min(at.history_length, public.events), log_mask(public, log)
    length = _KINDS + 2 * public.players + public.ranks * public.planes + 2
    start = at.size - rows * length
    clear(out, at.events, start)
    shape = (public.players, public.ranks, public.suits)
    if public.by_card or _KINDS + 2 * public.players > LANES:
        for number in range(public.events - rows, public.events):
            _write_any_row(public, me.seat, log[number & wrap], out, start)
            start += length
    else:
        for number in range(public.events - rows, public.events):
            _write_short_row(shape, me.seat, log[number & wrap], out, start)
            start += length


@jit_inline
def _write_any_row(public: Record, seat: int, event: Record, out: Array, start: int) -> None:
    actors, width = start + _KINDS, public.ranks * public.planes
    targets, wants = actors + public.players, actors + 2 * public.players
    clear(out, start, wants)
    out[start + event.kind] = out[actors + places_between(public, seat, event.seat)] = 1
    if event.kind == ASK:
        out[targets + places_between(public, seat, event.target)] = 1
        put_set(public, out, wants, 1 << event.want)
    else:
        put_held(public, out, wants, cards_seen(public, event, seat))
    out[wants + width] = min(event.count / public.suits, 1)
    out[wants + width + 1] = event.shown


@jit_inline
def _write_short_row(shape: Array, seat: int, event: Record, out: Array, start: int) -> None:
    """The same row as two tallies, and with no branch, since kinds of event follow no pattern."""
    seats, ranks, suits = shape
    actor, target, is_ask = event.seat - seat, event.target - seat, event.kind == ASK
    head = one(event.kind) | one(_KINDS + actor + seats * (actor < 0))
    head |= is_ask * one(_KINDS + seats + target + seats * (target < 0))
    seen = cards.tally(event.cards * (event.shown | (event.seat == seat)))
    ending = min(event.count, suits) + event.shown * suits * one(1)
    tail = (suits << event.want if is_ask else seen) + ending * one(ranks)
    simd.store(out, start, simd.from_tally(head), _KINDS + 2 * seats)
    simd.store(out, start + _KINDS + 2 * seats, over_suits(suits, tail), ranks + 2)


V0 = Observation(blocks, (*summary.V0.writers, write), history_length=32)
