"""A user's own algorithm, from its class to a folder that plays without it."""

import collections
import json
import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
from torch import nn

from gofish_agents import evaluate, load
from gofish_env import GoFishError
from gofish_train import MMD, PPO, Algorithm, Config, Learner, train
from gofish_train.runs.folder import RunFolder
from tests.train.test_training_runs import Killed, curve, kill_at, same_weights

EXAMPLES = Path(__file__).parents[3] / "examples" / "algorithms"
BRIEF = Config(
    algorithm="ppo",
    rules={"players": 3},
    hidden=[8, 8],
    steps=1024,
    num_envs=16,
    rollout_steps=16,
    batch_size=64,
    checkpoint_every=256,
    curve_games=0,
    exact_points=0,
    report_games=0,
)


def improved(config, rollouts=2):
    learner = Learner(config)
    outcomes = [learner.improve() for _ in range(rollouts)]
    return learner, outcomes[-1].metrics


@pytest.mark.parametrize(
    "name",
    [
        "guessing.py:Guessing",
        pytest.param("central_critic.py:CentralCritic", marks=pytest.mark.long),
        pytest.param("deep_monte_carlo.py:DeepMonteCarlo", marks=pytest.mark.long),
    ],
)
def test_an_example_trains_with_workers_and_a_league_resumes_and_plays_without_its_source(
    name, tmp_path, monkeypatch, gofish
):
    monkeypatch.chdir(tmp_path)
    source = Path(shutil.copy(EXAMPLES / name.partition(":")[0], tmp_path))
    league = {"snapshot_every": 256, "exploiter_share": 0.1}
    config = BRIEF.replace(algorithm=name, opponents=["self", "memory"], league=league, workers=2)
    with pytest.raises(Killed):
        train(config.replace(curve_games=6), "run", progress=kill_at(512))
    assert gofish("train", "--resume", "--out", "run").code == 0
    source.unlink()
    assert load("run").provenance["algorithm"] == name.partition(":")[2]
    assert load("run").provenance["steps"] == 1024
    assert evaluate("run", "random", games=30).games == 30
    assert {row["steps"] for row in curve(Path("run"))} == {"0", "256", "512", "768", "1024"}
    assert gofish("compare", "run", "--out", "both.svg").code == 0


@pytest.mark.parametrize(
    "name",
    [
        "guessing.py:Guessing",
        "central_critic.py:CentralCritic",
        "deep_monte_carlo.py:DeepMonteCarlo",
    ],
)
def test_an_example_learns_to_beat_random(name):
    assert len((EXAMPLES / name.partition(":")[0]).read_text().splitlines()) < 60
    sizes = {"steps": 65_536, "num_envs": 128, "rollout_steps": 32, "batch_size": 256}
    learner, _ = improved(Config(algorithm=f"{EXAMPLES}/{name}", rules="pairs", **sizes), 16)
    assert evaluate(learner.policy(), "random", games=1000).ci95[0] > 0.7


def test_a_subclass_that_changes_nothing_learns_the_same_weights_with_the_same_defaults():
    class Same(MMD):
        pass

    ours, theirs = (improved(BRIEF.replace(algorithm=one))[0] for one in ("mmd", Same))
    assert theirs.config.opponents == {"self": 1}
    assert same_weights(ours.policy().weights, theirs.policy().weights)


class Weighted(PPO):
    weight: float = 1.0
    sizes: tuple[int, ...] = (1,)
    defaults: ClassVar = {"entropy": 0.5, "epochs": 2}

    def loss(self, moves):
        self.log("weight", self.weight)
        return self.weight * super().loss(moves)


def test_annotated_attributes_are_settings_and_the_run_records_them(tmp_path):
    config = BRIEF.replace(algorithm=Weighted, epochs=3, steps=256)
    seen = []
    train(config.with_assignments(["algorithm_settings.weight=2"]), tmp_path, progress=seen.append)
    assert seen[-1].metrics["train/weight"] == 2
    stored = RunFolder(tmp_path).config()
    assert stored.algorithm.endswith(":Weighted")
    assert (stored.algorithm_settings, stored.entropy, stored.epochs) == ({"weight": 2}, 0.5, 3)


class Stateful(PPO):
    pace: float = 1.0
    unsaved = ("scratch",)

    def setup(self):
        self.head = nn.Linear(2, 1)
        self.temperature = nn.Parameter(torch.ones(()))
        self.other = nn.Linear(2, 1)
        self.other_optimizer = torch.optim.SGD(self.other.parameters(), 0.1, momentum=0.9)
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.other_optimizer, 1, 0.5)
        self.recent = collections.deque(maxlen=2)
        self.scratch = object()

    def loss(self, moves):
        extra = self.head(moves.observations[:, :2]).mean() * self.temperature
        return super().loss(moves) + extra

    def update(self, rollout):
        super().update(rollout)
        self.descend(self.other(torch.ones(2, device=self.device))[0], self.other_optimizer)
        self.scheduler.step()
        self.pace *= 2
        self.recent.append({3: (np.float32(self.pace), np.arange(2), torch.ones(1).half())})
        self.made_later = {"a", "b"}


