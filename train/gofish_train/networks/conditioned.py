"""Training the `conditioned` network, which `gofish_agents.neural.conditioned` defines."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents.neural import Network, conditioned
from gofish_env import Layout
from gofish_train.networks.actor_critic import ActorCritic
from gofish_train.networks.model import Weights
from gofish_train.networks.standardising import StandardisedActorCritic


class Conditioned(nn.Module):
    """A shared network, and the changes that the rules make to it. It stands in for one."""

    state_size = 0

    def __init__(self, network: Network, layouts: Sequence[Layout]) -> None:
        super().__init__()
        self.network, self.layout = network, layouts[0]
        self.net = StandardisedActorCritic(dataclasses.replace(network, kind="shared-v0"), layouts)
        self.changes = nn.Parameter(torch.zeros(network.shapes(self.layout)[conditioned.CHANGES]))
        self._plain = [ActorCritic(self.net.network, self.layout)]  # in a list, it is not trained

    def at(self, layout: Layout) -> "Conditioned":
        twin = copy.copy(self)
        twin.layout = layout
        return twin

    def forward(self, observations: Tensor, masks: Tensor | None) -> tuple[Tensor, Tensor]:
        return self.read(observations)

    def read(self, observations: Tensor, states: None = None) -> tuple[Tensor, Tensor]:
        features = self.changes.new_tensor(conditioned.features(self.layout.rules))
        changes = conditioned.parts(self.network.hidden, self.changes @ features)
        weights = {name: self.net.get_parameter(name) + one for name, one in changes.items()}
        net = self.net.at(self.layout)
        logits, values = torch.func.functional_call(net, weights, (observations, None))
        return logits, values

    def plain(self) -> ActorCritic:
        """The shared network that it is now under its layout's rules, until the next call."""
        (net,) = self._plain
        net.load_weights(conditioned.under(self.network.hidden, self.weights(), self.layout.rules))
        return net.at(self.layout)

    def weights(self) -> Weights:
        changes = self.changes.detach().cpu().numpy().copy()
        weight, bias, mean, spread = self._first_layer(changes)
        weight /= spread
        bias -= (weight * mean).sum(axis=1)
        return self.net.weights() | {conditioned.CHANGES: changes}

    def load_weights(self, weights: Weights) -> None:
        changes = np.array(weights[conditioned.CHANGES])
        weight, bias, mean, spread = self._first_layer(changes)
        bias += (weight * mean).sum(axis=1)
        weight *= spread
        self.changes.detach().copy_(torch.from_numpy(changes))
        self.net.load_weights({key: weights[key] for key in weights.keys() - {conditioned.CHANGES}})

    def _first_layer(self, changes: NDArray[np.float32]) -> tuple[NDArray[np.float32], ...]:
        """Views of the changes to it, which training makes to its standardised form."""
        parts = conditioned.parts(self.network.hidden, changes)
        scale = (self.net.get_buffer(f"layers.0.{name}") for name in ("mean", "spread"))
        columns = (one.cpu().numpy()[:, None] for one in scale)
        return parts["layers.0.weight"], parts["layers.0.bias"], *columns
