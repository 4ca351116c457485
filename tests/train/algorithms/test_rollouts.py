import numpy as np
import pytest

from gofish_agents import load
from gofish_train import Config
from gofish_train.algorithms.league import League
from gofish_train.algorithms.learner import Table
from gofish_train.algorithms.rollouts import Games


def played(**settings):
    config = Config(algorithm="ppo", rules={"preset": "small", "players": 3}, **settings)
    table = Table(config.layouts[0], League(config, config.rules))
    games, rng = Games(config, table, seed=0), np.random.default_rng(0)
    rollout = games.begin(load("random"))
    for step in range(config.rollout_steps):
        _, masks = games.observe(rollout, step)
        games.play(rollout, step, (masks * (1 + rng.random(masks.shape))).argmax(axis=1))
    return rollout, games.finish(), table.league


@pytest.mark.parametrize(("weight", "alone"), [(3, 6), (1e-6, 1), (1e6, 7)])
def test_self_gets_its_share_of_the_games_and_neither_side_gets_none(weight, alone):
    rollout, _, _ = played(opponents={"self": weight, "memory": 1}, num_envs=8)
    assert [len(set(seats)) for seats in rollout.seats.T] == [3] * alone + [1] * (8 - alone)


def test_in_a_mix_every_seat_is_paid_and_only_games_against_others_are_counted():
    rollout, (games, wins), league = played(opponents=["self", "memory"], num_envs=32, reward="win")
    own, others = rollout.rewards[:, :16], rollout.rewards[:, 16:]
    assert own.any(axis=(0, 1)).all()
    assert abs(own.sum(axis=2)).max() < 1e-6
    assert not rollout.rewards[~rollout.terminated].any()
    assert not others[..., 1:].any()
    assert games == rollout.terminated[:, 16:].sum() == league.standings["memory"].games
    returns = others[..., 0][rollout.terminated[:, 16:]]
    assert wins == pytest.approx(np.where(returns == 0, 1 / 3, returns.clip(min=0)).sum())
