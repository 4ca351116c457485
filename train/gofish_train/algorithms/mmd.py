"""Magnetic mirror descent (Sokota et al., arXiv 2206.05825), as a change to PPO's loss.

Self-play can go round in circles. MMD steadies PPO with two penalties. One is for leaving the
policy that played the rollout, which is the mirror step. The other is for leaving the magnet. Here
the magnet is the uniform policy, so its pull is PPO's entropy bonus, which a run anneals.

Unlike the paper's, the run's policy is a moving average of the weights, which smooths the noise
that is left.
"""

import copy

import torch
from torch import Tensor, nn

from gofish_train import PPO, Moves, Outputs, Rollout


class MMD(PPO):
    """PPO with a penalty for changing quickly, whose policy is an average of its weights."""

    def setup(self) -> None:
        """Start the average at the first weights."""
        self.average = copy.deepcopy(self.network).requires_grad_(False)

    def policy_network(self) -> nn.Module:
        """Return the average, which is what the run saves."""
        return self.average

    def policy_loss(self, moves: Moves, outputs: Outputs) -> Tensor:
        """Add KL(new ‖ old) to PPO's loss."""
        divergence = moves.mean(outputs.divergence(moves.played))
        return super().policy_loss(moves, outputs) + self.config.kl_weight * divergence

    def update(self, rollout: Rollout) -> None:
        """Learn as PPO does, and then move the average toward the new weights."""
        super().update(rollout)
        # Early on the average forgets faster, so that the untrained weights do not linger in it.
        rollouts = self.steps // self.config.rollout_size
        decay = min(self.config.average_decay, rollouts / (rollouts + 10))
        average = self.average
        with torch.no_grad():
            for mean, latest in zip(average.parameters(), self.network.parameters(), strict=True):
                if latest.requires_grad:
                    mean.lerp_(latest, 1 - decay)
            for kept, buffer in zip(average.buffers(), self.network.buffers(), strict=True):
                kept.copy_(buffer)
