"""A GRU over the `recent` observation, which forgets all but the latest round.

gofish train configs/recurrent.toml --set network=examples/gru.py:GRU
"""

import torch
from torch import nn


class GRU(nn.Module):
    """Keeps a hidden state for each want. One cell updates them all, each from its want's row."""

    def __init__(self, layout, width=32, memory=16):
        super().__init__()
        wants, inputs = layout.by_want.shape
        self.register_buffer("by_want", torch.tensor(layout.by_want))
        self.state_size = wants * memory  # one seat's, all 0 at the deal
        self.embed = nn.Linear(inputs, width)
        self.cell = nn.GRUCell(width, memory)
        self.body = nn.Sequential(nn.Linear(width + memory, width), nn.ReLU())
        self.actor, self.critic = nn.Linear(width, layout.rules.players - 1), nn.Linear(width, 1)

    def forward(self, observations, masks, states):
        seen = self.embed(4 * observations[:, self.by_want]).relu()  # [batch, wants, width]
        hidden = self.cell(seen.flatten(0, 1), states.reshape(-1, self.cell.hidden_size))
        hidden = hidden.reshape(*seen.shape[:2], -1)
        rows = self.body(torch.cat([seen, hidden], dim=2))
        # Actions are numbered by opponent, and then by want.
        logits = self.actor(rows).transpose(1, 2).flatten(1)
        return logits, self.critic(rows.mean(dim=1))[:, 0], hidden.flatten(1)
