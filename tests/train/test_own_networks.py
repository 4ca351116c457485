"""A user's own PyTorch module, from its first check to playing without it."""

import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from gofish_agents import evaluate, exploitability, load
from gofish_agents.foreign.onnx.network import some_positions
from gofish_env import GoFishError, Layout
from gofish_train import Config, make_network, train
from gofish_train.learner import Learner
from gofish_train.runs.folder import RunFolder
from tests.policies import scores_of
from tests.train.test_training_runs import Killed, contents, curve, kill_at, same_weights

STORED = Path(__file__).parents[1] / "data" / "formats" / "run-own-v2"
BRIEF = Config(
    algorithm="ppo",
    steps=1024,
    num_envs=32,
    rollout_steps=8,
    batch_size=64,
    checkpoint_every=512,
    curve_games=0,
    report_games=0,
)
SOURCE = """
import torch
from torch import nn


class Net(nn.Module):
    state_size = 4

    def __init__(self, layout, width):
        super().__init__()
        first = nn.Linear(layout.size, width)
        self.body = nn.Sequential(first, nn.BatchNorm1d(width), nn.Dropout())
        self.heads = nn.Linear(width + 4, layout.rules.num_actions + 1 + 4)

    def forward(self, observations, masks, states):
        out = self.heads(torch.cat([self.body(observations), states], dim=1))
        return out[:, :-5] / masks.sum(dim=1, keepdim=True), out[:, -5], out[:, -4:].tanh()
"""
WITHOUT_PYTORCH = """
import sys
sys.modules["torch"] = None
import gymnasium, numpy as np, gofish_agents
agent, (seen, masks, states) = gofish_agents.load("run"), np.load("inputs.npz").values()
np.save("scores", agent.recur(agent.rules, seen, masks, states)[0])
env = gymnasium.make("gofish_env:GoFish-v0", opponents="run")
info = env.reset(seed=0)[1]
while "win_share" not in info:
    info = env.step(info["action_mask"].argmax())[4]
"""


class Net(nn.Module):
    """One small MLP for every want."""

    def __init__(self, layout, width=16):
        super().__init__()
        self.register_buffer("by_want", torch.tensor(layout.by_want))
        self.body = nn.Sequential(nn.Conv1d(layout.by_want.shape[1], width, 1), nn.ReLU())
        self.heads = nn.Linear(width, layout.rules.players)

    def forward(self, observations, masks):
        out = self.heads(self.body(4 * observations[:, self.by_want.T]).transpose(1, 2))
        return out[..., 1:].transpose(1, 2).flatten(1), out[..., 0].mean(dim=1)


class Branching(Net):
    def forward(self, observations, masks):
        assert masks.dtype == torch.bool
        assert masks.any(dim=1).all().numpy()  # which no exporter can follow
        return super().forward(observations, masks)


def faulty(change):
    class Faulty(Net):
        def forward(self, observations, masks):
            return change(observations, *super().forward(observations, masks))

    return Faulty


class Unlisted(Net):
    def __init__(self, layout):
        super().__init__(layout)
        self.layers = [nn.Linear(layout.size, layout.size)]

    def forward(self, observations, masks):
        return super().forward(self.layers[0](observations), masks)


class Sparse(Net):
    def __init__(self, layout):
        super().__init__(layout)
        self.bias = nn.Embedding(2, 1, sparse=True)

    def forward(self, observations, masks):
        logits, values = super().forward(observations, masks)
        return logits + self.bias(masks[:, 0].long()), values


def test_a_run_survives_a_kill_and_plays_without_its_source_or_pytorch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.py").write_text(SOURCE)
    config = BRIEF.replace(
        algorithm="mmd",
        network="net.py:Net",
        network_settings={"width": 8},
        opponents=["self", "memory"],
        league={"snapshot_every": 256, "exploiter_share": 0.1},
        curve_games=10,
        report_games=10,
    )
    with pytest.raises(Killed):
        train(config, "run", progress=kill_at(768))
    tensors, about = RunFolder("run").last_checkpoint()
    restored = Learner(config, (tensors, about)).checkpoint()[0]
    assert same_weights(restored, {k: v for k, v in tensors.items() if k != "policy.onnx"})
    assert "snapshot:512/heads.weight" in restored
    module = train(RunFolder("run").config(), "run", resume=True).module
    assert module.body[1].running_mean.any()
    assert {row["steps"] for row in curve(Path("run"))} == {"0", "512", "1024"}
    Path("net.py").unlink()

    reported = json.loads(Path("run/results.json").read_text())["results"][-1]
    assert reported == json.loads(json.dumps(evaluate("run", "expert", games=10).to_json()))
    assert load(max(Path("run/checkpoints").iterdir())).state.shape == (4,)
    seen, masks = some_positions(config.layouts[0], games=5, steps=40)
    states = np.random.default_rng(0).normal(size=(len(seen), 4)).astype(np.float32)
    np.savez("inputs", seen, masks, states)
    path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    subprocess.run([sys.executable, "-c", WITHOUT_PYTORCH], check=True, env=os.environ | path)
    expected = module(*map(torch.tensor, (seen, masks != 0, states)))[0].detach()
    np.testing.assert_allclose(np.load("scores.npy"), expected, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "ppo", "mmd", "nfsp"])
