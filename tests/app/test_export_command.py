import json
import sys

import numpy as np
import onnx
import pytest
import torch

from gofish_agents import load
from gofish_agents.foreign.onnx.network import some_positions
from gofish_env import Rules
from gofish_train.networks import BuiltInNetwork
from tests.policies import probabilities_of, random_policy


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check_same_play(agent, policy, rules):
    seen, masks = some_positions(policy.layout(rules), games=21, steps=100)
    expected = probabilities_of(policy, rules, seen, masks)
    np.testing.assert_allclose(probabilities_of(agent, rules, seen, masks), expected, atol=1e-5)
    alone = probabilities_of(agent, rules, seen[-1:], masks[-1:])
    np.testing.assert_allclose(alone, expected[-1:], atol=1e-5)


def test_the_exported_champion_makes_the_champions_moves(gofish, tmp_path):
    done = gofish("export", "champion:sample=false", "new/champion.onnx", "--players", 3)
    assert (done.code, done.err) == (0, "")
    assert "classic, players=3" in done.out
    (path,) = (tmp_path / "new").iterdir()
    agent, rules = load(path), Rules(players=3)
    assert (agent.rules, agent.sample) == (rules, False)
    check_same_play(agent, load("champion:sample=false", rules), rules)
    onnx.checker.check_model(path, full_check=True)
    assert b".py" not in path.read_bytes()  # no path of this machine


def test_a_flat_policy_keeps_its_rules_observation_and_sampling(gofish):
    rules = Rules.preset("small", ask="card")
    policy = random_policy(rules, "history", sample=True, kind="flat", activation="tanh")
    policy.save("mine.safetensors")
    before = torch.get_rng_state()
    assert gofish("export", "mine.safetensors", "mine.onnx").code == 0
    assert torch.equal(torch.get_rng_state(), before)
    agent = load("mine.onnx")
    assert (agent.rules, agent.observation, agent.sample) == (rules, "history-v0", True)
    check_same_play(agent, policy, rules)
    about = json.loads(onnx.load("mine.onnx").metadata_props[0].value)
    assert (about["format"], about["version"]) == ("gofish-onnx", 1)


def test_a_model_that_would_play_otherwise_replaces_nothing(gofish, tmp_path, monkeypatch):
    random_policy(kind="flat", hidden=(4,)).save("mine.safetensors")
    (tmp_path / "mine.onnx").write_text("old")
    monkeypatch.setattr(BuiltInNetwork, "start_from", lambda *_: None)
    assert "add --overwrite" in gofish("export", "mine.safetensors", "mine.onnx").err
    done = gofish("export", "mine.safetensors", "mine.onnx", "--overwrite")
    assert done.code == 2
    assert "nothing was written" in done.err
    assert (tmp_path / "mine.onnx").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("memory a.onnx", "memory-v0 is not one of our networks"),
        ("champion a.safetensors", "must end in .onnx"),
        ("champion-v0 a.onnx --rules tiny", "does not fit this game"),
        ("champion a.onnx/", "not a regular file"),
    ],
)
def test_bad_arguments_get_a_message(gofish, tmp_path, arguments, cause):
    done = gofish("export", *arguments.split())
    assert done.code == 2
    assert cause in done.err
    assert not list(tmp_path.iterdir())


def test_without_its_packages_the_message_names_the_extra(gofish, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert "'export' extra" in gofish("export", "champion", "a.onnx").err
