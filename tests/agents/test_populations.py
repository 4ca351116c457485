"""Patterns and held-out families, which both name many agents at once."""

import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from gofish_agents import FunctionAgent, evaluate, exploitability, load
from gofish_agents.loading import expand, stored_file
from gofish_agents.population import Population
from gofish_agents.solving.exact import _strategy_of
from gofish_agents.solving.game_tree import pay_against, tree_of
from gofish_env import Game, GoFishError, Rules, read_records
from tests.policies import random_policy

PAIRS = Rules.preset("pairs")


@pytest.fixture(autouse=True)
def checkpoints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (2, 1):
        random_policy(PAIRS, seed=seed).save(f"runs/mine/checkpoints/step-{seed}.safetensors")
    Path("runs/mine/checkpoints/finished-2.json").write_text("{}")
    random_policy(PAIRS).save("runs/mine/policy.safetensors")
    Path("runs/logs").mkdir()


def test_a_pattern_matches_models_alone_and_gives_each_the_settings():
    assert expand("runs/mine/checkpoints/*:sample=true") == [
        f"{Path('runs/mine/checkpoints', name)}:sample=true"
        for name in ("step-1.safetensors", "step-2.safetensors")
    ]
    assert expand("runs/*") == [str(Path("runs/mine"))]
    assert expand("memory:recall=0.5") == ["memory:recall=0.5"]
    assert all(one.sample for one in load("runs/mine/checkpoints/*:sample=true").members)
    with pytest.raises(GoFishError, match=r"no run, .* matches 'runs/other/\*'"):
        load("runs/other/*")


def test_a_file_whose_name_looks_like_a_pattern_is_that_file():
    random_policy(PAIRS).save("net[64].safetensors")
    assert load("net[64].safetensors").rules == PAIRS


def test_a_pattern_plays_its_members_rules_wherever_an_agent_is_named():
    pattern = "runs/mine/checkpoints/*"
    result = evaluate(pattern, "random", games=4)
    assert (result.agent, result.rules) == (pattern, PAIRS)
    assert list(evaluate("random", pattern, PAIRS, games=4).vs) == [pattern]
    env = gymnasium.make("GoFish-v0", rules=PAIRS, opponents=pattern, seat=1)
    assert env.reset(seed=0)[1]["action_mask"].any()


def test_one_member_plays_each_whole_game_and_all_are_drawn_alike():
    lowest = FunctionAgent(lambda seen, masks: -masks.cumsum(axis=1))
    highest = FunctionAgent(lambda seen, masks: masks.cumsum(axis=1))
    evaluate(Population("both", [lowest, highest]), "random", PAIRS, 200, record="games")
    low_games = 0
    for record in read_records("games"):
        game, places = record.game(0), set()
        for action in record.actions:
            legal = game.legal_actions()
            if game.turn == record.about["seat"] and len(legal) > 1:
                places.add({legal[0]: "low", legal[-1]: "high"}[action])
            game.step(action)
        assert len(places) <= 1
        low_games += places == {"low"}
    assert 70 < low_games < 130


def test_a_population_will_not_change_member_at_every_ask():
    with pytest.raises(GoFishError, match=r"for_game\(\)"):
        load("gamblers").act(Game(seed=0).view(0), np.random.default_rng(0))


def test_a_held_out_family_and_each_member_has_a_name():
    family = pickle.loads(pickle.dumps(load("Fading-Memories", Rules(players=3))))
    names = [member.name for member in family.members]
    assert names == [f"fading-memories-v0:member={number}" for number in (1, 2, 3)]
    assert evaluate("fading-memories:member=2", "orderly", games=2).agent == names[1]
    with pytest.raises(GoFishError, match="member must be"):
        load("orderly:member=4")
    with pytest.raises(GoFishError, match="names a rank"):
        load("orderly", Rules(ask="card"))


def test_a_run_is_called_what_was_typed_and_its_file_can_be_found():
    result = evaluate("runs/mine", "runs/mine:sample=true", games=2, record="games")
    assert (result.agent, *result.vs) == ("runs/mine", "runs/mine:sample=true")
    assert {*next(iter(read_records("games"))).names} == {result.agent, *result.vs}
    file = Path("runs/mine/policy.safetensors")
    assert stored_file("runs/mine:sample=true") == (file, {"sample": "true"})
    assert stored_file("champion") == (None, {})


def test_the_exact_figures_of_a_population_are_those_of_drawing_a_member_for_each_game():
    rules = Rules.preset("tiny")
    lowest = FunctionAgent(lambda seen, masks: -masks.cumsum(axis=1))
    members = [lowest, load("random")]
    population = Population("two", members)

    def earned_against(agent):
        strategy = _strategy_of(load(agent, rules), rules, tree_of(rules), None)
        reach, earned = np.zeros((2, len(strategy)))
        pay_against(tree_of(rules), strategy, 0, reach, earned)
        return earned

    first, second = map(earned_against, members)
    assert not np.allclose(first, second)
    np.testing.assert_allclose(earned_against(population), (first + second) / 2, atol=1e-9)
    each = [exploitability(member, rules).exploitability for member in members]
    assert 0 < exploitability(population, rules).exploitability < np.mean(each)
