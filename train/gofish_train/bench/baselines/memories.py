"""Three common kinds of memory, each in the place of our recurrent network's own.

All that reads the memory is the same in all four, so a difference between them is the memory's.
"""

import torch
from torch import Tensor, nn

from gofish_agents.neural import recurrent
from gofish_train.networks import BuiltInNetwork, RecurrentNetwork

FRAMES = 4
_KEEP = 2.0
"""The first bias of the gate that keeps the past, so that it begins by remembering, like ours."""


class Memory(RecurrentNetwork):
    """Our recurrent network, with cells that a subclass fills in its own way.

    It has no layers for reading the cells, and uses those of `net`, which is the task's network.
    It is a `RecurrentNetwork` because PPO then replays states by `remember` alone, which is faster.
    """

    def __init__(self, net: RecurrentNetwork) -> None:
        BuiltInNetwork.__init__(self, net.network, net.layout)
        self.net = net
        self.inputs_per_cell = recurrent.sources(net.layout).shape[1]

    def read(self, observations: Tensor, next_states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the values, given the cells after these observations."""
        return self.net.read(observations, next_states)


class Gru(Memory):
    """This memory has PyTorch's GRU in each cell."""

    def __init__(self, net: RecurrentNetwork) -> None:
        super().__init__(net)
        self.cell = nn.GRUCell(self.inputs_per_cell, recurrent.CELL)
        nn.init.constant_(self.cell.bias_hh.chunk(3)[1].detach(), _KEEP)

    def remember(self, observations: Tensor, states: Tensor | None) -> Tensor:
        """Return the cells after one step of the GRU."""
        assert states is not None
        cells: Tensor = self.cell(
            self.cell_inputs(observations), states.reshape(-1, recurrent.CELL)
        )
        return cells.reshape(-1, self.state_size)


class Lstm(Memory):
    """This memory has PyTorch's LSTM in each cell. A state holds the outputs, then the rest."""

    def __init__(self, net: RecurrentNetwork) -> None:
        super().__init__(net)
        self.cell = nn.LSTMCell(self.inputs_per_cell, recurrent.CELL)
        nn.init.constant_(self.cell.bias_hh.chunk(4)[1].detach(), _KEEP)

    @property
    def state_size(self) -> int:
        """The state is twice the size of the cells that are read."""
        return 2 * self.net.state_size

    def remember(self, observations: Tensor, states: Tensor | None) -> Tensor:
        """Return both halves of the state after one step of the LSTM."""
        assert states is not None
        before = tuple(half.reshape(-1, recurrent.CELL) for half in states.chunk(2, dim=1))
        after = self.cell(self.cell_inputs(observations), before)
        return torch.cat([half.reshape(len(states), -1) for half in after], dim=1)

    def read(self, observations: Tensor, next_states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the values, from the LSTM's outputs."""
        return super().read(observations, next_states[:, : self.net.state_size])


class FrameStack(Memory):
    """The state is the seat's last `FRAMES` observations, which one layer reads for each cell."""

    def __init__(self, net: RecurrentNetwork) -> None:
        super().__init__(net)
        self.layer = nn.Linear(FRAMES * self.inputs_per_cell, recurrent.CELL)

    @property
    def state_size(self) -> int:
        """The state holds `FRAMES` whole observations."""
        return FRAMES * self.layout.size

    def remember(self, observations: Tensor, states: Tensor | None) -> Tensor:
        """Return the frames with the newest added, and the oldest dropped."""
        assert states is not None
        return torch.cat([observations, states[:, : -observations.shape[1]]], dim=1)

    def read(self, observations: Tensor, next_states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the values, from cells that the layer makes of the frames."""
        frames = [self.cell_inputs(frame) for frame in next_states.chunk(FRAMES, dim=1)]
        cells = self.layer(torch.cat(frames, dim=1)).relu()
        return super().read(observations, cells.reshape(len(next_states), -1))
