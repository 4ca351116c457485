"""The PettingZoo environment: conformance, rewards, state, and bad input."""

import inspect
import runpy

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from hypothesis import given
from pettingzoo.test import api_test, seed_test
from pettingzoo.test.state_test import test_state as check_state
from pettingzoo.test.state_test import test_state_space as check_state_space

import gofish_env
from gofish_env import GoFishError, IllegalActionError, Rules
from tests.variants import (
    NOT_ACTIONS,
    OBSERVATIONS,
    any_rules,
    every_variant,
    examples,
    finished,
    plain,
    positions,
    seeds,
)

# PettingZoo advises against Dict observations, and yet its masks need them.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")


def started(seed=0, **keywords):
    env = gofish_env.env(**keywords)
    env.reset(seed=seed)
    return env


def snapshot(env):
    observed = [env.observe(agent) for agent in env.possible_agents]
    return plain([env.state(), observed, env.last(), env.rewards, env.infos, env.agents])


def illegal_action(env):
    return int(env.last()[0]["action_mask"].argmin())


@every_variant
def test_pettingzoos_own_tests_pass(rules):
    api_test(gofish_env.env(rules), num_cycles=60)
    seed_test(lambda: gofish_env.env(rules), num_cycles=40)
    check_state_space(gofish_env.env(rules))
    check_state(gofish_env.env(rules, on_illegal="random"), num_cycles=40)  # it ignores the mask


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_api_test_passes_with_books_in_the_deal(observation):
    env = gofish_env.env("pairs", observation=observation, reward="books", on_illegal="forfeit")
    api_test(env, num_cycles=60)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_make_returns_the_bare_environment():
    env = pettingzoo.make("aec", "gofish/GoFish-v0", players=4, max_cycles=1000)
    assert type(env) is gofish_env.GoFishEnv
    assert env.unwrapped is env
    assert env.possible_agents == ["player_0", "player_1", "player_2", "player_3"]
    expected = spaces.Dict(
        observation=spaces.Box(0, 1, (env.layout.size,), np.float32),
        action_mask=spaces.Box(0, 1, (39,), np.int8),
    )
    assert all(env.observation_space(agent) == expected for agent in env.possible_agents)


def test_the_package_loads_beside_a_pettingzoo_that_has_no_registry(monkeypatch):
    monkeypatch.delattr(pettingzoo, "register", raising=False)
    monkeypatch.setattr(gymnasium, "register", lambda *_, **__: None)
    assert runpy.run_path(gofish_env.__file__)["env"] is gofish_env.GoFishEnv


@pytest.mark.parametrize("limit", [0, 3, 2**63])
def test_agent_iter_yields_what_pettingzoos_own_does(limit):
    turns = []
    for agent_iter in (gofish_env.GoFishEnv.agent_iter, pettingzoo.AECEnv.agent_iter):
        env, selected = started(rules="tiny", players=3), []
        for agent in agent_iter(env, limit):
            selected.append(agent)
            env.step(None if env.game.over else env.game.legal_actions()[0])
        turns.append(selected)
    assert turns[0] == turns[1]
    assert len(turns[0]) == limit or not env.agents


def test_the_modules_docstring_gives_a_language_model_the_rules():
    told = inspect.getmodule(gofish_env.env().unwrapped).__doc__
    assert all(words in told for words in ("go fish", "make a book", "17 asks", "action_mask"))


def check_rewards(rules, seed, reward):
    game, reference = finished(rules, seed)
    if not game.actions:
        return
    env = gofish_env.env(rules, reward=reward)
    env.reset(options={"deck": game.deck, "dealer": game.dealer})
    assert not any(env.rewards.values())
    weights = {reward: 1} if isinstance(reward, str) else reward
    by_last, by_rewards = dict.fromkeys(env.agents, 0.0), np.zeros(rules.players)
    actions, oracle, leavers = iter(game.actions), positions(rules, seed), []
    next(oracle)
    for agent in env.agent_iter():
        _, earned, terminated, truncated, _ = env.last()
        by_last[agent] += earned
        assert not truncated
        if terminated:
            leavers.append(agent)
            env.step(None)
            assert not any(env.rewards.values())
            continue
        assert env.game.hand(env.possible_agents.index(agent))
        env.step(next(actions))
        _, reference = next(oracle)
        by_rewards += list(env.rewards.values())
        due = weights.get("win", 0) * np.array(reference.returns())
        due += weights.get("books", 0) * np.array(reference.book_rewards())
        assert np.allclose(by_rewards, due)
        assert set(env.terminations.values()) == {reference.over}
    assert leavers == env.possible_agents
    assert np.allclose(list(by_last.values()), due)
    assert due.sum() == pytest.approx(0)