def test_its_own_modules_and_state_are_trained_and_come_back_on_resuming(tmp_path):
    config = BRIEF.replace(algorithm=Stateful)
    with pytest.raises(Killed):
        train(config, tmp_path, progress=kill_at(768))
    first, expected = Learner(config).algorithm, improved(config, 3)[0].algorithm
    resumed = Learner(config, RunFolder(tmp_path).last_checkpoint()).algorithm
    assert not torch.equal(expected.head.weight, first.head.weight)
    assert expected.temperature != first.temperature
    for name in ("head", "other", "other_optimizer", "optimizer"):
        ours, theirs = (getattr(one, name).state_dict() for one in (resumed, expected))
        torch.testing.assert_close(ours.get("state", ours), theirs.get("state", theirs))
    assert resumed.temperature == expected.temperature
    assert resumed.other_optimizer.param_groups[0]["lr"] == 0.1 / 8
    assert (resumed.pace, resumed.made_later, resumed.scheduler.last_epoch) == (8, {"a", "b"}, 3)
    assert repr(resumed.recent) == repr(expected.recent)


@pytest.mark.parametrize("opponents", ["self", "memory"])
def test_hidden_hands_reach_the_loss_and_never_the_policy(opponents):
    given = []

    class Spied(nn.Module):
        def __init__(self, layout):
            super().__init__()
            self.out = nn.Linear(layout.size, layout.rules.num_actions + 1)

        def forward(self, *inputs):
            given.append([one.clone() for one in inputs])
            out = self.out(inputs[0])
            return out[:, 1:], out[:, 0]

    class Blind(PPO):
        def act(self, positions):
            given.append([torch.tensor(one) for one in positions])
            return super().act(positions)

    class Peeking(Blind):
        needs_hidden_hands = True

        def loss(self, moves):
            seen = self.layout.split(moves.observations)
            torch.testing.assert_close(moves.hidden_hands[:, 0], seen["hand"])
            assert moves.hidden_hands[:, 1:].any(dim=2).any(dim=1).all()
            return super().loss(moves)

    def all_that_the_policy_is_given(algorithm):
        given.clear()
        improved(BRIEF.replace(algorithm=algorithm, network=Spied, hidden=(), opponents=opponents))
        return list(given)

    blind, peeking = map(all_that_the_policy_is_given, (Blind, Peeking))
    assert len(blind) > 64
    torch.testing.assert_close(peeking, blind, atol=0, rtol=0)


def test_it_trains_under_rulesets_and_with_a_state():
    rulesets = [{"rules": "random", "share": 0.5}]
    guessing = f"{EXAMPLES}/guessing.py:Guessing"
    config = BRIEF.replace(algorithm=guessing, network="conditioned", rulesets=rulesets)
    assert improved(config, 4)[1]["train/guess"] > 0
    assert improved(BRIEF.replace(algorithm=Weighted, network="recurrent"))[1]["train/loss"]


def subclass(base=PPO, **members):
    return type("Mine", (base,), members)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": dict}, "must be a subclass of gofish_train.Algorithm"),
        ({"algorithm": subclass(Algorithm)}, "must define update"),
        ({"algorithm": "mine.py"}, "as mine.py:Name"),
        ({"algorithm": "nowhere.py:Mine"}, "algorithm: nowhere.py does not exist"),
        ({"algorithm_settings": {"weight": 1}}, "is for an algorithm of your own"),
        ({"algorithm": Weighted, "algorithm_settings": {"wieght": 1}}, "Did you mean 'weight'"),
        ({"algorithm": Weighted, "algorithm_settings": {"weight": "a"}}, "weight is 'a', but"),
        ({"algorithm": Weighted, "kl_weight": 1}, "kl_weight does not apply"),
        ({"algorithm": subclass(clip_range=0.1)}, r'defaults = \{"clip_range": 0.1\}'),
        ({"algorithm": subclass(loss=lambda _, moves: moves.hidden_hands)}, "needs_hidden_hands"),
        ({"algorithm": subclass(loss=lambda *_: 1 / 0)}, r"Mine failed: ZeroDiv.*test_own.*line"),
        ({"algorithm": subclass(act=lambda _, seen: seen.values)}, "act must return a whole"),
        ({"algorithm": subclass(act=lambda _, seen: seen.masks.argmin(axis=1))}, "ask"),
        (
            {"algorithm": subclass(setup=lambda self: setattr(self, "log_file", json))},
            "cannot store self.log_file.*`unsaved`",
        ),
        (
            {"algorithm": subclass(setup=lambda self: setattr(self, "heads", [nn.Linear(1, 1)]))},
            "self.heads.*nn.ModuleList",
        ),
        (
            {"algorithm": subclass(update=lambda self, _: setattr(self, "head", nn.Linear(1, 1)))},
            r"self.head.weight was made too late",
        ),
    ],
)
def test_a_faulty_algorithm_is_refused_by_its_cause_and_leaves_no_folder(
    tmp_path, changes, message
):
    with pytest.raises(GoFishError, match=message):
        train(BRIEF.replace(**changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()
