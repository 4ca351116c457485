"""A dead ask is certain to fail, and draws nothing, because the stock is empty."""

import numpy as np
import pytest
import torch

from benchmarks.strength import longest_repeats
from gofish_agents import load
from gofish_app.table.hints import hint
from gofish_env import Game, GoFishError, Layout, Rules
from gofish_env.records import read_records
from gofish_train import make_network
from gofish_train.networks.exporting import export
from tests.policies import random_policy
from tests.variants import DATA

(STUCK,) = read_records(DATA / "dead_ask.jsonl")
"""Here champion-v2 asks again and again for a card that lies face up."""


def could_catch(view, action):
    odds = Layout(view.rules).split(view.observation())["odds"]
    return odds[1:].ravel()[action] > 0


def stuck_view():
    game = STUCK.game()
    return game.view(game.turn)


def test_the_older_champion_plays_as_it_did():
    view = stuck_view()
    assert not could_catch(view, load("champion-v2").probabilities(view).argmax())


@pytest.mark.parametrize("level", ["hard", "master"])
def test_the_levels_make_an_ask_that_could_catch(level):
    view = stuck_view()
    for seed in range(3):
        assert could_catch(view, load(level).act(view, np.random.default_rng(seed)))


def test_the_hint_names_an_ask_that_could_catch():
    assert hint(stuck_view(), STUCK.names)["odds"] > 0


@pytest.mark.parametrize(
    "rules",
    [Rules(6), Rules(4, must_hold=False), Rules(3, ask="card", must_hold=False, book_size=2)],
    ids=str,
)
def test_skipping_changes_only_the_dead_asks_and_the_module_agrees(rules):
    plain = random_policy(rules, sample=True)
    skipping = plain.skipping_dead_asks()
    module = make_network(skipping.network, Layout(rules))
    module.start_from(skipping)
    rng = np.random.default_rng(0)
    game = Game(rules, seed=0)
    ruled_out = 0
    while not game.over:
        view = game.view(game.turn)
        expected = plain.probabilities(view)
        if not view.stock_size:
            is_live = could_catch(view, np.arange(rules.num_actions))
            ruled_out += np.count_nonzero(expected[~is_live])
            expected = expected * is_live / expected[is_live].sum()
        logits, _ = module(torch.from_numpy(view.observation()[None]))
        np.testing.assert_allclose(skipping.probabilities(view), expected, atol=1e-4)
        np.testing.assert_allclose(logits[0].softmax(0).detach(), expected, atol=1e-4)
        game.step(skipping.act(view, rng))
    assert ruled_out


def test_a_policy_that_skips_repeats_no_failing_ask_once_the_stock_is_empty():
    rules = Rules(4, ask="card", must_hold=False, hand_size=13)
    plain = random_policy(rules)
    longest = [
        longest_repeats([agent] * 4, Game(rules, seed=0), np.random.default_rng(0))[1]
        for agent in (plain, plain.skipping_dead_asks())
    ]
    assert longest[0] > 10
    assert longest[1] <= 2


def test_a_saved_or_exported_champion_still_skips(tmp_path):
    view = stuck_view()
    champion = load("champion", view.rules)
    champion.save(tmp_path / "fitted.safetensors")
    champion.made_from.save(tmp_path / "whole.safetensors")
    export(champion, view.rules, tmp_path / "a.onnx")
    for name in ("fitted.safetensors", "whole.safetensors", "a.onnx"):
        probs = load(tmp_path / name, view.rules).probabilities(view)
        assert not probs[~could_catch(view, np.arange(len(probs)))].any()


@pytest.mark.parametrize(("observation", "kind"), [("hand", "shared"), ("summary", "flat")])
def test_a_network_that_cannot_tell_a_dead_ask_is_refused(observation, kind):
    with pytest.raises(GoFishError, match="can skip dead asks"):
        random_policy(observation=observation, kind=kind).skipping_dead_asks()
