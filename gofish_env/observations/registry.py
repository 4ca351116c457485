"""The observations that exist, and writing one with its mask from one seat's knowledge alone."""

import numpy as np

from gofish_env.core import engine
from gofish_env.core.state import Own, holds_cards, left_of, own
from gofish_env.io.versions import Registry
from gofish_env.jit.decorators import Array, Record, jit, jit_inline
from gofish_env.jit.dispatch import all_of, one_of
from gofish_env.observations import hand, history, recent, sorted_asks, summary
from gofish_env.observations.blocks import put_held, put_set
from gofish_env.rules import Rules

OBSERVATIONS = Registry(
    "observation",
    {
        "hand-v0": hand.V0,
        "summary-v0": summary.V0,
        "history-v0": history.V0,
        "recent-v0": recent.V0,
        "sorted-v0": sorted_asks.V0,
    },
)

BLOCKS = [
    *dict.fromkeys(
        name
        for one in OBSERVATIONS.values()
        for rules in (Rules(ask="rank"), Rules(ask="card"))
        for name in one.blocks(rules, 1)
    )
]
ABSENT = -1
_FIELDS = (*BLOCKS, "size", "history_length", "observation", "renumbers")
OFFSETS = np.dtype([(name, "i4") for name in _FIELDS], align=True)
"""This is a layout for compiled code: each block's first index or `ABSENT`, and which to write."""


@jit
def _write_engine_order(public: Record, me: Own, order: Array) -> None:
    for action in range(engine.num_actions(public)):
        order[action] = action


_write = one_of("observations", [all_of(one.writers) for one in OBSERVATIONS.values()])
_write_order = one_of(
    "orders", [all_of([one.write_order or _write_engine_order]) for one in OBSERVATIONS.values()]
)


@jit_inline
def observe(public: Record, me: Own, log: Array, at: Record, out: Array) -> None:
    """Fill `out` with the layout whose offsets are `at`."""
    _write(at.observation, public, me, log, at, out)


@jit_inline
def observe_seat(game: Record, log: Array, seat: int, at: Record, out: Array, mask: Array) -> None:
    """Write a seat's observation, and its mask in that observation's numbers."""
    observe(game.public, own(game, seat), log, at, out)
    write_layout_mask(game.public, own(game, seat), at, mask)


@jit_inline
def write_order(public: Record, me: Own, at: Record, order: Array) -> None:
    """Write the engine's number for each of the layout's actions. All conversions use this."""
    _write_order(at.observation, public, me, order)


@jit_inline
def engine_action(public: Record, me: Own, at: Record, action: int, scratch: Array) -> int:
    """Return the engine's number for a layout's action. `scratch` has an int64 for each action."""
    if not at.renumbers:
        return action
    write_order(public, me, at, scratch)
    return int(scratch[action])


@jit_inline
def write_layout_mask(public: Record, me: Own, at: Record, mask: Array) -> None:
    """Write the mask in the layout's numbers."""
    write_mask(public, me, mask)
    if at.renumbers:
        _put_legal_first(public, mask)


@jit
def _put_legal_first(public: Record, mask: Array) -> None:
    legal = 0
    for action in range(engine.num_actions(public)):
        legal += mask[action]
    for action in range(engine.num_actions(public)):
        mask[action] = action < legal


@jit_inline
def write_mask(public: Record, me: Own, mask: Array) -> None:
    """Write 1 for each of the engine's legal actions. All are 0 unless the seat has the turn."""
    acting = public.turn == me.seat and not public.over
    wants = engine.legal_wants(public, me.hand) if acting else 0
    for places in range(1, public.players):
        allowed = wants if holds_cards(public, left_of(public, me.seat, places)) else 0
        put_set(public, mask, (places - 1) * public.ranks * public.planes, allowed)


@jit
def write_hands(game: Record, seat: int, out: Array) -> None:
    """Omniscient: write every hand as the `hand` block shows one, from `seat` clockwise."""
    for places in range(game.public.players):
        put_held(game.public, out[places], 0, game.hands[left_of(game.public, seat, places)])
