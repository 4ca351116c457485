"""A live Stable-Baselines3 model as an agent: a copy of it as it is now, with its wrappers."""

import contextlib
import copy
import json
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import data_to_json

from gofish_agents.agent import Agent
from gofish_agents.foreign.sb3 import networks
from gofish_agents.foreign.sb3.archives import Unrecorded, agent_of
from gofish_agents.foreign.sb3.inputs import Stack
from gofish_agents.foreign.sb3.model_info import AS_A_MODEL, KEYS, OUR_POLICIES, ModelInfo
from gofish_agents.foreign.sb3.player import our_player, player
from gofish_agents.foreign.sb3.wrappers import read_wrappers
from gofish_agents.neural.policy import Policy
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import prefix_errors

_NO_ENVIRONMENT = (
    ". This model has no environment: give it its own with set_env, or name its .zip, which takes "
    "settings"
)


def as_sb3_agent(model: Any) -> Agent:
    """Copy a model as an agent that takes its best legal action. Later training leaves it alone."""
    name = type(model).__name__
    if not isinstance(model, BaseAlgorithm):
        raise GoFishError(f"{name} is not an agent: pass the model, which knows its wrappers")
    if type(model).__module__.startswith("gofish_train.") and hasattr(model, "to_policy"):
        ours: Policy = model.to_policy()
        ours.name = name
        return ours
    with prefix_errors(name):
        about = described(model)
        info = ModelInfo(about)
        policy: Any = model.policy
        is_ours = type(policy).__module__ == OUR_POLICIES
        if model.get_env() is not None:
            try:
                layout, labels, stages = read_wrappers(model)
            except GoFishError:
                info.check_game()  # which would be the deeper cause
                raise
            only_stacks = all(isinstance(stage, Stack) for stage in stages)
            if model.get_vec_normalize_env() is None and only_stacks:
                info.check_not_normalized(AS_A_MODEL)
            if is_ours and not stages:
                return our_player(name, layout, _copy_of_ours(policy))
            return player("+".join([name, *labels]), layout, stages, _network(policy, about))
        info.check_game()
        info.check_bounds()
        info.check_not_normalized(AS_A_MODEL)
        if info.is_plainly_ours and info.layout:
            return our_player(name, info.layout, _copy_of_ours(policy))
        network = _network(policy, about)
    return agent_of(name, info, network, Unrecorded(), _NO_ENVIRONMENT)


def described(model: BaseAlgorithm) -> dict[str, Any]:
    """Give the part of its archive's JSON that we would read."""
    kept = {key: value for key, value in vars(model).items() if key in KEYS}
    return dict(json.loads(data_to_json(kept)))


def _copy_of_ours(policy: Any) -> Policy:
    return Policy(policy.network, policy.net.weights(), policy.layout)


def _network(policy: Any, about: dict[str, Any]) -> networks.Scorer:
    """Take its bare weights, which are quicker, if they play as it does, and else a copy of it."""
    # An optimiser is large, and a distribution holds tensors from training that cannot be copied.
    left_out: dict[int, Any] = {id(getattr(policy, "optimizer", None)): None}
    if (latest := getattr(getattr(policy, "action_dist", None), "distribution", None)) is not None:
        left_out[id(latest)] = None
    try:
        custom = networks.Custom(copy.deepcopy(policy, left_out).cpu())
    except GoFishError:
        raise
    except Exception as error:
        raise GoFishError(
            f"cannot copy and run its policy ({brief(error)}): wrap it in a FunctionAgent"
        ) from error
    with contextlib.suppress(GoFishError):
        standard = networks.Standard(policy.state_dict(), networks.standard_activation(about))
        if (standard.inputs, standard.actions) == (custom.inputs, custom.actions):
            gaps = standard.trial() - custom.trial()  # logits may differ by a constant
            if np.ptp(gaps, axis=1).max() < 1e-4:
                return standard
    return custom
