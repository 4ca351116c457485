"""Two common kinds of memory, each in the place of our recurrent network's own.

All that reads the memory is the same in the three, so a difference between them is the memory's.
"""

import torch
from torch import Tensor, nn

from gofish_agents.neural import recurrent
from gofish_train.networks import RecurrentNetwork

FRAMES = 4
_KEEP = 2.0
"""The first bias of the GRU's update gate, so that it begins by remembering, as ours does."""


class Memory(nn.Module):
    """`net` is our recurrent network, whose cells a subclass fills in its own way."""

    state_size: int

    def __init__(self, net: RecurrentNetwork) -> None:
        super().__init__()
        self.net, self.network = net, net.network
        self.sources = recurrent.sources(net.layout)

    def remember(self, observations: Tensor, states: Tensor) -> Tensor:
        raise NotImplementedError

    def read(self, observations: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        return self.net.read(observations, states)

    def forward(self, observations: Tensor, masks: Tensor, states: Tensor) -> tuple[Tensor, ...]:
        states = self.remember(observations, states)
        return *self.read(observations, states), states

    def by_cell(self, observations: Tensor) -> Tensor:
        return self.net.cell_inputs(observations)


class Gru(Memory):
    """PyTorch's GRU in each cell."""

    def __init__(self, net: RecurrentNetwork) -> None:
        super().__init__(net)
        self.state_size = net.state_size
        self.cell = nn.GRUCell(self.sources.shape[1], recurrent.CELL)
        nn.init.constant_(self.cell.bias_hh.chunk(3)[1].detach(), _KEEP)

    def remember(self, observations: Tensor, states: Tensor) -> Tensor:
        cells: Tensor = self.cell(self.by_cell(observations), states.reshape(-1, recurrent.CELL))
        return cells.reshape(-1, self.state_size)


class FrameStack(Memory):
    """The state is the seat's last `FRAMES` observations, which one layer reads for each cell."""

    def __init__(self, net: RecurrentNetwork) -> None:
        super().__init__(net)
        self.state_size = FRAMES * net.layout.size
        self.layer = nn.Linear(FRAMES * self.sources.shape[1], recurrent.CELL)

    def remember(self, observations: Tensor, states: Tensor) -> Tensor:
        return torch.cat([observations, states[:, : -observations.shape[1]]], dim=1)

    def read(self, observations: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        frames = torch.cat([self.by_cell(one) for one in states.chunk(FRAMES, dim=1)], dim=1)
        return super().read(observations, self.layer(frames).relu().reshape(len(states), -1))
