"""Policies: their compiled networks, how they choose, their files, and the games that they fit."""

import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors
from scipy import special, stats

from gofish_agents import FunctionAgent, Policy, UntrainedRulesWarning, evaluate, load
from gofish_agents.evaluation.arena import Arena
from gofish_agents.neural.features import AskFeatures
from gofish_env import Game, GoFishError, Layout, Rules
from tests.policies import random_policy, reference_scores, scores_of
from tests.variants import DATA, every_variant, finished, positions

NETWORKS = [
    {"kind": "shared", "hidden": (32, 32)},
    {"kind": "shared", "hidden": (7,), "observation": "hand"},
    {"kind": "shared", "hidden": (45, 45, 45)},
    {"kind": "flat", "hidden": (64, 9), "activation": "tanh"},
    {"kind": "flat", "hidden": (33,), "observation": "history"},
]


def turns(rules, seed):
    return [game.view(game.turn) for game, _ in positions(rules, seed) if not game.over]


def scores_at(policy, view):
    seen = view.observation(policy.observation, policy.history_length)
    return scores_of(policy, view.rules, seen[None], view.action_mask()[None])[0]


@every_variant
def test_compiled_networks_match_numpy(rules):
    views = turns(rules, 0)[::6]
    for network in NETWORKS:
        policy = random_policy(rules, **network)
        for view in views:
            expected = reference_scores(policy, rules, view.observation(policy.observation))
            legal = view.legal_actions()
            assert np.allclose(
                scores_at(policy, view)[legal], [*map(expected.get, legal)], atol=1e-4
            )


@every_variant
@pytest.mark.parametrize("observation", ["hand", "summary"])
def test_the_shared_network_gets_a_finite_row_for_exactly_the_legal_asks(rules, observation):
    views = turns(rules, 1)
    rows, owners, actions, _ = AskFeatures(Layout(rules, observation))(
        np.array([view.observation(observation) for view in views])
    )
    legal = np.nonzero([view.action_mask() for view in views])
    assert (owners.tolist(), actions.tolist()) == (legal[0].tolist(), legal[1].tolist())
    assert np.isfinite(rows).all()


@every_variant
def test_permuting_the_ranks_permutes_the_shared_networks_output(rules):
    policy, (played, _) = random_policy(rules, sample=True), finished(rules, 0)
    ranks = np.random.default_rng(0).permutation(rules.ranks)
    cards = (ranks[:, None] * rules.suits + np.arange(rules.suits)).ravel()
    wants = cards if rules.ask == "card" else ranks
    actions = (np.arange(rules.players - 1)[:, None] * rules.width + wants).ravel()
    game = Game(rules, deck=played.deck, dealer=played.dealer)
    renamed = Game(rules, deck=cards[played.deck], dealer=played.dealer)
    for action in played.actions:
        chances, permuted = (policy.probabilities(one.view(one.turn)) for one in (game, renamed))
        assert np.allclose(permuted[actions], chances, atol=1e-5)
        game.step(action)
        renamed.step(actions[action])


def test_a_policy_samples_the_softmax_or_takes_its_best_as_it_is_set_to():
    best, view = random_policy(), turns(Rules(), 0)[10]
    legal, sampler, rng = view.legal_actions(), best.sampling(True), np.random.default_rng(0)
    scores = scores_at(best, view)[legal]
    assert {best.act(view, rng) for _ in range(30)} == {*np.compress(scores == scores.max(), legal)}
    assert np.allclose(sampler.probabilities(view)[legal], special.softmax(scores))
    picks = np.bincount(sampler.act_batch([view] * 2000, [rng] * 2000), minlength=13)
    assert picks[legal].sum() == 2000
    assert stats.chisquare(picks[legal], 2000 * sampler.probabilities(view)[legal]).pvalue > 0.001


