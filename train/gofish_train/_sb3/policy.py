"""MaskablePPO's policy around one of our networks."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from gofish_agents.neural.networks import ARCHITECTURES, Network
from gofish_env import GoFishError, Layout
from gofish_train import networks
from gofish_train.networks import ILLEGAL
from gofish_train.tracing import is_traced


class GoFishPolicy(MaskableActorCriticPolicy):
    """Stable-Baselines3's policies end in a dense layer, which would undo any weight sharing, so
    this one takes its logits straight from one of our networks.

    Args:
        layout: the environment's `layout`. Pass it in `policy_kwargs`.
        hidden: the width of each hidden layer.
        kind: any registered network, in place of the class's own.
    """

    KIND: ClassVar[str]
    HIDDEN: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        layout: Layout | None = None,
        hidden: Sequence[int] | None = None,
        activation: str = "relu",
        kind: str | None = None,
        **keywords: Any,
    ) -> None:
        expected = layout and ((layout.size,), spaces.Discrete(layout.rules.num_actions))
        if layout is None or (observation_space.shape, action_space) != expected:
            raise GoFishError(
                f"{type(self).__name__} needs its environment's layout: "
                'pass policy_kwargs={"layout": envs.layout}'
            )
        self.layout = layout
        kind = ARCHITECTURES.full_name(kind or self.KIND)
        self.network = Network(kind, tuple(hidden or ARCHITECTURES[kind].hidden), activation)
        super().__init__(observation_space, action_space, lr_schedule, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        self.net = networks.ActorCritic(self.network, self.layout)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | vars(self.network) | {"layout": self.layout}

    def _judge(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """The log-probabilities, as [actions, batch], and the values.

        Sums over actions vectorise in that order, and `torch.distributions` is slower still.
        """
        logits, values = self.net(observations.float(), self.layout)
        if masks is None:
            return logits.T.log_softmax(dim=0), values
        legal = torch.as_tensor(masks, device=logits.device).reshape(logits.shape).float()
        if not is_traced() and not legal.sum(dim=1).all():
            raise GoFishError("an action mask allows no action: is that game over?")
        return (logits.T + (1 - legal.T) * ILLEGAL).log_softmax(dim=0), values

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_chances, values = self._judge(obs, action_masks)
        if deterministic:
            actions = log_chances.argmax(dim=0)
        else:
            running = log_chances.softmax(dim=0).cumsum(dim=0)
            # The draw lies in (0, total], so it can never fall on an action of probability 0.
            actions = (running < (1 - torch.rand_like(running[-1])) * running[-1]).sum(dim=0)
        return actions, values, log_chances.gather(0, actions[None])[0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_chances, values = self._judge(obs, action_masks)
        entropy = -(log_chances.softmax(dim=0) * log_chances).sum(dim=0)
        return values, log_chances.gather(0, actions.long().reshape(1, -1)).squeeze(0), entropy

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        log_chances, _ = self._judge(obs, action_masks)
        return self.action_dist.proba_distribution(action_logits=log_chances.T)

    def predict_values(self, obs: Any) -> Tensor:
        return self._judge(obs, None)[1]
