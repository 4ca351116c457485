"""Training a network on standardised inputs, while its `state_dict` stays that of a plain one.

The inputs share a large mean and differ in spread, which makes the first layer slow to learn the
fine distinctions that an equilibrium needs: without this, `mmd` stalls near an exploitability of
0.009 on `tiny`. So that layer's parameters act on inputs of mean 0 and spread 1. `state_dict` folds
the scaling into the weights that it returns, and `load_state_dict` takes it out again.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents.neural import conditioned
from gofish_env import Batch, Layout
from gofish_train.networks.base import BuiltInNetwork

# Stored optimisers assume the random play that is measured, so these must not change.
_GAMES = 32
_MOVES = 128
_SEED = 0
_LEAST_VARIANCE = 0.01


def standardise(module: BuiltInNetwork, layouts: Sequence[Layout]) -> None:
    """Make a new module's first layer scale its inputs, as measured in random play."""
    first = module.layers[0]
    own_layout = module.layout
    moments: list[tuple[int, Tensor, Tensor]] = []

    def measure(_: nn.Module, given: tuple[Tensor]) -> None:
        """Keep only the inputs' moments, so that memory does not grow with the layouts."""
        (inputs,) = given
        moments.append((len(inputs), inputs.mean(dim=0), inputs.var(dim=0)))

    with first.register_forward_pre_hook(measure), torch.no_grad():
        for layout in layouts:
            module.layout = layout
            observations = torch.from_numpy(_random_play(layout))
            states = torch.zeros(len(observations), module.state_size)
            module.features(observations, states if module.state_size else None)
    module.layout = own_layout
    module.layers[0] = StandardisedLinear(first, *_pooled(moments))
    module.register_state_dict_post_hook(_fold)  # type: ignore[no-untyped-call]
    module.register_load_state_dict_pre_hook(_unfold)  # type: ignore[no-untyped-call]


def _pooled(moments: Sequence[tuple[int, Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Return the mean and variance of several samples, from each one's size, mean and variance."""
    sizes = torch.tensor([size for size, _, _ in moments], dtype=torch.float64)
    means = torch.stack([mean for _, mean, _ in moments]).double()
    variances = torch.stack([variance for _, _, variance in moments]).double()
    mean = sizes @ means / sizes.sum()
    squares = (sizes - 1) @ variances + sizes @ (means - mean).square()
    return mean.float(), (squares / (sizes.sum() - 1)).float()


class StandardisedLinear(nn.Module):
    """This is a linear layer of `(inputs - mean) / spread`. It scales its weights instead."""

    mean: Tensor
    spread: Tensor

    def __init__(self, layer: nn.Module, mean: Tensor, variance: Tensor) -> None:
        super().__init__()
        self.weight = layer.get_parameter("weight")
        self.bias = layer.get_parameter("bias")
        spread = (variance + _LEAST_VARIANCE).sqrt()
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("spread", spread, persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the layer to inputs that have not been scaled."""
        return nn.functional.linear(inputs, *self.fold(self.weight, self.bias))

    def fold(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Turn a weight and a bias for scaled inputs into ones that do the same for plain ones."""
        plain = weight / self.spread.to(weight)
        return plain, bias - plain @ self.mean.to(weight)

    def unfold(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Undo `fold`."""
        return weight * self.spread.to(weight), bias + weight @ self.mean.to(weight)


def _fold(module: Any, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    _convert(module, state, prefix, module.layers[0].fold)


def _unfold(module: Any, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    _convert(module, state, prefix, module.layers[0].unfold)


def _convert(
    module: BuiltInNetwork,
    state: dict[str, Tensor],
    prefix: str,
    convert: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
) -> None:
    """Replace the first layer in a `state_dict`, and any changes that the rules make to it.

    Weights that are missing or of the wrong shape are left for `load_state_dict` to report.
    """

    def fits(name: str) -> bool:
        given = state.get(prefix + name)
        return isinstance(given, Tensor) and given.shape == module.get_parameter(name).shape

    weight, bias = "layers.0.weight", "layers.0.bias"
    if fits(weight) and fits(bias):
        converted = convert(state[prefix + weight], state[prefix + bias])
        state[prefix + weight], state[prefix + bias] = converted
    if module.network.conditioned and fits(conditioned.CHANGES):
        changes = state[prefix + conditioned.CHANGES].clone(memory_format=torch.contiguous_format)
        parts = conditioned.parts(module.network.hidden, changes)
        # Each feature of the rules has a weight and a bias of its own, along the last axis.
        views = [parts[name].movedim(-1, 0) for name in (weight, bias)]
        for view, values in zip(views, convert(*views), strict=True):
            view.copy_(values)
        state[prefix + conditioned.CHANGES] = changes


def _random_play(layout: Layout) -> NDArray[np.float32]:
    batch = Batch(
        layout.rules, _GAMES, _SEED, observation=layout.name, history_length=layout.history_length
    )
    rng = np.random.default_rng(_SEED)
    steps = [batch.observe()]
    while len(steps) < _MOVES:
        masks = steps[-1].action_mask
        steps.append(batch.step((masks * (1 + rng.random(masks.shape))).argmax(axis=1)))
    return np.concatenate([step.observation for step in steps])
