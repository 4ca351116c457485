"""An archive that release 0.1.0 saved with `SharedPolicy`. It pickles a `Layout` and a `Rules`."""

from pathlib import Path

import pytest
import torch
from sb3_contrib import MaskablePPO

from gofish_agents import load
from gofish_env import Layout, Rules, read_records
from gofish_train import SharedPolicy, make_vec_env, to_policy

FORMATS = Path(__file__).parents[1] / "data" / "formats"
ARCHIVE = FORMATS / "sb3-shared-v1.zip"
RULES = Rules(players=3)


def check_recorded_moves(probabilities):
    """Each move of the recorded game is a best one, and has the chance that it had when saved."""
    (record,) = read_records(FORMATS / "sb3-shared-play.jsonl")
    game = record.game(0)
    for action, chance in zip(record.actions, record.about["chances"], strict=True):
        chances = probabilities(game.view(game.turn))
        assert [chances[action], chances.max()] == pytest.approx([chance, chance], abs=1e-4)
        game.step(action)
    assert game.over


def test_it_opens_with_its_layout_and_makes_the_recorded_moves():
    model = MaskablePPO.load(ARCHIVE, device="cpu")
    assert isinstance(model.policy, SharedPolicy)
    layout, fresh = model.policy.layout, Layout(RULES)
    assert (layout.rules, layout.name, layout.blocks) == (RULES, fresh.name, fresh.blocks)
    assert [name for name in vars(fresh) if not hasattr(layout, name)] == []

    @torch.no_grad()
    def probabilities(view):
        observations, masks = torch.as_tensor(view.observation()[None]), view.action_mask()[None]
        return model.policy.get_distribution(observations, masks).distribution.probs[0].numpy()

    check_recorded_moves(probabilities)


def test_it_makes_them_as_an_agent_and_as_a_policy():
    check_recorded_moves(load(f"{ARCHIVE}:trust=true,sample=true", RULES).probabilities)
    model = MaskablePPO.load(ARCHIVE, device="cpu")
    check_recorded_moves(to_policy(model, sample=True).probabilities)


def test_it_goes_on_learning():
    model = MaskablePPO.load(ARCHIVE, make_vec_env(RULES, num_envs=8, seed=1), device="cpu")
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    model.learn(128, reset_num_timesteps=False)
    after = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    assert model.num_timesteps == 2048 + 128
    assert after.isfinite().all()
    assert not after.equal(before)
