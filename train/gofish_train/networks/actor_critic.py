"""Our networks in PyTorch, for training. `gofish_agents.neural` defines each of them."""

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents import Policy
from gofish_agents.neural import ARCHITECTURES, CRITIC, AskFeatures, Dense, Network, run_stack
from gofish_env import GoFishError, Layout
from gofish_env.errors import brief
from gofish_train.networks.tracing import DenseAsks, is_traced

ILLEGAL = -1e8
"""The logit of an illegal action. It is finite, so that its share of the entropy is 0, not NaN."""


def make_network(
    name: str, layout: Layout, hidden: Sequence[int] | None = None, activation: str = "relu"
) -> "ActorCritic":
    """One of our networks, freshly initialised, as a module that `Config(network=…)` could train.

    Args:
        name: `shared`, `flat`, `recurrent` or `stateless`.
        hidden: the hidden layers' widths. By default, the network's own.
        activation: `relu`, or for the flat network `tanh`.
    """
    if not isinstance(layout, Layout):
        raise GoFishError(f"layout must be a gofish_env.Layout, not {brief(layout)}")
    return ActorCritic(network_named(name, hidden, activation), layout)


def network_named(name: str, hidden: Sequence[int] | None, activation: str = "relu") -> Network:
    kind = ARCHITECTURES.full_name(name)
    widths: Any = ARCHITECTURES[kind].hidden if hidden is None else hidden
    return Network(kind, widths, activation)


