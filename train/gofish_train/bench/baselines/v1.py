"""The baselines of `quick-v1` and `full-v1`, which have different networks.

Published scores depend on every number here, so a change needs a new version.

Each learning rate is the best of 0.0003, 0.001, 0.003 and 0.01, by one run of 2**21 steps on the
validation deals. The flat networks use short returns, since one ask moves the result far less than
the luck of the draws does.
"""

import functools
from collections.abc import Callable
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from gofish_agents import Agent, Policy, Pool
from gofish_train.bench.baselines import learners
from gofish_train.bench.tasks.suite import BASELINE_ROLLOUT
from gofish_train.bench.tasks.task import Task
from gofish_train.masked import MaskedActorCritic, MaskedDQN, WithMasks
from gofish_train.policies import FlatPolicy, SharedPolicy, to_policy
from gofish_train.sb3.policy import GoFishPolicy
from gofish_train.sb3.vec_env import GoFishVecEnv

_ENVS, _SNAPSHOTS, _ENTROPY = 256, 32, 0.02


def _envs(task: Task) -> GoFishVecEnv:
    return task.make_sb3_env(_ENVS, learners.reward(task))


def _common(task: Task, seed: int, learning_rate: float, gamma: float) -> dict[str, Any]:
    """In self-play, discounting would move the equilibrium."""
    return {
        "learning_rate": lambda left: learning_rate * left,
        "gamma": 1.0 if task.self_play else gamma,
        "seed": seed,
        "device": "cpu",
    }


def ppo(
    network: type[GoFishPolicy],
    gae_lambda: float,
    task: Task,
    seed: int,
    budget: int,
    **tuned: float,
) -> Policy:
    envs = _envs(task)
    model = MaskablePPO(
        network,
        envs,
        n_steps=BASELINE_ROLLOUT // _ENVS,
        batch_size=512,
        n_epochs=2,
        gae_lambda=gae_lambda,
        ent_coef=_ENTROPY,
        policy_kwargs={"layout": task.layout},
        **_common(task, seed, **tuned),
    )
    return _learn(task, budget, model, envs, lambda: to_policy(model, sample=task.self_play))


def a2c(task: Task, seed: int, budget: int, **tuned: float) -> Policy:
    envs = _envs(task)
    model = A2C(
        MaskedActorCritic,  # type: ignore[arg-type]
        WithMasks(envs),
        n_steps=1,
        ent_coef=_ENTROPY,
        normalize_advantage=True,
        policy_kwargs={"layout": task.layout},
        **_common(task, seed, **tuned),
    )
    return _learn(task, budget, model, envs, lambda: to_policy(model, sample=task.self_play))


def dqn(task: Task, seed: int, budget: int, **tuned: float) -> Policy:
    envs = _envs(task)
    model = MaskedDQN(
        envs,
        buffer_size=2**17,
        learning_starts=BASELINE_ROLLOUT,
        batch_size=512,
        train_freq=2,
        target_update_interval=2 * BASELINE_ROLLOUT,
        exploration_fraction=0.3,
        exploration_final_eps=0.05,
        **_common(task, seed, **tuned),
    )
    return _learn(task, budget, model, envs, model.to_policy)


_ON_POLICY = {"clip_range": 0.2, "update_share": 0.3, "final_entropy": 0.005}


def our_ppo(network: str, task: Task, seed: int, budget: int, **tuned: float) -> Agent:
    fixed = {"entropy": 0.02, "gae_lambda": 0.8, "value_weight": 2} | _ON_POLICY
    return _ours(task, budget, algorithm="ppo", network=network, **fixed, **tuned)


def mmd(task: Task, seed: int, budget: int, **tuned: float) -> Agent:
    fixed = {"entropy": 0.04, "gae_lambda": 0.7, "value_weight": 0.25} | _ON_POLICY
    fixed |= {"kl_weight": 0.05, "average_decay": 0.95}
    return _ours(task, budget, algorithm="mmd", network="shared-v0", **fixed, **tuned)


def nfsp(task: Task, seed: int, budget: int, **tuned: float) -> Agent:
    fixed = {"anticipation": 0.25, "exploration": 0.06}
    fixed |= {"replay_size": 250_000, "reservoir_size": 200_000}
    return _ours(task, budget, algorithm="nfsp", network="shared-v0", **fixed, **tuned)


def _ours(task: Task, budget: int, gamma: float, **settings: Any) -> Agent:
    gamma = 1.0 if task.self_play else gamma
    return learners.learn(
        task, budget, 32, None, hidden=(32, 32), epochs=1, gamma=gamma, **settings
    )


FUNCTIONS: dict[str, Callable[..., Agent]] = {
    "ppo-shared-v0": functools.partial(ppo, SharedPolicy, 0.9),
    "ppo-flat-v0": functools.partial(ppo, FlatPolicy, 0.3),
    "a2c-v0": a2c,
    "dqn-v0": dqn,
    "ppo-recurrent-v1": functools.partial(our_ppo, "recurrent-v0"),
    "ppo-floor-v1": functools.partial(our_ppo, "stateless-v0"),
    "ppo-ceiling-v1": functools.partial(our_ppo, "recurrent-v0"),
    "mmd-v1": mmd,
    "nfsp-v1": nfsp,
}


class _PastSelves(BaseCallback):
    """Self-play against copies of the policy from even parts of the run, all equally often."""

    def __init__(self, envs: GoFishVecEnv, current: Callable[[], Policy], budget: int) -> None:
        super().__init__()
        self._envs, self._current, self._budget = envs, current, budget
        self._selves: list[tuple[Policy, float]] = []

    def _on_step(self) -> bool:
        if self.num_timesteps * _SNAPSHOTS > len(self._selves) * self._budget:
            self._selves.append((self._current(), 1))
            self._envs.set_opponents(Pool(self._selves))
        return True


def _learn(
    task: Task, budget: int, model: BaseAlgorithm, envs: GoFishVecEnv, current: Callable[[], Policy]
) -> Policy:
    task.watch(current)
    model.set_logger(Logger(None, []))
    steps = budget - budget % BASELINE_ROLLOUT
    model.learn(steps, _PastSelves(envs, current, steps) if task.self_play else None)
    return current()
