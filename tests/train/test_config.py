import re
import tomllib
from pathlib import Path

import pytest

from gofish_env import GoFishError, Rules
from gofish_train import Config
from gofish_train.config.rulesets import LeagueConfig, RulesetConfig

ROOT = Path(__file__).parents[2]
SHIPPED = sorted(ROOT.glob("configs/*.toml"))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_config_survives_being_written_out(path, tmp_path):
    config = Config.from_file(path)
    (tmp_path / "copy.toml").write_text(config.to_toml())
    assert Config.from_file(tmp_path / "copy.toml") == config


def test_the_default_config_file_holds_the_defaults():
    assert Config.from_file(ROOT / "configs" / "default.toml") == Config()


def test_the_manual_names_every_setting():
    named = set(
        re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/reference/training.md").read_text())
    )
    assert {*Config.model_fields, *LeagueConfig.model_fields, *RulesetConfig.model_fields} <= named


def test_assignments_reach_into_tables():
    config = Config(rules="pairs").with_assignments(
        ["rules.players=4", "Steps=1e6", "hidden=64,64", "league.focus=1", "opponents.expert=2"]
    )
    assert config.rules == Rules.preset("pairs", players=4)
    assert (config.steps, config.hidden, config.league.focus) == (10**6, (64, 64), 1)
    assert config.opponents == {**Config().opponents, "expert-v0": 2}
    assert tomllib.loads(config.to_toml())["rules"]["book_size"] == 2


def test_a_preset_assigned_on_its_own_or_in_the_table_is_the_same_game():
    for assignment in ("rules=pairs", "rules.preset=pairs"):
        assert Config().with_assignments([assignment]).rules == Rules.preset("pairs")
    tiny = Config(rules="pairs").with_assignments(["rules.preset=tiny"])
    assert tiny.rules == Rules.preset("tiny")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("entropi=1", "Did you mean 'entropy'"),
        ("league.focos=1", "Did you mean 'focus'"),
        ("rules.playerz=3", "Did you mean 'players'"),
        ("players=3", r"put it under \[rules\]"),
        ("steps", "must be key=value"),
        ("steps.x=1", "steps is not a table"),
        ("steps=500.000", "ambiguous"),
        ("steps=0", "steps must be a whole number"),
        ("gamma=nan", "gamma must be a number"),
        ("device=gpu", "device must be cpu"),
        ("opponents={memory=0}", "a weight above 0"),
        ("observation=history", "use the flat network"),
        ("hidden=[32,64]", "equally wide"),
        ("league.current_share=0.9", "add up to more than 1"),
        ("rollout_steps=1e6", "lower num_envs or rollout_steps"),
        ("keep_checkpoints=0", "keep_checkpoints, unless it is 'all', must be a whole number"),
        ("network=net.py", "as net.py:Name"),
        ("reward=shape.py", "as shape.py:Name"),
        ("network_settings.width=8", "network_settings is for a network of your own"),
        ("network_settings.width=1.000", "width is ambiguous"),
        ("network_settings.when=2020-01-01", "must hold only finite numbers"),
        ("batch_size=32767", "a last batch of one step"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(GoFishError, match=message):
        Config().with_assignments([assignment])


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("algorithm=mdd", "Did you mean 'mmd'"),
        ("update_share=0.5", "update_share does not apply to algorithm 'maskable-ppo'.*ppo or mmd"),
        ("algorithm=ppo kl_weight=0.05", "kl_weight does not apply to algorithm 'ppo'"),
        ("algorithm=mmd anticipation=0.1", "anticipation does not apply"),
        ("entropy=0.02 algorithm=nfsp", "entropy does not apply to algorithm 'nfsp'"),
        ("algorithm=nfsp league.focus=1", "league does not apply"),
        ("opponents=Self", "'self' does not apply to algorithm 'maskable-ppo'"),
        ("algorithm=nfsp opponents.memory=1", "must be 'self' alone"),
        ("algorithm=mmd league=true", "league needs an agent beside 'self'"),
        ("algorithm=mmd opponents.memory=1 num_envs=1", "num_envs must be at least 2"),
        ("network=net.py:Net hidden=8", "hidden is for our networks"),
        ("network=net.py:Net table_sizes=2,3", "table_sizes needs network='shared'"),
        ("algorithm=nfsp reservoir_size=1e7", "reservoir_size may be at most"),
        ("algorithm=nfsp replay_size=1e9", "replay_size may be at most"),
    ],
)
def test_a_setting_that_does_not_suit_the_algorithm_is_named(assignments, message):
    with pytest.raises(GoFishError, match=message):
        Config().with_assignments(assignments.split())


def test_another_algorithm_brings_its_defaults_and_keeps_what_was_given():
    config = Config(sample=False).with_assignments(["seed=3"]).replace(algorithm=" MMD")
    assert config == Config(algorithm="mmd", sample=False, seed=3)
    assert (config.opponents, config.sample) == ({"self": 1}, False)
    mixed = Config().with_assignments(["algorithm=mmd", "opponents.expert=3"])
    assert mixed.opponents == {"self": 1, "expert-v0": 3}


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "ppo", "mmd", "nfsp"])
def test_a_stored_config_spells_out_the_settings_that_apply_and_no_others(algorithm):
    table = Config(algorithm=algorithm).to_table()
    assert Config(**table) == Config(algorithm=algorithm)
    assert ("kl_weight" in table, "entropy" in table) == (algorithm == "mmd", algorithm != "nfsp")


def test_an_entropy_that_stays_is_stored_as_one():
    config = Config(algorithm="mmd", entropy=0.3, final_entropy=None)
    assert Config(**config.to_table()).final_entropy == 0.3


NAMES = """
network = "flat"
observation = "hand"
start_from = "champion"
opponents = { champion = 1, "search:rollouts=9,agent=champion" = 2, "./champion" = 3 }
"""


@pytest.mark.parametrize(
    ("head", "version"), [("version = 1", "v0"), ("version = 2", "v3"), ("", "v3")]
)
def test_a_bare_name_is_the_newest_but_in_version_1_and_is_stored_in_full(tmp_path, head, version):
    (tmp_path / "run.toml").write_text(head + NAMES)
    stored = tomllib.loads(Config.from_file(tmp_path / "run.toml").to_toml())
    champion = f"champion-{version}"
    assert (stored["version"], stored["start_from"]) == (2, champion)
    assert (stored["network"], stored["observation"]) == ("flat-v0", "hand-v0")
    search = f"search-{version}:rollouts=9,agent={champion}"
    assert stored["opponents"] == {champion: 1, search: 2, "./champion": 3}


def test_the_defaults_are_stored_in_full_and_a_bare_name_reaches_them():
    stored = Config().with_assignments(["opponents.memory=2"]).to_table()
    assert stored["opponents"] == {"memory-v0": 2, "random-v0": 0.1, "counter-v0": 0.1}
    assert (stored["network"], stored["observation"]) == ("shared-v0", "summary-v0")


def test_a_class_and_a_function_are_kept_and_are_stored_by_name():
    config = Config(network=Path, reward=re.sub).with_assignments(["network_settings.Wide=[1]"])
    assert (config.network, config.reward) == (Path, re.sub)
    stored = config.replace(seed=1).to_table()
    assert re.fullmatch(r".*pathlib.*:Path", stored["network"])
    assert stored["network_settings"] == {"Wide": [1]}
    assert Config(**stored).differences(config).keys() == {"seed"}
