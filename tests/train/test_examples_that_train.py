import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
import torch

from gofish_agents import load
from gofish_env import Batch
from gofish_train import Config
from gofish_train.worker import learner_for

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    return run


def test_self_play_ppo_learns_to_beat_random_and_drops_no_move(run, capsys):
    left = run("self_play_ppo", "--rules", "pairs", "--updates", 8, "--games", 256)
    assert float(re.search(r"interval ([\d.]+)%", capsys.readouterr().out)[1]) > 55
    waiting = sum((row[0] >= 0).sum() for row in left["rollout"])
    assert left["known"].sum() + waiting == (left["seats"] >= 0).sum() > 256 * left["STEPS"]


def test_a_sweep_keeps_each_trial_as_a_run_prunes_and_can_be_continued(run, capsys, monkeypatch):
    for prunes in (False, True):
        monkeypatch.setattr(optuna.pruners.MedianPruner, "prune", lambda *_, p=prunes: p)
        run("optuna_sweep", "--trials", 1, "--steps", 40_000, "--games", 40)
    first, second = (load(f"runs/sweep/trial-{n}").provenance for n in range(2))
    assert first["config"]["entropy"] != second["config"]["entropy"]
    assert (first["steps"], second["steps"]) == (65_536, 32_768)
    assert "in 40 games" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["transformer", "gru", "own_observation"])
def test_an_example_network_learns_by_its_command_and_is_exported(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    source = (EXAMPLES / f"{name}.py").read_text()
    assert len(source.splitlines()) < 60
    command = re.search(r"gofish train (.*?)\n(\n|\")", source, re.DOTALL)[1]
    file, *words = shlex.split(command.replace("\\\n", ""))
    config = Config.from_file(file, num_envs=16, rollout_steps=8, batch_size=32)
    learner = learner_for(config.with_assignments(words[1::2]), None)
    before = learner.model.weights()
    learner.improve()
    for key, _ in learner.model.module.named_parameters():
        assert not np.array_equal(learner.model.weights()[key], before[key]), key
    assert not learner.model.saving({}).needs_trust


def test_the_examples_observation_holds_the_asks_that_the_view_tells_of(run):
    batch = Batch(games=1, seed=0, players=3, observation="history")
    step = batch.observe()
    for _ in range(9):
        step = batch.step(step.action_mask.argmax(axis=1))
    view, expected = batch.view(0), np.zeros((13, 3))
    for age, event in enumerate(view.events[::-1][:32]):
        if event.kind == "ask":
            expected[event.want, (event.seat - view.seat) % 3] += 0.9**age
    rows = run("own_observation")["FadingAsks"](batch.layout, 0.9)(torch.tensor(step.observation))
    np.testing.assert_allclose(rows[0, :, 1:], expected, atol=1e-5)
