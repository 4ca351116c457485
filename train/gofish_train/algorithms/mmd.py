"""Magnetic mirror descent (Sokota et al., arXiv 2206.05825), as a change to PPO's loss.

The magnet is the uniform policy, so its pull is the entropy bonus, which a run anneals. The mirror
step's term is the divergence KL(new ‖ old) from the policy that played the rollout. The run's
policy is a moving average of the weights, which smooths the cycles and noise of self-play.
"""

import copy

import torch

from gofish_train.algorithms.learner import PLAYING, Outcome, Table
from gofish_train.algorithms.ppo import PPO


class MMD(PPO):
    NAME = "MMD"
    TRAINED = "current"

    def build(self, seed: int) -> None:
        super().build(seed)
        self.kl_weight = self.config.kl_weight
        self.nets[PLAYING] = copy.deepcopy(self.net)

    def learn(self, table: Table) -> Outcome:
        outcome = super().learn(table)
        # Early on the average forgets faster, so that the untrained weights do not linger in it.
        rollouts = self.steps // self.config.rollout_size
        decay = min(self.config.average_decay, rollouts / (rollouts + 10))
        pairs = zip(self.nets[PLAYING].parameters(), self.net.parameters(), strict=True)
        with torch.no_grad():
            for average, current in pairs:
                average.lerp_(current, 1 - decay)
        return outcome
