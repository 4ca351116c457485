import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from gofish_agents import exploitability, load
from gofish_env import GoFishError
from gofish_train import Config, train
from gofish_train.learner import Learner
from gofish_train.networks import SharedNetwork
from gofish_train.runs.code import RunCode
from gofish_train.runs.folder import RunFolder
from tests.train.test_training_runs import Killed, contents, curve, kill_at, same_weights

STORED = Path(__file__).parents[2] / "data" / "formats"
OURS = ["ppo", "mmd", "nfsp"]
BRIEF = Config(
    rules={"preset": "tiny", "ranks": 2},
    hidden=[8, 8],
    steps=2048,
    num_envs=32,
    rollout_steps=16,
    batch_size=128,
    checkpoint_every=512,
    curve_games=0,
    report_games=0,
)
CLASSIC = BRIEF.replace(rules="classic")


def assert_close(one, other):
    """Loading standardises a first layer, which rounds its weights."""
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_allclose(one[name], other[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": "ppo", "league": {"snapshot_every": 512}, "table_sizes": [2, 3]},
        {"algorithm": "ppo", "opponents": ["self", "memory"], "network": "flat"},
        {"algorithm": "ppo", "network": "recurrent", "observation": "recent"},
        {"algorithm": "mmd"},
        {"algorithm": "mmd", "opponents": "memory", "league": {"exploiter_share": 0.2}},
        {"algorithm": "nfsp", "reservoir_size": 50},
        {"algorithm": "nfsp", "network": "flat", "observation": "history", "history_length": 4},
    ],
    ids=str,
)
def test_a_killed_run_resumes_with_all_that_it_had(tmp_path, changes):
    config = CLASSIC.replace(**changes)
    with pytest.raises(Killed):
        train(config, tmp_path, progress=kill_at(1536))
    tensors, about = RunFolder(tmp_path).last_checkpoint()
    playing = load(max((tmp_path / "checkpoints").iterdir())).weights
    assert same_weights(playing, load(tmp_path).weights)
    restored_tensors, restored = Learner(config, (tensors, about)).checkpoint()
    assert_close(tensors, restored_tensors)
    assert restored.pop("cpu_seconds") >= about["cpu_seconds"]
    assert json.loads(json.dumps(restored)) == {key: about[key] for key in restored}
    steps = []
    policy = train(config, tmp_path, resume=True, progress=lambda now: steps.append(now.steps))
    assert steps == [2048]
    assert policy.provenance["algorithm"] == config.algorithm.upper()
    assert not same_weights(playing, policy.weights)


@pytest.mark.parametrize(
    "name",
    [*("run-ppo-v1", "run-mmd-v1", "run-nfsp-v1", "run-v2", "run-conditioned-v2", "run-nfsp-v3")],
)
def test_a_stored_run_resumes(tmp_path, name):
    run = RunFolder(shutil.copytree(STORED / name, tmp_path / "run"))
    config, (tensors, about) = run.config(), run.last_checkpoint()
    assert_close(Learner(config, (tensors, about)).checkpoint()[0], tensors)
    assert train(config.replace(steps=1536), run.path, resume=True).provenance["steps"] == 1536


def test_a_stored_run_of_a_users_algorithm_resumes_from_its_copy_of_the_code(tmp_path):
    run = RunFolder(shutil.copytree(STORED / "run-own-algorithm-v3", tmp_path / "run"))
    config = run.config()
    algorithm = Learner(RunCode(config, run.path).loaded(config), run.last_checkpoint()).algorithm
    assert (algorithm.weight, algorithm.updates.maxlen) == (0.5, 2)
    assert algorithm.updates[-1]["steps"] == 768
    assert train(config.replace(steps=1536), run.path, resume=True).provenance["steps"] == 1536


