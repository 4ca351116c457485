"""The scripts in train/, run as a user would run them."""

import importlib
import re

import numpy as np
import pytest

import gofish_env
from gofish_agents import load
from gofish_agents.bots.expert import TERMS


@pytest.fixture
def script(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        importlib.import_module(f"train.{name}").main()
        return capsys.readouterr().out

    return run


def test_maskable_ppo_saves_a_policy_and_never_replaces_one(script, tmp_path):
    saved = tmp_path / "policy.safetensors"
    script("maskable_ppo", "--rules", "tiny", "--steps", 1, "--out", saved)
    assert load(saved).rules == gofish_env.Rules.preset("tiny")
    with pytest.raises(SystemExit):
        script("maskable_ppo", "--out", saved)


def test_self_play_through_the_aec_environment_beats_random(script):
    def interval(updates):
        found = re.search(r"([\d.]+)% to ([\d.]+)%", script("self_play_aec", "--updates", updates))
        return float(found[1]), float(found[2])

    assert interval(0)[1] < 55
    assert interval(20)[0] > 70


def test_self_play_credits_each_seat_with_its_own_result():
    play, rng = importlib.import_module("train.self_play_aec").play, np.random.default_rng(0)
    env = gofish_env.env(players=3)
    for seed in range(20):
        env.reset(seed=seed)
        moves = play(env, lambda _, mask: rng.choice(mask.nonzero()[0]))
        for seat, own in enumerate(moves.values()):
            assert [move.reward for move in own] == [0] * (len(own) - 1) + [
                env.game.returns()[seat]
            ]


def test_tuning_prints_a_weight_for_each_of_the_experts_terms(script):
    printed = script("tune_expert", "--generations", 2, "--population", 4, "--games", 100)
    assert all(repr(term) in printed for term in TERMS)
