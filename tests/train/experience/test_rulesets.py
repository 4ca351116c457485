"""Rulesets with shares and opponents of their own, random rules, and the network told of them."""

import collections
import dataclasses

import numpy as np
import pytest
import torch

from gofish_agents import Policy, evaluate, load
from gofish_agents.neural import conditioned
from gofish_env import Batch, GoFishError, Layout, Rules
from gofish_train import Algorithm, Config, train
from gofish_train.experience.random_rules import random_rules
from gofish_train.experience.styles import style
from gofish_train.learner import Learner

PAIRS = {"rules": "pairs", "table_sizes": [2, 3], "share": 0.2, "opponents": "counter"}
DRAWN = {"rules": "Random", "share": 0.3}
CONFIG = Config(
    algorithm="mmd",
    network="conditioned",
    hidden=[8, 8],
    opponents="memory",
    league={"snapshot_every": 512},
    rulesets=[PAIRS, DRAWN],
    steps=2048,
    num_envs=16,
    rollout_steps=16,
    batch_size=64,
    checkpoint_every=1024,
    curve_games=0,
    exact_points=0,
    report_games=0,
)
FAR_APART = [Rules(), Rules.preset("tiny"), Rules(6, ask="card", must_hold=False, refill=3)]


def schedule(config, rollouts):
    rulesets = Learner(config).rulesets
    return [rulesets.at(rollout * config.rollout_size) for rollout in range(rollouts)]


def test_each_ruleset_gets_its_share_of_the_rollouts_and_its_own_opponents():
    met = schedule(CONFIG, 1000)
    shares = collections.Counter((one.layout.rules, *one.league.opponents) for one in met)
    expected = {(Rules(), "memory-v0"): 500}
    expected |= {(Rules.preset("pairs", players=size), "counter-v0"): 100 for size in (2, 3)}
    assert {key: shares.pop(key) for key in expected} == pytest.approx(expected, abs=20)
    assert len(shares) >= 20  # each drawn set lasts for 16 rollouts
    assert {opponent for _, opponent in shares} == {"memory-v0"}


def test_the_drawn_rules_follow_the_seed():
    first, same, other = (
        [one.layout.rules for one in schedule(CONFIG.replace(seed=seed), 20)] for seed in (0, 0, 1)
    )
    assert same == first != other


def test_random_rules_vary_every_option_and_keep_to_the_table_sizes():
    rng = np.random.default_rng(0)
    drawn = [random_rules(rng) for _ in range(300)]
    for field in dataclasses.fields(Rules):
        assert len({getattr(rules, field.name) for rules in drawn}) > 1, field.name
    assert {rules.players for rules in drawn} == {2, 3, 4, 5, 6}
    assert {random_rules(rng, [3, 5]).players for _ in range(30)} == {3, 5}


def test_every_draw_has_the_fixed_options_and_varies_the_others():
    fixed = {"Must-Hold": "no", "hand_size": None}
    config = CONFIG.replace(rulesets=[{"rules": "random", "share": 0.9, "fixed": fixed}])
    drawn = {one.layout.rules for one in schedule(config, 300) if one.is_drawn}
    assert {(rules.must_hold, rules.hand_size) for rules in drawn} == {(False, None)}
    assert {rules.ask for rules in drawn} == {"rank", "card"}


def test_fixed_options_that_leave_no_game_are_refused():
    with pytest.raises(GoFishError, match=r"no playable rules with fixed = .*hand_size"):
        random_rules(np.random.default_rng(0), [6], {"hand_size": 26})


class Noting(Algorithm):
    defaults = {"entropy": 0.25}  # noqa: RUF012

    def update(self, rollout):
        self.log("entropy_weight", self.entropy_weight)
        self.log("most_paid", np.abs(rollout.rewards).max())


def test_a_ruleset_has_its_own_entropy_and_reward_and_the_others_keep_the_runs():
    own = {"rules": "tiny", "share": 0.3, "entropy": 0.5, "reward": {"win": 7}}
    rulesets = [own, {"rules": "small", "share": 0.3}]
    learner = Learner(CONFIG.replace(algorithm=Noting, reward="win", rulesets=rulesets))
    noted = {}
    for _ in range(8):
        outcome = learner.improve()
        weight, paid = (outcome.metrics[f"train/{key}"] for key in ("entropy_weight", "most_paid"))
        noted[str(outcome.layout.rules)] = (weight, paid)
    assert noted["tiny"] == (0.5, 7)
    assert noted["small"] == (0.25, 1)
    assert noted["classic"][0] == 0.25


def test_every_style_plays_random_rules():
    rng = np.random.default_rng(0)
    for _ in range(30):
        rules = random_rules(rng)
        assert evaluate(style(rules, rng), "random", rules, 12).games >= 12


