"""The `history` observation: `summary`, and the latest events one by one."""

import numpy as np

from gofish_env._jit import simd
from gofish_env._jit.decorators import Array, Record, jit
from gofish_env._jit.simd import LANES
from gofish_env.core import engine
from gofish_env.core.log import ASK, KINDS, cards_seen
from gofish_env.core.state import Own, places_between
from gofish_env.observing import summary
from gofish_env.observing.blocks import (
    Block,
    Observation,
    per_want,
    plain,
    put_held,
)
from gofish_env.rules import Rules

_KINDS = len(KINDS)


def blocks(rules: Rules, history_length: int) -> dict[str, Block]:
    row = np.concatenate([plain(_KINDS + 2 * rules.players), per_want(rules), plain(2)])
    return summary.blocks(rules, 0) | {"events": np.tile(row, (history_length, 1))}


@jit
def write(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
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
        out[actors + places_between(public, me.seat, event.seat)] = 1
        if event.kind == ASK:
            out[targets + places_between(public, me.seat, event.target)] = 1
            out[wants + engine.want_number(public, event.want)] = 1
        else:
            put_held(public, out, wants, cards_seen(public, event, me.seat))
        out[wants + width] = min(event.count / public.suits, 1)
        out[wants + width + 1] = event.shown


V0 = Observation(blocks, (*summary.V0.writers, write), history_length=32)
