"""The shared network's inputs: one row of numbers for each legal ask, read from an observation.

A row says nothing of which rank it is, and has the same length at any table, so one small network
can score them all. This is the compiled copy of `gofish_train.networks.features`, and both training
and play use it. Stored policies depend on every number here, so a change needs a new version.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_env import Layout
from gofish_env.core import cards, engine
from gofish_env.core.state import new_games
from gofish_env.jit import LANES, Array, Lanes, Record, jit, jit_inline, simd
from gofish_env.layouts import offsets_of
from gofish_env.observations import ABSENT, MOST_UNSEEN

FEATURES = 3 * LANES
ODDS, SURE, HOPELESS = 8, 9, 10
"""These are where a row has the odds of a catch, whether they are 1, and whether they are 0."""
NO_STOCK = 2 * LANES + 1
"""This is where a row says whether the stock is empty."""


class AskRows(NamedTuple):
    """The legal asks of a batch of observations."""

    rows: NDArray[np.float32]
    owners: NDArray[np.int64]
    """The index of each ask's observation."""
    actions: NDArray[np.int64]
    row_of: NDArray[np.int64]
    """The index of each ask's row."""


class AskFeatures:
    """This turns a batch of observations into the rows of their legal asks."""

    def __init__(self, layout: Layout) -> None:
        self._rules = new_games(layout.rules, 1)
        self._offsets = offsets_of(layout)
        self._size = layout.size
        self._actions = layout.rules.num_actions

    def __call__(self, observations: NDArray[np.float32], merged: bool = False) -> AskRows:
        """Find the legal asks. With `merged`, an observation's equal asks share one row."""
        batch = np.ascontiguousarray(observations, np.float32).reshape(
            len(observations), self._size
        )
        most = (len(batch) + 1) * self._actions  # `merge_equal_rows` needs some room at the end
        rows = np.empty((most, FEATURES), np.float32)
        asks = np.empty((3, most), np.int64)
        used, found = _write_batch(self._rules, self._offsets, batch, merged, rows.ravel(), *asks)
        return AskRows(rows[:used], *asks[:, :found])


@jit
def _write_batch(
    rules: Array,
    offsets: Array,
    batch: Array,
    merged: bool,
    rows: Array,
    owners: Array,
    actions: Array,
    row_of: Array,
) -> tuple[int, int]:
    used = found = 0
    for index in range(len(batch)):
        work = rows[used * FEATURES :]
        asks = write_rows(rules[0].public, offsets[0], batch[index], work, actions[found:])
        numbers_at = asks * FEATURES
        distinct = merge_equal_rows(work, asks, numbers_at) if merged else asks
        for ask in range(asks):
            owners[found + ask] = index
            row_of[found + ask] = used + (int(work[numbers_at + ask]) if merged else ask)
        used += distinct
        found += asks
    return used, found


@jit_inline
def merge_equal_rows(work: Array, count: int, row_of: int) -> int:
    """Keep each distinct row of features once, and note at `row_of` which row each ask has.

    Over a third of the asks look just like another. Rows all end alike, so that part stays.
    """
    rows = 0
    for ask in range(count):
        low, high = simd.load(work, ask * FEATURES), simd.load(work, ask * FEATURES + LANES)
        simd.store(work, rows * FEATURES, low, LANES)
        simd.store(work, rows * FEATURES + LANES, high, LANES)
        equal = rows
        for row in range(rows):
            differs = simd.differ(low, simd.load(work, row * FEATURES))
            differs |= simd.differ(high, simd.load(work, row * FEATURES + LANES))
            equal = equal if differs else row
        work[row_of + ask] = equal
        rows += equal == rows
    return rows


@jit_inline
def _fact(seen: Array, block: int, index: int) -> float:
    """Read one number of a block. The `hand` observation has no memory, so reads as 0 there."""
    return 0.0 if block == ABSENT else np.float64(seen[block + index])


@jit_inline
def _whole(seen: Array, block: int, index: int, scale: int) -> int:
    return int(_fact(seen, block, index) * scale + 0.5)


@jit_inline
def _flag(condition: bool) -> float:
    return 1.0 if condition else 0.0


@jit_inline
def _soft(count: float) -> float:
    """Squeeze a count into [0, 1), with most of the room given to the first few."""
    return count / (count + 2)


@jit_inline
def _tally(rules: Record, seen: Array, block: int, row: int) -> int:
    if block == ABSENT:
        return 0
    fractions = simd.load_first(seen, block + row * rules.ranks, rules.ranks)
    return int(simd.to_tally(fractions * rules.suits + 0.5))


@jit_inline
def _hand(rules: Record, at: Record, seen: Array) -> int:
    if not rules.by_card:
        return cards.in_lowest_suits(_tally(rules, seen, at.hand, 0))
    hand = 0
    for rank in range(rules.ranks):
        for suit in range(rules.suits):
            hand |= (seen[at.hand + rank * rules.suits + suit] > 0) << 4 * rank + suit
    return hand


