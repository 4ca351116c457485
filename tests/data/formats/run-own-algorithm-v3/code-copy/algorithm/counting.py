import collections

import torch

from gofish_train import MMD


class Counting(MMD):
    weight: float = 1.0

    def setup(self):
        super().setup()
        self.head = torch.nn.Linear(self.network.feature_size, 1)
        self.updates = collections.deque(maxlen=2)

    def loss(self, moves):
        self.updates.append({"steps": self.steps, "returns": moves.returns[:2]})
        extra = self.head(self.network.features(moves.observations)).square().mean()
        return super().loss(moves) + self.weight * extra
