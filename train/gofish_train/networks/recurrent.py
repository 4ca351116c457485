"""The `recurrent` network, which is the shared one with a memory, and its `stateless` control."""

import torch
from torch import Tensor, nn

from gofish_agents.neural.features import FEATURES
from gofish_agents.neural.recurrent import CELL, GATE_BIAS, GATE_GAIN, sources
from gofish_env import GoFishError
from gofish_train.networks.asks import Asks, asks_of
from gofish_train.networks.base import linear
from gofish_train.networks.shared import SharedNetwork


class RecurrentNetwork(SharedNetwork):
    """This is the shared network, with a state that holds one cell for each seat and want.

    At each of a seat's asks, one minGRU (Feng et al., arXiv 2410.01201) updates every cell from
    what the observation says of its seat and its want. Each legal ask then adds the cells that
    concern it to its first layer. No weight belongs to a rank or to a number of players.

    Attributes:
        notes: the layer that writes to the cells, and the layer that reads them.
    """

    def _add_actor(self) -> None:
        super()._add_actor()
        writing = linear(sources(self.layout).shape[1], 2 * CELL, gain=1, bias=False)
        reading = linear(FEATURES, self.feature_size, gain=1, bias=False)
        self.notes = nn.ModuleList([writing, reading])

    def forward(
        self, observations: Tensor, masks: Tensor | None = None, states: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Return the logits [batch, actions], the values [batch], and the next states."""
        next_states = self.remember(observations, states)
        logits, values = self.read(observations, next_states)
        return logits, values, next_states

    def remember(self, observations: Tensor, states: Tensor | None) -> Tensor:
        """Return the next states alone, which costs far less than `forward`."""
        if states is None and self.state_size:
            raise GoFishError(f"{self.network.kind} needs the states, [batch, {self.state_size}]")
        inputs = self.cell_inputs(observations)
        to_gates, to_new = self.get_parameter("notes.0.weight").split(CELL)  # type: ignore[no-untyped-call]
        gates = (inputs @ (GATE_GAIN * to_gates.T)).add_(GATE_BIAS).sigmoid_()
        new = inputs @ to_new.T
        cells: Tensor = gates * new if states is None else states.reshape(-1, CELL).lerp(new, gates)
        return cells.reshape(-1, self.layout.rules.players * self.layout.rules.width * CELL)

    def read(self, observations: Tensor, next_states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the values, given what `remember` made of these observations."""
        asks, hidden = self._encode_cells(observations, next_states)
        return self._heads(asks, hidden)

    def cell_inputs(self, observations: Tensor) -> Tensor:
        """Return the numbers of the observations that each cell reads, [batch × cells, inputs]."""
        places = sources(self.layout)
        index = torch.as_tensor(places.ravel(), device=observations.device)
        return observations.index_select(1, index).reshape(-1, places.shape[1])

    def _encode(self, observations: Tensor, states: Tensor | None = None) -> tuple[Asks, Tensor]:
        return self._encode_cells(observations, self.remember(observations, states))

    def _encode_cells(self, observations: Tensor, next_states: Tensor) -> tuple[Asks, Tensor]:
        rules = self.layout.rules
        asks = asks_of(observations, self.layout, merge=False)
        cells = next_states.reshape(
            -1, rules.players, rules.ranks, rules.width // rules.ranks, CELL
        )
        mine, targets = cells.split([1, rules.players - 1], dim=1)  # type: ignore[no-untyped-call]
        all_opponents = targets.sum(dim=1, keepdim=True)
        # An ask reads six cells: two for its want, three for its rank, and one for its target.
        by_rank = [
            part.mean(dim=3, keepdim=True) if rules.ask == "card" else part
            for part in (targets, all_opponents, mine)
        ]
        by_target = by_rank[0].mean(dim=2, keepdim=True)
        reading = asks.gather([targets, all_opponents, *by_rank, by_target])
        first = self.layers[0](asks.rows).addmm(reading, self.get_parameter("notes.1.weight").T)
        return asks, self._compare(asks, first.relu_())

    def _weights_beyond_shared(self) -> dict[str, Tensor]:
        own = self.notes.state_dict(prefix="notes.")
        return own | {"notes.1.weight": torch.zeros_like(own["notes.1.weight"])}


class StatelessNetwork(RecurrentNetwork):
    """This is the recurrent network with its state wiped before every ask.

    The gap between the two shows what memory is worth.
    """

    def forward(  # type: ignore[override]
        self, observations: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Return the logits [batch, actions] and the values [batch]."""
        return self.read(observations, self.remember(observations, None))
