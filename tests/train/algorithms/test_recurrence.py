"""Training a network with a state."""

import numpy as np
import pytest
import torch

from gofish_agents import evaluate, load
from gofish_env import GoFishError
from gofish_train import PPO, Config, Learner, make_network
from gofish_train.networks import RecurrentNetwork

CONFIG = Config(
    algorithm="ppo",
    network="recurrent",
    observation="recent",
    rules={"players": 3, "ranks": 5, "hand_size": 3},
    opponents=["self", "memory"],
    num_envs=8,
    rollout_steps=24,
)


class Wrapped(torch.nn.Module):
    """Our recurrent network as a user's module, of which only `forward` is known."""

    def __init__(self, layout):
        super().__init__()
        self.net = make_network("recurrent", layout)
        self.state_size = self.net.state_size

    def forward(self, observations, masks, states):
        return self.net(observations, masks, states)


class Sharper(RecurrentNetwork):
    """A subclass with its own `forward`, which a replay must not pass over."""

    def __init__(self, layout):
        super().__init__(make_network("recurrent", layout).network, layout)

    def forward(self, observations, masks, states):
        logits, values, states = super().forward(observations, masks, states)
        return 2 * logits, values + 1, states / 2


@pytest.mark.parametrize("network", ["recurrent", Wrapped, Sharper])
def test_a_replay_gives_each_move_the_outputs_that_it_was_played_with(network, monkeypatch):
    learner, rollouts = Learner(CONFIG.replace(network=network)), []
    monkeypatch.setattr(PPO, "update", lambda _, rollout: rollouts.append(rollout))
    module = learner.algorithm.network
    ours = module.net if network is Wrapped else module
    torch.nn.init.normal_(ours.layers[-1].weight)
    for _ in range(2):  # the second starts in the middle of games
        learner.improve()
        assert rollouts[-1].terminated.any()
        moves = rollouts[-1].moves(rollouts[-1].values, 1, 1)
        moves = moves[np.random.default_rng(0).permutation(len(moves))[:150]]
        outputs = learner.algorithm.outputs(moves)
        torch.testing.assert_close(outputs.logits, moves.played.logits, atol=1e-3, rtol=0)
        torch.testing.assert_close(outputs.values, moves.played.values, atol=1e-4, rtol=0)
    (slope,) = torch.autograd.grad(outputs.values.sum(), ours.notes[0].weight)
    assert slope.any()


@pytest.mark.long
def test_a_state_is_worth_much_where_the_observation_forgets():
    rules, shares = {"players": 4, "ranks": 8, "hand_size": 4}, []
    for network in ("recurrent", "stateless"):
        config = CONFIG.replace(network=network, rules=rules, opponents="memory", steps=250_000)
        learner = Learner(config.replace(num_envs=64, batch_size=128, learning_rate=0.01))
        while learner.steps < config.steps:
            learner.improve()
        shares.append(evaluate(learner.policy(False), "memory", config.rules, 8000))
    assert shares[0].ci95[0] > shares[1].ci95[1]


def test_a_shared_policy_grows_a_state_without_changing_its_play():
    config = Config(algorithm="ppo", network="recurrent", start_from="champion-v0", num_envs=8)
    grown = Learner(config).policy(sample=True)
    ours, theirs = (evaluate(one, games=300) for one in (grown, load("champion-v0:sample=true")))
    assert grown.has_state
    assert ours.mean_books == pytest.approx(theirs.mean_books, abs=0.3)


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "nfsp"])
def test_the_other_algorithms_refuse_it(algorithm):
    with pytest.raises(GoFishError, match="cannot train a network with a state"):
        Config(algorithm=algorithm, network="recurrent")
