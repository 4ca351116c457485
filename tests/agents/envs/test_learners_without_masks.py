"""A learner that ignores its mask is stopped, unless it chose what an illegal action does."""

import warnings

import gymnasium
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.monitor import Monitor

import gofish_env
from gofish_env import GoFishError, IllegalActionError
from gofish_train import make_vec_env

ID = "gofish_env:GoFish-v0"
ADVICE = r"MaskablePPO.*MaskableEvalCallback.*on_illegal"
pytestmark = pytest.mark.filterwarnings("ignore:an illegal action forfeited")


@pytest.mark.parametrize("make", [lambda: gymnasium.make(ID), lambda: make_vec_env(num_envs=8)])
def test_plain_ppo_is_stopped_within_50_forfeits(make):
    with pytest.raises(IllegalActionError, match=rf"forfeited 4\d games.*{ADVICE}"):
        PPO("MlpPolicy", make(), n_steps=256, seed=0).learn(256)


def test_a_plain_eval_callback_is_stopped():
    model = PPO("MlpPolicy", gymnasium.make(ID, on_illegal="random"), n_steps=64, seed=0)
    with pytest.raises(IllegalActionError, match=ADVICE):
        model.learn(64, EvalCallback(Monitor(gymnasium.make(ID)), eval_freq=1, verbose=0))


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
def test_a_batch_counts_the_forfeits_of_all_its_games(mode):
    envs = gymnasium.make_vec(ID, 64, autoreset_mode=mode)
    illegal = envs.reset(seed=0)[1]["action_mask"].argmin(axis=1)
    with pytest.raises(IllegalActionError, match=f"64 games.*{ADVICE}"):
        envs.step(illegal)
    with pytest.raises(GoFishError, match=r"call reset\(\)"):
        envs.step(illegal)
    assert not envs.step(envs.reset()[1]["action_mask"].argmax(axis=1))[4]["illegal_action"].any()


@pytest.mark.parametrize("on_illegal", ["forfeit", "random"])
def test_an_explicit_choice_is_honoured_in_silence(on_illegal):
    envs = gymnasium.make_vec(ID, 200, on_illegal=on_illegal)
    with warnings.catch_warnings(action="error"):
        *_, ended, _, info = envs.step(envs.reset(seed=0)[1]["action_mask"].argmin(axis=1))
    assert info["illegal_action"].all()
    assert ended.all() == (on_illegal == "forfeit")


@pytest.mark.parametrize("players", [2, 3, 5])
def test_after_a_forfeit_the_games_result_is_what_was_paid(players):
    env = gymnasium.make(ID, players=players, on_illegal="forfeit")
    info = env.reset(seed=0)[1]
    _, reward, *_, info = env.step(info["action_mask"].argmin())
    lost = [seat == info["seat"] for seat in range(players)]
    assert env.game.returns() == [reward if one else 1 / (players - 1) for one in lost]
    assert env.game.win_shares() == [0 if one else 1 / (players - 1) for one in lost]
    table = gofish_env.env(players=players, on_illegal="forfeit")
    table.reset(seed=0)
    table.step(table.last()[0]["action_mask"].argmin())
    assert (table.game.over, table.game.legal_actions()) == (True, [])
    assert table.game.returns() == list(table.rewards.values())
    table.reset()
    assert not table.game.over
