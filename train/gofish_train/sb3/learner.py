"""One network that MaskablePPO improves a rollout at a time, under one ruleset or several."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor, nn

from gofish_train.algorithms.learner import ENTROPY, Learner, Outcome
from gofish_train.algorithms.rulesets import Ruleset
from gofish_train.algorithms.shaping import Shaping, rewards_of
from gofish_train.networks.model import PLAYING
from gofish_train.sb3.policy import ModulePolicy
from gofish_train.sb3.vec_env import GoFishVecEnv, make_vec_env

_NEVER = 2
"""Logging every second rollout of a call that makes one leaves its metrics to be read here."""


class _QuietPPO(MaskablePPO):
    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        """`_Results` counts the results, without this loop over every environment at every step."""


class _RunsPolicy(ModulePolicy):
    def __init__(
        self, *arguments: Any, module: nn.Module, latest_masks: Callable[[], Any], **keywords: Any
    ) -> None:
        self._given = module, latest_masks
        super().__init__(*arguments, **keywords)

    def make_net(self) -> nn.Module:
        return self._given[0]

    def predict_values(self, obs: Any) -> Tensor:
        """MaskablePPO asks only of a rollout's last observations, and gives no masks."""
        return self._judge(obs, self._given[1]())[1]


class _Shaped(VecEnvWrapper):
    def __init__(self, envs: GoFishVecEnv, shaping: Shaping) -> None:
        super().__init__(envs)
        self._envs, self._shaping = envs, shaping

    def reset(self) -> Any:
        self._before = self._envs.reset()
        return self._before

    def step_async(self, actions: Any) -> None:
        self._actions = np.array(actions, np.int64)
        super().step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        seen: Any
        seen, rewards, ended, infos = self._envs.step_wait()
        after = np.where(ended[:, None], self._envs.latest.last_observations, seen)
        before, self._before = self._before.copy(), seen
        return seen, self._shaping(before, self._actions, after, rewards), ended, infos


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
    NAME = "MaskablePPO"

    def build(self, seed: int) -> None:
        self.model, self.optimizer = self.add_model(PLAYING, "adam")
        self._learners = {ruleset: self._learner(ruleset) for ruleset in self.rulesets}

    def _learner(self, ruleset: Ruleset) -> tuple[GoFishVecEnv, MaskablePPO]:
        config, layout = self.config, ruleset.layout
        reward, shaping = rewards_of(config)
        envs = make_vec_env(
            layout.rules,
            config.num_envs,
            ruleset.seed,
            observation=layout.name,
            history_length=layout.history_length,
            reward=reward,
            on_illegal="raise",
            threads=config.threads,
            copy=False,
        )
        ppo = _QuietPPO(
            _RunsPolicy,
            _Shaped(envs, shaping) if shaping else envs,
            n_steps=config.rollout_steps,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            vf_coef=config.value_weight,
            max_grad_norm=config.max_grad_norm,
            policy_kwargs={"module": self.model.at(layout), "latest_masks": envs.action_masks},
            device=self.device,
        )
        ppo.policy.optimizer = self.optimizer
        ppo.set_logger(Logger(None, []))
        return envs, ppo

    def learn(self, ruleset: Ruleset) -> Outcome:
        envs, ppo = self._learners[ruleset]
        envs.set_opponents(ruleset.league.pool(self.policy(sample=True)))
        rate, results = self.learning_rate, _Results(envs)
        ppo.lr_schedule, ppo.ent_coef = (lambda _: rate), self.entropy
        masked = self.model.reads_masks  # stacking them is slow
        ppo.learn(1, results, log_interval=_NEVER, reset_num_timesteps=False, use_masking=masked)
        opponents, shares = np.concatenate(results.opponents), np.concatenate(results.shares)
        games, wins = ruleset.league.record(envs.learners.agents, opponents, shares)
        metrics = {name: float(value) for name, value in ppo.logger.name_to_value.items()}
        metrics[ENTROPY] = -metrics["train/entropy_loss"]
        return Outcome(games, wins, metrics)
