import numpy as np
import pytest
import torch

from gofish_agents import choose
from gofish_env import Batch, Rules
from gofish_train import Config, Learner
from gofish_train.algorithms.algorithm import draw
from gofish_train.networks import ILLEGAL


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rules": Rules(players=5, must_hold=False), "hidden": (40, 40, 40)},
        {"rules": Rules(players=3, ask="card"), "hidden": 7, "observation": "hand"},
        {"rules": "tiny", "network": "flat", "activation": "tanh", "observation": "history"},
    ],
    ids=str,
)
def test_rollouts_see_the_network_that_the_update_sees(settings):
    config, rng = Config(threads=2, **settings), np.random.default_rng(0)
    batch = Batch(config.rules, 64, seed=0, observation=config.observation)
    for _ in range(25):
        now = batch.step(choose("random", batch, rng))
    algorithm = Learner(config).algorithm
    for weights in algorithm.network.parameters():
        weights.data = torch.tensor(rng.normal(0, 0.3, weights.shape), dtype=torch.float)
    logits, values, _ = algorithm.actor(algorithm.network)(now.observation, now.action_mask)
    legal = now.action_mask == 1
    with torch.no_grad():
        expected = algorithm.network(torch.tensor(now.observation), torch.tensor(legal))
    np.testing.assert_allclose(logits[legal], expected[0][legal], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(values, expected[1], rtol=1e-4, atol=1e-4)
    assert np.array_equal(logits != ILLEGAL, legal)


def test_actions_are_drawn_with_their_probabilities_and_never_illegally():
    logits = np.tile(np.float32([ILLEGAL, np.log(1), ILLEGAL, np.log(3), ILLEGAL]), (40_000, 1))
    uniforms = 1 - np.random.default_rng(0).random(40_000, np.float32)
    counts = np.bincount(draw(logits, uniforms), None, 5)
    assert counts[[0, 2, 4]].sum() == 0
    assert counts[3] / 40_000 == pytest.approx(0.75, abs=0.01)
