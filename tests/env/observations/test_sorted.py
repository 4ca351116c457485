"""The `sorted` observation, and its numbers for the actions."""

import random

import numpy as np
import pytest
from hypothesis import given

import gofish_env
from gofish_env import Batch, Game, GoFishError, IllegalActionError, Layout
from gofish_env.observations.sorted_asks import ASK_FEATURES
from tests.variants import any_rules, every_variant, examples, legal_choice, positions, seeds


def rows_of(view):
    """Each feature's column, by name."""
    rows = Layout(view.rules, "sorted").split(view.observation("sorted"))["sorted_asks"]
    return dict(zip(ASK_FEATURES, rows.T, strict=True)), rows.tolist()


def check_rows(rules, seed):
    for move, (game, reference) in enumerate(positions(rules, seed)):
        if game.over or move > 80:
            return
        if move % 4:
            continue
        view, legal = game.view(game.turn), reference.legal_actions()
        order, (columns, rows) = view.action_order("sorted"), rows_of(view)
        assert sorted(order) == list(range(rules.num_actions))
        assert sorted(order[: len(legal)]) == sorted(legal)
        assert view.action_mask("sorted").tolist() == columns["legal"].tolist()
        assert rows == sorted(rows, reverse=True)
        assert not np.any(rows[len(legal) :])
        assert 0 <= view.observation("sorted").min() <= view.observation("sorted").max() <= 1
        odds = Layout(rules).split(view.observation())["odds"][1:].ravel()
        for place, action in enumerate(order[: len(legal)].tolist()):
            target, want = reference.ask_of(action)
            rank = want * rules.ranks // rules.width
            held = sum(card // rules.suits == rank for card in reference.hands[game.turn])
            catches = any(reference.want(card) == want for card in reference.hands[target])
            ones = [columns[name][place] for name in ("holds_one", "holds_two", "holds_three")]
            assert ones == [held == 1, held == 2, held == 3]
            assert columns["odds"][place] == pytest.approx(odds[action], abs=1e-6)
            assert catches >= columns["certain"][place]
            assert catches <= columns["possible"][place]


@every_variant
def test_each_row_describes_the_ask_that_its_action_plays(rules):
    check_rows(rules, 0)


@examples(15)
@given(any_rules(most_ranks=6), seeds)
def test_rows_and_actions_agree_under_any_rules(rules, seed):
    check_rows(rules, seed)


@every_variant
def test_relabelling_the_ranks_changes_nothing(rules):
    rules = rules.replace(hand_size=min(rules.cards_each, 4))
    rng = random.Random(0)
    ranks, per_rank = rng.sample(range(rules.ranks), rules.ranks), rules.width // rules.ranks
    game = next(game for seed in range(999) if not any((game := Game(rules, seed)).books))
    deck = [ranks[card // rules.suits] * rules.suits + card % rules.suits for card in game.deck]
    twin = Game(rules, deck=deck)
    for _ in range(12):
        if not game.over:
            seen, relabelled = (one.view(game.turn).observation("sorted") for one in (game, twin))
            assert seen.tolist() == relabelled.tolist()
            action = rng.choice(game.legal_actions())
            rank = action % rules.width // per_rank
            game.step(action)
            twin.step(action + (ranks[rank] - rank) * per_rank)


@every_variant
def test_the_environments_convert_as_a_view_does_and_keep_the_engines_numbers(rules):
    batch = Batch(rules, 3, 0, observation="sorted", autoreset=False)
    env = gofish_env.env(rules, observation="sorted")
    env.reset(options={"deck": batch.game(0).deck})
    step, played = batch.observe(), []
    while not step.terminated[0] and len(played) < 25:
        actions = legal_choice(step.action_mask, len(played))
        played.append(batch.view(0).action_order("sorted")[actions[0]])
        assert batch.to_engine_actions(actions)[0] == env.to_engine_action(actions[0]) == played[-1]
        assert (batch.from_engine_actions(batch.to_engine_actions(actions)) == actions).all()
        assert env.from_engine_action(played[-1]) == actions[0]
        step = batch.step(actions)
        env.step(actions[0])
    assert batch.game(0).actions == env.game.actions == played


def test_an_illegal_action_is_named_by_the_callers_number():
    env, batch = gofish_env.env(observation="sorted"), Batch(games=2, seed=0, observation="sorted")
    env.reset(seed=0)
    for step in (lambda: env.step(9), lambda: batch.step([0, 9])):
        with pytest.raises(IllegalActionError, match=r"action 9 is illegal.*no card of that rank"):
            step()
    with pytest.raises(IllegalActionError, match="action 13 is out of range"):
        batch.step([0, 13])


def test_a_random_stand_in_is_legal():
    env = gofish_env.env(observation="sorted", on_illegal="random")
    env.reset(seed=0)
    for _ in range(5):
        env.step(12)
    assert len(env.game.actions) == 5


def test_it_has_no_rows_by_want():
    with pytest.raises(GoFishError, match="a row for each ask"):
        _ = Layout("classic", "sorted").by_want
