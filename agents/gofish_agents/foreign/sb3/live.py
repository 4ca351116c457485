"""A live Stable-Baselines3 model as an agent: a copy of it as it is now, with its wrappers."""

import contextlib
import copy
import json
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import data_to_json

from gofish_agents.agent import Agent
from gofish_agents.foreign.sb3 import networks as networks
from gofish_agents.foreign.sb3.archives import Archive, Settings
from gofish_agents.foreign.sb3.description import AS_A_MODEL, KEYS, Description
from gofish_agents.foreign.sb3.inputs import Stack
from gofish_agents.foreign.sb3.player import player
from gofish_agents.foreign.sb3.wrappers import read_wrappers
from gofish_agents.neural.policy import Policy
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io.files import blaming


def as_sb3_agent(model: Any) -> Agent:
    """It takes its best legal action, and later training does not change it."""
    name = type(model).__name__
    if not isinstance(model, BaseAlgorithm):
        raise GoFishError(f"{name} is not an agent: pass the model, which knows its wrappers")
    if type(model).__module__.startswith("gofish_train.") and hasattr(model, "to_policy"):
        ours: Policy = model.to_policy()
        ours.name = name
        return ours
    with blaming(name):
        about = json.loads(data_to_json({k: vars(model)[k] for k in KEYS if k in vars(model)}))
        description = Description(about)
        if model.get_env() is None:
            description.check_bounds()
            description.warn_if_normalized(name, f"To give it them, {AS_A_MODEL}")
            return _Unwrapped(name, description, _network(model.policy, about), Settings())
        layout, labels, stages = read_wrappers(model)
        if model.get_vec_normalize_env() is None and all(
            isinstance(stage, Stack) for stage in stages
        ):
            description.warn_if_normalized(name, f"To give it them, {AS_A_MODEL}")
        policy: Any = model.policy
        if type(policy).__module__ == "gofish_train.policies" and not stages:
            return Policy(policy.network, policy.net.weights(), policy.layout, name=name)
        return player("+".join([name, *labels]), layout, stages, _network(policy, about))


class _Unwrapped(Archive):
    """A model with no environment tells us no more than its archive, and takes no settings."""

    def for_rules(self, rules: Any) -> Agent:
        try:
            return super().for_rules(rules)
        except GoFishError as error:
            raise GoFishError(
                f"{error}. This model has no environment: give it its own with set_env, or name "
                "its .zip, which takes settings"
            ) from None


def _network(policy: Any, about: dict[str, Any]) -> networks.Scorer:
    """Its bare weights if they play as it does, since they are quicker. Otherwise a copy of it."""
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
