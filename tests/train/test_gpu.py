"""Training with `device = "cuda"`, and playing what it made on the CPU."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from gofish_agents import evaluate, load
from gofish_agents.foreign.onnx.network import some_positions
from gofish_train import Config, SharedPolicy, make_vec_env, train
from gofish_train.learner import Learner
from gofish_train.masked import MaskedDQN
from gofish_train.runs.folder import RunFolder
from tests.train.algorithms.test_own_algorithms import EXAMPLES, Stateful
from tests.train.test_own_networks import SOURCE
from tests.train.test_unchanging_runs import Noisy

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

BRIEF = Config(
    device="cuda",
    steps=1024,
    num_envs=32,
    rollout_steps=16,
    batch_size=128,
    checkpoint_every=512,
    curve_games=10,
    report_games=10,
)
LEAGUE = {"snapshot_every": 512, "exploiter_share": 0.2}
RUNS = [
    {"league": {"snapshot_every": 512}, "table_sizes": [2, 3]},
    {"network": "flat"},
    {"algorithm": "ppo", "network": "flat", "opponents": ["self", "memory"]},
    {"algorithm": "ppo", "network": "recurrent", "observation": "recent"},
    {"algorithm": "ppo", "workers": 2},
    {"algorithm": "mmd", "start_from": "robust", "opponents": "memory", "league": LEAGUE},
    {"algorithm": "mmd", "network": "conditioned", "rulesets": [{"rules": "random", "share": 0.5}]},
    {"algorithm": "mmd", "network": "net.py:Net", "network_settings": {"width": 8}},
    {"algorithm": "nfsp", "reservoir_size": 50},
    {"algorithm": "ppo", "network": Noisy},
    {"algorithm": Stateful},
    {"algorithm": f"{EXAMPLES}/guessing.py:Guessing", "opponents": ["self", "memory"]},
    {"algorithm": f"{EXAMPLES}/central_critic.py:CentralCritic", "workers": 2},
    {"algorithm": f"{EXAMPLES}/deep_monte_carlo.py:DeepMonteCarlo"},
]


@pytest.mark.parametrize("changes", RUNS, ids=str)
def test_a_run_moves_between_the_gpu_and_the_cpu(tmp_path, monkeypatch, changes):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(SOURCE)
    config = BRIEF.replace(**changes)
    train(config, "run")
    train(config.replace(device="cpu", steps=2048), "run", resume=True)
    train(config.replace(steps=3072), "run", resume=True)

    saved, layout = (
        load("run:trust=true" if config.has_own_network else "run", "classic"),
        config.layouts[0],
    )
    learner = Learner(config, RunFolder("run").last_checkpoint())
    network, (seen, masks, *_) = learner.algorithm.policy_network(), some_positions(layout, 8, 8)
    assert learner.steps == 3072
    assert all(one.is_cuda for one in network.parameters())
    states = np.zeros((len(seen), getattr(network, "state_size", 0)), np.float32)
    on_gpu = learner.algorithm.actor(network)(seen, masks, states)[0]
    on_cpu = saved.recur(layout.rules, seen, masks, saved.first_states(len(seen)))[0]
    np.testing.assert_allclose(on_gpu[masks == 1], on_cpu[masks == 1], atol=1e-3)


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "ppo"])
def test_it_learns(tmp_path, algorithm):
    config = Config(algorithm=algorithm, opponents="memory", device="cuda", steps=500_000)
    config = config.replace(curve_games=0, report_games=0)
    assert evaluate(train(config, tmp_path), "memory", games=4000).ci95[0] > 0.5


@pytest.mark.parametrize(
    "make",
    [
        lambda envs: MaskablePPO("MlpPolicy", envs, n_steps=16, device="cuda"),
        lambda envs: MaskablePPO(
            SharedPolicy, envs, n_steps=16, device="cuda", policy_kwargs={"layout": envs.layout}
        ),
        lambda envs: MaskedDQN(envs, buffer_size=256, learning_starts=16, device="cuda"),
    ],
    ids=["standard", "shared", "dqn"],
)
def test_a_stable_baselines3_model_plays_and_stays_on_the_gpu(make):
    model = make(make_vec_env(num_envs=4, on_illegal="raise")).learn(128)
    assert evaluate(model, "random", "classic", 20).games == 20
    assert all(one.is_cuda for one in model.policy.parameters())
