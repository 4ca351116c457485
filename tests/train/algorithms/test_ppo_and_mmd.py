import numpy as np
import pytest
import torch

from gofish_agents import evaluate
from gofish_train import Config
from gofish_train.algorithms.ppo import inclusion_probs, systematic_sample
from gofish_train.learner import Learner


def trained(config):
    with torch.random.fork_rng(devices=[]):
        learner = Learner(config)
    outcomes = [learner.improve() for _ in range(config.steps // config.rollout_size)]
    return learner, outcomes


@pytest.mark.parametrize(
    ("algorithm", "opponents"),
    [("ppo", "memory"), ("ppo", ["self", "memory"]), ("mmd", "self")],
)
def test_it_learns_to_beat_random(algorithm, opponents):
    sizes = {"steps": 98_304, "num_envs": 128, "batch_size": 256}
    config = Config(algorithm=algorithm, rules="pairs", opponents=opponents, **sizes)
    learner, _ = trained(config.replace(reward={"win": 0.5, "books": 0.15}))
    assert evaluate(learner.policy(sample=True), "random", games=2000).ci95[0] > 0.7


@pytest.mark.parametrize("share", [0.01, 0.3, 0.9, 1])
def test_the_probs_of_being_learnt_from_average_the_share(share):
    advantages = np.random.default_rng(0).standard_t(2, 500).astype(np.float32)
    probs = inclusion_probs(advantages, share)
    assert probs.mean() == pytest.approx(share)
    assert 0 < probs.min() <= probs.max() <= 1
    assert (np.diff(probs[np.argsort(abs(advantages))]) >= 0).all()


def test_a_weighted_sample_of_the_moves_has_the_whole_rollouts_mean():
    rng = np.random.default_rng(0)
    advantages = rng.exponential(size=200).astype(np.float32) - 1
    probs = inclusion_probs(advantages, 0.25)
    samples = [systematic_sample(probs, rng) for _ in range(2000)]
    assert {len(sample) for sample in samples} == {50}
    for values in (advantages**2, np.ones(200)):
        means = [(values / probs)[sample].sum() / 200 for sample in samples]
        assert np.mean(means) == pytest.approx(values.mean(), rel=0.01)


BRIEF = Config(algorithm="mmd", rules="small", steps=2048, num_envs=32, batch_size=64)


def test_the_mirror_term_holds_the_policy_near_the_one_that_played():
    config = BRIEF.replace(steps=1024, learning_rate=0.01, epochs=8, update_share=1)
    free, held = (trained(config.replace(kl_weight=weight))[1][0] for weight in (0, 30))
    assert held.metrics["train/kl"] < free.metrics["train/kl"] / 5


def test_mmds_policy_is_the_moving_average_of_the_weights_that_play():
    learner, _ = trained(BRIEF.replace(average_decay=0.1, final_learning_rate=0.01))
    before = learner.policy(sample=True).weights
    learner.improve()
    for name, current in learner.algorithm.network.weights().items():
        assert not np.array_equal(current, before[name]) or name.endswith("2.bias")
        expected = 0.1 * before[name] + 0.9 * current
        np.testing.assert_allclose(learner.policy(sample=True).weights[name], expected, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["ppo", "mmd", "nfsp"])
def test_the_smallest_rollout_trains_although_it_may_hold_no_whole_move(algorithm):
    sizes = {"num_envs": 1, "rollout_steps": 1, "steps": 40}
    learner, outcomes = trained(Config(algorithm=algorithm, opponents="self", **sizes))
    assert learner.steps == 40
    assert any(outcome.metrics.get("train/loss") for outcome in outcomes)


@pytest.mark.parametrize(("algorithm", "updates"), [("ppo", 2), ("mmd", 2), ("nfsp", 8 + 1)])
def test_the_config_alone_decides_how_many_updates_a_rollout_gets(algorithm, updates):
    sizes = {"num_envs": 4, "rollout_steps": 16, "batch_size": 8, "rules": {"players": 6}}
    learner, losses = Learner(Config(algorithm=algorithm, opponents="self", **sizes)), []
    learner.algorithm.descend = lambda loss, optimizer=None: losses.append(loss)
    for _ in range(8):  # until the seats have moved often enough to fill every batch
        learner.improve()
    for _ in range(8):
        losses.clear()
        learner.improve()
        assert len(losses) == updates


def test_gradients_are_clipped_on_a_device_without_foreach_kernels(monkeypatch):
    """As `mps` is."""
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    learner, _ = trained(BRIEF.replace(steps=1024, max_grad_norm=1e-3))
    slopes = [one.grad for one in learner.algorithm.network.parameters()]
    assert torch.nn.utils.get_total_norm(slopes) == pytest.approx(1e-3, rel=1e-3)
