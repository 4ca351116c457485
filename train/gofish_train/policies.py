"""Policies for MaskablePPO, and their conversion to policies that play without PyTorch."""

from collections.abc import Mapping
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from gofish_agents import Policy
from gofish_agents.neural import flat, shared
from gofish_env import GoFishError
from gofish_train._sb3.policy import GoFishPolicy


class SharedPolicy(GoFishPolicy):
    """Scores each legal ask with one small network, whatever its rank and its target."""

    KIND, HIDDEN = "shared", shared.V0.hidden


class FlatPolicy(GoFishPolicy):
    """A plain MLP from the observation to the actions."""

    KIND, HIDDEN = "flat", flat.V0.hidden


def to_policy(
    model: BaseAlgorithm, *, sample: bool = False, provenance: Mapping[str, Any] | None = None
) -> Policy:
    """A copy of a model's `SharedPolicy` or `FlatPolicy`, to evaluate, save or seat as an opponent.

    Args:
        sample: draw each action from the network's distribution, instead of taking the best.
    """
    policy = model.policy
    if not isinstance(policy, GoFishPolicy):
        raise GoFishError(
            f"to_policy takes a SharedPolicy or a FlatPolicy, not {type(policy).__name__}: "
            "save that model, and load its .zip as an agent"
        )
    if model.get_vec_normalize_env() and model.get_vec_normalize_env().norm_obs:  # type: ignore[union-attr]
        raise GoFishError("a policy cannot keep VecNormalize's statistics: set norm_obs=False")
    about = {"algorithm": type(model).__name__, "steps": model.num_timesteps, "seed": model.seed}
    weights, about = policy.net.weights(), about | dict(provenance or {})
    return Policy(policy.network, weights, policy.layout, sample=sample, provenance=about)
