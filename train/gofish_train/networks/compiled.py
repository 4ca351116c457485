"""Playing rollouts with a network's compiled copy, which is twice as fast as PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from gofish_agents.neural import conditioned, critic, inference
from gofish_env import GoFishError
from gofish_train.networks.base import is_built_in

Floats = NDArray[np.float32]
Forward = Callable[[Floats, NDArray[Any], Floats], tuple[Floats, Floats, Floats]]
"""This maps observations, masks and states to logits, values and the next states."""


def compiled_actor(module: nn.Module, threads: int = 1) -> Forward | None:
    """Return the module's `forward` on NumPy's arrays, with the weights and layout that it has now.

    The states of a network that has none are [batch, 0]. Returns None where PyTorch should be used:
    off the CPU, for the flat network, and for a user's module or subclass.
    """
    if not (is_built_in(module) and module.network.shared and next(module.parameters()).is_cpu):
        return None
    layout = module.layout
    network = module.network
    weights = module.weights()
    if network.conditioned:
        weights = conditioned.under(network.hidden, weights, layout.rules)
        network = network.as_shared()
    packed = inference.pack(network, layout, weights)
    # PyTorch runs the critic, because NumPy would multiply on more threads than the run was given.
    tensors = {name: torch.from_numpy(one) for name, one in weights.items()}

    def act(
        observations: Floats, masks: NDArray[Any], states: Floats
    ) -> tuple[Floats, Floats, Floats]:
        expected = (len(masks), layout.size), (len(masks), network.state_size(layout))
        if (observations.shape, states.shape) != expected:
            raise GoFishError(
                f"the observations and the states must have the shapes {expected}, not "
                f"{observations.shape, states.shape}"
            )
        outputs = inference.run(layout.rules, packed, observations, states, threads)
        values = critic.values(network, tensors, torch.from_numpy(outputs.critic_inputs))
        return outputs.logits, values.numpy(), outputs.states

    return act