@pytest.mark.parametrize("sample", [False, True])
def test_policies_in_the_compiled_loop_choose_with_the_chances_that_they_state(sample):
    """Three different networks at one table, so each must find its own weights."""
    rules = Rules(players=3)
    policies = [random_policy(rules, sample=sample, **NETWORKS[index]) for index in (0, 3, 4)]
    arena = Arena(rules, policies, 0, 5, keep_games=True)
    arena.play(0, 5)
    surplus = variance = 0
    for played, first_seat in arena.games():
        game = Game(rules, deck=played.deck)
        for action in played.actions[:80]:
            chances = policies[game.turn - first_seat].probabilities(game.view(game.turn))
            assert chances[action] > 0
            for event in (chances.argmax(), np.flatnonzero(chances)[0]):
                surplus += (action == event) - chances[event]
                variance += 2 * chances[event] * (1 - chances[event])
            game.step(action)
    assert abs(surplus) <= 3.5 * variance**0.5


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_a_policy_file_round_trips(network, tmp_path):
    rules, path = Rules.preset("pairs", players=3), tmp_path / "policy.safetensors"
    policy = random_policy(rules, sample=True, **network)
    policy.save(path)
    for name in (path, str(path), tmp_path, str(tmp_path)):
        loaded = load(name)
        assert loaded.metadata() == policy.metadata()
        assert (loaded.rules, loaded.sample, loaded.provenance) == (rules, True, {"seed": 0})
    view = turns(rules, 0)[5]
    assert (loaded.probabilities(view) == policy.probabilities(view)).all()
    assert load(f"{path}:sample=false").name.endswith(":sample=false")
    assert not load(f"{path}:sample=false").sample
    with safetensors.safe_open(path, "numpy") as stored:
        about = json.loads(stored.metadata()["gofish"])
    assert about.keys() >= {"format", "version", "policy", "network"}


@pytest.mark.parametrize("kind", ["shared", "flat"])
def test_a_stored_policy_scores_as_it_did_when_it_was_saved(kind):
    """This pins the file format, and every input feature of the shared network."""
    policy = Policy.load(DATA / "policies" / f"{kind}-v0.safetensors")
    for stored in policy.provenance["positions"]:
        game = Game(policy.rules, deck=stored["deck"])
        for action in stored["actions"]:
            game.step(action)
        scores = scores_at(policy, game.view(game.turn))[game.legal_actions()]
        assert scores == pytest.approx(stored["scores"], abs=1e-4)
    assert len(policy.provenance["positions"]) == 12


def test_a_policy_loads_and_plays_without_pytorch(tmp_path):
    random_policy().save(tmp_path / "policy.safetensors")
    code = (
        "import sys; sys.modules['torch'] = None; import gofish_agents; "
        "print(gofish_agents.evaluate(sys.argv[1], games=200).win_share)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert float(printed) == evaluate(tmp_path, games=200).win_share


@pytest.mark.parametrize(
    ("kind", "change", "named"),
    [
        ("shared", {"ask": "card"}, r"ask=rank \(this game has card\)"),
        ("shared", {"ranks": 12}, r"ranks=13 \(this game has 12\)"),
        ("shared", {"suits": 2, "book_size": 2}, r"suits=4 \(this game has 2\)"),
        ("flat", {"players": 3}, r"players=2 \(this game has 3\)"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused_with_the_difference_named(kind, change, named):
    policy, rules = random_policy(kind=kind), Rules(**change)
    view, rng = Game(rules, seed=0).view(0), np.random.default_rng(0)
    for call in (
        lambda: load(policy, rules),
        lambda: evaluate("random", policy, rules),
        lambda: policy.act(view, rng),
    ):
        with pytest.raises(GoFishError, match=named):
            call()


@pytest.mark.parametrize(
    "change", [{"players": 4}, {"book_size": 2}, {"show_draws": True}], ids=str
)
def test_a_policy_warns_of_rules_that_it_fits_but_was_not_trained_for(change):
    with pytest.warns(UntrainedRulesWarning, match=next(iter(change))):
        assert evaluate(random_policy(), games=4, **change).games == 4


def test_a_policy_plays_its_own_rules_unless_told_otherwise():
    rules = Rules.preset("pairs", players=3)
    assert evaluate(random_policy(rules), games=3).rules == rules


def test_a_function_plays_as_the_network_that_it_wraps():
    policy = random_policy(kind="flat")
    function = FunctionAgent(lambda seen, masks: scores_of(policy, Rules(), seen, masks))
    arenas = [Arena(Rules(), [agent, agent], 0, 8) for agent in (policy, function)]
    assert (arenas[0].play(0, 8) == arenas[1].play(0, 8)).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda seen, masks: masks[:, :-1],
        lambda seen, masks: masks * np.nan,
        lambda seen, masks: np.full(masks.shape, -np.inf),
        lambda seen, masks: masks.argmax(axis=1),
        lambda seen, masks: None,
    ],
)
def test_a_function_with_bad_scores_is_named(function):
    with pytest.raises(GoFishError, match="agent mine"):
        evaluate(FunctionAgent(function, name="mine"), games=4)