REWARDS = ["win", "books", {"win": 0.5, "books": 0.15}]


@every_variant
@pytest.mark.parametrize("reward", REWARDS, ids=str)
def test_each_seat_is_paid_its_result_through_last_and_through_rewards(rules, reward):
    check_rewards(rules, 0, reward)


@examples(50)
@given(any_rules(), seeds)
def test_rewards_are_right_under_any_rules(rules, seed):
    check_rewards(rules, seed, REWARDS[seed % 3])


@pytest.mark.parametrize("on_illegal", ["raise", "forfeit", "random"])
def test_every_seat_can_be_observed_at_every_step_and_infos_keep_their_keys(on_illegal):
    env = started(players=4, refill=0, on_illegal=on_illegal)
    keys, sat_out = env.infos["player_0"].keys(), False
    for agent in env.agent_iter():
        for other in env.possible_agents:
            observed = env.observe(other)
            assert env.observation_space(other).contains(observed)
            assert observed["action_mask"].any() == (other == agent and not env.game.over)
        assert all(info.keys() == keys for info in env.infos.values())
        assert all(type(value) is bool for info in env.infos.values() for value in info.values())
        sat_out |= not env.game.over and not all(env.game.view(0).hand_sizes)
        env.step(
            None if env.game.over else env.action_space(agent).sample(env.last()[0]["action_mask"])
        )
    assert sat_out


@every_variant
def test_state_holds_hands_books_stock_and_the_first_seats_summary(rules):
    game, _ = finished(rules, 1)
    env = gofish_env.env(rules, observation="hand")
    env.reset(options={"deck": game.deck, "dealer": game.dealer})
    for move, (replay, reference) in enumerate(positions(rules, 1)):
        piles = np.zeros((2 * rules.players, rules.width))
        for row, pile in zip(piles, reference.hands + reference.laid, strict=True):
            np.add.at(row, [reference.want(card) for card in pile], rules.width / rules.deck_size)
        stock = [(reference.want(card) + 1) / rules.width for card in reference.stock]
        stock += [0] * (rules.deck_size - len(stock))
        assert np.allclose(env.state(), [*piles.ravel(), *stock, *replay.view(0).observation()])
        assert env.state_space.contains(env.state())
        if not reference.over:
            env.step(game.actions[move])


@pytest.mark.parametrize("kind", [int, np.int8, np.int64, np.uint32, np.array])
def test_actions_may_be_any_kind_of_integer(kind):
    env = started()
    action = env.game.legal_actions()[0]
    env.step(kind(action))
    assert env.game.actions == [action]


@pytest.mark.parametrize("on_illegal", ["raise", "forfeit", "random"])
def test_what_is_no_action_always_raises_and_changes_nothing(on_illegal):
    env = started(on_illegal=on_illegal)
    before = snapshot(env)
    for action in NOT_ACTIONS:
        with pytest.raises(IllegalActionError, match=r"one integer|out of range"):
            env.step(action)
    assert snapshot(env) == before


def test_an_illegal_action_raises_by_default_and_changes_nothing():
    env = started(rules="pairs", reward="books")
    env.step(env.game.legal_actions()[0])
    before = snapshot(env)
    with pytest.raises(IllegalActionError, match=r"holds no card of that rank.*mask"):
        env.step(illegal_action(env))
    assert snapshot(env) == before


@pytest.mark.parametrize("reward", ["win", "books"])
def test_a_forfeit_is_the_worst_loss_and_the_others_share_it(reward):
    env = started(rules="pairs", players=3, reward=reward, on_illegal="forfeit")
    totals = np.zeros(3)
    for _ in range(6):
        env.step(env.game.legal_actions()[0])
        totals += list(env.rewards.values())
    agent, seat, mine = env.agent_selection, env.game.turn, env.game.books[env.game.turn]
    env.step(illegal_action(env))
    totals += list(env.rewards.values())
    assert totals[seat] == pytest.approx(-1 if reward == "win" else mine - (26 - mine) / 2)
    assert totals.sum() == pytest.approx(0)
    assert all(env.terminations.values())
    assert [name for name, info in env.infos.items() if info["illegal_action"]] == [agent]
    assert not env.observe(agent)["action_mask"].any()


