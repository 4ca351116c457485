"""Search with a policy as its prior, and that policy's critic: search-v2's default."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given

from gofish_agents import choose, evaluate, load
from gofish_agents.beliefs import sample_games
from gofish_agents.search import rollouts
from gofish_env import Game, Rules
from gofish_train.networks import make_network
from tests.agents.search.test_search import play, rng
from tests.policies import random_policy
from tests.variants import any_rules, examples, seeds


def futures(view, allowed, agent="champion-v2"):
    policy = load(agent, view.rules)
    made = rollouts.Rollouts(view, policy, rng(), 2, rollouts.critic_of(policy))
    made.allow(allowed, 2 * allowed)
    return made


@examples(20)
@given(any_rules(), seeds)
def test_it_plays_legally_under_any_rules(rules, seed):
    game = Game(rules.replace(stall_limit=min(rules.stall_limit, 40)), seed)
    play(load("search-v2:rollouts=96", rules), game, rng(seed), 15)
    assert game.over or len(game.actions) == 15


def test_a_seed_reproduces_its_games_at_any_thread_count_and_after_pickling():
    agent, rules = load("search-v2:rollouts=100"), Rules(players=3, ranks=5, hand_size=3)
    first = evaluate(agent, "expert", rules, games=30, seed=1)
    assert first == evaluate(pickle.loads(pickle.dumps(agent)), "expert", rules, 30, 1, threads=2)
    assert first.agent == "search-v2:rollouts=100"


def test_with_no_rollouts_it_takes_the_champions_likeliest_ask():
    game, agent = Game(Rules(), 0), load("search-v2:rollouts=0")
    while not game.over:
        probs = load("champion-v2:sample=false").probabilities(game.view(game.turn))
        game.step(action := choose(agent, game, rng()))
        assert probs[action] > 0


@pytest.mark.parametrize(
    "rules", [Rules(ranks=6, hand_size=4), Rules(3, ask="card", ranks=5, hand_size=3)], ids=str
)
def test_its_values_are_the_rewards_of_playing_on(rules, monkeypatch):
    """Nobody else has asked yet, so its deals are uniform ones."""
    game, policy = Game(rules, 3), load("champion-v2", rules)
    view, reward = game.view(game.turn), policy.provenance["config"]["reward"]
    actions, paid = np.array(view.legal_actions()[:1]), []
    for seed, future in enumerate(sample_games(view, 400, rng())):
        future.step(actions[0])
        books = np.array(play(policy, future, rng(seed)).books)
        lead = books[view.seat] - np.delete(books, view.seat).mean()
        paid.append(reward["win"] * future.returns()[view.seat] + reward["books"] * lead)
    monkeypatch.setattr(rollouts, "_DEPTH", 10**6)
    values = futures(view, 10**6).values(actions, 1000)
    assert values.mean() == pytest.approx(np.mean(paid), abs=0.2 * np.std(paid))
    assert values.std() == pytest.approx(np.std(paid), rel=0.1)


@pytest.mark.parametrize("width", [7, 20, 32, 48])
def test_an_unfinished_rollout_takes_the_critics_value(monkeypatch, width):
    """With no stock, two players know all, so every deal is the true one."""
    rules = Rules(ranks=4, hand_size=8)
    game = Game(rules, deck=[0, 1, 4, 2, 8, 3, 12, 5, 9, 6, 13, 7, 14, 10, 15, 11])
    game.step(0)
    view, policy = game.view(game.turn), random_policy(rules, kind="shared", hidden=(width, width))
    torch.manual_seed(0)
    net = make_network(policy.network, policy.layout(rules))
    net.start_from(policy)
    policy = net.to_policy(sample=False)  # now with a critic
    policy.provenance["config"] = {"gamma": 1, "reward": {"win": 1, "books": 0.1}}
    monkeypatch.setattr(rollouts, "_DEPTH", 0)
    values = futures(view, 100, policy).values(np.array(view.legal_actions()), 4)
    for action, found in zip(view.legal_actions(), values.T, strict=True):
        future = game.clone()
        future.step(action)
        if future.turn == view.seat and not future.over:
            seen = torch.as_tensor(future.view(view.seat).observation()[None])
            lead = future.books[view.seat] - future.books[1 - view.seat]
            paid = policy.provenance["config"]["reward"]["books"] * lead
            assert found == pytest.approx(paid + net(seen, None)[1].item(), abs=1e-4)
            return
    pytest.fail("no ask kept the turn")


def test_a_sure_gain_overrules_the_policy_and_a_doubtful_one_does_not(monkeypatch):
    game = Game(Rules(), 0)
    view, agent = game.view(game.turn), load("search-v2")
    probs = load("champion-v2:sample=false").probabilities(view)
    for spread, overrules in ((0, True), (1000, False)):

        def values(self, actions, deals, spread=spread):
            found = np.zeros((deals - deals % 2, len(actions)))
            unlikely = probs[actions] == 0
            found[:, unlikely] = 0.1 + spread * (-1) ** np.arange(len(found))[:, None]
            return found

        monkeypatch.setattr(rollouts.Rollouts, "values", values)
        assert (probs[agent.act(view, rng())] == 0) == overrules


def test_dear_moves_end_a_round_early():
    def deals(rules):
        game = Game(rules, 0)
        view = game.view(game.turn)
        return len(futures(view, 300).values(np.arange(13, 14), 300))

    assert deals(Rules(must_hold=False)) == 300
    assert 3 <= deals(Rules(must_hold=False, players=6, ask="card")) < 100


def test_a_move_that_cannot_afford_a_few_deals_is_the_champions(monkeypatch):
    monkeypatch.setattr(rollouts, "_WORK_A_ROLLOUT", 1)
    game = Game(Rules(players=4), 0)
    view = game.view(game.turn)
    assert len(futures(view, 9).values(np.array(view.legal_actions()), 9)) == 0
    assert load("champion-v2").probabilities(view)[load("search-v2").act(view, rng())] > 0


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("search-v1", [22, 22, 22, 21, 15, 2, 0, 23, 10, 22, 24, 11, 21, 23, 24, 21]),
        ("search-v2", [0, 13, 22, 9, 23, 0, 2, 15, 11, 24, 22, 25, 23, 24, 25, 10]),
    ],
)
def test_its_version_never_changes_its_play(name, actions):
    assert play(load(name), Game(Rules(players=3), seed=0), rng(), 16).actions == actions


def test_only_a_shared_policy_whose_critic_learnt_our_rewards_is_a_prior():
    assert rollouts.critic_of(load("robust"))[1:] == (0.5, 0.25)
    for change in ({"gamma": 0.9}, {"reward": "shape.py:shape"}, {"algorithm": "nfsp"}):
        policy = load("robust").sampling(False)
        policy.provenance["config"] |= change
        assert rollouts.critic_of(policy) is None
    assert rollouts.critic_of(load("expert")) is None
