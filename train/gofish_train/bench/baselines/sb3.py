"""Stable-Baselines3's A2C and DQN on `task.make_network()`, over legal actions alone.

Published scores depend on every number here, so a change needs a new version.
"""

import copy
from collections.abc import Callable
from typing import Any

from stable_baselines3 import A2C
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor

from gofish_agents import Policy
from gofish_train.bench.baselines.learners import reward
from gofish_train.bench.tasks.spec import BASELINE_ROLLOUT
from gofish_train.bench.tasks.task import Task
from gofish_train.masked import MaskedDQN, WithMasks
from gofish_train.networks import ILLEGAL, BuiltInNetwork
from gofish_train.sb3.policy import ModulePolicy

_BATCH = 512
"""Both algorithms make one update, on this many moves, each time that they have made as many."""


def a2c(
    task: Task, seed: int, budget: int, learning_rate: float, entropy: float, **tuned: Any
) -> Policy:
    """Train A2C, with rollouts of eight steps."""
    net = task.make_network()
    size = task.layout.size
    steps = 8

    class OnNetwork(ModulePolicy):
        def __init__(self, *arguments: Any, use_sde: bool, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)

        def make_net(self) -> BuiltInNetwork:
            return net

        def _judge(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
            return super()._judge(observations[:, :size], observations[:, size:])

    model = A2C(
        OnNetwork,  # type: ignore[arg-type]
        WithMasks(task.make_sb3_env(_BATCH // steps, reward(task))),
        _falling(learning_rate),
        n_steps=steps,
        ent_coef=entropy,
        vf_coef=2,
        use_rms_prop=False,
        normalize_advantage=True,
        seed=seed,
        device="cpu",
        **tuned,
    )
    return _learn(task, budget, model, net)


class _Duelling(QNetwork):
    """A Q-value here is the value plus its logit's lead over the legal logits' mean.

    That is the duelling head of Wang et al., arXiv 1511.06581.
    """

    def __init__(self, net: BuiltInNetwork, policy: DQNPolicy) -> None:
        BasePolicy.__init__(self, policy.observation_space, policy.action_space)
        self.net = copy.deepcopy(net)

    def forward(self, obs: Any) -> Tensor:
        legal = obs[:, self.net.layout.size :] != 0
        logits, values = self.net(obs[:, : self.net.layout.size], legal)
        mean = (logits * legal).sum(dim=1) / legal.sum(dim=1).clamp(min=1)
        worth: Tensor = logits + (values - mean)[:, None]
        return worth.masked_fill(~legal, ILLEGAL)


def dqn(
    task: Task, seed: int, budget: int, learning_rate: float, exploration: float, **tuned: Any
) -> Policy:
    """Train a duelling DQN, with returns of three steps."""
    net = task.make_network()
    steps = 2

    class OnNetwork(DQNPolicy):
        def make_q_net(self) -> QNetwork:
            return _Duelling(net, self)

    class Dqn(MaskedDQN):
        _POLICY = OnNetwork

    model = Dqn(
        task.make_sb3_env(_BATCH // steps, reward(task)),
        learning_rate=_falling(learning_rate),
        buffer_size=2**17,
        learning_starts=BASELINE_ROLLOUT,
        batch_size=_BATCH,
        train_freq=steps,
        n_steps=3,
        target_update_interval=_BATCH,
        exploration_fraction=0.3,
        exploration_final_eps=exploration,
        seed=seed,
        device="cpu",
        **tuned,
    )
    assert isinstance(model.q_net, _Duelling)
    return _learn(task, budget, model, model.q_net.net)


def _falling(learning_rate: float) -> Callable[[float], float]:
    return lambda left: learning_rate * left


def _learn(task: Task, budget: int, model: BaseAlgorithm, net: BuiltInNetwork) -> Policy:
    task.watch(net.to_policy)
    model.set_logger(Logger(None, []))
    model.learn(budget - budget % BASELINE_ROLLOUT)
    return net.to_policy()