@pytest.mark.parametrize("on_illegal", ["raise", "random"])
def test_an_agent_may_give_up(on_illegal):
    env = started(players=3, on_illegal=on_illegal, observation="sorted")
    infos = dict(env.infos)
    env.step(gofish_env.FORFEIT)
    assert list(env.rewards.values()) == [-1, 0.5, 0.5]
    assert all(env.terminations.values())
    assert (env.game.forfeited, env.game.actions, env.infos) == (True, [], infos)


def test_a_random_stand_in_is_legal_seeded_and_reported():
    played = []
    for seed in [*range(8), 0]:
        env = gofish_env.env(on_illegal="random")
        env.reset(seed=seed, options={"deck": gofish_env.Game(seed=0).deck})
        legal = env.game.legal_actions()
        env.step(illegal_action(env))
        assert env.infos["player_0"] == {"illegal_action": True}
        played += env.game.actions
    assert played[0] == played[-1]
    assert len(set(played)) > 1
    assert set(played) <= set(legal)


def test_max_cycles_truncates():
    env = started(players=3, max_cycles=2)
    while not any(env.truncations.values()):
        env.step(env.game.legal_actions()[0])
    assert len(env.game.actions) == 6
    assert (set(env.truncations.values()), set(env.terminations.values())) == ({True}, {False})


def test_nothing_works_before_reset():
    env = gofish_env.env(render_mode="ansi")
    for call in (
        lambda: env.step(0),
        lambda: env.observe("player_0"),
        env.last,
        env.state,
        env.render,
    ):
        with pytest.raises(GoFishError, match=r"call reset\(\) first"):
            call()
    assert not hasattr(env, "agents")


def test_after_the_end_only_none_is_an_action_and_then_nothing_is():
    env = started(rules="tiny")
    while not env.game.over:
        env.step(env.game.legal_actions()[0])
    before = snapshot(env)
    with pytest.raises(IllegalActionError, match="the only action is None"):
        env.step(0)
    assert snapshot(env) == before
    env.step(None)
    env.step(None)
    with pytest.raises(GoFishError, match=r"call reset\(\)"):
        env.step(None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deck": list(range(52)), "actions": [0]}, "unknown reset option 'actions'.*mid-play"),
        ({"daeler": 0}, "Did you mean 'dealer'"),
        ({"options": 1, "dealer": 0}, "unknown reset option 'options'"),
        ({3: 0}, "unknown reset option 3"),
        ([("dealer", 0)], "must be a dict"),
    ],
)
def test_reset_refuses_an_option_that_it_would_not_use(options, message):
    with pytest.raises(GoFishError, match=message):
        gofish_env.env().reset(options=options)


def test_reset_takes_the_api_tests_option_and_a_refused_one_changes_nothing():
    env, twin = started(), gofish_env.env()
    twin.reset(seed=0, options={"options": 1})
    for bad in ({"options": {"deck": [0] * 52}}, {"options": {"dealer": 2}}, {"seed": -1}):
        with pytest.raises(GoFishError):
            env.reset(**bad)
    assert snapshot(env) == snapshot(twin)
    env.reset()
    twin.reset()
    assert snapshot(env) == snapshot(twin)


def test_an_unknown_agent_or_keyword_suggests_the_nearest():
    with pytest.raises(GoFishError, match="Did you mean 'player_1'"):
        started().observe("player1")
    with pytest.raises(GoFishError, match="Did you mean 'players'"):
        gofish_env.env(player=3)


def test_a_shuffle_that_leaves_no_ask_is_dealt_again_but_such_a_deck_is_refused():
    rules = Rules(ranks=2, suits=2, book_size=2, hand_size=2)
    assert any(gofish_env.Game(rules, seed).over for seed in range(20))
    assert not any(started(seed, rules=rules).game.over for seed in range(20))
    with pytest.raises(GoFishError, match="ends the game before any ask"):
        gofish_env.env(rules).reset(options={"deck": [0, 2, 1, 3]})