class ActorCritic(nn.Module):
    """One of our networks. It reads no mask, since the observation tells which asks are legal."""

    def __init__(self, network: Network, layout: Layout) -> None:
        """A freshly initialised network. Raises `GoFishError` if it cannot read the layout."""
        super().__init__()
        if network.conditioned:
            raise GoFishError(
                f"only gofish train makes {network.kind}: under one set of rules, use shared"
            )
        self.network, self.layout = network, layout
        network.shapes(layout)
        for name, layers in network.architecture.layers(network.hidden, layout).items():
            self.add_module(name, nn.ModuleList(map(_linear, layers)))

    @property
    def state_size(self) -> int:
        return self.network.architecture.state_size(self.layout)

    def forward(
        self, observations: Tensor, masks: Tensor | None, states: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """The logits [batch, actions], the values [batch], and any next states."""
        if not self.network.recurrent:
            return self.read(observations)
        if states is None:
            raise GoFishError(f"{self.network.kind} needs the states, [batch, {self.state_size}]")
        states = self.remember(observations, states)
        return *self.read(observations, states), states

    def remember(self, observations: Tensor, states: Tensor) -> Tensor:
        """The first half of a recurrent network's `forward`: the next states."""
        assert self.network.architecture.remember
        inputs = Inputs(observations, self.layout)
        later: Tensor = self.network.architecture.remember(self, inputs, states)
        return later

    def read(self, observations: Tensor, states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The second half: the logits and the values, given those next states."""
        inputs = Inputs(observations, self.layout, states)
        logits, for_critic = self.network.architecture.forward(self, inputs)
        return logits, run_stack(self.value, self.network.activation, for_critic()).squeeze(1)

    def at(self, layout: Layout) -> "ActorCritic":
        """A shared network under other rules, with the very same parameters."""
        twin = copy.copy(self)
        twin.layout = layout
        return twin

    def to_policy(self, sample: bool = False) -> Policy:
        """A copy that plays without PyTorch: the ask with the largest logit, or one drawn."""
        return Policy(self.network, self.weights(), self.layout, sample=sample)

    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of every weight, under the names that policy files use."""
        return {name: values.cpu().numpy().copy() for name, values in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        """Take a policy's weights. Where its critic is missing or differs, ours is kept."""
        own = self.state_dict()
        given = {name: torch.tensor(values) for name, values in weights.items()}
        critics = [
            {name: values.shape for name, values in one.items() if name.startswith(CRITIC)}
            for one in (own, given)
        ]
        if critics[0] != critics[1]:
            given = {name: (own if name.startswith(CRITIC) else given)[name] for name in own}
        self.load_state_dict(given)


def _linear(dense: Dense) -> nn.Linear:
    layer = nn.Linear(dense.inputs, dense.outputs, dense.bias)
    nn.init.orthogonal_(layer.weight, dense.gain)
    if dense.bias:
        nn.init.zeros_(layer.bias)
    return layer


class Inputs:
    """A batch of observations, in the forms that networks read."""

    def __init__(self, observations: Tensor, layout: Layout, states: Tensor | None = None) -> None:
        self.observations, self.layout, self.states = observations, layout, states

    def take(self, places: NDArray[np.int64]) -> Tensor:
        """The numbers at places [rows, k] of each observation, as [batch × rows, k]."""
        index = torch.as_tensor(places.ravel(), device=self.observations.device)
        return self.observations.index_select(1, index).reshape(-1, places.shape[1])

    def asks(self, merged: bool = False) -> "Asks | DenseAsks":
        if is_traced():
            return DenseAsks(self.observations, self.layout, ILLEGAL)
        return Asks(self.observations, self.layout, merged)


_features = functools.lru_cache(maxsize=64)(AskFeatures)


class Asks:
    """A row of features for each legal ask, and sums and copies by the observation that has it.

    Only legal asks get a row, which is several times cheaper than a row for every action.
    With `merged`, asks that look alike share one, and `pick` cannot be used.
    """

    def __init__(self, observations: Tensor, layout: Layout, merged: bool) -> None:
        asks = _features(layout)(observations.detach().cpu().numpy(), merged)
        tensor, size = (
            functools.partial(torch.as_tensor, device=observations.device),
            len(asks.rows),
        )
        owners = np.empty(size, np.int64)
        owners[asks.row_of] = asks.owners
        rows_each = np.bincount(owners, minlength=len(observations))
        shares = np.bincount(asks.row_of, minlength=size) / np.bincount(asks.owners)[owners]
        self.rows, self.owners = tensor(asks.rows), tensor(owners)
        self._actions, self._row_of = tensor(asks.actions), tensor(asks.row_of)
        self._places = tensor(asks.actions * len(observations) + asks.owners)
        self._shape = (layout.rules.num_actions, len(observations))
        self._starts, self._rows = tensor(rows_each.cumsum() - rows_each), tensor(np.arange(size))
        self._shares = tensor(shares, dtype=torch.float)

    def logits(self, scores: Tensor) -> Tensor:
        """Scores [rows, 1] as [batch, actions]."""
        logits = scores.new_full((self._shape[0] * self._shape[1],), ILLEGAL)
        logits.scatter_(0, self._places, scores.squeeze(1).gather(0, self._row_of))
        return logits.view(self._shape).T

    def pick(self, parts: Sequence[Tensor]) -> Tensor:
        """Each ask's numbers from parts [batch, targets, ranks, suits, k], side by side.

        An axis of length 1 is one along which a part does not vary.
        """
        axes, picked = torch.broadcast_shapes(*(part.shape[1:4] for part in parts)), []  # type: ignore[no-untyped-call]
        for part in parts:
            places = torch.arange(size := part.shape[1:4].numel(), device=part.device)
            by_action = places.reshape(part.shape[1:4]).expand(axes).flatten()
            rows = self.owners * size + by_action.index_select(0, self._actions)
            picked.append(part.flatten(0, 3).index_select(0, rows))
        return torch.cat(picked, dim=1)

    def mean(self, rows: Tensor) -> Tensor:
        """Over each observation's asks."""
        gather = functools.partial(_sums, self._rows, self._starts, self._shares)
        scatter = functools.partial(_sums, self.owners, self._rows, self._shares)
        return _Transposed.run(rows, gather, scatter)

    def spread(self, totals: Tensor) -> Tensor:
        """Each row's observation's."""
        gather = functools.partial(_sums, self._rows, self._starts, None)
        return _Transposed.run(totals, lambda each: each.index_select(0, self.owners), gather)


def _sums(indices: Tensor, starts: Tensor, weights: Tensor | None, rows: Tensor) -> Tensor:
    return nn.functional.embedding_bag(
        indices, rows.contiguous(), starts, mode="sum", per_sample_weights=weights
    )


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
