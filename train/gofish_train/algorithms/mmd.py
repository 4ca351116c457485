"""Magnetic mirror descent (Sokota et al., arXiv 2206.05825), as a change to PPO's loss.

The magnet is the uniform policy, so its pull is the entropy bonus, which a run anneals. The mirror
step's term is the divergence KL(new ‖ old) from the policy that played the rollout. The run's
policy is a moving average of the weights, which smooths the cycles and noise of self-play.
"""

import torch

from gofish_train.algorithms.learner import Outcome
from gofish_train.algorithms.ppo import PPO
from gofish_train.algorithms.rulesets import Ruleset
from gofish_train.networks.model import PLAYING


class MMD(PPO):
    NAME = "MMD"
    TRAINED = "current"

    def build(self, seed: int) -> None:
        super().build(seed)
        self.kl_weight = self.config.kl_weight
        self.models[PLAYING] = self.model.copy()

    def learn(self, ruleset: Ruleset) -> Outcome:
        outcome = super().learn(ruleset)
        # Early on the average forgets faster, so that the untrained weights do not linger in it.
        rollouts = self.steps // self.config.rollout_size
        decay = min(self.config.average_decay, rollouts / (rollouts + 10))
        average, current = self.models[PLAYING].module, self.model.module
        with torch.no_grad():
            for mean, latest in zip(average.parameters(), current.parameters(), strict=True):
                mean.lerp_(latest, 1 - decay)
            for kept, buffer in zip(average.buffers(), current.buffers(), strict=True):
                kept.copy_(buffer)
        return outcome
