"""Versioned names."""

import pytest

import gofish_env
from gofish_agents import evaluate, load
from gofish_agents.bots.choosing import STRATEGIES
from gofish_agents.neural.networks import Network
from gofish_env import GoFishError, Layout
from gofish_env.core.rewards import _NAMES
from gofish_env.io.versions import Registry
from gofish_env.observations.registry import OBSERVATIONS
from gofish_train import Config

THINGS = Registry(
    "thing",
    {"cod-v10": 10, "cod-v0": 0, "cod-v2": 2, "sea-bass-v1": 1},
    {"sea-bass-v0": "sea-bass-v1", "hake-v0": "cod-v2"},
)


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("cod", "cod-v10"),
        (" Cod-V2 ", "cod-v2"),
        ("cod-latest", "cod-v10"),
        ("sea-bass-latest", "sea-bass-v1"),
    ],
)
def test_a_bare_name_and_latest_are_the_highest_number(name, full):
    assert THINGS.full_name(name) == full


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cod-v1", "unknown version of thing 'cod-v1': this release has cod-v0, cod-v2, cod-v10"),
        ("sea-bass-v0", "the thing sea-bass-v0 is retired: use sea-bass-v1"),
        ("Hake", "the thing hake-v0 is retired: use cod-v2"),
        ("cood", "unknown thing 'cood'. Did you mean 'cod'"),
        (None, "unknown thing None"),
    ],
)
def test_an_unknown_name_or_version_is_refused_with_those_that_exist(name, message):
    with pytest.raises(GoFishError, match=message):
        THINGS.full_name(name)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("summary", lambda name: Layout("classic", name).name),
        ("flat", lambda name: Network(name).kind),
        ("memory", lambda name: evaluate(name, games=2).agent),
        ("robust", lambda name: load(name).name),
    ],
)
def test_each_kind_of_thing_records_its_full_name_and_refuses_a_missing_version(name, make):
    assert {make(name), make(f"{name}-v0"), make(f"{name}-latest")} == {f"{name}-v0"}
    with pytest.raises(GoFishError, match=f"this release has {name}-v0"):
        make(f"{name}-v9")


def test_a_config_keeps_what_latest_meant_when_it_was_written():
    agents = {"opponents": "memory-latest:recall=0.5", "start_from": "robust-latest"}
    kept = Config(observation="hand-latest", network="shared-latest", **agents).to_table()
    assert (kept["observation"], kept["network"]) == ("hand-v0", "shared-v0")
    assert (*kept["opponents"], kept["start_from"]) == ("memory-v0:recall=0.5", "robust-v0")


def test_a_bare_name_is_pinned_to_the_version_that_it_meant():
    assert [THINGS.pinned(name) for name in ("Cod", "cod-v2", "Ling")] == [
        "cod-v10",
        "cod-v2",
        "Ling",
    ]
    assert [THINGS.upgraded(name) for name in ("Cod", "cod-v2")] == ["cod-v0", "cod-v2"]


@pytest.mark.parametrize("registry", [OBSERVATIONS, _NAMES, STRATEGIES])
def test_a_changed_observation_reward_or_yardstick_gets_a_new_name_not_a_version(registry):
    assert [name for name in registry if not name.endswith("-v0")] == []


def test_rewards_have_versions():
    gofish_env.env(reward={"win-latest": 1, "books-v0": 1})
    with pytest.raises(GoFishError, match="this release has win-v0"):
        gofish_env.env(reward="win-v9")


@pytest.mark.parametrize("folder", ["robust-v9", "robust-latest", "a,b"])
def test_a_users_run_keeps_its_name_where_no_built_in_had_it(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load("robust").save(f"{folder}/policy.safetensors")
    assert evaluate("random", folder, games=2).vs == (folder,)