def test_every_algorithm_teaches_it_to_beat_random(algorithm):
    sizes = {"steps": 40_960, "num_envs": 128, "batch_size": 256, "learning_rate": 0.01}
    sizes |= {"anticipation": 0.5} if algorithm == "nfsp" else {}
    config = Config(algorithm=algorithm, network=Net, rules="pairs", reward="books", gamma=0.5)
    learner = Learner(config.replace(**sizes))
    while learner.steps < sizes["steps"]:
        learner.improve()
    assert evaluate(learner.policy(sample=False), "random", "pairs", 1000).ci95[0] > 0.7


def test_a_module_that_cannot_be_exported_trains_and_plays_from_its_source(tmp_path, caplog):
    rules = {"preset": "tiny", "suits": 2, "book_size": 2, "ranks": 4, "hand_size": 2}
    config = BRIEF.replace(network=Branching, rules=rules, exact_points=1, report_games=2)
    policy = train(config, tmp_path)
    assert caplog.text.count("Branching cannot be exported to ONNX") == 1
    with pytest.raises(GoFishError, match="trust=true"):
        load(tmp_path)
    stored = load(f"{tmp_path}:trust=true")
    assert same_weights(*(dict(one.module.state_dict()) for one in (stored, policy)))
    assert float(curve(tmp_path)[-1]["value"]) == exploitability(stored).exploitability


def test_a_stored_run_plays_is_compared_and_starts_another_all_without_its_source(gofish, tmp_path):
    assert not Path(RunFolder(STORED).config().network.rpartition(":")[0]).exists()
    assert gofish("compare", STORED, "--out", tmp_path / "a.svg").code == 0
    config = BRIEF.replace(network=Net, network_settings={"width": 4}, start_from=STORED)
    seen, masks = some_positions(config.layouts[0], games=5, steps=40)
    started, stored = Learner(config).policy(False), load(STORED)
    scores = [scores_of(one, config.rules, seen, masks) for one in (started, stored)]
    np.testing.assert_allclose(*scores, atol=1e-5)
    with pytest.raises(GoFishError, match=r"start_from: .*do not fit.*size mismatch"):
        Learner(config.replace(network_settings={}))
    with pytest.raises(GoFishError, match="start_from: champion-v3 has no weights for a network"):
        Learner(config.replace(start_from="champion"))


def test_the_seed_alone_decides_its_weights():
    def weights(seed):
        learner = Learner(BRIEF.replace(network=Net, seed=seed))
        learner.improve()
        return learner.policy().weights

    assert same_weights(weights(0), weights(0))
    assert not same_weights(weights(0), weights(1))


@pytest.mark.parametrize("name", ["shared", "flat", "recurrent", "stateless"])
def test_our_networks_pass_for_a_users_own(name):
    config = BRIEF.replace(network=lambda layout: make_network(name, layout, hidden=[8, 8]))
    learner = Learner(config)
    before = learner.policy().weights
    learner.improve()
    assert not np.array_equal(
        learner.policy().weights["layers.0.weight"], before["layers.0.weight"]
    )
    assert bool(learner.algorithm.network.state_size) == (name == "recurrent")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": faulty(lambda x, a, v: a)}, r"must return \(logits, values\)"),
        ({"network": faulty(lambda x, a, v: (a.T, v))}, r"logits must be .* \[508, 13\], not"),
        ({"network": faulty(lambda x, a, v: (a, v[:, None]))}, r"values .* not .* \[508, 1\]"),
        ({"network": faulty(lambda x, a, v: (a.double(), v))}, "not torch.float64"),
        ({"network": faulty(lambda x, a, v: (a * math.nan, v))}, "logits hold NaN"),
        ({"network": faulty(lambda x, a, v: (a + (0 * a).sqrt(), v))}, "gradient of .* NaN"),
        ({"network": faulty(lambda x, a, v: (nn.functional.dropout(a), v))}, "dropout left on"),
        ({"network": faulty(lambda x, a, v: (a.softmax(0), v))}, "others in the batch"),
        ({"network": faulty(lambda x, a, v: (a.softmax(1), v))}, "leave the softmax"),
        ({"network": Sparse}, "gradient of bias.weight is sparse"),
        ({"network": faulty(lambda x, a, v: (a.detach(), v))}, "logits have no gradient"),
        ({"network": faulty(lambda x, a, v: (a, v + x.mul_(2).sum(1)))}, "inputs in place"),
        ({"network": faulty(lambda x, a, v: x @ x)}, r"failed: RuntimeError.*test_own.*, line"),
        ({"network": Unlisted}, "nn.ModuleList"),
        ({"network": Net, "network_settings": {"wide": 1}}, "unexpected keyword argument 'wide'"),
        ({"network": Net(Layout("classic"))}, "class, not an instance"),
        ({"network": "math:sqrt"}, "cannot make it"),
        ({"network": "nowhere.py:Net"}, "network: nowhere.py does not exist"),
        (
            {
                "network": lambda layout: make_network("recurrent", layout),
                "algorithm": "maskable-ppo",
            },
            "cannot train a network with a state",
        ),
    ],
)
def test_a_faulty_module_is_refused_by_its_cause_before_anything_is_lost(
    tmp_path, changes, message
):
    before = contents(shutil.copytree(STORED, tmp_path / "run"))
    with pytest.raises(GoFishError, match=message):
        train(BRIEF.replace(**changes), tmp_path / "run", overwrite=True)
    assert contents(tmp_path / "run") == before
