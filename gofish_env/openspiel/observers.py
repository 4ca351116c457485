"""A seat's observation and its information state, as OpenSpiel's strings and tensors.

Users' tables are keyed by these strings and their networks read these tensors, so both are fixed.
"""

import functools
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_env.core import cards, engine
from gofish_env.core.log import ASK, BOOK, DEAL
from gofish_env.core.names import want_symbol
from gofish_env.events import Event
from gofish_env.jit.decorators import Array, Record, jit
from gofish_env.layouts import Layout
from gofish_env.rules import Rules

_SUMMARY = "summary-v0"
_USUAL_TENSOR_ASKS = 256
_VERBS = {"deal": "dealt", "draw": "draws", "refill": "refills", "book": "lays"}


def most_asks(rules: Rules) -> int:
    """Return a number of asks that no game under these rules exceeds."""
    stock = rules.deck_size - rules.players * rules.cards_each
    until_stalled = rules.stall_limit * (stock + rules.num_books + 1)
    if rules.players > 2 or rules.ask == "card" or not rules.must_hold:
        return until_stalled
    # A catch joins two groups of one rank. A miss draws a card, because once the stock is empty
    # the only opponent holds the rest of every rank.
    return min(until_stalled, rules.ranks * (rules.suits - 1) + stock)


def default_tensor_asks(rules: Rules) -> int:
    """Return how many asks the information-state tensor holds unless it is told."""
    return min(most_asks(rules), _USUAL_TENSOR_ASKS)


def describe(rules: Rules, event: Event) -> str:
    """Return an event as `0 asks 1 for Q gets 2`, `1 draws ?` or `0 lays Q Q Q Q`."""
    if event.want is not None:
        want = want_symbol(rules, event.want)
        return f"{event.seat} asks {event.target} for {want} gets {event.count}"
    seen = [want_symbol(rules, want) for want in event.cards] or ["?"] * event.count
    return " ".join([str(event.seat), _VERBS[event.kind], *seen])


class Observation:
    """This observes what a seat sees now, or at a chance node what it saw before the last ask."""

    def __init__(self, rules: Rules) -> None:
        layout = Layout(rules, _SUMMARY)
        self.tensor = np.zeros(layout.size, np.float32)
        self.dict = layout.split(self.tensor)

    def set_from(self, state: Any, player: int) -> None:
        view = state._last_view(player)
        self.tensor[:] = 0 if view is None else view.observation(_SUMMARY)

    def string_from(self, state: Any, player: int) -> str:
        if (view := state._last_view(player)) is None:
            return f"seat {player}"
        facts = {
            "seat": [player],
            "hand": [want_symbol(view.rules, want) for want in view.hand],
            "sizes": view.hand_sizes,
            "books": view.books,
            "stock": [view.stock_size],
            "turn": ["over" if view.over else view.turn],
        }
        return "; ".join(" ".join(map(str, [name, *values])) for name, values in facts.items())


class InformationState:
    """This observes all that a seat has seen.

    The tensor has a row for each ask, each card of the stock and each book, which takes less
    room than a row for each event. The rules and the books' times give their order.
    """

    def __init__(self, rules: Rules, tensor_asks: int) -> None:
        seats, wants = rules.players, rules.width
        shapes = {
            "summary": (Layout(rules, _SUMMARY).size,),
            "seat": (seats,),
            "dealt": (wants,),
            "stock": (rules.deck_size - seats * rules.cards_each, wants),
            "books": (rules.num_books, seats + wants + 1),
            "asks": (tensor_asks, 2 * seats + wants + 1),
        }
        ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
        self.tensor = np.zeros(ends[-1], np.float32)
        self.dict: dict[str, NDArray[np.float32]] = {
            name: block.reshape(shape)
            for (name, shape), block in zip(
                shapes.items(), np.split(self.tensor, ends[:-1]), strict=True
            )
        }
        self._describe = functools.lru_cache(maxsize=4096)(functools.partial(describe, rules))

    def set_from(self, state: Any, player: int) -> None:
        summary, seat, *history = self.dict.values()
        self.tensor.fill(0)
        seat[player] = 1
        position = state._position()
        last = state._last_view(player)
        if last is not None:
            summary[:] = last.observation(_SUMMARY)
        if not position.events:  # OpenSpiel observes a new game for each tensor's shape
            return
        view = position.view(player) if state.is_chance_node() else last
        if _write_history(view._sight, view._log[: position.events], *history):
            warnings.warn(
                f"a game has outlasted the {len(history[-1])} asks that its information-state "
                "tensor holds, so the tensor forgets the oldest: raise the parameter tensor_asks "
                "for perfect recall",
                stacklevel=2,
            )

    def string_from(self, state: Any, player: int) -> str:
        position = state._position()
        seen = position.view(player).events[: position.events]
        return "; ".join([f"seat {player}", *map(self._describe, seen)])


@jit
def _write_history(
    sights: Array, seen: Array, dealt: Array, stock: Array, books: Array, asks: Array
) -> int:
    """Fill the blocks, and return how many of the oldest asks found no room."""
    public, seats = sights[0].public, sights[0].public.players
    forgotten = -len(asks)
    for number in range(len(seen)):
        forgotten += seen[number].kind == ASK
    forgotten = max(forgotten, 0)
    drawn = laid = asked = 0
    for number in range(len(seen)):
        event = seen[number]
        if event.kind == DEAL:
            _add_cards(public, event.cards, dealt)
        elif event.kind == BOOK:
            row = books[laid]
            row[event.seat] = 1
            _add_cards(public, event.cards, row[seats:])
            row[len(row) - 1] = number / (len(asks) + len(stock) + len(books) + seats)
            laid += 1
        elif event.kind == ASK:
            if asked >= forgotten:
                row = asks[asked - forgotten]
                row[event.seat] = row[seats + event.target] = 1
                row[2 * seats + engine.want_number(public, event.want)] = 1
                row[len(row) - 1] = event.count
            asked += 1
        else:
            for nth in range(cards.size(event.cards)):
                _add_cards(public, 1 << cards.nth(event.cards, nth), stock[drawn + nth])
            drawn += event.count
    return forgotten


@jit
def _add_cards(public: Record, members: int, counts: Array) -> None:
    while members:
        counts[engine.want_number(public, engine.want_of(public, cards.lowest(members)))] += 1
        members = cards.without_lowest(members, 1)
