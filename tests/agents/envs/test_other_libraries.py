"""The contracts of Gymnasium's wrappers, TorchRL, Minari and SuperSuit, through those libraries."""

import json

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec

import gofish_env
from gofish_env import GoFishError, Rules
from tests.variants import plain

ID = "gofish_env:GoFish-v0"
pytestmark = pytest.mark.filterwarnings("ignore:an illegal action forfeited")


def game_in(env, seed=0):
    """Every observation and info of one game."""
    steps, over = [env.reset(seed=seed)], False
    while not over:
        seen, _, over, _, info = env.step(steps[-1][1]["action_mask"].argmax())
        steps.append((seen, info))
    return steps


def test_infos_hold_plain_values_and_a_win_share_only_at_the_end():
    infos = [info for _, info in game_in(gymnasium.make(ID))]
    assert ["win_share" in info for info in infos] == [False] * (len(infos) - 1) + [True]
    last = {key: type(value) for key, value in infos[-1].items() if key != "action_mask"}
    ending = {"win_share": float, "skipped_games": int, "skipped_win_share": float}
    assert last == {"seat": int, "illegal_action": bool, **ending}


def test_uniform_infos_have_the_same_keys_and_types_at_every_step():
    steps = game_in(gymnasium.make(ID, uniform_infos=True, hidden_hands=True))
    kinds = {tuple((key, one.dtype, one.shape) for key, one in info.items()) for _, info in steps}
    assert len(kinds) == 1
    assert plain(steps[-1]) == plain(game_in(gymnasium.make(ID, hidden_hands=True))[-1])


def test_wrappers_may_keep_a_single_environments_arrays_even_with_copy_off():
    stack = gymnasium.wrappers.FrameStackObservation
    games = [game_in(stack(gymnasium.make(ID, copy=copy), 2)) for copy in (False, True)]
    assert plain(games[0]) == plain(games[1])


@pytest.mark.parametrize("rules", [Rules(), Rules.preset("pairs", players=3)], ids=str)
def test_a_spec_comes_back_through_json(rules):
    env = gymnasium.make(ID, rules=rules, opponents={"memory": 1, "random": 2}, reward={"books": 1})
    spec = EnvSpec.from_json(env.spec.to_json())
    assert plain(game_in(gymnasium.make(spec))) == plain(game_in(env))
    assert gymnasium.make_vec(spec, 2).rules == rules
    assert json.loads(gymnasium.make(spec).spec.to_json()) == json.loads(env.spec.to_json())


def test_a_forfeit_tells_an_algorithm_without_masks_what_to_set():
    env = gymnasium.make(ID)
    with pytest.warns(UserWarning, match='on_illegal="random"'):
        env.step(env.reset(seed=0)[1]["action_mask"].argmin())


def first_legal(tensordict):
    return tensordict.set("action", tensordict["action_mask"].argmax(dim=-1))


def test_torchrl_makes_the_environment_and_reads_its_infos():
    from torchrl.envs import GymEnv, check_env_specs

    env = GymEnv(ID, categorical_action_encoding=True, players=3, uniform_infos=True)
    env = env.auto_register_info_dict()
    check_env_specs(env)
    env.set_seed(0)
    game = env.rollout(500, first_legal)["next"]
    assert game["terminated"][-1]
    assert not game["illegal_action"].any()
    assert not game["win_share"][:-1].any()
    assert game["win_share"][-1] == max(game["reward"][-1].item(), 0)  # unless all three tie
    with pytest.raises(GoFishError, match="Did you mean 'players'"):
        GymEnv(ID, playerz=3)


@pytest.mark.parametrize("mode", ["same_step", "disabled"])
def test_torchrl_wraps_the_vector_environment(mode):
    from torchrl.envs import GymWrapper

    envs = gymnasium.make_vec(ID, 3, rules="tiny", autoreset_mode=mode)
    env = GymWrapper(envs, categorical_action_encoding=True)
    if mode == "disabled":  # otherwise it reads the infos of its own accord
        env = env.auto_register_info_dict()
    env.set_seed(0)
    steps = env.rollout(30, first_legal, break_when_any_done=False)
    ended, last = steps["next", "terminated"][..., 0], steps["next"]
    assert ended.sum() > 9
    assert not last["illegal_action"].any()
    assert not last["action_mask"][ended].any()
    assert torch.equal(last["seat"], steps["seat"])
    assert torch.equal(2 * last["win_share"][ended] - 1, last["reward"][ended][:, 0].double())
    books = envs.layout.split(last["observation"][ended].numpy())["books"]
    assert np.allclose(books.sum(axis=1), 1)


def test_torchrl_refuses_next_step_resets_itself():
    from torchrl.envs import GymWrapper

    with pytest.raises(RuntimeError, match="must be one of SAME_STEP or DISABLED"):
        GymWrapper(gymnasium.make_vec(ID, 2))


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
def test_infos_depend_on_the_arguments_alone_even_inside_minaris_collector(monkeypatch, tmp_path):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    bare = gymnasium.make(ID, rules=Rules())
    collector = minari.DataCollector(gymnasium.make(ID, rules=Rules()), record_infos=True)
    assert collector.reset(seed=0)[1].keys() == bare.reset(seed=0)[1].keys()
    collector = minari.DataCollector(gymnasium.make(ID, uniform_infos=True), record_infos=True)
    last = game_in(collector)[-1][1]
    (episode,) = dataset = collector.create_dataset("gofish/test-v0", algorithm_name="first")
    assert episode.infos["win_share"][-1] == last["win_share"]
    assert dataset.observation_space == bare.observation_space


def test_supersuit_changes_gymnasiums_observations_and_pettingzoos_rewards():
    import supersuit

    bare = game_in(gymnasium.make(ID))
    scaled = game_in(supersuit.normalize_obs_v0(gymnasium.make(ID), -1, 1))
    assert np.allclose(scaled[-1][0], 2 * bare[-1][0] - 1)
    env, paid = supersuit.reward_lambda_v0(gofish_env.env(), lambda reward: 2 * reward), []
    env.reset(seed=0)
    for _ in env.agent_iter():
        seen, reward, over, *_ = env.last()
        paid += [reward] * over
        env.step(None if over else seen["action_mask"].argmax())
    assert sorted(paid) == [-2, 2]
    with pytest.raises(AssertionError, match="only allowed for Box"):
        supersuit.frame_stack_v1(gofish_env.env(), 2)
