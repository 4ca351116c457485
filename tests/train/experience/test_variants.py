"""One network, trained under several rules."""

import json

import pytest

from gofish_agents import Policy, UntrainedRulesWarning, evaluate
from gofish_env import GoFishError, Rules
from gofish_train import Config, train
from gofish_train.learner import Learner

VARIANTS = [{"must_hold": False}, {"ask": "card", "ranks": 5, "hand_size": 3, "players": 4}]
CONFIG = Config(
    algorithm="ppo",
    table_sizes=[2, 3],
    variants=VARIANTS,
    hidden=[8, 8],
    steps=1280,
    num_envs=16,
    rollout_steps=16,
    checkpoint_every=1280,
    curve_games=10,
    exact_points=0,
    report_games=12,
)
RULES = [
    Rules(),
    Rules(3),
    Rules(must_hold=False),
    Rules(3, must_hold=False),
    Rules(**VARIANTS[1]),
]


def test_a_variant_without_players_is_played_at_every_table_size_on_its_own_deals(tmp_path):
    assert [layout.rules for layout in CONFIG.layouts] == RULES
    learner = Learner(CONFIG)
    assert len({ruleset.seed for ruleset in learner.rulesets.fixed}) == len(RULES)
    (tmp_path / "config.toml").write_text(CONFIG.to_toml())
    assert Config.from_file(tmp_path / "config.toml") == CONFIG


@pytest.mark.filterwarnings("error::gofish_agents.UntrainedRulesWarning")
@pytest.mark.parametrize(
    "changes", [{}, {"network": "recurrent"}, {"algorithm": "maskable-ppo"}], ids=str
)
def test_the_saved_policy_plays_each_variant_and_warns_of_others(changes, tmp_path):
    train(CONFIG.replace(**changes), tmp_path)
    policy = Policy.load(tmp_path / "policy.safetensors")
    assert list(policy.description.variants) == RULES[1:]
    results = json.loads((tmp_path / "results.json").read_text())["results"]
    assert {Rules(**result["rules"]) for result in results} == {*RULES}
    with pytest.warns(UntrainedRulesWarning, match="players=4"):
        evaluate(policy, "random", RULES[4].replace(players=3), 6)
    with pytest.raises(GoFishError, match="does not fit"):
        evaluate(policy, "random", "tiny", 6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variants": "pairs"}, "must be a list of tables"),
        ({"variants": [{"must_hod": False}]}, "Did you mean 'must_hold'"),
        ({"variants": [{"ranks": 2}]}, "variant .* the deck has 8"),
        ({"variants": [{}] * 101}, "at most 100"),
        ({"network": "flat"}, "variants needs network='shared'"),
    ],
)
def test_bad_variants_are_refused(changes, message):
    with pytest.raises(GoFishError, match=message):
        CONFIG.replace(**changes)
