"""Beliefs against the engine's replay, and against every deck of small games."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

from benchmarks import odds_error
from gofish_agents.beliefs import hold_probabilities, sample_games
from gofish_env import Game, GoFishError, Rules, read_records
from tests.enumeration import agreeing_decks
from tests.variants import DATA, any_rules, every_variant, examples, positions, seeds

PAIRS = {"book_size": 2, "books_face_up": False}
SMALL = {
    "tiny": Rules.preset("tiny"),
    "three": Rules.preset("small", players=3, hand_size=2, books_face_up=False),
    "pairs": Rules.preset("pairs", ranks=3, hand_size=2, refill=2),
    "secretive": Rules(ranks=5, suits=2, hand_size=2, refill=3, lucky_draw_again=False, **PAIRS),
    "blind_refills": Rules(players=3, ranks=3, hand_size=2, refill=3, must_hold=False, **PAIRS),
    "cards": Rules(players=3, ranks=3, suits=3, book_size=3, hand_size=2, ask="card"),
    "secretive_cards": Rules(ranks=2, hand_size=2, ask="card", refill_when="at_once", **PAIRS),
    "sitting_out": Rules.preset("tiny", players=4, hand_size=2, refill=0, turn_passes_to="asked"),
    "first_out": Rules.preset("small", ends="first_out", must_hold=False),
}


def rng(seed=0):
    return np.random.default_rng(seed)


def views(rules, seed, seat=0):
    return [game.view(seat) for game, _ in positions(rules, seed)]


def check_replays(rules, seed, count):
    seen = views(rules.replace(stall_limit=min(rules.stall_limit, 60)), seed, seed % rules.players)
    for view in (*random.Random(seed).choices(seen, k=count), seen[-1]):
        for sample in sample_games(view, 2, rng(seed)):
            replay = Game(view.rules, deck=sample.deck, dealer=sample.dealer)
            for action in sample.actions:
                replay.step(action)
            assert replay.view(view.seat) == view == sample.view(view.seat)
            assert replay.events == sample.events


@every_variant
def test_every_sample_replays_to_the_same_view_in_each_variant(rules):
    check_replays(rules, 1, 8)


@examples(120)
@given(any_rules(), seeds)
def test_every_sample_replays_to_the_same_view_under_any_rules(rules, seed):
    check_replays(rules, seed, 2)


@pytest.mark.parametrize("rules", SMALL.values(), ids=SMALL)
def test_probabilities_are_within_a_hundredth_of_enumeration(rules):
    errors = []
    for seed in range(20):
        seen, decks = views(rules, seed, seat=seed % 2), None
        for view in seen[2:9:3]:
            decks, hands = agreeing_decks(view, decks)
            exact = (hands > 0).mean(axis=0)
            if ((exact > 0) & (exact < 1)).any():
                errors.append(abs(hold_probabilities(view, rng(seed), 40_000) - exact).max())
        if len(errors) >= 3:
            break
    assert len(errors) >= 3
    assert max(errors) < 0.01


def test_whole_decks_are_equally_likely_with_their_suits_and_their_stock():
    rules = Rules(ranks=3, suits=2, book_size=2, hand_size=1, lucky_draw_again=False)
    view = views(rules, 0)[1]
    counts = Counter(tuple(game.deck) for game in sample_games(view, 5000, rng()))
    assert len(counts) == len(agreeing_decks(view)[0]) * 2**rules.ranks > 20
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_after_the_deal_a_full_deck_gives_hypergeometric_odds():
    view = Game(Rules(players=4), seed=0).view(0)
    unseen = 4 - np.bincount(view.hand, minlength=13)
    chances = hold_probabilities(view, rng(), 20_000)
    assert np.array_equal(chances[0], unseen < 4)
    assert abs(chances[1:] - stats.hypergeom.sf(0, 47, unseen, 5)).max() < 0.015


@every_variant
def test_one_chain_agrees_with_many_fresh_ones_on_large_decks(rules):
    """A chain that was trapped among a few decks would not."""
    seen = views(rules, 3)
    view = seen[len(seen) // 2]
    fresh = np.mean([hold_probabilities(view, rng(seed), 20) for seed in range(80)], axis=0)
    assert abs(hold_probabilities(view, rng(), 3000) - fresh).max() < 0.1


LATE_PAIRS, *SPLIT = read_records(DATA / "tight_positions.jsonl")


@pytest.mark.parametrize("seed", range(4))
def test_late_in_face_down_pairs_every_sample_agrees_with_the_view(seed):
    """Annealing alone takes up to 14 seconds to find one deck for this position."""
    game = LATE_PAIRS.game()
    for sample in sample_games(game.view(0), 5, rng(seed)):
        assert sample.view(0) == game.view(0)


@pytest.mark.parametrize("record", SPLIT, ids=["books", "pairs_of_cards"])
def test_every_seed_gives_the_same_beliefs_where_the_decks_fall_into_separate_groups(record):
    view = record.game().view(record.about["seat"])
    beliefs = [hold_probabilities(view, rng(seed)) for seed in range(4)]
    assert np.ptp(beliefs, axis=0).max() < 0.15


def test_samples_depend_on_the_view_and_the_seed_alone():
    view = views(Rules(players=3), 0)[20]
    twins = sample_games(view, 2, rng())
    assert twins[0].deck != twins[1].deck
    decks = [[game.deck for game in sample_games(twin.view(0), 3, rng(5))] for twin in twins]
    assert decks[0] == decks[1] != [game.deck for game in sample_games(view, 3, rng(6))]


def test_bad_input_is_named():
    game = Game(seed=0)
    with pytest.raises(GoFishError, match="need a view"):
        sample_games(game, 1, rng())
    with pytest.raises(GoFishError, match="rng must be"):
        sample_games(game.view(0), 1, 0)
    with pytest.raises(GoFishError, match="samples must be"):
        hold_probabilities(game.view(0), rng(), 0)


def test_the_report_on_the_cheap_odds_lines_up_seats_and_wants():
    row = odds_error.measure(Rules(players=4), "memory", games=2, samples=1000)
    assert 0 < float(row.split("|")[3]) < 0.05
