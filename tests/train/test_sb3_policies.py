"""What `SharedPolicy` and `FlatPolicy` owe to Stable-Baselines3's users."""

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from gofish_agents import load
from gofish_env import GoFishError, Layout, Rules
from gofish_train import FlatPolicy, SharedPolicy, make_vec_env, to_policy
from gofish_train.masked import MaskedDQN

both = pytest.mark.parametrize("policy", [SharedPolicy, FlatPolicy])


def model_of(policy, envs=None, **keywords):
    envs = envs or make_vec_env(num_envs=4, on_illegal="raise")
    return MaskablePPO(policy, envs, n_steps=8, batch_size=8, seed=0, policy_kwargs=keywords)


@both
def test_load_takes_the_keywords_that_training_had(policy, tmp_path):
    model = model_of(policy, layout=Layout("classic"), hidden=[8])
    model.save(tmp_path / "model")
    same = {"layout": make_vec_env(num_envs=1).layout, "hidden": [8]}
    again = MaskablePPO.load(tmp_path / "model", policy_kwargs=same)
    assert all(map(torch.equal, again.policy.parameters(), model.policy.parameters()))
    with pytest.raises(ValueError, match="do not equal the stored"):
        MaskablePPO.load(tmp_path / "model", policy_kwargs=same | {"layout": Layout("pairs")})
    model.policy.save(tmp_path / "policy")
    assert policy.load(tmp_path / "policy").network == model.policy.network


@both
@pytest.mark.parametrize(
    "keywords",
    [
        {"net_arch": [256, 256, 256]},
        {"net_arch": {"pi": [8], "vf": [8]}},
        {"activation_fn": torch.nn.ELU},
        {"features_extractor_class": type("Own", (FlattenExtractor,), {})},
        {"ortho_init": False},
    ],
    ids=lambda keywords: next(iter(keywords)),
)
def test_a_keyword_that_would_be_ignored_is_refused(policy, keywords):
    with pytest.raises(GoFishError, match=f"cannot honour {next(iter(keywords))}.*hidden="):
        model_of(policy, **keywords).learn(8)


def test_an_archive_that_names_an_ignored_keyword_still_opens_as_it_was_trained(tmp_path):
    model = model_of(FlatPolicy, hidden=[8], net_arch=[8], activation_fn=torch.nn.ReLU)
    model.policy_kwargs |= {"net_arch": [99], "activation_fn": torch.nn.Tanh}
    model.save(tmp_path / "model")
    seen = model.env.reset()
    loaded = MaskablePPO.load(tmp_path / "model")
    assert np.array_equal(*(one.predict(seen, deterministic=True)[0] for one in (loaded, model)))
    assert load(f"{tmp_path}/model:trust=true", "classic").name == f"{tmp_path}/model"


@pytest.mark.parametrize("count", [1, 4])
def test_the_shared_policy_refuses_vec_normalize_at_once_and_the_flat_one_trains(count):
    def envs(**keywords):
        return VecNormalize(make_vec_env(num_envs=count, on_illegal="raise"), **keywords)

    model = model_of(SharedPolicy, envs())
    with pytest.raises(GoFishError, match="norm_obs=False"):
        model.learn(8)
    assert model.num_timesteps <= 1
    assert model_of(SharedPolicy, envs(norm_obs=False)).learn(8).num_timesteps == 8 * count
    assert model_of(FlatPolicy, envs()).learn(8).num_timesteps == 8 * count


def test_the_shared_policy_refuses_gymnasiums_changes_too():
    env, wrappers = gymnasium.make("GoFish-v0"), gymnasium.wrappers
    with pytest.raises(GoFishError, match="a wrapper"):
        model_of(SharedPolicy, wrappers.NormalizeObservation(env)).learn(8)
    with pytest.raises(GoFishError, match="a wrapper"):
        model_of(SharedPolicy, wrappers.TransformObservation(env, np.zeros_like, None)).learn(8)


@both
def test_it_finds_the_layout_of_any_of_our_environments(policy):
    rules = Rules(players=3, must_hold=False)
    for envs in (
        make_vec_env(rules, num_envs=1, observation="hand"),
        gymnasium.make("GoFish-v0", rules=rules, observation="hand"),
    ):
        assert model_of(policy, envs).learn(8).policy.layout == Layout(rules, "hand")
        assert model_of(policy, envs, layout=Layout(Rules(players=3))).policy.layout.rules == rules


def test_spaces_that_hide_or_change_the_layout_are_refused():
    with pytest.raises(GoFishError, match="remove the wrapper"):
        model_of(FlatPolicy, VecFrameStack(make_vec_env(num_envs=1), 2))
    layout = Layout("classic")
    bare = gymnasium.spaces.Box(0, 1, (layout.size,)), gymnasium.spaces.Discrete(13)
    with pytest.raises(GoFishError, match="cannot find the game's layout"):
        SharedPolicy(*bare, lambda _: 0.1)
    assert SharedPolicy(*bare, lambda _: 0.1, layout).layout == layout


def test_only_the_flat_policy_takes_the_sorted_observation():
    envs = make_vec_env(num_envs=4, observation="sorted", on_illegal="raise")
    assert to_policy(model_of(FlatPolicy, envs).learn(32)).observation == "sorted-v0"
    with pytest.raises(GoFishError, match="use the flat network for sorted-v0"):
        model_of(SharedPolicy, envs)


def test_a_masked_dqn_records_the_rules_of_its_latest_environment(tmp_path):
    model = MaskedDQN(make_vec_env(num_envs=1), buffer_size=8)
    model.set_env(make_vec_env(must_hold=False, num_envs=1))
    model.save(tmp_path / "model")
    assert model.to_policy().rules == load(tmp_path / "model").rules == Rules(must_hold=False)


def test_a_shared_policy_moves_to_other_rules_only_as_a_new_model():
    model = model_of(SharedPolicy)
    model.set_env(make_vec_env(num_envs=4, show_draws=True))
    assert to_policy(model).rules.show_draws
    model.set_env(make_vec_env("pairs", num_envs=4))
    with pytest.raises(GoFishError, match=r"made for classic.*set_parameters"):
        to_policy(model)
    model.set_env(any_rank := make_vec_env(num_envs=4, must_hold=False))
    with pytest.raises(GoFishError, match="set_parameters"):
        model.learn(8)
    moved = model_of(SharedPolicy, any_rank)
    moved.set_parameters(model.get_parameters())
    assert to_policy(moved.learn(8)).rules == Rules(must_hold=False)
