"""Training Go Fish agents. This package needs the `train` extra."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from gofish_env.errors import missing_extra

if TYPE_CHECKING:
    from gofish_train.algorithms.algorithm import Algorithm
    from gofish_train.algorithms.mmd import MMD
    from gofish_train.algorithms.nfsp import NFSP
    from gofish_train.algorithms.ppo import PPO
    from gofish_train.algorithms.rollouts import Moves, Outputs, Positions, Rollout
    from gofish_train.config.training import Config
    from gofish_train.distributed.group import WorkerGroup
    from gofish_train.learner import Learner
    from gofish_train.networks import make_network
    from gofish_train.policies import FlatPolicy, SharedPolicy, to_policy
    from gofish_train.runs.recorder import Progress
    from gofish_train.sb3.vec_env import make_vec_env
    from gofish_train.trainer import train

__all__ = [
    "MMD",
    "NFSP",
    "PPO",
    "Algorithm",
    "Config",
    "FlatPolicy",
    "Learner",
    "Moves",
    "Outputs",
    "Positions",
    "Progress",
    "Rollout",
    "SharedPolicy",
    "WorkerGroup",
    "make_network",
    "make_vec_env",
    "to_policy",
    "train",
]

_NEEDS = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "tomli_w", "filelock")
_HOMES = {
    "Algorithm": "algorithms.algorithm",
    "Config": "config.training",
    "FlatPolicy": "policies",
    "Learner": "learner",
    "MMD": "algorithms.mmd",
    "Moves": "algorithms.rollouts",
    "NFSP": "algorithms.nfsp",
    "Outputs": "algorithms.rollouts",
    "PPO": "algorithms.ppo",
    "Positions": "algorithms.rollouts",
    "Progress": "runs.recorder",
    "Rollout": "algorithms.rollouts",
    "SharedPolicy": "policies",
    "WorkerGroup": "distributed.group",
    "make_network": "networks",
    "make_vec_env": "sb3.vec_env",
    "to_policy": "policies",
    "train": "trainer",
}

if not all(map(importlib.util.find_spec, _NEEDS)):
    raise missing_extra("Training", "train")


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading a config does not wait for PyTorch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """Offer the public names to a notebook's completion, before any has been imported."""
    return sorted(__all__)
