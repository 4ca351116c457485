"""Telling a stack of frames from a history of the same size, by a model's last inputs."""

import json

import pytest
from stable_baselines3.common.save_util import data_to_json

from gofish_agents.foreign.sb3.model_info import ModelInfo
from gofish_env import Layout, Rules
from gofish_train import make_vec_env
from tests.variants import every_variant


def described(rules, observation):
    """A description for each of many positions, as if training had stopped there."""
    envs = make_vec_env(rules, 16, seed=0, observation=observation, opponents="random")
    spaces = {"observation_space": envs.observation_space, "action_space": envs.action_space}
    about = json.loads(data_to_json(spaces)) | {"policy_class": {}}
    envs.reset()
    for _ in range(20):
        seen = envs.step(envs.action_masks().argmax(axis=1))[0]
        for rows in (seen, seen[:1], seen[1:2]):
            yield ModelInfo(about | json.loads(data_to_json({"_last_obs": rows})))


@every_variant
def test_a_real_frame_is_known_for_one(rules):
    assert all(about.ends_in(Layout(rules, "hand")) for about in described(rules, "hand"))


@pytest.mark.parametrize(
    ("rules", "whole", "frame"),
    [
        (Rules.preset("small"), "history", "summary"),
        (Rules(players=4, ask="card"), "history", "hand"),
        (Rules.preset("tiny", players=4), "recent", "hand"),
    ],
    ids=str,
)
def test_an_observation_as_long_as_several_others_is_not_taken_for_a_stack(rules, whole, frame):
    assert Layout(rules, whole).size % Layout(rules, frame).size == 0
    assert not any(about.ends_in(Layout(rules, frame)) for about in described(rules, whole))
