"""The algorithms that a user's is compared with. Each plugs in as a user's function does."""

from collections.abc import Callable
from functools import partial

from gofish_agents import Agent
from gofish_train.bench.baselines import sb3
from gofish_train.bench.baselines.learners import train_memory, train_ours, train_ppo
from gofish_train.bench.baselines.memories import FrameStack, Gru

__all__ = ["train_ppo"]

FUNCTIONS: dict[str, Callable[..., Agent]] = {
    "ppo-v0": partial(train_ours, "ppo"),
    "maskable-ppo-v0": partial(train_ours, "maskable-ppo"),
    "a2c-v1": sb3.a2c,
    "dqn-v1": sb3.dqn,
    "ppo-recurrent-v2": partial(train_ours, "ppo", network="recurrent-v0"),
    "ppo-gru-v0": partial(train_memory, Gru),
    "ppo-frames-v0": partial(train_memory, FrameStack),
    "ppo-floor-v2": partial(train_ours, "ppo", network="stateless-v0"),
    "ppo-ceiling-v2": partial(train_ours, "ppo", network="recurrent-v0"),
    "ppo-selfplay-v0": partial(train_ours, "ppo"),
    "mmd-v2": partial(train_ours, "mmd"),
    "nfsp-v2": partial(train_ours, "nfsp"),
    "ppo-large-v0": partial(train_ours, "ppo", hidden=(64, 64, 64)),
    "ppo-mlp-v0": partial(train_ours, "ppo", network="flat-v0"),
}
"""Each baseline's `train(task, seed, budget, **settings)`. `suite.BASELINES` has the settings."""
