"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347), for every seat that it plays.

It differs from the paper in two ways:

- Advantages are normalised over the rollout, so `entropy` is in units of their standard deviation.
- An epoch learns from a sample of the moves, `update_share` of them, since the update costs far
  more than the games. With a share of 1 it is the paper's.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_train import Algorithm, Moves, Outputs, Rollout

_LEAST_PRIORITY = 0.2
"""This is added to each move's advantage, in standard deviations, so that no weight is huge."""


class PPO(Algorithm):
    """Clipped PPO. To change its loss, override `loss`, `policy_loss` or `value_loss`.

    Example:
        ```python
        class SmallValues(PPO):
            weight: float = 0.1

            def loss(self, moves):
                size = self.outputs(moves).values.square().mean()
                self.log("size", size)
                return super().loss(moves) + self.weight * size
        ```
    """

    def update(self, rollout: Rollout) -> None:
        """Give each move its advantage, and descend the loss on minibatches of the moves."""
        config = self.config
        moves = rollout.moves(self.values(rollout), config.gamma, config.gae_lambda)

        own = moves.advantages.cpu().numpy().astype(np.float64)
        count, total, squares = self.workers.sum(np.r_[len(own), own.sum(), own @ own]).tolist()
        if not count:
            return
        mean = total / count
        spread = max(squares / count - mean**2, 0) ** 0.5
        moves.advantages = (moves.advantages - mean) / (spread + 1e-8)

        # Dividing by a move's probability makes each batch estimate the whole rollout's loss.
        probs = inclusion_probs(moves.advantages.cpu().numpy(), config.update_share)
        batches = self.minibatch_count(config.update_share)
        weights = batches * self.workers.count / (count * probs)
        moves.weights = torch.as_tensor(weights, dtype=torch.float32, device=self.device)
        for _ in range(config.epochs):
            for batch in self.minibatches(moves[systematic_sample(probs, self.rng)], batches):
                self.descend(self.loss(batch))

    def values(self, rollout: Rollout) -> NDArray[np.float32]:
        """Return the critic's value of each move's position, as [steps, games]."""
        return rollout.values

    def loss(self, moves: Moves) -> Tensor:
        """Return the loss of one minibatch: the paper's equation 9, negated."""
        outputs = self.outputs(moves)
        policy_loss = self.policy_loss(moves, outputs)
        value_loss = self.value_loss(moves, outputs)
        self.log("value_loss", value_loss)
        with torch.no_grad():
            self.log("kl", moves.mean(outputs.divergence(moves.played)))
        return policy_loss + self.config.value_weight * value_loss

    def policy_loss(self, moves: Moves, outputs: Outputs) -> Tensor:
        """Return the clipped objective of equation 7 and the entropy bonus, negated."""
        clip = self.config.clip_range
        ratio = (outputs.log_prob(moves.actions) - moves.played.log_prob(moves.actions)).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        gain = moves.mean(torch.min(ratio * moves.advantages, clipped * moves.advantages))
        entropy = moves.mean(outputs.entropy())
        self.log("policy_gradient_loss", -gain)
        self.log("entropy", entropy)
        return -gain - self.entropy_weight * entropy

    def value_loss(self, moves: Moves, outputs: Outputs) -> Tensor:
        """Return the critic's squared error."""
        return moves.mean((outputs.values - moves.returns).square())


def inclusion_probs(advantages: NDArray[np.float32], share: float) -> NDArray[np.float64]:
    """Return each move's probability of being drawn. They average `share`, but sum to at least 1.

    A move's gradient grows with its advantage, for the policy and for the critic alike. So drawing
    moves in that proportion, and dividing each by its probability, gives the whole rollout's
    gradient on average, with the least noise for the work.
    """
    if not len(advantages):
        return np.zeros(0)
    priorities = np.abs(advantages, dtype=np.float64) + _LEAST_PRIORITY
    wanted = max(share * len(priorities), 1)
    # With the `n` largest certain, the rest share what is left. Take the least `n` that fits.
    falling = np.sort(priorities)[::-1]
    scales = (wanted - np.arange(len(falling))) / np.cumsum(falling[::-1])[::-1]
    scale = float(scales[np.argmax(scales * falling <= 1 + 1e-9)])
    return np.asarray(np.minimum(priorities * scale, 1))


def systematic_sample(probs: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.intp]:
    """Draw indices, each with its probability, and as many as those add up to."""
    passed = np.floor(np.cumsum(probs) + rng.random())
    return np.flatnonzero(np.diff(passed, prepend=0))
