"""The baselines that `gofish train` can run too.

Published scores depend on every number here, and on those learners: a change needs a new version.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import nn

from gofish_agents import Agent
from gofish_env import Layout
from gofish_train.bench.baselines.memories import Memory
from gofish_train.bench.tasks.suite import BASELINES
from gofish_train.bench.tasks.task import Task
from gofish_train.config.algorithms import SELF
from gofish_train.config.training import Config
from gofish_train.config.values import Code
from gofish_train.learner import Learner

_ROLLOUTS, _SMALLEST_ROLLOUT, _LARGEST_ROLLOUT = 128, 2**9, 2**14
"""A short run has smaller rollouts, so that it still gets so many."""
_FINAL_ENTROPY = 0.25
"""As a share of the first."""

ModelMaker = Callable[[Layout], nn.Module]


def reward(task: Task) -> dict[str, float]:
    """Books hasten learning. In self-play they would move the equilibrium, so are left out."""
    return {"win": 1.0} if task.self_play else {"win": 0.5, "books": 0.15}


def train_ppo(task: Task, seed: int, budget: int, network: str | Code, **settings: Any) -> Agent:
    """Train a network of your own with the PPO that compares memories and networks.

    Args:
        network: a module's class, as `Config` takes it. It may have a state.
        **settings: `network_settings`; and `learning_rate`, `entropy`, `gae_lambda` and `gamma`,
            which are by default those of `ppo-v0`.
    """
    return ppo(None, task, budget, network=network, **BASELINES["ppo-v0"].settings | settings)


def ppo(model: ModelMaker | None, task: Task, budget: int, **tuned: Any) -> Agent:
    return _on_policy(model, task, budget, algorithm="ppo", update_share=0.5, **tuned)


def maskable_ppo(model: ModelMaker, task: Task, budget: int, **tuned: Any) -> Agent:
    return _on_policy(model, task, budget, algorithm="maskable-ppo", **tuned)


def mmd(model: ModelMaker, task: Task, budget: int, **tuned: Any) -> Agent:
    fixed = {"update_share": 0.5, "kl_weight": 0.05, "average_decay": 0.95}
    return _on_policy(model, task, budget, algorithm="mmd", **fixed, **tuned)


def nfsp(model: ModelMaker, task: Task, budget: int, **tuned: Any) -> Agent:
    fixed = {"epochs": 2, "replay_size": 250_000, "reservoir_size": 200_000}
    return learn(task, budget, 16, model, algorithm="nfsp", **fixed, **tuned)


def _on_policy(model: ModelMaker | None, task: Task, budget: int, **settings: Any) -> Agent:
    fixed = {"epochs": 2, "clip_range": 0.2, "value_weight": 0.5 if task.self_play else 2}
    fixed["final_entropy"] = _FINAL_ENTROPY * settings["entropy"]
    return learn(task, budget, 16, model, **fixed | settings)


def on_network(
    algorithm: Callable[..., Agent],
    name: str | None = None,
    hidden: Sequence[int] | None = None,
    memory: type[Memory] | None = None,
) -> Callable[..., Agent]:
    """The baseline that trains `task.make_network(name, hidden)`, with any other memory."""

    def train(task: Task, seed: int, budget: int, **tuned: float) -> Agent:
        def model(layout: Layout) -> nn.Module:
            net: Any = task.make_network(name, hidden)
            return memory(net) if memory else net

        return algorithm(model, task, budget, **tuned)

    return train


def learn(
    task: Task, budget: int, rollout_steps: int, model: ModelMaker | None, **settings: Any
) -> Agent:
    """With no `model`, the learner makes the network that the settings name."""
    envs = min(max(budget // _ROLLOUTS, _SMALLEST_ROLLOUT), _LARGEST_ROLLOUT) // rollout_steps
    config = Config(
        rules=task.rules,
        observation=task.layout.name,
        opponents=dict.fromkeys((SELF,) if task.self_play else task._spec.opponents, 1),
        reward=reward(task),
        seed=task._seed(),
        steps=budget - budget % (envs * rollout_steps),
        num_envs=envs,
        rollout_steps=rollout_steps,
        batch_size=2 * envs,
        final_learning_rate=0,
        max_grad_norm=0.5,
        **settings | ({"network": model} if model else {}),
    )
    learner = Learner(config)
    task.watch(lambda: learner.policy(task.self_play))
    while learner.steps < config.steps:
        task._spend(config.rollout_size)
        learner.improve()
    return learner.policy(task.self_play)
