"""Beliefs that read play, against Bayes's rule over every deck of small games."""

import numpy as np
import pytest

from gofish_agents import FunctionAgent, Policy, choose, load
from gofish_agents.beliefs import hold_probabilities, sample_games
from gofish_agents.beliefs.reading import STRAYING
from gofish_env import Game, GoFishError, Rules
from tests.enumeration import agreeing_decks
from tests.policies import random_policy
from tests.variants import every_variant

TWO, THREE = Rules.preset("tiny"), Rules.preset("tiny", players=3, hand_size=2)


def decided(rules, observation, kind):
    policy = random_policy(rules, observation, kind=kind)
    weights = policy.weights | {"layers.2.weight": 10 * policy.weights["layers.2.weight"]}
    return Policy(policy.network, weights, policy.layout(rules), sample=True)


def rng(seed=0):
    return np.random.default_rng(seed)


def played(rules, agent, asks, seed):
    game, generator = Game(rules, seed), rng(seed)
    while len(game.actions) < asks and not game.over:
        game.step(choose(agent, game, generator))
    return game


def likelihood(agent, game, spots, viewer):
    """Of the other seats' asks in `game`, had its deck been `spots`."""
    rules, straying = game.rules, np.array(STRAYING)
    replay = Game(rules, deck=spots // 4 * rules.suits + spots % 4, dealer=game.dealer)
    fits = np.ones((rules.players, len(straying)))
    for action in game.actions:
        if replay.turn != viewer:
            view = replay.view(replay.turn)
            chance, legal = agent.probabilities(view)[action], len(view.legal_actions())
            fits[replay.turn] *= (1 - straying) * chance + straying / legal
        replay.step(action)
    return fits.mean(axis=1).prod()


@pytest.mark.parametrize(
    ("rules", "agent"),
    [
        (TWO, load("greedy")),
        (THREE, load("counter")),
        (TWO, decided(TWO, "summary", "shared")),
        (THREE, decided(THREE, "recent", "recurrent")),
    ],
    ids=["greedy", "counter", "shared", "recurrent"],
)
def test_probabilities_are_those_of_bayes_rule(rules, agent):
    errors = []
    for seed in range(100):
        game = played(rules, agent, 4, seed)
        view = game.view(game.turn)
        decks, hands = agreeing_decks(view)
        if len(decks) > 150 or not hands.std(axis=0).any():
            continue
        weights = [likelihood(agent, game, deck, view.seat) for deck in decks]
        exact = np.average(hands > 0, axis=0, weights=weights)
        if abs(exact - (hands > 0).mean(axis=0)).max() > 0.05:  # so uniform beliefs would fail
            errors.append(abs(hold_probabilities(view, rng(seed), 20_000, agent) - exact).max())
        if len(errors) == 2:
            break
    assert len(errors) == 2
    assert max(errors) < 0.015


@every_variant
def test_every_sample_gives_the_same_view(rules):
    game = played(rules, "memory", 12, 0)
    view = game.view(1)
    assert [one.view(1) for one in sample_games(view, 3, rng(), "champion-v2")] == [view] * 3


@pytest.mark.parametrize(
    ("policy", "cause"),
    [("cheater", "sees all cards"), (FunctionAgent(lambda seen, masks: masks), "is not compiled")],
)
def test_a_policy_that_cannot_sit_at_a_sampled_deal_is_refused(policy, cause):
    with pytest.raises(GoFishError, match=f"cannot read the asks of .*, which {cause}"):
        hold_probabilities(Game(Rules(), 0).view(0), rng(), policy=policy)
