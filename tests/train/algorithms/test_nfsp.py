import numpy as np
import pytest
import torch

from gofish_agents import evaluate
from gofish_env import Layout, Rules
from gofish_train import Config, WorkerGroup
from gofish_train.algorithms.nfsp import Reservoir
from gofish_train.learner import Learner


def test_every_move_ever_offered_is_equally_likely_to_be_in_the_reservoir():
    layout, rng = Layout(Rules.preset("tiny")), np.random.default_rng(0)
    reservoir = Reservoir(2000, layout, WorkerGroup())
    for numbers in np.arange(20_000).reshape(-1, 800):
        seen = np.repeat(numbers[:, None], layout.size, axis=1).astype(np.float32)
        reservoir.add(seen, np.ones((800, 3), np.int8), numbers, rng)
    kept = reservoir.state_dict()
    assert len(set(kept["actions"])) == 2000
    assert np.array_equal(kept["observations"][:, 0], kept["actions"])
    assert np.bincount(kept["actions"] // 4000) == pytest.approx([400] * 5, abs=60)


def test_the_best_response_learns_and_the_average_follows_it():
    config = Config(
        algorithm="nfsp",
        rules="pairs",
        reward="books",
        gamma=0.5,
        anticipation=0.5,
        steps=40_960,
        learning_rate=0.01,
        num_envs=128,
        batch_size=256,
    )
    with torch.random.fork_rng(devices=[]):
        learner = Learner(config)
    while learner.steps < config.steps:
        learner.improve()
    for policy in (learner.algorithm.q.to_policy(), learner.policy(sample=True)):
        assert evaluate(policy, "random", games=2000).ci95[0] > 0.7
    offered = learner.algorithm.reservoir.offered / config.steps
    assert 0.3 < offered < config.anticipation
