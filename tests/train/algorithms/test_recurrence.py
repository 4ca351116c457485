"""Training a network with a state."""

import numpy as np
import pytest
import torch

from gofish_agents import evaluate, load
from gofish_env import GoFishError
from gofish_train import Config
from gofish_train.algorithms.acting import Actor, draw
from gofish_train.trainer import learner_for

CONFIG = Config(
    algorithm="ppo",
    network="recurrent",
    observation="recent",
    rules={"players": 3, "ranks": 5, "hand_size": 3},
    opponents=["self", "memory"],
    num_envs=8,
    rollout_steps=24,
)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_replay_gives_each_move_the_state_that_it_was_played_with(compiled):
    learner, rng = learner_for(CONFIG, None), np.random.default_rng(0)
    (table,) = learner.tables
    games, states = learner.games[table], learner.states[table]
    actor = Actor(learner.net, table.layout, 1)
    actor._compiled = actor._compiled if compiled else None
    for _ in range(2):  # the second starts in the middle of games
        rollout, played = games.begin(learner.rival()), []
        for step in range(CONFIG.rollout_steps):
            seen, masks = games.observe(rollout, step)
            played.append(states.take(rollout, step))
            games.play(rollout, step, draw(actor(seen, masks, played[-1])[0], rng))
            states.put(rollout, step, played[-1])
        assert rollout.terminated.any()
        moves = rng.permutation(CONFIG.rollout_size)[:100]
        replayed = states.replay(learner.net, table.layout, rollout, moves)
        np.testing.assert_allclose(replayed.detach(), np.concatenate(played)[moves], atol=1e-5)
    (slope,) = torch.autograd.grad(replayed.sum(), learner.net.notes[0].weight)
    assert slope.any()


@pytest.mark.long
def test_a_state_is_worth_much_where_the_observation_forgets():
    rules, shares = {"players": 4, "ranks": 8, "hand_size": 4}, []
    for network in ("recurrent", "stateless"):
        config = CONFIG.replace(network=network, rules=rules, opponents="memory", steps=250_000)
        learner = learner_for(config.replace(num_envs=64, batch_size=128, learning_rate=0.01), None)
        while learner.steps < config.steps:
            learner.improve()
        shares.append(evaluate(learner.policy(False), "memory", config.rules, 8000))
    assert shares[0].ci95[0] > shares[1].ci95[1]


def test_a_shared_policy_grows_notes_without_changing_its_play():
    config = Config(algorithm="ppo", network="recurrent", start_from="champion", num_envs=8)
    grown = learner_for(config, None).policy(sample=True)
    ours, theirs = (evaluate(one, games=300) for one in (grown, load("champion:sample=true")))
    assert grown.state is not None
    assert ours.mean_books == pytest.approx(theirs.mean_books, abs=0.3)


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "nfsp"])
def test_the_other_algorithms_refuse_it(algorithm):
    with pytest.raises(GoFishError, match="cannot train a network with a state"):
        Config(algorithm=algorithm, network="recurrent")
