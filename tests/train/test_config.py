import re
import tomllib
from pathlib import Path

import pytest

from gofish_env import GoFishError, Rules
from gofish_train import Config
from gofish_train.config import LeagueConfig

ROOT = Path(__file__).parents[2]
SHIPPED = sorted([*ROOT.glob("configs/*.toml"), *ROOT.glob("configs/champions/*.toml")])


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_config_survives_being_written_out(path, tmp_path):
    config = Config.from_file(path)
    (tmp_path / "copy.toml").write_text(config.to_toml())
    assert Config.from_file(tmp_path / "copy.toml") == config


def test_the_default_config_file_holds_the_defaults():
    assert Config.from_file(ROOT / "configs" / "default.toml") == Config()


def test_the_manual_names_every_setting():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "training.md").read_text()))
    assert {*Config.model_fields, *LeagueConfig.model_fields} <= named


def test_assignments_reach_into_tables():
    config = Config(rules="pairs").with_assignments(
        ["rules.players=4", "Steps=1e6", "hidden=64,64", "league.focus=1", "opponents.expert=2"]
    )
    assert config.rules == Rules.preset("pairs", players=4)
    assert (config.steps, config.hidden, config.league.focus) == (10**6, (64, 64), 1)
    assert config.opponents == {**Config().opponents, "expert": 2}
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
        ("batch_size=32767", "a last batch of one step"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(GoFishError, match=message):
        Config().with_assignments([assignment])
