"""The baselines that `gofish train` can run too, and users' algorithms that are trained alike.

Published scores depend on every number here, and on those learners: a change needs a new version.
"""

from typing import Any

from gofish_agents import Agent
from gofish_env import Layout
from gofish_env.errors import unknown
from gofish_env.io import as_flag, as_number, clean_key
from gofish_train.algorithms.algorithm import Algorithm
from gofish_train.algorithms.mmd import MMD
from gofish_train.algorithms.nfsp import NFSP
from gofish_train.bench.baselines.memories import Memory
from gofish_train.bench.tasks.spec import MEMORY
from gofish_train.bench.tasks.suite import tuned_settings
from gofish_train.bench.tasks.task import Task
from gofish_train.config.training import Config
from gofish_train.config.values import Code

_ROLLOUT_STEPS = 16
_ROLLOUTS = 128
"""The number of rollouts in a run, as far as the two limits on their size allow."""
_SMALLEST_ROLLOUT = 2**9
_LARGEST_ROLLOUT = 2**14
_FINAL_ENTROPY = 0.25
"""The last weight of the entropy, as a share of the first."""


def reward(task: Task) -> dict[str, float]:
    """Return the baselines' reward. Books hasten learning, but would move an equilibrium."""
    return {"win": 1.0} if task.self_play else {"win": 0.5, "books": 0.15}


def train_ppo(task: Task, seed: int, budget: int, network: str | Code, **settings: Any) -> Agent:
    """Train a network of your own with the PPO that compares memories and networks.

    Args:
        network: a module's class, as `Config` takes it. It may have a state.
        **settings: `network_settings`; and `learning_rate`, `entropy`, `gae_lambda` and `gamma`,
            which are by default those of the baseline `ppo`.

    Example:
        ```python
        def train(task, seed, budget):
            return train_ppo(task, seed, budget, MyNetwork, learning_rate=0.003)
        ```
    """
    settings = tuned_settings("ppo", task.name) | settings
    return train_ours("ppo", task, seed, budget, network=network, **settings)


def train_ours(name: str, task: Task, seed: int, budget: int, **settings: Any) -> Agent:
    """Train one of our algorithms. The task has drawn its own seeds from `seed` already."""
    fixed = _fixed_settings(name, task, budget, settings)
    return _learn(task, task.self_play, algorithm=name, **fixed | settings)


def train_against_random(task: Task, seed: int, budget: int, **settings: Any) -> Agent:
    """Train PPO on a self-play task, with `random` in the other seats."""
    return train_ours("ppo", task, seed, budget, plays_itself=False, **settings)


def train_memory(kind: type[Memory], task: Task, seed: int, budget: int, **tuned: Any) -> Agent:
    """Train our recurrent network by PPO, with another kind of memory in place of its own."""

    def network(layout: Layout) -> Memory:
        recurrent: Any = task.make_network("recurrent-v0")
        return kind(recurrent)

    return train_ours("ppo", task, seed, budget, network=network, **tuned)


def train_class(kind: type[Algorithm], task: Task, seed: int, budget: int, **given: Any) -> Agent:
    """Train a user's algorithm with the settings of the baseline that it resembles.

    Args:
        **given: the class's own settings, and changes to those of `Config`.
    """
    name, baseline = _nearest_baseline(kind, task)
    given = _spelled_as(given, [*kind.settings(), *Config.model_fields])
    own = {key: given.pop(key) for key in kind.settings().keys() & given.keys()}
    settings = {**tuned_settings(baseline, task.name), **kind.defaults, **given}
    sample = as_flag("sample", settings.pop("sample", task.self_play))
    fixed = _fixed_settings(name, task, budget, settings)
    return _learn(task, sample, algorithm=kind, algorithm_settings=own, **fixed | settings)


def _spelled_as(given: dict[str, Any], known: list[str]) -> dict[str, Any]:
    """Return settings under their known names, whatever their case, and refuse any other."""
    spellings = {clean_key(name): name for name in known}
    for key in given:
        if clean_key(key) not in spellings:
            raise unknown("setting", key, known)
    return {key if key in known else spellings[clean_key(key)]: given[key] for key in given}


def _nearest_baseline(kind: type[Algorithm], task: Task) -> tuple[str, str]:
    """Return the algorithm of ours that a class resembles, and the baseline to take after."""
    if issubclass(kind, MMD):
        return "mmd", "mmd"
    if issubclass(kind, NFSP):
        return "nfsp", "nfsp"
    if task.self_play:
        return "ppo", "ppo-selfplay"
    return "ppo", "ppo-floor" if task.group == MEMORY else "ppo"


def _fixed_settings(name: str, task: Task, budget: int, tuned: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of one of our algorithms that tuning does not change."""
    rollout = min(max(budget // _ROLLOUTS, _SMALLEST_ROLLOUT), _LARGEST_ROLLOUT)
    envs = rollout // _ROLLOUT_STEPS
    fixed = {
        "steps": budget,
        "reward": reward(task),
        "num_envs": envs,
        "rollout_steps": _ROLLOUT_STEPS,
        "batch_size": 2 * envs,
        "epochs": 2,
        "final_learning_rate": 0,
        "max_grad_norm": 0.5,
    }
    if name == "nfsp":
        return fixed | {"replay_size": 250_000, "reservoir_size": 200_000}
    fixed["clip_range"] = 0.2
    fixed["value_weight"] = 0.5 if task.self_play else 2
    fixed["final_entropy"] = _FINAL_ENTROPY * as_number("entropy", tuned["entropy"], 0, 1e6)
    if name != "maskable-ppo":
        fixed["update_share"] = 0.5
    if name == "mmd":
        fixed |= {"kl_weight": 0.05, "average_decay": 0.95}
    return fixed


def _learn(task: Task, samples: bool, **settings: Any) -> Agent:
    learner = task.make_learner(**settings)
    task.watch(lambda: learner.policy(samples))
    while learner.steps < learner.config.steps:
        learner.improve()
    return learner.policy(samples)
