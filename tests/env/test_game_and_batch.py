"""`Game`, `View` and `Batch` as callers use and misuse them."""

import numpy as np
import pytest

from gofish_env import Batch, Game, GoFishError, IllegalActionError, Layout, Rules
from gofish_env.core import state
from tests.variants import (
    NOT_ACTIONS,
    bad_batches,
    every_variant,
    legal_choice,
    plain,
    positions,
)


def played(batch, steps):
    history = [batch.observe()]
    for number in range(steps):
        history.append(batch.step(legal_choice(history[-1].action_mask, number)))
    return history


def test_a_games_state_is_under_a_kilobyte():
    assert state.GAME.itemsize < 1024


@every_variant
def test_a_game_refuses_exactly_the_illegal_asks_and_stays_as_it_was(rules):
    for move, (game, reference) in enumerate(positions(rules, 2)):
        if move % 5 and not reference.over:
            continue
        events = game.events
        for action in range(rules.num_actions):
            if reference.is_legal(action):
                game.clone().step(action)
                continue
            target, want = reference.ask_of(action)
            reason = "holds no card of that rank"
            if reference.over:
                reason = "the game is over"
            elif not reference.hands[target]:
                reason = f"seat {target} has no cards"
            elif rules.ask == "card" and want in reference.hands[reference.turn]:
                reason = "holds that card itself"
            with pytest.raises(IllegalActionError, match=reason):
                game.step(action)
        assert game.events == events


def test_a_game_refuses_what_is_no_action():
    game = Game(seed=0)
    for action in NOT_ACTIONS:
        with pytest.raises(IllegalActionError, match=r"one integer|from 0 to 12"):
            game.step(action)
    assert game.events == Game(seed=0).events


def test_a_view_is_a_snapshot_and_numbers_asks_from_its_own_seat():
    game = Game(Rules(players=3), seed=0, dealer=1)
    view = game.view(2)
    before = plain([view.observation("history"), view.action_mask(), view.key()])
    game.step(game.legal_actions()[0])
    assert plain([view.observation("history"), view.action_mask(), view.key()]) == before
    assert (view.action(0, 5), view.action(1, 5), view.ask_of(18)) == (5, 18, (1, 5))
    for call in (lambda: view.action(2, 5), lambda: view.ask_of(26), lambda: game.view(3)):
        with pytest.raises(GoFishError):
            call()


def test_a_long_games_events_are_never_truncated():
    rules = Rules(players=3, ask="card", must_hold=False, stall_limit=2000)
    game = Game(rules, seed=0)
    first = game.view(0).events
    while not game.over:
        game.step(game.legal_actions()[0])
    assert len(game.actions) > 2000
    assert game.view(0).events[: len(first)] == first


def test_split_names_the_blocks_of_a_batch_and_refuses_another_size():
    layout = Layout(Rules(players=3))
    assert layout.split(np.zeros((5, layout.size), np.float32))["odds"].shape == (5, 3, 13)
    assert Layout("tiny").shapes["odds"] == (2, 3)
    with pytest.raises(GoFishError, match=f"has {layout.size} numbers"):
        layout.split(np.zeros(layout.size + 1, np.float32))


def test_one_bad_action_leaves_a_whole_batch_unmoved():
    batch, twin = Batch("classic", 8, seed=0, threads=2), Batch("classic", 8, seed=0)
    masks = batch.observe().action_mask
    good = legal_choice(masks, 0)
    for actions in bad_batches(good):
        with pytest.raises(IllegalActionError):
            batch.step(actions)
    with pytest.raises(IllegalActionError, match=r"game 7: action \d+ is illegal"):
        batch.step([*good[:-1], masks[-1].argmin()])
    assert plain(played(batch, 80)) == plain(played(twin, 80))


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.int32, np.uint64, ">i4"])
def test_a_batch_takes_any_array_of_integers(kind):
    batch, twin = Batch("classic", 8, seed=0), Batch("classic", 8, seed=0)
    good = legal_choice(batch.observe().action_mask, 0)
    strided = np.repeat(good.astype(kind), 2)[::2]
    strided.flags.writeable = False
    assert plain(batch.step(strided)) == plain(twin.step(good.tolist()))


def test_a_refused_reset_leaves_a_batch_as_it_was():
    batch, twin = Batch("classic", 2, seed=0), Batch("classic", 2, seed=0)
    deck = Game(seed=0).deck
    for bad in ({"decks": [deck]}, {"decks": [deck, deck[1:]]}, {"dealer": [0]}, {"dealer": 2}):
        with pytest.raises(GoFishError):
            batch.reset(5, **bad)
    assert plain(played(batch, 80)) == plain(played(twin, 80))


def test_an_array_of_decks_is_checked_and_dealt_as_a_list_is():
    batch = Batch("small", 3, 0)
    decks = [Game("small", seed).deck for seed in range(3)]
    listed = plain(batch.reset(decks=decks, dealer=[0, 1, 0]))
    assert plain(batch.reset(decks=np.array(decks), dealer=np.array([0, 1, 0]))) == listed
    assert [batch.game(index).deck for index in range(3)] == decks
    with pytest.raises(GoFishError, match="lacks card 0"):
        batch.reset(decks=np.array(decks) + np.array([[0], [0], [1]]))
    for dealers in ([0, 2, 0], [0, -1, 0]):
        with pytest.raises(GoFishError, match="dealer"):
            batch.reset(dealer=np.array(dealers))


def test_a_dealer_may_be_a_numpy_scalar_or_one_for_each_game():
    batch = Batch(Rules(players=3), 3, seed=0)
    assert batch.reset(dealer=np.array(1)).seat.tolist() == [2, 2, 2]
    assert batch.reset(dealer=np.array([0, 1, 2])).seat.tolist() == [1, 2, 0]


@every_variant
@pytest.mark.parametrize("reward", ["win", "books"])
def test_a_batch_deals_again_in_the_same_step_and_pays_each_game_its_own_result(rules, reward):
    """The first table's games are those of `Game`, then whatever follows, each paid from zero."""
    batch = Batch(rules, 1, seed=3, reward=reward)
    env = Batch(rules, 1, seed=3, reward=reward, autoreset=False)
    step, expected, games, number = batch.observe(), env.observe(), 0, 0
    while games < 3:
        actions, number = legal_choice(step.action_mask, number), number + 1
        step, expected = batch.step(actions), env.step(actions)
        assert plain(step[3:]) == plain(expected[3:])
        if step.terminated[0]:
            expected, games = env.reset(), games + 1
        assert plain(step[:3]) == plain(expected[:3])


def test_a_batch_shares_arrays_between_steps_only_on_request():
    first, second = played(Batch("classic", 4, seed=0), 1)
    assert not any(map(np.shares_memory, first, second))
    first, reused = played(Batch("classic", 4, seed=0, copy=False), 1)
    assert all(map(np.shares_memory, first, reused))
    assert plain(reused) == plain(second)


def test_dealing_finished_games_by_hand_plays_as_autoreset_does():
    auto, manual = (Batch("tiny", 8, 0, autoreset=flag) for flag in (True, False))
    step, games = auto.observe(), 0
    for _ in range(30):
        actions = step.action_mask.argmax(axis=1)
        step, paid = auto.step(actions), manual.step(actions).rewards
        assert all(map(np.array_equal, step, manual.deal_finished()._replace(rewards=paid)))
        assert manual.game(3).events == auto.game(3).events
        games += step.terminated.sum()
    assert games > 16
