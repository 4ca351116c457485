"""The traceable twin of the compiled features gives the same numbers."""

import numpy as np
import pytest
import torch
from hypothesis import given

from gofish_env import Batch
from gofish_train.networks import ILLEGAL, Asks
from gofish_train.tracing import DenseAsks
from tests.variants import any_rules, every_variant, examples


def check_twins(rules, observation, games, steps):
    batch, rng = Batch(rules, games, seed=0, observation=observation), np.random.default_rng(0)
    played = [batch.observe()]
    for _ in range(steps):
        masks = played[-1].action_mask
        played.append(batch.step((masks * rng.uniform(1, 2, masks.shape)).argmax(axis=1)))
    seen = torch.tensor(np.concatenate([step.observation for step in played]))
    compiled, dense = Asks(seen, batch.layout), DenseAsks(seen, batch.layout, ILLEGAL)
    assert np.array_equal(dense.legal, np.concatenate([step.action_mask for step in played]))
    legal = dense.legal.flatten()
    assert dense.rows.isfinite().all()
    np.testing.assert_allclose(dense.rows[legal], compiled.rows, atol=1e-5)
    means = compiled.mean(compiled.rows)
    np.testing.assert_allclose(dense.mean(dense.rows), means, atol=1e-5)
    assert torch.equal(dense.spread(means)[legal], compiled.spread(means))
    assert torch.equal(dense.logits(dense.rows[:, :1]), compiled.logits(compiled.rows[:, :1]))


@every_variant
@pytest.mark.parametrize("observation", ["hand", "summary"])
def test_dense_asks_equal_the_compiled_ones(rules, observation):
    check_twins(rules, observation, games=4, steps=150)


@examples(30)
@given(any_rules())
def test_dense_asks_equal_the_compiled_ones_under_any_rules(rules):
    check_twins(rules, "summary", games=2, steps=80)
