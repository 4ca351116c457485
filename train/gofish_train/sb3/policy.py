"""MaskablePPO's policy around a module that gives the logits itself."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from gofish_agents.neural import NETWORKS, Network
from gofish_env import GoFishError, Layout
from gofish_train.networks import ILLEGAL, make_network
from gofish_train.networks.asks import is_traced

_SCALED = (
    "SharedPolicy finds the legal asks in the observation, so cannot train on one that a wrapper "
    "such as VecNormalize has changed. Set norm_obs=False: every number is already from 0 to 1"
)


class ModulePolicy(MaskableActorCriticPolicy):
    """Stable-Baselines3's policies end in a dense layer, which would undo any weight sharing, so
    this one takes its logits straight from a module, which a subclass makes."""

    def make_net(self) -> torch.nn.Module:
        raise NotImplementedError

    def _build(self, lr_schedule: Schedule) -> None:
        self.net: Any = self.make_net()
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _judge(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """The log-probabilities, as [actions, batch], and the values, as [batch, 1].

        Sums over actions vectorise in that order, and `torch.distributions` is slower still.
        """
        legal = None
        if masks is not None:
            legal = torch.as_tensor(masks, device=self.device) != 0
            legal = legal.reshape(observations.shape[0], -1)
            if not is_traced() and not legal.any(dim=1).all():
                raise GoFishError("an action mask allows no action: is that game over?")
        logits, values = self._outputs(observations.float(), legal)
        masked = logits if legal is None else logits.masked_fill(~legal, ILLEGAL)
        return masked.T.log_softmax(dim=0), values[:, None]

    def _outputs(self, observations: Tensor, legal: Tensor | None) -> tuple[Tensor, Tensor]:
        logits, values = self.net(observations, legal)
        return logits, values

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._judge(obs, action_masks)
        if deterministic:
            actions = log_probs.argmax(dim=0)
        else:
            running = log_probs.softmax(dim=0).cumsum(dim=0)
            # The draw lies in (0, total], so it can never fall on an action of probability 0.
            actions = (running < (1 - torch.rand_like(running[-1])) * running[-1]).sum(dim=0)
        return actions, values, log_probs.gather(0, actions[None])[0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._judge(obs, action_masks)
        entropy = -(log_probs.softmax(dim=0) * log_probs).sum(dim=0)
        return values, log_probs.gather(0, actions.long().reshape(1, -1)).squeeze(0), entropy

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        log_probs, _ = self._judge(obs, action_masks)
        return self.action_dist.proba_distribution(action_logits=log_probs.T)

    def predict_values(self, obs: Any) -> Tensor:
        return self._judge(obs, None)[1]


class GoFishPolicy(ModulePolicy):
    """One of our networks.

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
        kind = NETWORKS.full_name(kind or self.KIND)
        self.network = Network(kind, tuple(hidden or NETWORKS[kind]), activation)
        if self.network.recurrent:
            raise GoFishError(
                f'MaskablePPO cannot train {kind}, which has a state: use algorithm = "ppo"'
            )
        ours = spaces.Box(0, 1, (layout.size,), observation_space.dtype)  # type: ignore[arg-type]
        is_scaled = self.network.shared and observation_space != ours
        self._refusal = _SCALED if is_scaled else self._ignored(keywords)
        super().__init__(observation_space, action_space, lr_schedule, **keywords)

    def load_state_dict(self, *arguments: Any, **keywords: Any) -> Any:
        """A new policy is refused at its first use. Stored weights play as they were trained."""
        self._refusal = None
        return super().load_state_dict(*arguments, **keywords)

    def _ignored(self, keywords: Mapping[str, Any]) -> str | None:
        """Stable-Baselines3's settings for its own network, unless they happen to describe ours."""
        widths, activation = self.network.hidden, self.network.activation
        ours: dict[str, tuple[Any, ...]] = {
            "net_arch": (None, widths, list(widths)),
            "activation_fn": ({"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[activation],),
            "features_extractor_class": (FlattenExtractor,),
            "features_extractor_kwargs": (None, {}),
            "share_features_extractor": (True,),
            "ortho_init": (True,),
        }
        for key in sorted(keywords.keys() & ours):
            if keywords[key] not in ours[key]:
                return (
                    f"{type(self).__name__} builds its own network, so cannot honour {key}. Set "
                    'hidden=[64, 64] or activation="tanh" in policy_kwargs, or use "MlpPolicy"'
                )
        return None

    def make_net(self) -> torch.nn.Module:
        return make_network(self.network, self.layout)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        shape = {key: getattr(self.network, key) for key in ("kind", "hidden", "activation")}
        return super()._get_constructor_parameters() | {"layout": self.layout, **shape}

    def _outputs(self, observations: Tensor, legal: Tensor | None) -> tuple[Tensor, Tensor]:
        if self._refusal:
            raise GoFishError(self._refusal)
        logits, values = super()._outputs(observations, legal)
        # `VecNormalize` keeps our bounds in its space, so only the numbers can give it away. They
        # are checked when acting, which spares the updates.
        if self.network.shared and not torch.is_grad_enabled() and not is_traced():
            in_range = 0 <= observations.min() <= observations.max() <= 1
            if not in_range or (legal is not None and (logits * legal).min() <= ILLEGAL):
                raise GoFishError(_SCALED)
        return logits, values
