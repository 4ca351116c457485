"""The default algorithm: sb3-contrib's MaskablePPO, which learns from the trainer's rollouts."""

from typing import Any

import numpy as np
import sb3_contrib
import torch
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger
from torch import nn

from gofish_env.layouts import spaces_of
from gofish_train.algorithms.algorithm import Algorithm, draw
from gofish_train.algorithms.rollouts import Outputs, Positions, Rollout
from gofish_train.sb3.policy import ModulePolicy


class _GivenModulePolicy(ModulePolicy):
    """Stable-Baselines3's policy around a module that already exists."""

    def __init__(self, *arguments: Any, module: nn.Module, **keywords: Any) -> None:
        self._given = [module]  # in a list, because no module may be set before `__init__`
        super().__init__(*arguments, **keywords)

    def make_net(self) -> nn.Module:
        return self._given[0]

    def set_training_mode(self, mode: bool) -> None:
        """Leave the module in the one mode that the trainer keeps it in."""


class MaskablePPO(Algorithm):
    """The trainer plays each rollout, and sb3-contrib's buffer and update do all the rest."""

    def act(self, positions: Positions) -> NDArray[np.int64]:
        """Draw from PyTorch's generator, as Stable-Baselines3 does."""
        return draw(positions.logits, 1 - torch.rand(len(positions.logits)).numpy())

    def update(self, rollout: Rollout) -> None:
        """Fill MaskablePPO's buffer, and call its `train`."""
        model = self._model()
        buffer = model.rollout_buffer
        played = slice(-self.config.rollout_steps, None)  # it bootstraps, so no move need wait
        buffer.observations = rollout.observations[played]
        buffer.action_masks = rollout.masks[played]
        buffer.actions[..., 0] = rollout.actions[played]
        buffer.rewards = rollout.rewards[played, :, 0]
        buffer.values = rollout.values[played]
        buffer.episode_starts[1:] = rollout.terminated[played][:-1]
        outputs = Outputs(
            torch.from_numpy(rollout.logits[played]).flatten(0, 1), torch.from_numpy(buffer.values)
        )
        actions = torch.from_numpy(rollout.actions[played]).flatten()
        buffer.log_probs = outputs.log_prob(actions).numpy().reshape(buffer.values.shape)
        buffer.full = True
        _, last_values, _ = self.actor(self.network)(rollout.next_observations, rollout.next_masks)
        buffer.compute_returns_and_advantage(torch.from_numpy(last_values), rollout.terminated[-1])

        model.train()
        logged = model.logger.name_to_value
        for name in logged.keys() - {"train/n_updates"}:
            self.log(name.removeprefix("train/"), logged[name])
        self.log("entropy", -logged["train/entropy_loss"])

    def _model(self) -> Any:
        """Make a model with no environment, for the present rules, around our network."""
        config = self.config
        model: Any = sb3_contrib.MaskablePPO(
            _GivenModulePolicy,
            None,  # type: ignore[arg-type]
            learning_rate=self.learning_rate,
            n_steps=config.rollout_steps,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            ent_coef=self.entropy_weight,
            vf_coef=config.value_weight,
            max_grad_norm=config.max_grad_norm,
            policy_kwargs={"module": self.network},
            device=self.device,
            _init_setup_model=False,
        )
        model.observation_space, model.action_space = spaces_of(self.layout)
        model.n_envs = config.num_envs
        model._setup_model()
        model.policy.optimizer = self.optimizer
        model.set_logger(Logger(None, []))
        return model
