"""The baselines that are our own learners, as `gofish train` runs them.

Published scores depend on every number here, and on those learners: a change needs a new version.
The fixed settings are those of their configs, developed on `tiny` for MMD and NFSP.
"""

from typing import Any

from gofish_agents import Agent
from gofish_train.bench.tasks.task import Task
from gofish_train.config.algorithms import SELF
from gofish_train.config.training import Config
from gofish_train.worker import learner_for

_ROLLOUT_STEPS, _ROLLOUTS = 32, 128
_FEWEST_ENVS, _MOST_ENVS = 16, 512
_COMMON: dict[str, Any] = {
    "hidden": (32, 32),
    "rollout_steps": _ROLLOUT_STEPS,
    "epochs": 1,
    "max_grad_norm": 0.5,
}
_ON_POLICY = {"clip_range": 0.2, "update_share": 0.3, "final_entropy": 0.005}


def ppo(network: str, task: Task, seed: int, budget: int, **tuned: float) -> Agent:
    fixed = {"entropy": 0.02, "gae_lambda": 0.8, "value_weight": 2} | _ON_POLICY
    return _learn(task, budget, algorithm="ppo", network=network, **fixed, **tuned)


def mmd(task: Task, seed: int, budget: int, **tuned: float) -> Agent:
    fixed = {"entropy": 0.04, "gae_lambda": 0.7, "value_weight": 0.25} | _ON_POLICY
    fixed |= {"kl_weight": 0.05, "average_decay": 0.95}
    return _learn(task, budget, algorithm="mmd", network="shared-v0", **fixed, **tuned)


def nfsp(task: Task, seed: int, budget: int, **tuned: float) -> Agent:
    fixed = {"anticipation": 0.25, "exploration": 0.06}
    fixed |= {"replay_size": 250_000, "reservoir_size": 200_000}
    return _learn(task, budget, algorithm="nfsp", network="shared-v0", **fixed, **tuned)


def _learn(task: Task, budget: int, gamma: float, **settings: Any) -> Agent:
    """A short run has fewer environments, so that it still gets its `_ROLLOUTS`."""
    envs = min(max(budget // (_ROLLOUT_STEPS * _ROLLOUTS), _FEWEST_ENVS), _MOST_ENVS)
    if task.self_play:  # books and discounting would move the equilibrium
        settings |= {"opponents": SELF, "reward": "win", "gamma": 1.0}
    else:
        reward = {"win": 0.5, "books": 0.15}
        settings |= {"opponents": task._spec.opponents, "reward": reward, "gamma": gamma}
    config = Config(
        rules=task.rules,
        observation=task.layout.name,
        seed=task._seed(),
        steps=budget - budget % (envs * _ROLLOUT_STEPS),
        num_envs=envs,
        batch_size=2 * envs,
        final_learning_rate=0,
        **_COMMON,
        **settings,
    )
    learner = learner_for(config, None)
    task.watch(lambda: learner.policy(task.self_play))
    while learner.steps < config.steps:
        task._spend(config.rollout_size)
        learner.improve()
    return learner.policy(task.self_play)
