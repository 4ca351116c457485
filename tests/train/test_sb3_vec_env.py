"""The contracts that Stable-Baselines3 has with an environment."""

import copy
import functools
import json
import zipfile

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common import env_util
from stable_baselines3.common.evaluation import evaluate_policy as evaluate_without_masks
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecMonitor

import gofish_env
from gofish_agents.envs.learner_games import IllegalActionWarning
from gofish_env import Game, GoFishError, IllegalActionError, Layout, Rules
from gofish_env.layouts import layout_of_label
from gofish_train import make_vec_env


def first_legal(envs):
    return get_action_masks(envs).argmax(axis=1)


def deals(envs):
    return {row.tobytes() for row in envs.reset()}


class Counting:
    thread_safe = True

    def __init__(self):
        self.asks = 0

    def act(self, view, rng):
        self.asks += 1
        return view.legal_actions()[0]


@pytest.mark.parametrize("copy", [True, False])
def test_a_finished_game_is_reported_and_dealt_again_in_the_same_step(copy):
    envs = make_vec_env(players=3, num_envs=16, seed=0, reward="books", copy=copy)
    envs.reset()
    earned, lengths, games = np.zeros(16), np.zeros(16), 0
    for _ in range(100):
        seen, rewards, dones, infos = envs.step(first_legal(envs))
        earned, lengths = earned + rewards, lengths + 1
        assert [bool(info) for info in infos] == dones.tolist()
        for index in np.flatnonzero(dones):
            info, games = infos[index], games + 1
            books = envs.layout.split(info["terminal_observation"])["books"] * 13
            assert books.sum() == pytest.approx(13)
            assert envs.layout.split(seen[index])["stock"] > 0
            assert earned[index] == pytest.approx(books[0] - books[1:].mean(), abs=1e-4)
            assert info["episode"]["r"] == pytest.approx(earned[index])
            assert info["episode"]["l"] == lengths[index]
            assert (info["win_share"] > 0) == (books[0] == books.max())
            assert info["TimeLimit.truncated"] is False
            earned[index] = lengths[index] = 0
    assert games > 16


@pytest.mark.parametrize("copy", [True, False])
def test_later_steps_never_change_what_a_step_returned(copy):
    envs, kept = make_vec_env("tiny", num_envs=8, seed=0, copy=copy), []
    envs.reset()
    for _ in range(20):
        *arrays, infos = envs.step(first_legal(envs))
        arrays += [info["terminal_observation"] for info in infos if info]
        kept += [(array, array.copy()) for array in arrays]
    assert all(np.array_equal(array, then) for array, then in kept)


def test_neighbouring_seeds_share_no_deals_and_an_algorithm_reseeds_it():
    zero, one = (deals(make_vec_env(num_envs=64, seed=seed)) for seed in (0, 1))
    assert len(zero) == 64
    assert not zero & one
    envs = make_vec_env(num_envs=64, seed=0)
    MaskablePPO("MlpPolicy", envs, seed=1, n_steps=2)
    assert deals(envs) == one


def test_seeding_with_none_gives_a_seed_that_an_algorithm_can_repeat():
    envs = make_vec_env(num_envs=8, seed=0)
    seed, first = envs.seed(None)[0], deals(envs)
    assert envs.seed()[0] != seed
    assert len(first & deals(envs)) < 4  # two first hands may be alike by chance
    MaskablePPO("MlpPolicy", envs, seed=seed, n_steps=8)
    assert deals(envs) == first


def test_options_may_stack_some_decks_and_leave_the_rest_shuffled():
    envs, shuffled, stacked = (make_vec_env(num_envs=3, seed=0, seat=0) for _ in range(3))
    options = {"deck": list(range(52))}
    envs.set_options([{}, options, None])
    stacked.set_options(options)
    expected = np.where([[False], [True], [False]], stacked.reset(), shuffled.reset())
    assert np.array_equal(envs.reset(), expected)
    envs.set_options([{}, {}, {"deck": [0]}])
    with pytest.raises(GoFishError, match="environment 2: a deck must"):
        envs.reset()


def test_it_answers_what_stable_baselines_asks():
    envs = make_vec_env(num_envs=4, seed=0)
    envs.reset()
    assert is_masking_supported(envs)
    assert not envs.has_attr("no_such_thing")
    assert envs.get_attr("render_mode") == [None] * 4
    assert envs.env_is_wrapped(gymnasium.wrappers.TimeLimit, indices=[0, 1]) == [False, False]
    assert np.array_equal(envs.env_method("action_masks", indices=2), get_action_masks(envs)[2:3])
    with pytest.raises(AttributeError, match="no method 'fly'"):
        envs.env_method("fly")


