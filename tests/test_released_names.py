"""Names that programs and pickles made with release 0.1.0 use. Add to these lists; never cut."""

import importlib

import gymnasium
import pettingzoo
import pytest

import gofish_env

EXPORTED = {
    "gofish_env": [
        "Batch",
        "BatchStep",
        "Event",
        "Game",
        "GameRecord",
        "GoFishEnv",
        "GoFishError",
        "IllegalActionError",
        "Layout",
        "Rules",
        "View",
        "env",
        "read_records",
        "write_records",
    ],
    "gofish_agents": [
        "Agent",
        "Exploitability",
        "FunctionAgent",
        "Policy",
        "Pool",
        "Result",
        "Tournament",
        "UntrainedRulesWarning",
        "choose",
        "evaluate",
        "exploitability",
        "load",
        "tournament",
    ],
    "gofish_train": ["Config", "FlatPolicy", "SharedPolicy", "make_vec_env", "to_policy", "train"],
    "gofish_train.bench": ["Task"],
}
IN_MODULES = {
    "gofish_env.rules": ["PRESETS", "Rules"],
    "gofish_env.layouts": ["Layout"],
    "gofish_agents.beliefs": ["hold_probabilities", "sample_games"],
    "gofish_agents.bots": ["Bot"],
    "gofish_agents.cfr": ["solve"],
    "gofish_agents.search": ["search"],
    "gofish_agents.strategies": ["EXPERT", "EXPERT_TERMS"],
    "gofish_train.policies": ["FlatPolicy", "SharedPolicy", "to_policy"],
}


@pytest.mark.parametrize(("home", "names"), IN_MODULES.items(), ids=list(IN_MODULES))
def test_a_module_keeps_its_names(home, names):
    module = importlib.import_module(home)
    assert [name for name in names if not hasattr(module, name)] == []


@pytest.mark.parametrize(("home", "names"), EXPORTED.items(), ids=list(EXPORTED))
def test_a_package_keeps_its_exports_and_no_module_hides_one(home, names):
    package = importlib.import_module(home)
    assert set(names) <= set(package.__all__)
    assert [name for name in names if not callable(getattr(package, name))] == []


def test_the_environment_ids_make_their_environments():
    assert isinstance(pettingzoo.make("aec", "gofish/GoFish-v0").unwrapped, gofish_env.GoFishEnv)
    assert gymnasium.make("gofish_env:GoFish-v0").observation_space.shape == (138,)
    envs = gymnasium.make_vec("gofish_env:GoFish-v0", 3, vectorization_mode="vector_entry_point")
    assert envs.observation_space.shape == (3, 138)
