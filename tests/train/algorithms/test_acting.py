import numpy as np
import pytest
import torch

from gofish_agents import choose
from gofish_env import Batch, Rules
from gofish_train import Config
from gofish_train.algorithms.base import draw
from gofish_train.networks import ILLEGAL, built_in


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
    model = built_in.maker(config, None, torch.device("cpu"))()
    for weights in model.module.parameters():
        weights.data = torch.tensor(rng.normal(0, 0.3, weights.shape), dtype=torch.float)
    states = np.zeros((64, 0), np.float32)
    logits, values = model.actor(batch.layout)(now.observation, now.action_mask, states)
    expected = model.outputs(batch.layout, now.observation, now.action_mask)
    torch.testing.assert_close((logits, values), expected, rtol=1e-4, atol=1e-4)
    assert np.array_equal(logits.T != ILLEGAL, now.action_mask)


def test_actions_are_drawn_with_their_probabilities_and_never_illegally():
    logits = torch.tensor([ILLEGAL, np.log(1), ILLEGAL, np.log(3), ILLEGAL], dtype=torch.float)
    counts = np.bincount(draw(logits[:, None].repeat(1, 40_000), np.random.default_rng(0)), None, 5)
    assert counts[[0, 2, 4]].sum() == 0
    assert counts[3] / 40_000 == pytest.approx(0.75, abs=0.01)
