"""Training a network on standardised inputs, while its weights stay those of a plain one.

The inputs share a large mean and differ in spread, which makes the first layer slow to learn the
fine distinctions that an equilibrium needs: without this, `mmd` stalls near an exploitability of
0.009 on `tiny`. The scaling is folded into that layer's weights wherever they are saved.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents.neural import Network
from gofish_env import Batch, Layout
from gofish_train.networks.actor_critic import ActorCritic

_WEIGHT, _BIAS = "layers.0.weight", "layers.0.bias"
_GAMES, _MOVES, _SEED = 32, 128, 0
"""The random play that is measured. Stored optimisers assume it, so it must not change."""
_LEAST_VARIANCE = 0.01


class StandardisedActorCritic(ActorCritic):
    """Its first layer's parameters act on inputs of mean 0 and spread 1, as in random play.

    `weights` and `load_weights` convert to and from the plain layer that does the same.
    """

    def __init__(self, network: Network, layouts: Sequence[Layout]) -> None:
        super().__init__(network, layouts[0])
        first, seen = self.get_submodule("layers.0"), []
        with first.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
            for layout in layouts:
                self.at(layout).read(torch.from_numpy(_random_play(layout)))
        self.get_submodule("layers").add_module("0", _Standardising(first, torch.cat(seen)))

    def weights(self) -> dict[str, NDArray[np.float32]]:
        weight, bias = (values.detach().cpu().numpy() for values in self._first.plain())
        return super().weights() | {_WEIGHT: weight, _BIAS: bias}

    def load_weights(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        mean, spread = self._first.mean.cpu().numpy(), self._first.spread.cpu().numpy()
        weight, bias = weights[_WEIGHT], weights[_BIAS]
        super().load_weights({**weights, _WEIGHT: weight * spread, _BIAS: bias + weight @ mean})

    @property
    def _first(self) -> "_Standardising":
        first = self.get_submodule("layers.0")
        assert isinstance(first, _Standardising)
        return first


class _Standardising(nn.Module):
    """A linear layer of `(inputs - mean) / spread`. Scaling its weights instead costs nothing."""

    mean: Tensor
    spread: Tensor

    def __init__(self, layer: nn.Module, inputs: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = layer.get_parameter("weight"), layer.get_parameter("bias")
        self.register_buffer("mean", inputs.mean(dim=0), persistent=False)
        spread = (inputs.var(dim=0) + _LEAST_VARIANCE).sqrt()
        self.register_buffer("spread", spread, persistent=False)

    def plain(self) -> tuple[Tensor, Tensor]:
        weight = self.weight / self.spread
        return weight, self.bias - weight @ self.mean

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, *self.plain())


def _random_play(layout: Layout) -> NDArray[np.float32]:
    batch = Batch(
        layout.rules, _GAMES, _SEED, observation=layout.name, history_length=layout.history_length
    )
    rng, steps = np.random.default_rng(_SEED), [batch.observe()]
    while len(steps) < _MOVES:
        masks = steps[-1].action_mask
        steps.append(batch.step((masks * (1 + rng.random(masks.shape))).argmax(axis=1)))
    return np.concatenate([step.observation for step in steps])