@pytest.mark.parametrize("route", ["set_attr", "env_method"])
def test_swapping_opponents_works_through_a_wrapper(route):
    envs, newcomer = VecFrameStack(make_vec_env("tiny", num_envs=4, seed=0), 1), Counting()
    envs.reset()
    getattr(envs, route)("opponents" if route == "set_attr" else "set_opponents", newcomer)
    for _ in range(30):
        envs.step(first_legal(envs))
    assert newcomer.asks > 0


def test_a_setting_that_would_do_nothing_is_refused():
    envs = make_vec_env(num_envs=4)
    with pytest.raises(GoFishError, match="only 'opponents' can be set"):
        envs.set_attr("reward", "books")
    with pytest.raises(GoFishError, match="all environments at once"):
        envs.set_attr("opponents", "random", indices=0)


def test_one_bad_action_moves_no_game():
    envs, twin = (make_vec_env(num_envs=4, seed=0, on_illegal="raise") for _ in range(2))
    envs.reset(), twin.reset()
    actions = first_legal(envs)
    with pytest.raises(IllegalActionError, match="environment 3"):
        envs.step([*actions[:3], get_action_masks(envs)[3].argmin()])
    assert np.array_equal(envs.step(actions)[0], twin.step(actions)[0])


def test_hidden_hands_begin_with_the_learners_own():
    envs = make_vec_env(players=3, num_envs=2, seed=0, hidden_hands=True)
    envs.reset()
    seen, _, _, infos = envs.step(first_legal(envs))
    assert np.array_equal(
        [info["hidden_hands"][0] for info in infos], envs.layout.split(seen)["hand"]
    )


def test_masked_evaluation_plays_whole_games_and_unmasked_evaluation_warns():
    envs = make_vec_env(num_envs=4, seed=0)
    model = MaskablePPO("MlpPolicy", envs, seed=0, n_steps=16)
    with pytest.warns(UserWarning, match="already wrapped"):
        monitored = VecMonitor(envs)
    for evaluated in (envs, monitored):
        returns, lengths = evaluate_policy(model, evaluated, 8, return_episode_rewards=True)
        assert set(returns) <= {-1, 1}
        assert min(lengths) > 5
    with pytest.warns(IllegalActionWarning, match="MaskablePPO"):
        evaluate_without_masks(model, envs, 8)


def test_stable_baselines_own_make_vec_env_can_train_and_render():
    envs = env_util.make_vec_env("gofish_env:GoFish-v0", 2, env_kwargs={"on_illegal": "raise"})
    MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1, seed=0).learn(64)
    assert envs.render().ndim == 3


def test_the_native_environment_renders_a_tile_for_each_game():
    envs = make_vec_env(num_envs=2, seed=0, render_mode="rgb_array")
    envs.reset()
    assert envs.render().size == sum(picture.size for picture in envs.get_images())


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_masks_work_in_subprocesses(start_method):
    make = functools.partial(gymnasium.make, "gofish_env:GoFish-v0", on_illegal="raise")
    envs = SubprocVecEnv([make], start_method)
    try:
        envs.reset()
        assert is_masking_supported(envs)
        assert any([envs.step(first_legal(envs))[2][0] for _ in range(250)])  # noqa: C419
    finally:
        envs.close()


def test_every_observation_space_tells_an_archive_its_rules_and_layout(tmp_path):
    keywords = {"rules": "pairs", "players": 3, "observation": "history", "history_length": 2}
    single = gymnasium.make("gofish_env:GoFish-v0", **keywords)
    vector = gymnasium.make_vec("gofish_env:GoFish-v0", 2, **keywords)
    space = single.observation_space
    about = json.loads(space.gofish)
    assert Layout(Rules(**about.pop("rules")), **about) == single.layout
    assert about["observation"] == "history-v0"
    assert space == gymnasium.spaces.Box(0, 1, space.shape, np.float32)
    others = [vector.single_observation_space, vector.observation_space, copy.deepcopy(space)]
    others.append(gofish_env.env(**keywords).observation_space("player_0")["observation"])
    others += [single.action_space, vector.single_action_space]
    assert {other.gofish for other in others} == {space.gofish}
    for env in (single, make_vec_env(num_envs=2, **keywords)):
        MaskablePPO("MlpPolicy", env).save(tmp_path / "model.zip")
        with zipfile.ZipFile(tmp_path / "model.zip") as archive:
            label = json.loads(archive.read("data"))["observation_space"]["gofish"]
            assert layout_of_label(label) == single.layout


def test_each_game_may_start_from_a_position_and_an_unknown_option_is_refused():
    game, envs = Game(seed=0), make_vec_env(num_envs=2, seed=0, observation="sorted")
    game.step(game.legal_actions()[0])
    envs.set_options([{}, {"game": game}])
    assert np.array_equal(envs.reset()[1], game.view(game.turn).observation("sorted"))
    envs.set_options({"actions": [0]})
    with pytest.raises(GoFishError, match="option"):
        envs.reset()