def test_the_network_is_told_every_option():
    changes = {"players": 3, "ranks": 12, "suits": 2, "hand_size": 6, "ask": "card", "refill": 2}
    changes |= {"refill_when": "at_once", "turn_passes_to": "asked", "ends": "first_out"}
    changes |= {"stall_limit": 50, "book_size": 4}
    rules = Rules(book_size=2)
    changes |= {key: not one for key, one in vars(rules).items() if isinstance(one, bool)}
    assert changes.keys() == {field.name for field in dataclasses.fields(Rules)}
    told = [rules, *(rules.replace(**{key: one}) for key, one in changes.items())]
    assert len({conditioned.features(one).tobytes() for one in told}) == len(told)


@pytest.mark.parametrize("rules", FAR_APART, ids=str)
def test_the_policy_plays_as_the_network_trains(rules):
    learner = Learner(CONFIG)
    network = learner.algorithm.network
    torch.nn.init.normal_(learner.algorithm.average.rules[0].weight, std=0.1)
    network.load_state_dict(learner.algorithm.average.state_dict())
    network.layout = Layout(rules)
    step = Batch(rules, 16, seed=0).observe()
    seen, legal = step.observation, step.action_mask == 1
    with torch.no_grad():
        logits, values = network(torch.tensor(seen), torch.tensor(legal))
    acted = learner.algorithm.actor(network)(seen, step.action_mask)
    np.testing.assert_allclose(acted[0], logits, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(acted[1], values, atol=1e-4, rtol=1e-4)
    policy = learner.policy()
    scores, _ = policy.recur(rules, seen, step.action_mask, policy.first_states(16))
    played = torch.tensor(np.where(legal, scores, -np.inf)).log_softmax(dim=1).numpy()
    np.testing.assert_allclose(played[legal], logits.log_softmax(dim=1)[legal], atol=1e-4)


def test_a_league_under_drawn_rules_seats_the_latest_snapshots():
    league = {"snapshot_every": 256, "snapshots": 2}
    drawn = {"rules": "random", "share": 0.9, "opponents": "random", "league": league}
    config = CONFIG.replace(league=False, rulesets=[drawn])
    learner = Learner(config)
    for _ in range(3):
        learner.improve()
    for one in (learner, Learner(config, learner.checkpoint())):
        ruleset = one.rulesets.at(one.steps)
        one.improve()
        assert ruleset.is_drawn
        assert list(ruleset.league.snapshots) == [512, 768]
        assert {*ruleset.league.snapshots.values()} <= {*ruleset.league.pool(one.policy).agents}


@pytest.mark.filterwarnings("error::gofish_agents.UntrainedRulesWarning")
def test_a_run_resumes_and_its_policy_plays_any_rules(tmp_path):
    own = {"fixed": {"hand_size": None}, "reward": "books", "entropy": 0.1}
    config = CONFIG.replace(rulesets=[PAIRS, DRAWN | own])
    train(config, tmp_path)
    assert Config.from_file(tmp_path / "config.toml") == config
    train(config.replace(steps=3072), tmp_path, resume=True)
    policy = Policy.load(tmp_path / "policy.safetensors")
    assert (policy.description.any_rules, policy.provenance["steps"]) == (True, 3072)
    assert policy.weights[conditioned.CHANGES].any()
    for rules in FAR_APART:
        assert load(tmp_path, rules).network.kind == "shared-v0"
        assert evaluate(policy, "random", rules, 12).games == 12


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rulesets": PAIRS}, r"each start \[\[rulesets\]\]"),
        ({"rulesets": [PAIRS | {"share": 1}]}, "must leave some rollouts"),
        ({"rulesets": [{"rules": "pairs"}]}, "share"),
        ({"rulesets": [PAIRS | {"shares": 1}]}, "Did you mean 'share'"),
        ({"rulesets": [PAIRS | {"rules": "tiny", "table_sizes": [6]}]}, "ruleset 1: .*deck"),
        ({"rulesets": [{"rules": "pairs", "share": 0.1, "league": {}}]}, "opponents of its own"),
        ({"rulesets": [PAIRS | {"fixed": {"refill": 2}}]}, "fixed: it needs rules = 'random'"),
        ({"rulesets": [DRAWN | {"fixed": "must_hold"}]}, "fixed must be a table"),
        ({"rulesets": [DRAWN | {"fixed": {"must_hod": False}}]}, "fixed: .*'must_hold'"),
        ({"rulesets": [DRAWN | {"fixed": {"players": 3}}]}, "as table_sizes"),
        ({"rulesets": [DRAWN | {"reward": "mine.py:pay"}]}, "reward: "),
        ({"network": "flat"}, "needs network='shared'"),
        ({"opponents": "champion-v0"}, "every opponent must play any rules"),
    ],
)
def test_bad_rulesets_are_refused_before_training(changes, message):
    with pytest.raises(GoFishError, match=message):
        Learner(CONFIG.replace(**changes))
