"""PPO with one more loss: the network must also guess what the other players hold.

gofish train --players 4 --set algorithm=examples/algorithms/guessing.py:Guessing
"""

from torch import nn

from gofish_train import PPO


class Guessing(PPO):
    """For each legal ask, a small head guesses whether it would catch a card."""

    guess_weight: float = 0.5
    needs_hidden_hands = True

    def setup(self):
        # A module that is made here is trained with the network, and kept in checkpoints.
        self.head = nn.Linear(self.network.feature_size, 1)

    def loss(self, moves):
        features = self.network.ask_features(moves.observations)  # [moves, actions, features]
        guesses = self.head(features)[..., 0]
        catches = moves.catches.float()  # this is read from the hidden hands
        errors = nn.functional.binary_cross_entropy_with_logits(guesses, catches, reduction="none")
        guess = moves.mean((errors * moves.masks).sum(dim=1) / moves.masks.sum(dim=1))
        self.log("guess", guess)
        return super().loss(moves) + self.guess_weight * guess
