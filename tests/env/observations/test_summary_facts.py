"""Observations against the real hands: nothing stated is false, and nothing plain is missing."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given

from gofish_env import Game, Layout, Rules
from tests.variants import any_rules, every_variant, examples, positions, seeds

MOST_ASKS, MOST_UNSEEN = 8, 16


def counts(wants, width):
    return np.bincount(np.array(list(wants), int), minlength=width)


class Summary:
    """One seat's summary as whole numbers, with its rows put back in the order of the seats."""

    def __init__(self, game, seat):
        rules = game.rules
        self.raw = game.view(seat).observation()
        blocks = Layout(rules).split(self.raw)
        per_want = rules.deck_size // rules.width
        scales = {"hand": per_want, "booked": per_want, "known": per_want, "turn": 1}
        scales |= {"hand_sizes": rules.deck_size, "stock": rules.deck_size}
        scales |= {"books": rules.num_books, "stall": rules.stall_limit}
        scales |= {"asks": MOST_ASKS, "unseen": MOST_UNSEEN}
        scales |= {"known_ranks": rules.suits, "booked_ranks": rules.suits}
        for name, values in blocks.items():
            if values.ndim == 2 or name in ("hand_sizes", "books", "turn"):
                values = values[(np.arange(rules.players) - seat) % rules.players]
            if name != "odds":
                values = values * scales[name]
                assert abs(values - values.round()).max() < 0.01, name
                values = values.round().astype(int)
            setattr(self, name, values)
        if rules.ask == "rank":
            self.known_ranks, self.booked_ranks = self.known, self.booked


def check_truth(summary, reference, seat):
    rules, width = reference.rules, reference.width
    held = np.array([counts(map(reference.want, hand), width) for hand in reference.hands])
    laid = np.array([counts(map(reference.want, cards), width) for cards in reference.laid])
    assert summary.raw.min() >= 0
    assert summary.raw.max() <= 1
    assert (summary.hand == held[seat]).all()
    assert summary.hand_sizes.tolist() == [len(hand) for hand in reference.hands]
    assert summary.books.tolist() == reference.books
    assert (summary.stock, summary.stall) == (len(reference.stock), reference.quiet_asks)
    assert np.flatnonzero(summary.turn).tolist() == ([] if reference.over else [reference.turn])
    assert (summary.booked <= laid.sum(axis=0)).all()
    assert (summary.booked >= (laid.sum(axis=0) if rules.books_face_up else laid[seat])).all()
    assert (summary.booked_ranks <= laid.sum(axis=0).reshape(rules.ranks, -1).sum(axis=1)).all()
    assert (summary.known <= held).all()
    assert (summary.known_ranks <= held.reshape(rules.players, rules.ranks, -1).sum(axis=2)).all()
    assert (held[summary.odds == 0] == 0).all()
    assert (held[summary.odds == 1] > 0).all()
    # The wants whose `unseen` is at most k all lie among the same k cards of a hand.
    for surprises, unseen in zip(held - summary.known, summary.unseen, strict=True):
        order = unseen.argsort()
        assert (surprises[order].cumsum() <= unseen[order])[unseen[order] < MOST_UNSEEN].all()


class Spectator:
    """Keeps each fact that one public event gives, until an event that could undo it."""

    def __init__(self, reference):
        self.reference, self.read = reference, 0
        self.has, self.has_rank, self.asks, self.lacks = Counter(), Counter(), Counter(), set()

    def catch_up(self):
        events = self.reference.seen_by(None)
        for index in range(self.read, len(events)):
            getattr(self, events[index].kind)(events[index], events[index - 1])
        self.read = len(events)

    def gains(self, seat, want, count):
        self.has[seat, want] += count
        self.has_rank[seat, self.reference.rank_of_want(want)] += count
        self.lacks.discard((seat, want))

    def ask(self, event, _):
        rules, rank = self.reference.rules, self.reference.rank_of_want(event.want)
        mine, theirs = (event.seat, event.want), (event.target, event.want)
        self.asks[mine] += 1
        if rules.must_hold:
            self.has_rank[event.seat, rank] = max(1, self.has_rank[event.seat, rank])
        if rules.ask == "card":
            self.lacks.add(mine)
            self.has_rank[event.target, rank] -= min(event.count, self.has_rank[event.target, rank])
        else:
            self.has[mine], self.has_rank[theirs] = self.has_rank[mine], 0
        self.has[theirs] = 0
        self.lacks.add(theirs)
        if event.count:
            self.gains(*mine, event.count)

    def draw(self, event, before):
        if event.shown:
            self.gains(event.seat, event.cards[0], 1)
            return
        would_show = event.kind == "draw" and self.reference.rules.lucky_draw_again
        self.lacks = {
            (seat, want)
            for seat, want in self.lacks
            if seat != event.seat or (would_show and want == before.want)
        }

    deal = refill = draw

    def book(self, event, before):
        rank_of = self.reference.rank_of_want
        seen = event.cards or (before.cards if before.kind in ("ask", "draw") else ())
        for facts, rank in ((self.has, rank_of), (self.has_rank, int)):
            for seat, want in facts:
                if seat == event.seat and (not seen or rank(want) == rank_of(seen[0])):
                    facts[seat, want] = 0


