"""The algorithms that a user's is compared with. Each plugs in as a user's does."""

from collections.abc import Callable

from gofish_agents import Agent
from gofish_train.bench.baselines import learners, sb3
from gofish_train.bench.baselines.learners import on_network, ppo, train_ppo
from gofish_train.bench.baselines.memories import FrameStack, Gru

__all__ = ["train_ppo"]

FUNCTIONS: dict[str, Callable[..., Agent]] = {
    "ppo-v0": on_network(ppo),
    "maskable-ppo-v0": on_network(learners.maskable_ppo),
    "a2c-v1": sb3.a2c,
    "dqn-v1": sb3.dqn,
    "ppo-recurrent-v2": on_network(ppo, "recurrent-v0"),
    "ppo-gru-v0": on_network(ppo, "recurrent-v0", memory=Gru),
    "ppo-frames-v0": on_network(ppo, "recurrent-v0", memory=FrameStack),
    "ppo-floor-v2": on_network(ppo, "stateless-v0"),
    "ppo-ceiling-v2": on_network(ppo, "recurrent-v0"),
    "ppo-selfplay-v0": on_network(ppo),
    "mmd-v2": on_network(learners.mmd),
    "nfsp-v2": on_network(learners.nfsp),
    "ppo-large-v0": on_network(ppo, hidden=(64, 64, 64)),
    "ppo-mlp-v0": on_network(ppo, "flat-v0"),
}
"""Their settings are in `suite.BASELINES`."""
