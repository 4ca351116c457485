"""Every way that a two-player game can go on, found by playing the engine with stacked decks.

A frame is one history. To find its children, the engine plays an action with the stock in some
order. Its log then tells how many cards were drawn, and the next order tried is the first that
differs within those. Cards that are dealt or drawn together are taken in ascending order only, and
under rank asks their suits are ignored, so each child is found exactly once.
"""

import numpy as np

from gofish_env.core import engine
from gofish_env.core.log import DEAL, DRAW, REFILL, cards_seen
from gofish_env.core.state import GAME, MAX_CARDS
from gofish_env.jit import Array, Record, jit, jit_inline, random_streams

DEALING = -1
"""Dealing is the one action of the root frame."""

KEY = np.dtype([("high", "u8"), ("low", "u8")], align=True)
"""A key is a 128-bit hash of all that a seat has seen."""

FRAME = np.dtype(
    [
        ("game", GAME),
        ("order", "i1", MAX_CARDS),  # the cards in the order of drawing, as last tried
        ("action", "i8"),  # the one being tried
        ("read", "i8"),  # how much of `order` decided the last try; -1 before an action's first
        ("tries", "i8"),  # how many there have been
        ("prob", "f8"),  # of the cards so far
        ("first_key", KEY),
        ("second_key", KEY),
        ("sequences", "i8", 2),  # each seat's latest choice; see `game_tree`
        ("choice", "i8"),  # the sequence of the first legal action
    ],
    align=True,
)


@jit
def start(root: Record) -> None:
    """Make a frame that holds an undealt game into the root."""
    public = root.game.public
    public.dealer = 1
    public.stock_size = public.ranks * public.suits
    for card in range(public.stock_size):
        root.order[card] = 4 * (card // public.suits) + card % public.suits
    root.action = DEALING
    root.read = -1
    root.prob = 1.0


@jit
def next_child(frame: Record, child: Record, log: Array) -> bool:
    """Put the frame's next child in `child`, or return False if none is left."""
    public = frame.game.public
    deck_size = public.ranks * public.suits
    while frame.read < 0 or _next_order(frame) or frame.action != DEALING:
        if frame.read < 0 and frame.action != DEALING:
            if not _find_legal(frame):
                return False
            _sort_from(frame, deck_size - public.stock_size)
        if _try(frame, child, log):
            see(public, log, public.events, child.game.public.events, 0, child.first_key)
            see(public, log, public.events, child.game.public.events, 1, child.second_key)
            return True
    return False


@jit_inline
def _find_legal(frame: Record) -> bool:
    while frame.action < frame.game.public.ranks * frame.game.public.planes:
        if engine.is_legal(frame.game, frame.action):
            return True
        frame.action += 1
    return False


@jit_inline
def _want_at(frame: Record, place: int) -> int:
    return engine.want_of(frame.game.public, frame.order[place])


@jit
def _sort_from(frame: Record, first: int) -> None:
    for last in range(first + 1, frame.game.public.ranks * frame.game.public.suits):
        card = frame.order[last]
        place = last
        while place > first and frame.order[place - 1] > card:
            frame.order[place] = frame.order[place - 1]
            place -= 1
        frame.order[place] = card


@jit
def _next_order(frame: Record) -> bool:
    """Move to the next order that differs in what was read. With none left, to the next action."""
    public = frame.game.public
    deck_size = public.ranks * public.suits
    for place in range(frame.read - 1, deck_size - public.stock_size - 1, -1):
        _sort_from(frame, place + 1)
        for later in range(place + 1, deck_size):
            if _want_at(frame, later) > _want_at(frame, place):
                frame.order[place], frame.order[later] = frame.order[later], frame.order[place]
                return True
    if frame.action != DEALING:
        frame.action = frame.action + 1
        frame.read = -1
    return False


@jit
def _try(frame: Record, child: Record, log: Array) -> bool:
    """Play the frame's action. Return False unless cards that came together were ascending."""
    public = frame.game.public
    game = child.game
    deck_size = public.ranks * public.suits
    dealt = 2 * public.cards_each
    child.game = frame.game
    child.first_key = frame.first_key
    child.second_key = frame.second_key
    child.action = 0
    child.read = -1
    child.tries = 0
    child.prob = frame.prob
    frame.tries += 1
    for place in range(deck_size):
        child.order[place] = frame.order[place]
        # `order` starts with each hand whole, and the dealer gives one card at a time.
        whole = place // 2 + place % 2 * public.cards_each if place < dealt else place
        game.deck[place] = frame.order[whole]
    if frame.action == DEALING:
        engine.deal(game, log, 1)
    else:
        engine.step(game, log, frame.action)
    frame.read = deck_size - public.stock_size
    for number in range(public.events, game.public.events):
        event = log[number % len(log)]
        if event.kind == DEAL or event.kind == DRAW or event.kind == REFILL:
            child.prob *= _read_together(frame, event.count)
            if child.prob == 0:
                return False
    return True


@jit
def _read_together(frame: Record, count: int) -> float:
    """Give the probability of the next `count` cards in any order, or 0 if they cannot ascend."""
    deck_size = frame.game.public.ranks * frame.game.public.suits
    prob = 1.0
    repeats = 0
    for nth in range(count):
        place = frame.read
        frame.read += 1
        want = _want_at(frame, place)
        before = _want_at(frame, place - 1) if nth else -1
        copies = no_lower = 0
        for later in range(place, deck_size):
            copies += _want_at(frame, later) == want
            no_lower += _want_at(frame, later) >= want
        if want < before or no_lower < count - nth:
            return 0.0
        repeats = repeats + 1 if want == before else 1
        prob *= copies / (deck_size - place) * (nth + 1) / repeats
    return prob


@jit
def see(public: Record, log: Array, first: int, stop: int, seat: int, key: Record) -> None:
    """Fold some events into a seat's key, with the fields that `View.key` holds.

    Seats count from the dealer's left, so that a key means the same whoever dealt.
    """
    flip = 1 - public.dealer
    for number in range(first, stop):
        event = log[number % len(log)]
        facts = event.kind | (event.seat ^ flip) << 3 | (seat ^ flip) << 4 | event.shown << 5
        facts |= event.want << 6 | event.count << 12
        seen = cards_seen(public, event, seat)
        key.high = random_streams.start(key.high, facts, seen)
        key.low = random_streams.start(key.low, seen, facts)
