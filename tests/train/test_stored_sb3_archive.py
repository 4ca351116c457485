"""Archives that release 0.1.0 saved with our own classes, which their pickles name."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from gofish_agents import load
from gofish_env import Game, Layout, Rules, read_records
from gofish_train import SharedPolicy, make_vec_env, to_policy
from gofish_train.masked import MaskedDQN
from tests.policies import scores_of

FORMATS = Path(__file__).parents[1] / "data" / "formats"
ARCHIVE = FORMATS / "sb3-shared-v1.zip"
RULES = Rules(players=3)


def check_recorded_moves(probabilities):
    """Each recorded move is a best one, with the probability that it had when saved."""
    (record,) = read_records(FORMATS / "sb3-shared-play.jsonl")
    game = record.game(0)
    for action, prob in zip(record.actions, record.about["chances"], strict=True):
        probs = probabilities(game.view(game.turn))
        assert [probs[action], probs.max()] == pytest.approx([prob, prob], abs=1e-4)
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
    check_recorded_moves(load(f"{ARCHIVE}:trust=true,sample=true").probabilities)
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


def test_a_flat_policys_archive_opens_with_its_rules():
    archive, view = FORMATS / "sb3-flat-v1.zip", Game("tiny", seed=0).view(0)
    agent, model = load(f"{archive}:trust=true,sample=true"), MaskablePPO.load(archive)
    assert agent.rules == load(model).rules == view.rules
    expected = to_policy(model, sample=True).probabilities(view)
    assert agent.probabilities(view) == pytest.approx(expected)


def test_a_masked_dqn_opens_with_its_values_learns_on_and_is_saved_again(tmp_path):
    archive, tiny = FORMATS / "sb3-masked-dqn-v1.zip", Rules.preset("tiny")
    stored = json.loads((FORMATS / "sb3-masked-dqn-values.json").read_text())
    seen, masks = np.float32(stored["observations"]), np.int8(stored["masks"])
    for agent in (load(archive), load(MaskedDQN.load(archive))):
        assert (agent.rules, agent.observation) == (tiny, "hand-v0")
        np.testing.assert_allclose(scores_of(agent, tiny, seen, masks), stored["values"], atol=1e-6)

    envs = make_vec_env(tiny, num_envs=2, observation="hand", on_illegal="raise")
    model = MaskedDQN.load(archive, envs).learn(32, reset_num_timesteps=False)
    model.save(tmp_path / "again")
    learnt = scores_of(model.to_policy(), tiny, seen, masks)
    assert model.num_timesteps == 128 + 32
    assert not np.allclose(learnt, stored["values"])
    for agent in (load(tmp_path / "again"), load(MaskedDQN.load(tmp_path / "again"))):
        assert np.array_equal(scores_of(agent, tiny, seen, masks), learnt)


def test_a_masked_dqn_of_house_rules_is_known_by_its_layout_alone(tmp_path):
    rules = Rules.preset("pairs", players=3, must_hold=False, hand_size=4, refill_when="at_once")
    model = MaskedDQN(make_vec_env(rules, num_envs=1), buffer_size=8)
    del model.action_space.gofish
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").rules == rules
