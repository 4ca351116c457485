"""The compiled features, and rows for the legal asks alone, give what their definitions do."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given

from gofish_agents.foreign.onnx.network import some_positions
from gofish_agents.foreign.onnx.session import Session
from gofish_env import Layout
from gofish_train import SharedPolicy, make_vec_env
from gofish_train.networks.asks import AllAsks, LegalAsks
from tests.onnx_samples import traced
from tests.variants import VARIANTS, any_rules, every_variant, examples


def check_same(rules, observation, games, steps):
    layout = Layout(rules, observation)
    seen, masks = some_positions(layout, games, steps)
    compiled = LegalAsks(torch.tensor(seen), layout, merge=False)
    dense = AllAsks(torch.tensor(seen), layout)
    assert np.array_equal(dense.legal, masks)
    legal = dense.legal.flatten()
    assert dense.rows.isfinite().all()
    np.testing.assert_allclose(dense.rows[legal], compiled.rows, atol=1e-5)
    means = compiled.mean(compiled.rows)
    np.testing.assert_allclose(dense.mean(dense.rows), means, atol=1e-5)
    assert torch.equal(dense.to_rows(means)[legal], compiled.to_rows(means))
    assert torch.equal(dense.to_logits(dense.rows[:, :1]), compiled.to_logits(compiled.rows[:, :1]))
    merged = LegalAsks(torch.tensor(seen), layout, merge=True)
    np.testing.assert_allclose(merged.mean(merged.rows), means, atol=1e-5)
    np.testing.assert_allclose(
        merged.to_actions(merged.rows), dense.to_actions(dense.rows), atol=1e-5
    )
    scores = [one.to_logits(one.rows.sum(dim=1, keepdim=True)) for one in (merged, compiled)]
    np.testing.assert_allclose(*scores, atol=1e-5)


@every_variant
@pytest.mark.parametrize("observation", ["hand", "summary"])
def test_dense_asks_equal_the_compiled_ones(rules, observation):
    check_same(rules, observation, games=4, steps=150)


@examples(20)
@given(any_rules())
def test_dense_asks_equal_the_compiled_ones_under_any_rules(rules):
    check_same(rules, "summary", games=2, steps=80)


class BestActions(torch.nn.Module):
    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, observation, action_mask):
        return self.policy(observation, deterministic=True, action_masks=action_mask)


def test_pytorch_exports_a_shared_policy_with_its_masks(tmp_path):
    envs = make_vec_env(VARIANTS["cards"], num_envs=1)
    torch.manual_seed(0)
    policy = SharedPolicy(envs.observation_space, envs.action_space, lambda _: 0.1, envs.layout)
    seen, masks = some_positions(envs.layout, games=5, steps=40)
    masks[:, ::2] &= ~masks[:, 1::2].any(axis=1, keepdims=True)  # fewer than the legal asks
    given, module = {"observation": seen, "action_mask": masks}, BestActions(policy)
    example = {name: torch.tensor(values[:2]) for name, values in given.items()}
    outputs = ["action", "value", "log_chance"]
    file = Session(Path(traced(tmp_path / "a.onnx", module, example, outputs)).read_bytes())
    actions, *found = file.run(outputs, given)
    assert masks[np.arange(len(masks)), actions].all()
    with torch.no_grad():
        np.testing.assert_allclose(
            np.column_stack(found),
            np.column_stack(module(torch.tensor(seen), masks)[1:]),
            atol=1e-5,
        )
    # The default exporter starts with this step, which fails on any branch that reads a tensor.
    program = torch.export.export(module, tuple(example.values()))
    assert program.module()(*example.values())[0].tolist() == actions[:2].tolist()
