"""The parts of benchmarks/strength.py that do more than call `evaluate`."""

import functools

import pytest

from benchmarks import strength
from gofish_env import Rules
from gofish_train import exploiter


def test_the_exploiters_train_and_are_measured(monkeypatch, capsys):
    brief = ["num_envs=8", "batch_size=128"]
    bound = functools.partial(exploiter.lower_bound, starts=["champion-v0"], settings=brief)
    monkeypatch.setattr(exploiter, "STEPS", 256)
    monkeypatch.setattr(exploiter, "lower_bound", bound)
    strength.exploiters(strength.Setup(20, 0, 1))
    rows = [line for line in capsys.readouterr().out.splitlines() if "±" in line]
    assert [row.split()[1] for row in rows] == ["256", "1,024"]


@pytest.mark.parametrize(("agent", "low"), [("random", strength.BEST_BOTS), ("cheater", ())])
def test_a_shortfall_names_the_bots_that_win(agent, low):
    shares, stalls = strength.shortfalls(strength.Setup(100, 0, 1), agent, Rules(players=4))
    assert (tuple(shares), stalls) == (low, 0)
