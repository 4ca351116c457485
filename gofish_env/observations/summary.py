"""The `summary` observation: `hand`, and what the public history says of each seat and want."""

import numpy as np

from gofish_env.core import cards, knowledge, odds
from gofish_env.core.state import Own, left_of
from gofish_env.jit import simd
from gofish_env.jit.decorators import Array, Record, jit_inline
from gofish_env.jit.dispatch import jit_late
from gofish_env.jit.simd import Lanes
from gofish_env.observations import hand
from gofish_env.observations.blocks import (
    Block,
    Observation,
    per_rank,
    per_want,
    plain,
    put_by_card,
    put_cards,
    put_tally,
)
from gofish_env.rules import Rules

MOST_ASKS, MOST_UNSEEN = 8, 16
"""The counts at which the `asks` and `unseen` blocks reach 1, and stop."""


def blocks(rules: Rules, history_length: int) -> dict[str, Block]:
    found = hand.blocks(rules, 0) | {"stall": plain(1)}
    found |= dict.fromkeys(("known", "asks", "unseen", "odds"), per_want(rules, rules.players))
    if rules.ask == "card":
        found |= {"known_ranks": per_rank(rules, rules.players), "booked_ranks": per_rank(rules)}
    return found


@jit_inline
def write(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    out[at.stall] = np.float32(public.quiet_asks) / np.float32(public.stall_limit)
    if public.by_card:
        _card_summary(public, me, at, out)
    else:
        _rank_summary(public, me, at, out)


@jit_inline
def _capped(counts: Lanes, most: int) -> Lanes:
    return simd.minimum(counts, most) / most


@jit_inline
def _rank_summary(public: Record, me: Own, at: Record, out: Array) -> None:
    put_tally(public, out, at.booked, public.booked + cards.tally(me.hidden))
    # The observer's own row shows what it has given away, so uses public knowledge alone.
    copies, places = odds.unplaced_ranks(public, odds.spectator())
    at_large = copies
    for row in range(public.players):
        seat, start = left_of(public, me.seat, row), row * public.ranks
        if row == 1:
            copies, places = odds.unplaced_ranks(public, me)
        unseen = simd.where(at_large, knowledge.unseen(public, seat, 0), 0)
        asks = knowledge.asks(public, seat, 0)
        put_tally(public, out, at.known + start, public.known[seat])
        simd.store(out, at.asks + start, _capped(asks, MOST_ASKS), public.ranks)
        simd.store(out, at.unseen + start, _capped(unseen, MOST_UNSEEN), public.ranks)
        simd.store(out, at.odds + start, odds.rank_odds(public, seat, copies, places), public.ranks)


@jit_late
def _card_summary(public: Record, me: Own, at: Record, out: Array) -> None:
    put_cards(public, out, at.booked, public.booked_cards | me.laid)
    put_tally(public, out, at.booked_ranks, public.booked + cards.tally(me.hidden))
    placed = at_large = 0
    places = unclaimed = simd.from_cards(0)
    for row in range(public.players):
        seat, start = left_of(public, me.seat, row), row * public.ranks * public.suits
        if row < 2:
            placed, places, unclaimed = odds.unplaced_cards(public, me if row else odds.spectator())
            at_large = at_large if row else ~placed
        unseen, asks = knowledge.unseen_by_card(public, seat), knowledge.asks_by_card(public, seat)
        probs = odds.card_odds(public, seat, unseen, placed, places, unclaimed)
        unseen = simd.where(simd.from_cards(at_large), unseen, 0)
        put_by_card(public, out, at.known + start, simd.from_cards(public.known_cards[seat]))
        put_tally(public, out, at.known_ranks + row * public.ranks, public.known[seat])
        put_by_card(public, out, at.asks + start, _capped(asks, MOST_ASKS))
        put_by_card(public, out, at.unseen + start, _capped(unseen, MOST_UNSEEN))
        put_by_card(public, out, at.odds + start, probs)


V0 = Observation(blocks, (hand.write_table, write))
