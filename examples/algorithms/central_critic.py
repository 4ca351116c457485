"""PPO with a critic that sees every hand. The policy still sees only its own seat's view.

gofish train --players 4 --set algorithm=examples/algorithms/central_critic.py:CentralCritic
"""

import torch
from torch import nn

from gofish_train import PPO


class Critic(nn.Module):
    """One small MLP reads each rank's row, and the mean of its outputs gives the value."""

    def __init__(self, layout, width):
        super().__init__()
        self.register_buffer("by_want", torch.tensor(layout.by_want))
        inputs = layout.by_want.shape[1] + layout.rules.players
        self.rows = nn.Sequential(nn.Linear(inputs, width), nn.ReLU())
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations, hands):
        rows = torch.cat([observations[:, self.by_want], hands.transpose(1, 2)], dim=2)
        return self.value(self.rows(rows).mean(dim=1))[:, 0]


class CentralCritic(PPO):
    """The advantages come from `Critic`, in place of the network's own values."""

    width: int = 32
    needs_hidden_hands = True

    def setup(self):
        self.critic = Critic(self.layout, self.width)

    @torch.no_grad()
    def values(self, rollout):
        observations = torch.as_tensor(rollout.observations, device=self.device)
        hands = torch.as_tensor(rollout.hidden_hands, device=self.device)
        steps = [self.critic(*step) for step in zip(observations, hands, strict=True)]
        return torch.stack(steps).cpu().numpy()

    def value_loss(self, moves, outputs):
        values = self.critic(moves.observations, moves.hidden_hands)
        central = moves.mean((values - moves.returns).square())
        # The network's own critic learns too, so that the policy's `values` mean something.
        return central + super().value_loss(moves, outputs)
