"""The algorithms that a user's is compared with. Each plugs in as a user's function does."""

from collections.abc import Callable
from functools import partial

from gofish_agents import Agent
from gofish_train.bench.baselines import sb3
from gofish_train.bench.baselines.learners import (
    train_against_random,
    train_memory,
    train_ours,
    train_ppo,
)
from gofish_train.bench.baselines.memories import FrameStack, Gru, Lstm

__all__ = ["train_ppo"]

FUNCTIONS: dict[str, Callable[..., Agent]] = {
    "ppo": partial(train_ours, "ppo"),
    "maskable-ppo": partial(train_ours, "maskable-ppo"),
    "a2c": sb3.a2c,
    "dqn": sb3.dqn,
    "ppo-recurrent": partial(train_ours, "ppo", network="recurrent-v0"),
    "ppo-gru": partial(train_memory, Gru),
    "ppo-lstm": partial(train_memory, Lstm),
    "ppo-frames": partial(train_memory, FrameStack),
    "ppo-floor": partial(train_ours, "ppo", network="stateless-v0"),
    "ppo-ceiling": partial(train_ours, "ppo", network="recurrent-v0"),
    "ppo-selfplay": partial(train_ours, "ppo"),
    "mmd": partial(train_ours, "mmd"),
    "nfsp": partial(train_ours, "nfsp"),
    "ppo-vs-random": train_against_random,
    "ppo-large": partial(train_ours, "ppo", hidden=(64, 64, 64)),
    "ppo-mlp": partial(train_ours, "ppo", network="flat-v0"),
}
"""This gives each baseline's `train(task, seed, budget, **settings)`, by its bare name.

Its versions differ only in their settings, which are in `suite.BASELINES`.
"""
