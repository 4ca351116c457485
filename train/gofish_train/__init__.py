"""Training Go Fish agents. This package needs the `train` extra."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from gofish_env.errors import missing_extra

if TYPE_CHECKING:
    from gofish_train.config.training import Config
    from gofish_train.networks import make_network
    from gofish_train.policies import FlatPolicy, SharedPolicy, to_policy
    from gofish_train.sb3.vec_env import make_vec_env
    from gofish_train.trainer import Progress, train

__all__ = [
    "Config",
    "FlatPolicy",
    "Progress",
    "SharedPolicy",
    "make_network",
    "make_vec_env",
    "to_policy",
    "train",
]

_NEEDS = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "tomli_w", "filelock")
_HOMES = {
    "Config": "config.training",
    "FlatPolicy": "policies",
    "Progress": "trainer",
    "SharedPolicy": "policies",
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
