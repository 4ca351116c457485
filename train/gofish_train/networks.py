"""The trainable twins of `gofish_agents.networks`, each with a critic."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents.neural.features import FEATURES, AskFeatures
from gofish_agents.neural.networks import CRITIC, Network
from gofish_env import Layout

ILLEGAL = -1e8
"""The logit of an illegal action. It is finite, so that its share of the entropy is 0, not NaN."""


class ActorCritic(nn.Module):
    """Maps observations [batch, size] to logits [batch, actions] and values [batch, 1]."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, observations: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of every weight, under the names that policy files use."""
        return {name: values.cpu().numpy().copy() for name, values in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        """Take a policy's weights. Where its critic is missing or differs, ours is kept."""
        own = self.state_dict()
        given = {name: torch.tensor(values) for name, values in weights.items()}
        critics = [
            {name: values.shape for name, values in table.items() if name.startswith(CRITIC)}
            for table in (own, given)
        ]
        if critics[0] != critics[1]:
            given = {name: (own if name.startswith(CRITIC) else given)[name] for name in own}
        self.load_state_dict(given)


def build(network: Network, layout: Layout) -> ActorCritic:
    """A freshly initialised network. Raises `GoFishError` if it cannot read the layout."""
    network.shapes(layout)
    return SharedNetwork(network) if network.shared else FlatNetwork(network, layout)


def _linear(inputs: int, outputs: int, gain: float = math.sqrt(2), bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _stack(inputs: int, hidden: tuple[int, ...], outputs: int, last_gain: float) -> nn.ModuleList:
    layers = [_linear(*sizes) for sizes in itertools.pairwise((inputs, *hidden))]
    return nn.ModuleList([*layers, _linear(hidden[-1], outputs, last_gain)])


class FlatNetwork(ActorCritic):
    """One MLP for the logits, and another for the value."""

    def __init__(self, network: Network, layout: Layout) -> None:
        super().__init__(network)
        self.layers = _stack(layout.size, network.hidden, layout.rules.num_actions, 0.01)
        self.value = _stack(layout.size, network.hidden, 1, 1)

    def forward(self, observations: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        return self._run(self.layers, observations), self._run(self.value, observations)

    def _run(self, layers: nn.ModuleList, inputs: Tensor) -> Tensor:
        *hidden, last = layers
        for layer in hidden:
            inputs = getattr(torch, self.network.activation)(layer(inputs))
        outputs: Tensor = last(inputs)
        return outputs


class _Asks:
    """Which observation each row of legal asks belongs to, and sums and copies by that grouping."""

    def __init__(self, owners: NDArray[np.int64], batch: int, device: torch.device) -> None:
        counts = np.bincount(owners, minlength=batch)
        self.owners = torch.as_tensor(owners, device=device)
        self._starts = torch.as_tensor(counts.cumsum() - counts, device=device)
        self._rows = torch.arange(len(owners), device=device)
        self._shares = torch.as_tensor(1 / np.maximum(counts, 1), device=device, dtype=torch.float)

    def add_up(self, rows: Tensor) -> Tensor:
        return nn.functional.embedding_bag(self._rows, rows.contiguous(), self._starts, mode="sum")

    def hand_out(self, totals: Tensor) -> Tensor:
        return totals.index_select(0, self.owners)

    def mean(self, rows: Tensor) -> Tensor:
        return _Transposed.run(rows, self.add_up, self.hand_out) * self._shares[:, None]

    def spread(self, totals: Tensor) -> Tensor:
        return _Transposed.run(totals, self.hand_out, self.add_up)


class _Transposed(torch.autograd.Function):
    """A linear map whose gradient is its given transpose. PyTorch's own is much slower."""

    @classmethod
    def run(cls, inputs: Tensor, there: Any, back: Any) -> Tensor:
        outputs: Tensor = cls.apply(inputs, there, back)  # type: ignore[no-untyped-call]
        return outputs

    @staticmethod
    def forward(context: Any, inputs: Tensor, there: Any, back: Any) -> Any:
        context.back = back
        return there(inputs.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return context.back(gradient), None, None


class SharedNetwork(ActorCritic):
    """Scores every legal ask with the same weights, so it fits any number of players.

    Only legal asks get a row, which is several times cheaper than a row for every action.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        width, depth = network.hidden[0], len(network.hidden)
        self.layers = _stack(FEATURES, network.hidden, 1, 0.01)
        self.context = nn.ModuleList(_linear(width, width, 0.5, False) for _ in range(depth - 1))
        self.value = _stack(width, (2 * width,), 1, 0.1)
        self._features: dict[tuple[object, ...], AskFeatures] = {}

    def forward(self, observations: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        logits, hidden, asks = self.score(observations, layout)
        return logits, self.value[1](self.value[0](asks.mean(hidden)).relu_())

    def score(self, observations: Tensor, layout: Layout) -> tuple[Tensor, Tensor, _Asks]:
        """The logits, with the last hidden layer and its grouping, which the critic reads."""
        key, device = (layout.rules, layout.name), observations.device
        if key not in self._features:
            self._features[key] = AskFeatures(layout)
        rows, owners, actions = self._features[key](observations.detach().cpu().numpy())
        asks = _Asks(owners, len(observations), device)
        first, *middle, last = self.layers
        hidden = first(torch.as_tensor(rows, device=device)).relu_()
        for layer, context in zip(middle, self.context, strict=True):
            assert isinstance(layer, nn.Linear)
            shift = asks.spread(context(asks.mean(hidden)) + layer.bias)
            hidden = hidden + torch.addmm(shift, hidden, layer.weight.T).relu_()
        logits = hidden.new_full((layout.rules.num_actions, len(observations)), ILLEGAL)
        logits[torch.as_tensor(actions, device=device), asks.owners] = last(hidden).squeeze(1)
        return logits.T, hidden, asks
