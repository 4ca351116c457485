from functools import partial

import gymnasium
import pytest

import gofish_env
from gofish_agents import evaluate
from gofish_train import make_vec_env


@pytest.mark.parametrize(
    ("make", "wrong", "right"),
    [
        (gofish_env.env, "obsevation", "observation"),
        (gofish_env.env, "num_players", "players"),
        (partial(gofish_env.Batch, "classic", 2), "rewards", "reward"),
        (partial(gymnasium.make, "GoFish-v0"), "opponent", "opponents"),
        (partial(gymnasium.make_vec, "GoFish-v0", 2), "seats", "seat"),
        (partial(gymnasium.make, "GoFish-v0"), "rendermode", "render_mode"),
        (partial(gymnasium.make_vec, "GoFish-v0"), "n_envs", "num_envs"),
        (make_vec_env, "n_envs", "num_envs"),
        (gofish_env.Batch, "n_envs", "games"),
        (partial(evaluate, "memory"), "game", "games"),
    ],
)
def test_a_misspelt_keyword_is_refused_with_the_nearest(make, wrong, right):
    with pytest.raises(gofish_env.GoFishError, match=f"'{wrong}'. Did you mean '{right}'"):
        make(**{wrong: 2})
