"""A checkpoint as an agent."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from gofish_agents import evaluate, load
from gofish_agents.files.tensors import read_tensors, write_tensors
from gofish_env import Batch, GoFishError, Rules
from gofish_train import Config, train
from gofish_train.networks import make_network
from tests.policies import probabilities_of

RUN = Path(__file__).parents[2] / "data" / "formats" / "run-v1"
STORED = Path("checkpoints", "step-0000000002048.safetensors")


def check_is_the_runs_policy(checkpoint):
    ours, saved = load(checkpoint), load(checkpoint.parents[1])
    assert ours.network == saved.network
    assert dataclasses.replace(ours.description, provenance=saved.provenance) == saved.description
    assert all(np.array_equal(ours.weights[name], saved.weights[name]) for name in saved.weights)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RUN, tmp_path / "run")


def test_a_stored_checkpoint_makes_every_move_that_pytorch_does():
    check_is_the_runs_policy(RUN / STORED)
    agent, batch = load(RUN / STORED), Batch("classic", 50, seed=0)
    network, tensors = (
        make_network(agent.network, batch.layout),
        safetensors.torch.load_file(RUN / STORED),
    )
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    step = batch.observe()
    for _ in range(40):
        logits = network(torch.as_tensor(step.observation), None)[0].detach().numpy()
        moves = probabilities_of(agent, batch.rules, step.observation, step.action_mask).argmax(1)
        assert np.allclose(logits[range(50), moves], logits.max(axis=1), rtol=0, atol=1e-6)
        step = batch.step(moves)


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": "pairs", "table_sizes": [4, 3], "sample": True},
        {"network": "flat", "activation": "tanh", "observation": "history", "history_length": 3},
    ],
    ids=["tables", "history"],
)
def test_it_takes_its_game_from_its_run(settings, tmp_path):
    small = {"num_envs": 4, "rollout_steps": 4, "batch_size": 16, "hidden": [8], "steps": 32}
    train(Config(**small, **settings, curve_games=0, report_games=0), tmp_path)
    check_is_the_runs_policy(max((tmp_path / "checkpoints").glob("step-*")))


def test_the_sample_of_version_2_stands_alone_and_its_metadata_is_checked(tmp_path):
    sample = RUN.with_name("checkpoint-v2.safetensors")
    ours, saved = load(sample), load(RUN)
    assert ours.metadata() == saved.metadata()
    assert all(np.array_equal(ours.weights[name], saved.weights[name]) for name in saved.weights)
    (tmp_path / "changed").write_bytes(sample.read_bytes().replace(b'": 2048', b'": 2049'))
    with pytest.raises(GoFishError, match="checksum"):
        load(tmp_path / "changed")


def test_results_name_it_with_its_setting():
    name = f"{RUN / STORED}:sample=true"
    assert evaluate(name, RUN / STORED, games=4).agent == name


def test_one_of_version_1_with_a_policys_metadata_stands_alone(tmp_path):
    tensors, about = read_tensors(RUN / STORED, {"gofish-checkpoint": ("",)}, 1)
    _, described = read_tensors(RUN / "policy.safetensors", {"gofish-policy": ("",)}, 1)
    described["rules"]["show_draws"] = True
    write_tensors(tmp_path / "best", "gofish-checkpoint", 1, tensors, about | {"policy": described})
    assert load(tmp_path / "best").rules == Rules(show_draws=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('network = "shared"', 'network = "flat"', "from another run"),
        ("table_sizes = []", "table_sizes = 3", "not a config as a run saves it"),
        ("players = 2", "players = 9", "players must be"),
    ],
)
def test_a_config_that_does_not_fit_is_refused_by_name(run, old, new, message):
    (run / "config.toml").write_text((run / "config.toml").read_text().replace(old, new))
    with pytest.raises(GoFishError, match=rf"{STORED.name}.*({message})"):
        load(run / STORED)


def test_a_stray_or_damaged_checkpoint_is_refused_by_name(run):
    (run / "config.toml").unlink()
    with pytest.raises(GoFishError, match=rf"{STORED.name}.*does not record its rules"):
        load(run / STORED)
    whole = (run / STORED).read_bytes()
    for contents, message in ((whole[:-9], "not a whole"), (whole[:-1] + b"\x01", "checksum")):
        (run / STORED).write_bytes(contents)
        with pytest.raises(GoFishError, match=rf"{STORED.name}.*{message}"):
            load(run / STORED)