def check_completeness(summary, spectator, seat):
    reference = spectator.reference
    for place, count in spectator.has.items():
        assert summary.known[place] >= count
        assert not count or summary.odds[place] == 1
    for place, count in spectator.has_rank.items():
        assert summary.known_ranks[place] >= count
    for place in spectator.lacks:
        assert summary.known[place] == summary.unseen[place] == summary.odds[place] == 0
    asks = np.zeros_like(summary.asks)
    for place, count in spectator.asks.items():
        asks[place] = min(count, MOST_ASKS)
    assert (summary.asks == asks).all()
    assert not summary.odds[summary.hand_sizes == 0].any()
    assert not summary.unseen[summary.hand_sizes == 0].any()
    all_in_sight = summary.hand + summary.booked == reference.rules.deck_size // reference.width
    assert not np.delete(summary.odds, seat, axis=0)[:, all_in_sight].any()


def check_game(rules, seed):
    spectator = None
    for move, (game, reference) in enumerate(positions(rules, seed)):
        spectator = spectator or Spectator(reference)
        spectator.catch_up()
        seat = move % rules.players
        summary = Summary(game, seat)
        check_truth(summary, reference, seat)
        check_completeness(summary, spectator, seat)


@examples(250)
@given(any_rules(), seeds)
def test_the_summary_is_true_and_complete_under_any_rules(rules, seed):
    check_game(rules, seed)


@every_variant
def test_the_summary_is_true_and_complete_in_each_variant(rules):
    for seed in range(4):
        check_game(rules, seed)


def test_the_odds_at_the_deal_are_hypergeometric():
    game = Game(deck=list(range(0, 52, 2)) + list(range(1, 52, 2)))
    assert game.view(0).hand == (0, 1, 2, 3, 4, 5, 6)
    odds = Summary(game, 0).odds[1]
    assert odds[0] == pytest.approx(1 - (38 * 37 * 36) / (45 * 44 * 43))
    assert odds[12] == pytest.approx(1 - (38 * 37 * 36 * 35) / (45 * 44 * 43 * 42))


def test_the_observers_own_row_shows_only_what_it_has_given_away():
    game = Game(Rules(), deck=list(range(0, 52, 2)) + list(range(1, 52, 2)))
    assert not Summary(game, 0).known[0].any()
    assert len(set(Summary(game, 0).odds[0].tolist())) == 1
    game.step(3)
    assert Summary(game, 0).known[0].tolist() == [2 * (rank == 3) for rank in range(13)]


def expected_rows(reference, seat, length):
    rules, width = reference.rules, reference.width
    seats, per_want = np.eye(rules.players), rules.deck_size // width
    rows = [np.zeros(5 + 2 * rules.players + width + 2)] * length
    for event in reference.seen_by(seat)[-length:]:
        asked = event.kind == "ask"
        kind = [event.kind == kind for kind in ("deal", "ask", "draw", "refill", "book")]
        target = seats[event.target - seat] if asked else 0 * seats[0]
        wants = counts([event.want], width) if asked else counts(event.cards, width) / per_want
        tail = [min(event.count / rules.suits, 1), event.shown]
        rows.append(np.concatenate([kind, seats[event.seat - seat], target, wants, tail]))
    return np.array(rows[-length:], np.float32)


@examples(40)
@given(any_rules(), seeds)
def test_history_is_the_summary_and_the_latest_events(rules, seed):
    length = 1 + seed % 12
    layout = Layout(rules, "history", length)
    for move, (game, reference) in enumerate(positions(rules, seed)):
        view = game.view(move % rules.players)
        seen = view.observation("history", length)
        assert (seen[: layout.blocks["events"].start] == view.observation()).all()
        assert np.allclose(
            layout.split(seen)["events"], expected_rows(reference, view.seat, length)
        )


@examples(40)
@given(any_rules(), seeds)
def test_the_hand_observation_is_the_table_with_no_memory(rules, seed):
    for move, (game, reference) in enumerate(positions(rules, seed)):
        view = game.view(move % rules.players)
        blocks = Layout(rules, "hand").split(view.observation("hand"))
        summary = Layout(rules).split(view.observation())
        piles = reference.laid if rules.books_face_up else [reference.laid[view.seat]]
        booked = counts((reference.want(card) for pile in piles for card in pile), rules.width)
        assert np.allclose(blocks.pop("booked"), booked * rules.width / rules.deck_size)
        assert all((values == summary[name]).all() for name, values in blocks.items())
