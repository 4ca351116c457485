"""The `shared` network, which scores every legal ask with the same small layers."""

from torch import Tensor, nn

from gofish_agents.neural import Network
from gofish_agents.neural.features import FEATURES, HOPELESS, NO_STOCK
from gofish_agents.neural.shared import DEAD_ASK_COST
from gofish_env import Layout
from gofish_train.networks.asks import Asks, asks_of
from gofish_train.networks.base import MLP, BuiltInNetwork, linear


class SharedNetwork(BuiltInNetwork):
    """This network gives each legal ask a row of features, and scores all rows with one MLP.

    No weight belongs to a rank or to a seat, so what it learns about sevens holds for eights, and
    it fits any table. It reads no mask, since the observation tells which asks are legal.
    """

    masks_itself = True
    """Illegal actions get the logit `ILLEGAL`."""

    def __init__(self, network: Network, layout: Layout) -> None:
        super().__init__(network, layout)
        width = self.feature_size
        self._add_actor()
        self.value = MLP((width, 2 * width, 1), last_gain=0.1)

    def _add_actor(self) -> None:
        width = self.feature_size
        self.layers = MLP((FEATURES, *self.network.hidden, 1), last_gain=0.01)
        self.context = nn.ModuleList(
            linear(width, width, gain=0.5, bias=False) for _ in self.network.hidden[1:]
        )

    def forward(self, observations: Tensor, masks: Tensor | None = None) -> tuple[Tensor, ...]:
        """Return the logits [batch, actions] and the values [batch]."""
        asks, hidden = self._encode(observations)
        return self._heads(asks, hidden)

    def _encode(self, observations: Tensor, states: Tensor | None = None) -> tuple[Asks, Tensor]:
        """Return the legal asks, and a row of the last hidden layer for each."""
        asks = asks_of(observations, self.layout, merge=True)
        hidden = self.layers[0](asks.rows).relu_()
        return asks, self._compare(asks, hidden)

    def _compare(self, asks: Asks, hidden: Tensor) -> Tensor:
        """Run the middle layers, in which each ask also sees the mean of its observation's asks."""
        _, *middle, _ = self.layers
        for layer, context in zip(middle, self.context, strict=True):
            # This is relu(layer(hidden) + context(mean)), with one pass fewer over the rows.
            shift = asks.to_rows(context(asks.mean(hidden)) + layer.bias)
            hidden = hidden + shift.addmm(hidden, layer.weight.T).relu_()  # type: ignore[arg-type]
        return hidden

    def _heads(self, asks: Asks, hidden: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.layers[-1](hidden)
        if self.network.skips_dead_asks:
            is_dead = asks.rows[:, HOPELESS] * asks.rows[:, NO_STOCK]
            scores = scores - DEAD_ASK_COST * is_dead[:, None]
        logits = asks.to_logits(scores)
        values = self.value(asks.mean(hidden)).squeeze(1)
        return logits, values

    def features(self, observations: Tensor, states: Tensor | None = None) -> Tensor:
        """Return the last hidden layer's mean over the legal asks, [batch, feature_size].

        The critic reads the same. It does not say which rank is which, as `ask_features` does.
        """
        asks, hidden = self._encode(observations, states)
        return asks.mean(hidden)

    def ask_features(self, observations: Tensor, states: Tensor | None = None) -> Tensor:
        """Return the last hidden layer of each ask, [batch, actions, feature_size].

        An illegal action's features are zeros.
        """
        asks, hidden = self._encode(observations, states)
        return asks.to_actions(hidden)
