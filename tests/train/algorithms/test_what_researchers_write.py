"""Ways of writing an algorithm that must work, or be refused, and never fail in silence."""

import copy
import math

import pytest
import torch
from torch import nn

from gofish_agents import evaluate, load
from gofish_env import GoFishError
from gofish_env.observations.sorted_asks import ASK_FEATURES
from gofish_train import PPO, Algorithm, Learner, make_network, train
from gofish_train.networks import SharedNetwork
from tests.train.algorithms.test_own_algorithms import BRIEF, improved, subclass
from tests.train.test_own_networks import Net
from tests.train.test_training_runs import Killed, kill_at


def test_a_learning_rate_that_the_algorithm_sets_stays_and_is_resumed():
    class Halving(PPO):
        def setup(self):
            self.head = nn.Linear(1, 1)
            self.slow = self.new_optimizer(self.head)
            self.slow.param_groups[0]["lr"] = 1e-6
            self.best = -math.inf

        def update(self, rollout):
            super().update(rollout)
            self.optimizer.param_groups[0]["lr"] /= 2

    config = BRIEF.replace(algorithm=Halving, learning_rate=0.008)
    resumed = Learner(config, improved(config, 2)[0].checkpoint())
    assert resumed.improve().metrics["train/learning_rate"] == 0.001
    assert resumed.algorithm.slow.param_groups[0]["lr"] == 1e-6


def with_a_head(optimizer_name, *, on_network):
    def setup(self):
        self.head = nn.Linear(1, 1)
        module = self.network if on_network else self.head
        setattr(self, optimizer_name, torch.optim.SGD(module.parameters(), 0.1))

    return subclass(setup=setup, loss=lambda self, moves: PPO.loss(self, moves) + self.head.bias[0])


def after_update(change, **members):
    def update(self, rollout):
        PPO.update(self, rollout)
        change(self)

    return subclass(update=update, **members)


def frozen(algorithm):
    return copy.deepcopy(algorithm.network).requires_grad_(False)


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (with_a_head("optimizer", on_network=True), r"self\.head\.bias .* no optimiser steps"),
        (with_a_head("other", on_network=False), r"self\.head\.bias .* no optimiser steps"),
        (with_a_head("other", on_network=True), r"self\.network\..* no optimiser steps"),
        (
            subclass(
                setup=lambda self: setattr(self, "alpha", torch.zeros((), requires_grad=True)),
                loss=lambda self, moves: PPO.loss(self, moves) + self.alpha,
            ),
            r"self\.alpha .* no optimiser steps",
        ),
        (
            after_update(lambda self: setattr(self, "target", frozen(self))),
            r"self\.target is not as setup\(\) made it",
        ),
        (
            after_update(
                lambda self: self.past.append(frozen(self)),
                setup=lambda self: setattr(self, "past", nn.ModuleList()),
            ),
            r"self\.past is not as setup\(\) made it",
        ),
    ],
)
def test_what_would_not_be_trained_or_not_come_back_is_refused(algorithm, message):
    with pytest.raises(GoFishError, match=message):
        improved(BRIEF.replace(algorithm=algorithm), 1)


@pytest.mark.parametrize("make", [Net, lambda layout: make_network("flat", layout, [4])])
def test_a_policy_that_the_algorithm_makes_resumes_and_plays_from_the_folder(tmp_path, make):
    class Distilling(PPO):
        def setup(self):
            self.student = make(self.layout)
            self.best = -math.inf

        def policy_network(self):
            return self.student

    config = BRIEF.replace(algorithm=Distilling, steps=512)
    with pytest.raises(Killed):
        train(config, tmp_path, progress=kill_at(256))
    policy = train(config, tmp_path, resume=True)
    assert policy.provenance["steps"] == 512
    assert evaluate(tmp_path, games=20).mean_books == evaluate(policy, games=20).mean_books


def test_a_replayed_rollout_is_read_under_the_rules_that_it_was_played_by():
    class Replaying(Algorithm):
        unsaved = ("first",)

        def update(self, rollout):
            first = vars(self).setdefault("first", rollout)
            moves = first.moves(first.values, 1, 1)
            torch.testing.assert_close(self.outputs(moves).logits, moves.played.logits)

    variants = [{"book_size": 2}, {"players": 2}]
    learner, _ = improved(BRIEF.replace(algorithm=Replaying, variants=variants), 3)
    assert learner.algorithm.network.layout.rules.players == 2


@pytest.mark.parametrize("ask", ["rank", "card"])
@pytest.mark.parametrize("opponents", ["self", "memory"])
def test_catches_follow_the_sorted_observations_actions(ask, opponents):
    class Checking(Algorithm):
        needs_hidden_hands = True

        def update(self, rollout):
            moves = rollout.moves(rollout.values, 1, 1)
            rows = self.layout.split(moves.observations)["sorted_asks"]
            certain, possible = (
                rows[..., ASK_FEATURES.index(n)] > 0 for n in ("certain", "possible")
            )
            assert moves.catches[certain & moves.masks].all()
            assert not moves.catches[~possible & moves.masks].any()
            self.log("certain", (certain & moves.masks).sum())

    config = BRIEF.replace(algorithm=Checking, network="flat", observation="sorted")
    config = config.replace(rules={"players": 3, "ask": ask}, opponents=opponents)
    assert improved(config, 3)[1]["train/certain"] > 0


class Tempered(SharedNetwork):
    def __init__(self, layout):
        super().__init__(load("champion-v0", layout.rules).network, layout)
        self.temperature = nn.Parameter(torch.ones(()))

    def forward(self, observations, masks):
        logits, values = super().forward(observations, masks)
        return logits / self.temperature, values


def test_a_subclass_of_our_network_starts_from_our_weights_and_from_its_own():
    config = BRIEF.replace(network=Tempered, hidden=(), rules="classic")
    first = Learner(config.replace(start_from="champion-v0")).algorithm.network
    champions = load("champion-v0", "classic").weights["layers.0.weight"]
    assert (first.weights()["layers.0.weight"] == champions).all()
    nn.init.constant_(first.temperature, 2)
    assert Learner(config.replace(start_from=first)).algorithm.network.temperature == 2
