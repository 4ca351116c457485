"""What our own algorithms share beyond `Learner`: making a network, and a gradient step."""

import numpy as np
import torch
from numpy.typing import NDArray

from gofish_train.algorithms.learner import ADAM, Learner
from gofish_train.algorithms.standardising import StandardisedActorCritic
from gofish_train.networks.actor_critic import ActorCritic


class TorchLearner(Learner):
    def add_net(self, group: str, optimizer: str) -> tuple[ActorCritic, torch.optim.Optimizer]:
        """A new network and its Adam, which checkpoints keep under these names."""
        net = StandardisedActorCritic(self.network, self.config.layouts).to(self.device)
        self.nets[group] = net
        self.optimizers[optimizer] = net, torch.optim.Adam(net.parameters(), **ADAM)
        return self.optimizers[optimizer]

    def descend(self, optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        """One step down the loss's clipped gradient, at the present learning rate."""
        settings = optimizer.param_groups[0]
        settings["lr"] = self.learning_rate
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(settings["params"], self.config.max_grad_norm, foreach=True)
        optimizer.step()

    def tensor(self, array: NDArray[np.generic]) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)
