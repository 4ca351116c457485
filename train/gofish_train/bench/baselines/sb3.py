"""The baselines. Each plugs in as a user's algorithm does, with `suite.BASELINES` as its settings.

Published scores depend on every number here, so a change needs a new version.

The fixed settings come from 6 runs of 2**18 steps and 4 of 2**21. The flat networks use short
returns, since one ask moves the result far less than the luck of the draws does.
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
    """Books hasten learning. In self-play they would move the equilibrium, so are left out."""
    return task.make_sb3_env(_ENVS, "win" if task.self_play else {"win": 0.5, "books": 0.15})


def _common(task: Task, seed: int, learning_rate: float, gamma: float) -> dict[str, Any]:
    """Discounting, too, would move the equilibrium."""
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


FUNCTIONS: dict[str, Callable[..., Agent]] = {
    "ppo-shared-v0": functools.partial(ppo, SharedPolicy, 0.9),
    "ppo-flat-v0": functools.partial(ppo, FlatPolicy, 0.3),
    "a2c-v0": a2c,
    "dqn-v0": dqn,
    "ppo-recurrent-v1": functools.partial(learners.ppo, "recurrent-v0"),
    "ppo-floor-v1": functools.partial(learners.ppo, "stateless-v0"),
    "ppo-ceiling-v1": functools.partial(learners.ppo, "recurrent-v0"),
    "mmd-v1": learners.mmd,
    "nfsp-v1": learners.nfsp,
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
