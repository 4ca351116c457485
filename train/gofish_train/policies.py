"""Policies for MaskablePPO, and their conversion to policies that play without PyTorch."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv

from gofish_agents import Policy
from gofish_agents.foreign.sb3.live import described
from gofish_agents.foreign.sb3.model_info import AS_A_MODEL, ModelInfo
from gofish_agents.foreign.sb3.wrappers import read_wrappers
from gofish_env import GoFishError, Layout
from gofish_train.sb3.policy import OTHER_RULES, GoFishPolicy, has_our_bounds


class SharedPolicy(GoFishPolicy):
    """This policy for MaskablePPO scores each legal ask with the same small network.

    What it learns about one rank holds for every rank, so it learns far sooner than `MlpPolicy`.

    Example:
        >>> model = MaskablePPO(SharedPolicy, make_vec_env(), policy_kwargs={"hidden": [64, 64]})
    """

    KIND = "shared"


class FlatPolicy(GoFishPolicy):
    """This policy for MaskablePPO is an ordinary MLP, which reads any observation."""

    KIND = "flat"


def to_policy(
    model: BaseAlgorithm, *, sample: bool = False, provenance: Mapping[str, Any] | None = None
) -> Policy:
    """Copy a model's `SharedPolicy` or `FlatPolicy` as a policy that plays without PyTorch.

    Args:
        sample: draw each action from the network's distribution, instead of taking the best.
    """
    policy = model.policy
    if not isinstance(policy, GoFishPolicy):
        raise GoFishError(
            f"to_policy takes a SharedPolicy or a FlatPolicy, not {type(policy).__name__}: "
            "pass that model itself as an agent, or load its .zip"
        )
    if model.get_vec_normalize_env() and model.get_vec_normalize_env().norm_obs:  # type: ignore[union-attr]
        raise GoFishError("a policy cannot keep VecNormalize's statistics: set norm_obs=False")
    layout, changes = _read_environment(model)
    if changes or not has_our_bounds(model.observation_space):
        raise GoFishError(
            f"a policy cannot keep what {', '.join(changes) or 'a wrapper'} does to observations: "
            "pass the model itself as an agent"
        )
    info = ModelInfo(described(model))
    if model.get_vec_normalize_env() is None:
        info.check_not_normalized(AS_A_MODEL)
    layout = layout or info.layout or policy.layout
    # Of the rules that leave the spaces alone, these two change the shared network's features.
    first, now = policy.layout.rules, layout.rules
    same_features = (first.book_size, first.must_hold) == (now.book_size, now.must_hold)
    if policy.network.shared and not same_features:
        raise GoFishError(f"this model was made for {first}, but now plays {now}. {OTHER_RULES}")
    about = {"algorithm": type(model).__name__, "steps": model.num_timesteps, "seed": model.seed}
    about |= provenance or {}
    return Policy(policy.network, policy.net.weights(), layout, sample=sample, provenance=about)


def _read_environment(model: BaseAlgorithm) -> tuple[Layout | None, list[str]]:
    """Return its layout if that can be read, and any wrappers known to change observations.

    Any other wrapper of a user's own is theirs to judge.
    """
    if (envs := model.get_env()) is None:
        return None, []
    try:
        return read_wrappers(model)[:2]
    except GoFishError:
        env = envs.unwrapped.envs[0] if isinstance(envs.unwrapped, DummyVecEnv) else None
    changing = []
    while isinstance(env, gymnasium.Wrapper):
        flattens = isinstance(env, gymnasium.wrappers.FlattenObservation)
        if isinstance(env, gymnasium.ObservationWrapper) and not flattens:
            changing.append(type(env).__name__)
        env = env.env
    return None, changing
