"""An observation of your own is the first layer of a network over `history`.

gofish train configs/ppo.toml --set observation=history \
    --set network=examples/own_observation.py:Net

It is exported with the weights, so the policy plays anywhere that `history` is observed.
"""

import torch
from torch import nn

KINDS, ASK = 5, 1


class FadingAsks(nn.Module):
    """For each want: my cards of it, and each seat's asks for it, which fade with every event."""

    def __init__(self, layout, fade):
        super().__init__()
        self.layout, self.size = layout, 1 + layout.rules.players
        ages = torch.arange(layout.history_length).flip(0)  # the latest event comes last
        self.register_buffer("weights", fade ** ages[:, None])

    def forward(self, observations):
        seen, seats = self.layout.split(observations), self.layout.rules.players
        kinds, askers, _, wants, _ = seen["events"].split(
            [KINDS, seats, seats, self.layout.rules.width, 2], dim=2
        )
        asks = wants.transpose(1, 2) @ (askers * kinds[..., ASK, None] * self.weights)
        return torch.cat([4 * seen["hand"][..., None], asks], dim=2)  # [batch, wants, size]


class Net(nn.Module):
    def __init__(self, layout, fade=0.95, width=32):
        super().__init__()
        observe = FadingAsks(layout, fade)
        self.body = nn.Sequential(
            observe, nn.Linear(observe.size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.actor, self.critic = nn.Linear(width, layout.rules.players - 1), nn.Linear(width, 1)

    def forward(self, observations, masks):
        rows = self.body(observations)
        # Actions are numbered by opponent, and then by want.
        return self.actor(rows).transpose(1, 2).flatten(1), self.critic(rows.mean(dim=1))[:, 0]
