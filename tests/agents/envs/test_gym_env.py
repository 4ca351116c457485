"""The Gymnasium environment: conformance, seats, forfeits and bad input."""

import itertools
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env

from gofish_agents.envs.learner_games import IllegalActionWarning
from gofish_env import Game, GoFishError, IllegalActionError, Rules
from tests.variants import NOT_ACTIONS, OBSERVATIONS, every_variant, legal_choice, plain

pytestmark = pytest.mark.filterwarnings("ignore:an illegal action forfeited")


def make(**keywords):
    return gymnasium.make("gofish_env:GoFish-v0", **keywords)


def played_out(env, most=None):
    steps = []
    for number in itertools.islice(itertools.count(), most):
        steps.append(env.step(legal_choice(env.action_masks(), number)))
        if steps[-1][2]:
            break
    return steps


@every_variant
def test_both_check_envs_pass(rules):
    observation = OBSERVATIONS[rules.players % len(OBSERVATIONS)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", IllegalActionWarning)
        check_env(make(rules=rules, observation=observation), skip_render_check=True)
        check_sb3_env(make(rules=rules, observation=observation))


def test_make_adds_no_wrapper_so_the_masks_are_in_reach():
    env = make(players=4)
    seen, info = env.reset(seed=0)
    assert env.unwrapped is env
    assert (seen.dtype, seen.ndim, info["action_mask"].dtype) == (np.float32, 1, np.int8)
    assert env.action_masks().nonzero()[0].tolist() == env.game.legal_actions()
    assert env.action_space.sample(info["action_mask"]) in env.game.legal_actions()
    assert info.keys() == {"action_mask", "seat", "illegal_action"}


def test_the_learners_seat_is_random_unless_it_is_given():
    for env, expected in ((make(players=3), {0, 1, 2}), (make(players=3, seat=2), {2})):
        seats = Counter(env.reset(seed=None if game else 0)[1]["seat"] for game in range(300))
        assert seats.keys() == expected
        assert min(seats.values()) > 70
        assert env.reset()[1]["seat"] == env.game.turn


def test_successive_steps_share_no_arrays_and_a_caller_may_spoil_its_own():
    env, twin = make(hidden_hands=True), make(hidden_hands=True)
    seen, info = env.reset(seed=0)
    twin.reset(seed=0)
    seen[:], info["action_mask"][:], env.action_masks()[:] = 0, 0, 0
    steps = played_out(env, 3)
    assert plain(steps) == plain(played_out(twin, 3))
    arrays = [step[0] for step in steps]
    arrays += [step[4][key] for step in steps for key in ("action_mask", "hidden_hands")]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


def test_an_illegal_action_forfeits_by_default_with_one_warning():
    env = make()
    with pytest.warns(IllegalActionWarning, match="MaskablePPO") as caught:  # noqa: PT031
        for seed in range(3):
            _, info = env.reset(seed=seed)
            _, reward, terminated, truncated, info = env.step(info["action_mask"].argmin())
            assert (reward, terminated, truncated) == (-1, True, False)
            assert (info["illegal_action"], info["win_share"]) == (True, 0)
            assert not info["action_mask"].any()
    assert len(caught) == 1


@pytest.mark.parametrize("reward", ["win", "books", {"win": 0.5, "books": 0.15}], ids=str)
@pytest.mark.parametrize("rules", [Rules(), Rules.preset("pairs", players=3)], ids=str)
def test_a_forfeit_never_pays_better_than_playing_on(rules, reward):
    env = make(rules=rules, reward=reward, opponents="cheater")
    weights = {reward: 1} if isinstance(reward, str) else reward
    for seed in range(10):
        env.reset(seed=seed)
        rewards = [step[1] for step in played_out(env)]
        for move in (0, len(rewards) // 2, len(rewards) - 1):
            seat = env.reset(seed=seed)[1]["seat"]
            played_out(env, move)
            mine = env.game.books[seat]
            forfeit = env.step(env.action_masks().argmin())[1]
            assert forfeit <= sum(rewards[move:]) + 1e-9
            worst = weights.get("books", 0) * (
                mine - (rules.num_books - mine) / (rules.players - 1)
            )
            assert sum(rewards[:move]) + forfeit == pytest.approx(worst - weights.get("win", 0))


def test_a_random_stand_in_plays_on_and_says_so():
    env = make(on_illegal="random", seat=0)
    _, info = env.reset(seed=0)
    _, reward, terminated, _, after = env.step(info["action_mask"].argmin())
    assert (reward, terminated, after["illegal_action"]) == (0, False, True)
    assert info["action_mask"][env.game.actions[0]]
    assert not played_out(env, 1)[0][4]["illegal_action"]


@pytest.mark.parametrize("on_illegal", ["raise", "forfeit", "random"])
def test_a_refused_action_or_reset_changes_nothing(on_illegal):
    env, twin = make(on_illegal=on_illegal, seat=1), make(on_illegal=on_illegal, seat=1)
    _, info = env.reset(seed=0)
    twin.reset(seed=0)
    for action in NOT_ACTIONS + [info["action_mask"].argmin()] * (on_illegal == "raise"):
        with pytest.raises(IllegalActionError):
            env.step(action)
    for bad in ({"deck": list(range(51))}, {"dealer": 2}):
        with pytest.raises(GoFishError):
            env.reset(seed=1, options=bad)
    assert plain([played_out(env), env.reset()]) == plain([played_out(twin), twin.reset()])


def test_stepping_before_reset_or_after_the_end_is_refused():
    env = make(rules="tiny", render_mode="ansi")
    for call in (lambda: env.step(0), env.action_masks, env.render):
        with pytest.raises(GoFishError, match=r"call reset\(\) first"):
            call()
    env.reset(seed=0)
    played_out(env)
    with pytest.raises(GoFishError, match=r"the game is over: call reset\(\)"):
        env.step(0)


def test_a_game_that_ends_before_the_learners_first_ask_is_dealt_again():
    rules = Rules(ranks=3, suits=2, book_size=2, hand_size=2, ends="first_out")
    env, skipped = make(rules=rules, seat=1, opponents="random"), 0
    for seed in range(40):
        _, info = env.reset(seed=seed)
        assert info["action_mask"].any()
        skipped += env.game.deck != Game(rules, seed).deck
    assert skipped > 10


def test_a_seat_that_never_asks_is_named_with_the_rules():
    with pytest.raises(GoFishError, match=r"hand_size=26.*seat 1.*1,000 deals"):
        make(hand_size=26, seat=1).reset(seed=0)


def test_a_deck_that_gives_the_learner_no_ask_is_refused_and_changes_nothing():
    rules = Rules(ranks=3, suits=2, book_size=2, hand_size=1, ends="first_out")
    env, twin = make(rules=rules, seat=1), make(rules=rules, seat=1)
    env.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(GoFishError, match="with that deck, the learner, in seat 1, never"):
        env.reset(seed=1, options={"deck": [0, 1, 2, 3, 4, 5]})
    assert plain([played_out(env), env.reset()]) == plain([played_out(twin), twin.reset()])


def test_a_game_longer_than_the_first_log_is_kept_whole():
    env = make(players=3, ask="card", must_hold=False, stall_limit=500, opponents="random")
    env.reset(seed=0)
    played_out(env)
    replay = Game(env.rules, deck=env.game.deck)
    for action in env.game.actions:
        replay.step(action)
    assert len(replay.events) > 600
    assert (replay.over, replay.events) == (True, env.game.events)
