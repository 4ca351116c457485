"""The parts of benchmarks/strength.py that do more than call `evaluate`."""

import pytest

from benchmarks import strength
from gofish_env import Rules


def test_the_exploiters_train_and_are_measured(monkeypatch, capsys):
    monkeypatch.setattr(strength, "EXPLOITER_STEPS", 256)
    strength.exploiters(strength.Setup(20, 0, 1))
    rows = [line for line in capsys.readouterr().out.splitlines() if "±" in line]
    assert [row.split(" | ")[0] for row in rows] == [
        "| classic",
        "| classic, players=4",
        "| classic, must_hold=False",
    ]


@pytest.mark.parametrize(("agent", "low"), [("random", strength.BEST_BOTS), ("cheater", ())])
def test_a_shortfall_names_the_bots_that_win(agent, low):
    shares, stalls = strength.shortfalls(strength.Setup(100, 0, 1), agent, Rules(players=4))
    assert (tuple(shares), stalls) == (low, 0)
