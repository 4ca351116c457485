"""The log of events, which lives outside a game's record because it has no useful bound.

A log is a ring whose length is a power of two. One of length 0 keeps nothing, and one that is
grown in time keeps everything.
"""

import numpy as np

from gofish_env.core import cards
from gofish_env.core.state import Records
from gofish_env.jit.decorators import Array, Record, jit_inline

KINDS = ("deal", "ask", "draw", "refill", "book")
DEAL, ASK, DRAW, REFILL, BOOK = range(len(KINDS))

EVENT = np.dtype(
    [
        ("cards", "i8"),  # those dealt, caught, drawn or laid
        ("count", "i1"),  # how many they are, which everyone sees
        ("shown", "i1"),  # whether everyone sees the cards too
        ("kind", "i1"),
        ("seat", "i1"),
        ("target", "i1"),  # for an ask
        ("want", "i1"),  # for an ask, as a spot
    ],
    align=True,
)

MAX_EVENTS_AT_ONCE = 64
"""The most that a deal or an ask can cause: 6 deals, 26 books, and a refill per book and seat."""


WHOLE_GAME = 256
"""The first length of a log that must keep every event, which is enough for most games."""


def new_logs(games: int, at_least: int) -> Records:
    """A log for each game, each holding `at_least` events."""
    return np.zeros((games, at_least and 1 << (at_least - 1).bit_length()), EVENT)


def grown(logs: Records, events: Array, at_least: int) -> Records:
    """Longer rings with the same contents, given how many events each game has had."""
    longer = new_logs(len(logs), at_least)
    if logs.shape[1]:
        latest = events[:, None] - 1 - np.arange(logs.shape[1])
        rows = np.arange(len(logs))[:, None]
        longer[rows, latest % longer.shape[1]] = logs[rows, latest % logs.shape[1]]
    return longer


@jit_inline
def log_event(public: Record, log: Array, kind: int, seat: int, moved: int, shown: bool) -> None:
    if len(log):
        event = log[public.events & (len(log) - 1)]
        event.kind, event.seat, event.target, event.want = kind, seat, 0, 0
        event.cards, event.count, event.shown = moved, cards.size(moved), shown
    public.events += 1


@jit_inline
def log_ask(public: Record, log: Array, seat: int, target: int, want: int, caught: int) -> None:
    place = public.events & (len(log) - 1)
    log_event(public, log, ASK, seat, caught, True)
    if len(log):
        log[place].target, log[place].want = target, want


@jit_inline
def log_mask(public: Record, log: Array) -> int:
    """What turns an event's number into its place, also in a view's log, which is no ring."""
    return len(log) - 1 if public.events > len(log) else -1


@jit_inline
def as_known(public: Record, seen: int) -> int:
    """Cards as views hold them: without their suits, unless asks name suits."""
    return seen if public.by_card else cards.without_suits(seen)


@jit_inline
def cards_seen(public: Record, event: Record, seat: int) -> int:
    """What `seat` knows of an event's cards."""
    return as_known(public, event.cards) if event.shown or event.seat == seat else 0
