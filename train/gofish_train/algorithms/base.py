"""What our own algorithms share beyond `Learner`: games, drawing actions, and the gradient step."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_train.algorithms.learner import DivergedError, Learner
from gofish_train.algorithms.rollouts import Games
from gofish_train.algorithms.rulesets import Ruleset


class TorchLearner(Learner):
    """How often it calls `descend` follows from the config alone, and never from the games."""

    def make_games(self, ruleset: Ruleset, state_size: int = 0) -> Games:
        return Games(ruleset, state_size, self.workers)

    def descend(self, optimizer: torch.optim.Optimizer, loss: Tensor | None) -> None:
        """One step down the workers' mean gradient, clipped. With no move, there is no loss."""
        settings = optimizer.param_groups[0]
        settings["lr"] = self.learning_rate
        optimizer.zero_grad()
        if loss is not None:
            torch.autograd.backward(loss)
        self.workers.average_gradients(settings["params"])
        torch.nn.utils.clip_grad_norm_(settings["params"], self.config.max_grad_norm)
        optimizer.step()

    def minibatches(self, share: float = 1.0) -> int:
        """Into how many an epoch is cut, if it learns from this share of a rollout's moves."""
        return max(round(share * self.config.rollout_size / self.config.batch_size), 1)

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.as_tensor(array, device=self.device)


def finite(outputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """An `Actor`'s logits and values. Raises `DivergedError` if any is not finite."""
    if not math.isfinite(outputs[0].sum().item() + outputs[1].sum().item()):
        raise DivergedError("the network's output")
    return outputs


def draw(logits: Tensor, rng: np.random.Generator) -> NDArray[np.int64]:
    """An action for each column of [actions, batch]."""
    running = logits.softmax(dim=0).numpy()
    for action in range(1, len(running)):  # this vectorises, and `cumsum` does not
        running[action] += running[action - 1]
    # The draw lies in (0, total], so it can never fall on an action of probability 0.
    drawn = (1 - rng.random(running.shape[1], np.float32)) * running[-1]
    return np.asarray((running < drawn).sum(axis=0, dtype=np.int16), np.int64)
