"""The `flat` network, which is an ordinary MLP."""

from torch import Tensor

from gofish_agents.neural import Network
from gofish_env import Layout
from gofish_train.networks.base import MLP, BuiltInNetwork


class FlatNetwork(BuiltInNetwork):
    """This network is one MLP from any observation to every action, and another as its critic."""

    masks_itself = False

    def __init__(self, network: Network, layout: Layout) -> None:
        super().__init__(network, layout)
        sizes = (layout.size, *network.hidden)
        self.layers = MLP((*sizes, layout.rules.num_actions), 0.01, network.activation)
        self.value = MLP((*sizes, 1), 1, network.activation)

    def forward(self, observations: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the logits [batch, actions], which are not masked, and the values [batch]."""
        return self.layers(observations), self.value(observations).squeeze(1)

    def features(self, observations: Tensor, states: Tensor | None = None) -> Tensor:
        """Return the last hidden layer before the logits, [batch, feature_size]."""
        return self.layers.last_hidden(observations)
