"""The engine against worked games, OpenSpiel, and a plain reading of the rules."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

from benchmarks import lockstep
from gofish_env import Batch, Game, Rules
from tests.variants import (
    any_rules,
    every_variant,
    examples,
    legal_choice,
    positions,
    sample_lines,
    seeds,
)


def test_every_worked_game_is_reproduced():
    lines = sample_lines("games.jsonl")
    assert len(lines) == 106
    for worked in lines:
        game = Game(Rules(**worked["rules"]), deck=worked["deck"], dealer=worked["dealer"])
        moves = zip(worked["actions"], worked["turns"], worked["legal"], strict=True)
        for action, turn, legal in moves:
            assert (game.over, game.turn, len(game.legal_actions())) == (False, turn, legal)
            game.step(action)
        assert (game.over, game.books, game.actions) == (True, worked["books"], worked["actions"])


def test_classic_matches_openspiel_with_two_to_six_players(capsys):
    lockstep.main(["--games", "3000"])
    verdict, tables = capsys.readouterr().out.splitlines()
    assert verdict.startswith("No difference in 3,000 games")
    assert tables == ", ".join(f"600 with {players} players" for players in range(2, 7))


@pytest.mark.parametrize(
    "change",
    [
        {"lucky_draw_again": False},
        {"must_hold": False},
        {"refill": 2},
        {"refill_when": "at_once"},
        {"turn_passes_to": "asked"},
        {"ends": "first_out"},
    ],
    ids=str,
)
def test_the_lock_step_notices_a_changed_rule(change):
    with pytest.raises(lockstep.DifferenceError, match="seed 2"):
        lockstep.play_block(2, **change)


def check_against_reference(rules, seed):
    seats = range(rules.players)
    for game, reference in positions(rules, seed):
        hands, laid = [game.hand(seat) for seat in seats], [game.laid(seat) for seat in seats]
        assert hands == [sorted(hand) for hand in reference.hands]
        assert laid == [sorted(cards) for cards in reference.laid]
        assert (game.over, game.books) == (reference.over, reference.books)
        assert game.over or game.turn == reference.turn
        assert game.legal_actions() == reference.legal_actions()
        assert game.returns() == pytest.approx(reference.returns())
        stock = game.deck[rules.deck_size - game.stock_size :]
        assert stock == reference.stock
        piles = [*hands, *laid, stock]
        assert sorted(card for pile in piles for card in pile) == list(range(rules.deck_size))
    assert sum(game.returns()) == pytest.approx(0)
    assert game.win_shares() == pytest.approx(reference.win_shares())
    assert game.stalled == (reference.quiet_asks >= rules.stall_limit)
    assert list(game.events) == reference.events
    assert all(game.view(seat).events == reference.seen_by(seat) for seat in seats)


@examples(300)
@given(any_rules(), seeds)
def test_any_rules_play_as_written_conserve_cards_and_sum_to_zero(rules, seed):
    check_against_reference(rules, seed)


@every_variant
def test_each_variant_plays_as_written(rules):
    for seed in range(4):
        check_against_reference(rules, seed)


@examples(60)
@given(any_rules(), seeds)
def test_every_game_ends_even_if_everyone_always_makes_the_same_ask(rules, seed):
    rules = rules.replace(stall_limit=min(rules.stall_limit, 50))
    game = Game(rules, seed)
    # Each ask draws a card, lays a book or counts towards the stall limit.
    for _ in range((rules.deck_size + rules.num_books + 1) * rules.stall_limit):
        if game.over:
            break
        game.step(game.legal_actions()[0])
    assert game.over
    assert not game.legal_actions()


@pytest.mark.parametrize("limit", [1, 7, 10_000])
def test_a_stall_ends_the_game_after_exactly_the_limit(limit):
    rules = Rules(ranks=3, hand_size=6, must_hold=False, stall_limit=limit)
    game = Game(rules, deck=[0, 4, 1, 5, 2, 6, 3, 8, 7, 9, 10, 11])
    assert game.books == [1, 0]
    for _ in range(limit):
        assert not game.over
        game.step(0)
    assert (game.over, game.stalled, game.returns()) == (True, True, [1, -1])
    assert game.actions == [0] * limit


def test_a_game_can_end_before_any_ask():
    game = Game(Rules(ranks=2, hand_size=4), deck=[0, 4, 1, 5, 2, 6, 3, 7])
    assert (game.over, game.books, game.returns()) == (True, [1, 1], [0, 0])
    assert game.win_shares() == [0.5, 0.5]


def test_every_order_of_a_deck_is_equally_likely():
    rules = Rules(ranks=2, suits=2, book_size=2, hand_size=1)
    orders = Counter(tuple(Game(rules, seed).deck) for seed in range(2400))
    assert len(orders) == 24
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


def test_a_batch_deals_every_card_to_every_seat_equally_often():
    batch = Batch(Rules(ask="card", players=4), 4096, seed=0, observation="hand")
    batch.reset()
    dealt = batch.hidden_hands().sum(axis=0)
    assert stats.chisquare(dealt.ravel().astype(float)).pvalue > 0.001


def test_a_batch_holding_finished_games_still_steps():
    batch = Batch("classic", 32, seed=0, autoreset=False, reward="books")
    step, ends = batch.observe(), []
    while not step.terminated.all():
        over = step.terminated
        step = batch.step(np.where(over, -99, legal_choice(step.action_mask, len(ends))))
        assert step.terminated[over].all()
        assert not step.rewards[over].any()
        assert (step.action_mask.any(axis=1) == ~step.terminated).all()
        ends.append(step.terminated.sum())
    assert len(set(ends)) > 3
