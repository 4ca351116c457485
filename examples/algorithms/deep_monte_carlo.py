"""Deep Monte Carlo, as in DouZero (Zha et al., arXiv 2106.06135).

The network's logits are Q-values. It mostly plays its best action, and moves each played action's
value toward what the seat went on to earn. Where a rollout ends before a game does, the value of
the seat's last move stands in for the rest.

gofish train --players 4 --set algorithm=examples/algorithms/deep_monte_carlo.py:DeepMonteCarlo
"""

from typing import ClassVar

import numpy as np

from gofish_train import Algorithm


class DeepMonteCarlo(Algorithm):
    """Regression of Q-values on whole games' returns, with ε-greedy play."""

    epsilon: float = 0.1
    learns_q_values = True
    defaults: ClassVar = {"num_envs": 256, "rollout_steps": 64}

    def act(self, positions):
        noise = self.rng.random(positions.masks.shape)
        is_best = positions.logits == positions.logits.max(axis=1, keepdims=True)
        explores = self.rng.random(len(noise)) < self.scheduled(self.epsilon, 0)
        allowed = np.where(explores[:, None], positions.masks, is_best)
        return np.where(allowed, noise, -1).argmax(axis=1)

    def update(self, rollout):
        played = np.take_along_axis(rollout.logits, rollout.actions[..., None], axis=2)[..., 0]
        moves = rollout.moves(played, self.config.gamma, gae_lambda=1)
        for batch in self.minibatches(moves):
            q_values = self.outputs(batch).logits.gather(1, batch.actions[:, None])[:, 0]
            self.descend((q_values - batch.returns).square().mean())