@jit
def write_rows(rules: Record, at: Record, seen: Array, rows: Array, actions: Array) -> int:
    """Write a row and an action for each legal ask, and return how many there are.

    `rules` is a public record, of which only the settings are read.
    """
    deck = rules.ranks * rules.suits
    width = rules.ranks * rules.planes
    known_at = at.known_ranks if rules.by_card else at.known
    hand = _hand(rules, at, seen)
    booked = _tally(rules, seen, at.booked_ranks if rules.by_card else at.booked, 0)
    mine = _tally(rules, seen, known_at, 0)  # what the others know that I hold
    theirs = 0  # what I know that the others hold
    unknown_cards = _whole(seen, at.stock, 0, deck)
    for places in range(1, rules.players):
        theirs += _tally(rules, seen, known_at, places)
        unknown_cards += _whole(seen, at.hand_sizes, places, deck)
    unknown_cards -= cards.total(theirs)
    table = _table(rules, at, seen, hand, mine, theirs)
    found = 0
    for places in range(1, rules.players):
        size = _whole(seen, at.hand_sizes, places, deck)
        known = _tally(rules, seen, known_at, places)
        wants = engine.legal_wants(rules, hand) if size else 0
        while wants:
            spot = cards.lowest(wants)
            wants = cards.without_lowest(wants, 1)
            rank = cards.rank_of(spot)
            want = engine.want_number(rules, spot)
            held = cards.count(cards.tally(hand), rank)
            told = cards.count(mine, rank)
            sure = cards.count(known, rank)
            all_sure = cards.count(theirs, rank)
            at_large = rules.suits - held - all_sure - cards.count(booked, rank)
            ask = places * width + want
            catch = _fact(seen, at.odds, ask)
            unseen = _whole(seen, at.unseen, ask, MOST_UNSEEN)
            other_odds = best_other_odds = other_asks = 0.0
            for other in range(1, rules.players):
                chance = _fact(seen, at.odds, other * width + want) * (other != places)
                other_odds += chance
                best_other_odds = max(best_other_odds, chance)
                other_asks += _fact(seen, at.asks, other * width + want) * (other != places)
            row = (
                # My cards of the rank, and what I have given away.
                _flag(held == 1),
                _flag(held == 2),
                _flag(held == 3),
                _flag(told > 0),
                (held - told) / 2,
                2 * _fact(seen, at.asks, want),
                _soft(_fact(seen, at.unseen, want) * MOST_UNSEEN),
                _fact(seen, at.odds, want),
                # The target's.
                catch,
                _flag(catch >= 1),
                _flag(catch <= 0),
                sure / 2,
                2 * _fact(seen, at.asks, ask),
                _soft(unseen),
                _flag(unseen == 1),
                _flag(held + max(sure, 1) >= rules.book_size),
                # Everyone else's.
                _flag(held + all_sure >= rules.book_size),
                (all_sure - sure) / 2,
                other_odds,
                best_other_odds,
                _fact(seen, at.odds, width + want),
                2 * other_asks,
                at_large / 3,
                _flag(at_large == 0),
                cards.count(booked, rank) / rules.suits,
                min(4 * at_large / max(unknown_cards, 1), 2.0),
                # The target itself.
                size / 10,
                1 / size,
                (size - cards.total(known)) / 8,
                3 * (_fact(seen, at.books, places) - _fact(seen, at.books, 0)),
                1 / places,
                _flag(places == rules.players - 1),
            )
            simd.store(rows, found * FEATURES, simd.from_tuple(row[:16]), LANES)
            simd.store(rows, found * FEATURES + LANES, simd.from_tuple(row[16:]), LANES)
            simd.store(rows, found * FEATURES + 2 * LANES, table, LANES)
            actions[found] = ask - width
            found += 1
    return found


@jit_inline
def _table(rules: Record, at: Record, seen: Array, hand: int, mine: int, theirs: int) -> Lanes:
    """Return the numbers that end every row: the stock, my hand, the score, and ranks I lack."""
    stock = _whole(seen, at.stock, 0, rules.ranks * rules.suits)
    books = _fact(seen, at.books, 0)
    best = others = 0.0
    for places in range(1, rules.players):
        best = max(best, _fact(seen, at.books, places))
        others += _fact(seen, at.books, places)
    left = 1 - books - others
    foreign = theirs & ~cards.in_all_suits(cards.ranks_held(hand), 4)
    row = (
        _fact(seen, at.stock, 0),
        _flag(stock == 0),
        _soft(stock / 2),
        cards.size(hand) / 10,
        cards.size(cards.ranks_held(hand)) / 6,
        cards.total(mine) / 8,
        (cards.size(hand) - cards.total(mine)) / 8,
        3 * (books - best),
        3 * (books - others / (rules.players - 1)),
        left,
        max(-1.5, min(1.5, (books - best) / max(left, 0.01))),
        cards.size(cards.at_least(foreign, 1)) / 4,
        cards.size(cards.at_least(foreign, 2)) / 4,
        cards.size(cards.at_least(foreign, 3)) / 2,
        1 / (rules.players - 1),
        _fact(seen, at.stall, 0),
    )
    return simd.from_tuple(row)
