import numpy as np
import pytest
import torch

from gofish_agents import choose
from gofish_agents.neural.networks import Network
from gofish_env import Batch, Rules
from gofish_train.algorithms.acting import Actor, draw, masked_forward
from gofish_train.networks.actor_critic import ILLEGAL, ActorCritic


@pytest.mark.parametrize(
    ("rules", "network", "observation"),
    [
        (Rules(), Network(), "summary"),
        (Rules(players=5, must_hold=False), Network("shared", (40, 40, 40)), "summary"),
        (Rules(players=3, ask="card"), Network("shared", (7,)), "hand"),
        (Rules.preset("tiny"), Network("flat", (8,), "tanh"), "history"),
    ],
)
def test_rollouts_see_the_network_that_the_update_sees(rules, network, observation):
    batch, rng = Batch(rules, 64, seed=0, observation=observation), np.random.default_rng(0)
    for _ in range(25):
        now = batch.step(choose("random", batch, rng))
    net = ActorCritic(network, batch.layout)
    for weights in net.parameters():
        weights.data = torch.tensor(rng.normal(0, 0.3, weights.shape), dtype=torch.float)
    logits, values = Actor(net, batch.layout, threads=2)(now.observation, now.action_mask)
    expected = masked_forward(net, batch.layout, now.observation, now.action_mask)
    torch.testing.assert_close((logits, values), expected, rtol=1e-4, atol=1e-4)
    assert np.array_equal(logits.T != ILLEGAL, now.action_mask)


def test_actions_are_drawn_with_their_probabilities_and_never_illegally():
    logits = torch.tensor([ILLEGAL, np.log(1), ILLEGAL, np.log(3), ILLEGAL], dtype=torch.float)
    counts = np.bincount(draw(logits[:, None].repeat(1, 40_000), np.random.default_rng(0)), None, 5)
    assert counts[[0, 2, 4]].sum() == 0
    assert counts[3] / 40_000 == pytest.approx(0.75, abs=0.01)
