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
from gofish_env.layouts import layout_of_label
from gofish_train.networks import ILLEGAL, make_network
from gofish_train.networks.asks import is_traced

_SCALED = (
    "SharedPolicy finds the legal asks in the observation, so cannot train on one that a wrapper "
    "such as VecNormalize has changed. Set norm_obs=False: every number is already from 0 to 1"
)

OTHER_RULES = (
    "A SharedPolicy keeps the rules of its first environment. For others, make a new model there, "
    "and call its set_parameters with the old model's get_parameters()"
)


class ModulePolicy(MaskableActorCriticPolicy):
    """This policy takes its logits and values straight from a module, which a subclass makes.

    Stable-Baselines3's own policies end in a dense layer, which would undo any weight sharing.
    """

    def make_net(self) -> torch.nn.Module:
        """Make the module, which maps observations and masks to logits and values."""
        raise NotImplementedError

    def _build(self, lr_schedule: Schedule) -> None:
        self.net: Any = self.make_net()
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _judge(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Return the log-probabilities, as [actions, batch], and the values, as [batch, 1].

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
        """Choose actions, and return them with the values and their log-probabilities."""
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
        """Return the values, the log-probabilities of these actions, and the entropies."""
        log_probs, values = self._judge(obs, action_masks)
        entropy = -(log_probs.softmax(dim=0) * log_probs).sum(dim=0)
        return values, log_probs.gather(0, actions.long().reshape(1, -1)).squeeze(0), entropy

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        """Return the distribution over the actions that the masks allow."""
        log_probs, _ = self._judge(obs, action_masks)
        return self.action_dist.proba_distribution(action_logits=log_probs.T)

    def predict_values(self, obs: Any) -> Tensor:
        """Return the values, as [batch, 1]."""
        return self._judge(obs, None)[1]


class GoFishPolicy(ModulePolicy):
    """This policy is one of our networks. Its arguments go in `policy_kwargs`.

    Args:
        layout: the environment's, which is needed only if wrappers have replaced both its spaces.
        hidden: the width of each hidden layer.
        kind: any registered network, in place of the class's own.
    """

    KIND: ClassVar[str]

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
        layout = _layout_in(observation_space, action_space) or layout
        if layout is None:
            raise GoFishError(
                f"{type(self).__name__} cannot find the game's layout in these spaces. If wrappers "
                'have replaced both of them, pass policy_kwargs={"layout": env.unwrapped.layout}'
            )
        found = observation_space.shape, getattr(action_space, "n", action_space)
        if found != ((layout.size,), layout.rules.num_actions):
            raise GoFishError(
                f"{type(self).__name__} reads {layout.name}, which has {layout.size} numbers and "
                f"{layout.rules.num_actions} actions, but this environment has {observation_space} "
                f'and {action_space}: remove the wrapper that changed them, or use "MlpPolicy"'
            )
        self.layout = layout
        kind = NETWORKS.full_name(kind or self.KIND)
        self.network = Network(kind, tuple(hidden or NETWORKS[kind]), activation)
        if self.network.recurrent:
            raise GoFishError(
                f'MaskablePPO cannot train {kind}, which has a state: use algorithm = "ppo"'
            )
        is_scaled = self.network.shared and not has_our_bounds(observation_space)
        self._refusal = _SCALED if is_scaled else self._ignored(keywords)
        super().__init__(observation_space, action_space, lr_schedule, **keywords)

    def load_state_dict(self, *arguments: Any, **keywords: Any) -> Any:
        """Load stored weights, which play as they were trained, whatever their settings."""
        self._refusal = None
        return super().load_state_dict(*arguments, **keywords)

    def _ignored(self, keywords: Mapping[str, Any]) -> str | None:
        """Return a refusal for any setting of Stable-Baselines3's network that differs from ours.

        It is raised at the first use, so that an archive with such a setting still opens.
        """
        widths = self.network.hidden
        activation = self.network.activation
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
        """Make the network."""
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
            if not 0 <= observations.min() <= observations.max() <= 1:
                raise GoFishError(_SCALED)
            if legal is not None and (logits * legal).min() <= ILLEGAL:
                raise GoFishError(f"{_SCALED}. If no wrapper has, the rules differ. {OTHER_RULES}")
        return logits, values


def has_our_bounds(space: Any) -> bool:
    """Say whether a space's numbers run from 0 to 1, as they do unless a wrapper scales them."""
    return bool((space.low == 0).all() and (space.high == 1).all())


def _layout_in(*both: spaces.Space[Any]) -> Layout | None:
    """Return the layout with which our environments label their spaces, if either still has it."""
    for space in both:
        if label := getattr(space, "gofish", None):
            return layout_of_label(label)
    return None
