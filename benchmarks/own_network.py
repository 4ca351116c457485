"""A user's own network, as the manual first shows one. Its training is timed."""

import torch
from torch import nn


class Net(nn.Module):
    """This network scores every want with the same weights."""

    def __init__(self, layout, width=32):
        super().__init__()
        self.register_buffer("by_want", torch.tensor(layout.by_want))
        self.body = nn.Sequential(nn.Linear(layout.by_want.shape[1], width), nn.ReLU())
        self.actor = nn.Linear(width, layout.rules.players - 1)
        self.critic = nn.Linear(width, 1)

    def forward(self, observations, masks):
        rows = self.body(observations[:, self.by_want])
        logits = self.actor(rows).transpose(1, 2).flatten(1)
        return logits, self.critic(rows.mean(dim=1))[:, 0]
