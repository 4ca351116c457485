"""One network that MaskablePPO improves a rollout at a time, at one table size or at several."""

import random
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from gofish_train.algorithms.learner import ADAM, PLAYING, Learner, Outcome, Table
from gofish_train.sb3.policy import GoFishPolicy, policy_keywords
from gofish_train.sb3.vec_env import GoFishVecEnv, make_vec_env

_NEVER = 2
"""Logging every second rollout of a call that makes one leaves its figures to be read here."""


class _QuietPPO(MaskablePPO):
    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        """`_Results` counts the results, without this loop over every environment at every step."""


class _Results(BaseCallback):
    """The opponent and the win share of each game that ends in one rollout."""

    def __init__(self, envs: GoFishVecEnv) -> None:
        super().__init__()
        self._envs = envs
        self.opponents: list[Any] = []
        self.shares: list[Any] = []

    def _on_step(self) -> bool:
        step = self._envs.latest
        self.opponents.append(step.opponents[step.terminated])
        self.shares.append(step.win_shares[step.terminated])
        return True


class MaskablePPOLearner(Learner):
    """It seeds Python's and NumPy's global generators too, which Stable-Baselines3 uses."""

    NAME = "MaskablePPO"

    def build(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        self._models = {table: self._model(table) for table in self.tables}
        first = self._models[self.tables[0]][1].policy
        assert isinstance(first, GoFishPolicy)
        self.nets[PLAYING], self.optimizers["adam"] = first.net, (first.net, first.optimizer)
        for table, (envs, ppo) in self._models.items():
            ppo.policy.net, ppo.policy.optimizer = first.net, first.optimizer
            envs.seed(self.deal_seed(table))

    def _model(self, table: Table) -> tuple[GoFishVecEnv, MaskablePPO]:
        config, layout = self.config, table.layout
        envs = make_vec_env(
            layout.rules,
            config.num_envs,
            observation=layout.name,
            history_length=layout.history_length,
            reward=config.reward,
            on_illegal="raise",
            threads=config.threads,
            copy=False,
        )
        ppo = _QuietPPO(
            GoFishPolicy,
            envs,
            n_steps=config.rollout_steps,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            vf_coef=config.value_weight,
            max_grad_norm=config.max_grad_norm,
            policy_kwargs={"optimizer_kwargs": dict(ADAM), **policy_keywords(self.network, layout)},
            device=self.device,
        )
        ppo.set_logger(Logger(None, []))
        return envs, ppo

    def learn(self, table: Table) -> Outcome:
        envs, ppo = self._models[table]
        envs.set_opponents(table.league.pool(self.policy(sample=True)))
        rate, results = self.learning_rate, _Results(envs)
        ppo.lr_schedule, ppo.ent_coef = (lambda _: rate), self.entropy
        # The shared network scores legal asks alone, so needs no mask, and stacking them is slow.
        masked = not self.network.shared
        ppo.learn(1, results, log_interval=_NEVER, reset_num_timesteps=False, use_masking=masked)
        opponents, shares = np.concatenate(results.opponents), np.concatenate(results.shares)
        table.league.record_games(envs.learners.agents, opponents, shares)
        return Outcome(len(shares), float(shares.sum()), dict(ppo.logger.name_to_value))