@pytest.mark.parametrize("algorithm", OURS)
def test_the_seed_alone_decides_the_policy(tmp_path, algorithm):
    config = CLASSIC.replace(algorithm=algorithm, steps=1024)
    first, again, other = (
        train(config.replace(seed=seed), tmp_path / str(number)).weights
        for number, seed in enumerate((0, 0, 1))
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_a_small_games_curve_and_picture_show_exact_exploitability(tmp_path):
    rules = {"preset": "tiny", "suits": 2, "book_size": 2, "ranks": 4, "hand_size": 2}
    config = BRIEF.replace(algorithm="mmd", rules=rules, exact_points=2, curve_games=10)
    exact = exploitability(train(config, tmp_path)).exploitability
    points = [row for row in curve(tmp_path) if row["measure"] == "exploitability"]
    assert [row["steps"] for row in points] == ["0", "1024", "2048"]
    assert float(points[-1]["value"]) == exact > 0
    assert json.loads((tmp_path / "results.json").read_text())["exploitability"] == exact
    assert "win share against expert-v0" in {row["measure"] for row in curve(tmp_path)}
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_large_games_curve_goes_without_exploitability(tmp_path):
    train(CLASSIC.replace(algorithm="mmd", steps=512), tmp_path)
    assert curve(tmp_path) == []
    assert "exploitability" not in json.loads((tmp_path / "results.json").read_text())


@pytest.mark.parametrize("algorithm", ["ppo", "mmd"])
def test_a_run_can_start_from_a_policy(tmp_path, algorithm):
    config = CLASSIC.replace(algorithm=algorithm, hidden=(), start_from="robust", learning_rate=0)
    assert_close(train(config.replace(steps=1), tmp_path).weights, load("robust").weights)


@pytest.mark.parametrize("algorithm", ["maskable-ppo", *OURS])
def test_a_loss_that_is_not_finite_ends_the_run_and_keeps_its_last_checkpoint(
    tmp_path, monkeypatch, algorithm
):
    config, good, forward = CLASSIC.replace(algorithm=algorithm), {}, SharedNetwork.forward

    def spoilt(*arguments):
        outputs = forward(*arguments)
        return [each * math.nan for each in outputs] if torch.is_grad_enabled() else outputs

    def spoil(now):
        if now.steps == 1024:
            good.update(contents(tmp_path / "checkpoints"), policy=load(tmp_path).weights)
            monkeypatch.setattr(SharedNetwork, "forward", spoilt)

    with pytest.raises(GoFishError, match=r"its loss is no longer finite.*from step 1,024"):
        train(config, tmp_path, progress=spoil)
    assert same_weights(good.pop("policy"), load(tmp_path).weights)
    assert contents(tmp_path / "checkpoints") == good
    monkeypatch.setattr(SharedNetwork, "forward", forward)
    assert train(config, tmp_path, resume=True).provenance["steps"] == 2048


def test_a_network_that_overflows_is_stopped_before_it_moves(tmp_path):
    start = load("robust").sampling(True)
    start.weights = {name: np.full_like(values, 1e20) for name, values in start.weights.items()}
    start.save(tmp_path / "huge.safetensors")
    config = CLASSIC.replace(algorithm="mmd", hidden=(), start_from=tmp_path / "huge.safetensors")
    with pytest.raises(GoFishError, match=r"output is no longer finite.*reached no checkpoint"):
        train(config, tmp_path / "run")


@pytest.mark.parametrize("algorithm", ["maskable-ppo", *OURS])
def test_progress_has_the_losses_the_entropy_and_the_curves_latest_win_shares(tmp_path, algorithm):
    config, seen = CLASSIC.replace(algorithm=algorithm, curve_games=20, checkpoint_every=1024), []
    train(config, tmp_path, progress=lambda now: seen.append(now.metrics))
    assert all(math.isfinite(one["train/loss"]) for one in seen)
    assert all(0 < one["train/entropy"] < math.log(13) for one in seen)
    start, first, last = (
        float(row["value"]) for row in curve(tmp_path) if row["measure"].endswith("memory-v0")
    )
    assert [one.get("win_share/memory-v0") for one in seen] == [start, first, first, last]
