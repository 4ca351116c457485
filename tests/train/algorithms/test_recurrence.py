"""Training a network with a state."""

import numpy as np
import pytest
import torch

from gofish_agents import evaluate, load
from gofish_env import GoFishError
from gofish_train import Config
from gofish_train.algorithms.base import draw
from gofish_train.algorithms.recurrence import replayed_states
from gofish_train.networks.model import Model
from gofish_train.worker import learner_for

CONFIG = Config(
    algorithm="ppo",
    network="recurrent",
    observation="recent",
    rules={"players": 3, "ranks": 5, "hand_size": 3},
    opponents=["self", "memory"],
    num_envs=8,
    rollout_steps=24,
)


@pytest.mark.parametrize("path", ["compiled", "pytorch", "any module"])
def test_a_replay_gives_each_move_the_outputs_that_it_was_played_with(path):
    learner, rng = learner_for(CONFIG, None), np.random.default_rng(0)
    (ruleset,), model = learner.rulesets, learner.model
    layout = ruleset.layout
    games = learner.make_games(ruleset, model.state_size(layout))
    torch.nn.init.normal_(model.module.layers[-1].weight)
    actor = model.actor(layout) if path == "compiled" else Model.actor(model, layout)
    if path == "any module":
        model.advance, model.outputs = Model.advance.__get__(model), Model.outputs.__get__(model)
    for _ in range(2):  # the second starts in the middle of games
        rollout = games.begin(learner.rival())
        for step in games.steps:
            seen, masks, states = games.observe(rollout, step)
            logits, values = actor(seen, masks, states)
            rollout.logits[step], rollout.values[step] = logits.T, values
            games.play(rollout, step, draw(logits, rng), states)
        games.finish(rollout)
        assert rollout.terminated.any()
        moves = rng.permutation(np.flatnonzero(rollout.seats >= 0))[:150]
        replayed = replayed_states(model, layout, rollout, moves)
        seen, masks, *played = rollout.take(moves, "observations", "masks", "logits", "values")
        logits, values = model.outputs(layout, seen, masks, replayed)
        np.testing.assert_allclose(logits.T.detach(), played[0], atol=1e-3)
        np.testing.assert_allclose(values.detach(), played[1], atol=1e-4)
    (slope,) = torch.autograd.grad(replayed.sum(), model.module.notes[0].weight)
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


def test_a_shared_policy_grows_a_state_without_changing_its_play():
    config = Config(algorithm="ppo", network="recurrent", start_from="champion-v0", num_envs=8)
    grown = learner_for(config, None).policy(sample=True)
    ours, theirs = (evaluate(one, games=300) for one in (grown, load("champion-v0:sample=true")))
    assert grown.state is not None
    assert ours.mean_books == pytest.approx(theirs.mean_books, abs=0.3)


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "nfsp"])
def test_the_other_algorithms_refuse_it(algorithm):
    with pytest.raises(GoFishError, match="cannot train a network with a state"):
        Config(algorithm=algorithm, network="recurrent")
