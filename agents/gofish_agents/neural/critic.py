"""The critic of one of our networks, without PyTorch. It is the MLP that a module calls `value`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gofish_agents.neural.networks import CRITIC, Network
from gofish_env import Layout


def has_critic(network: Network, layout: Layout, weights: Mapping[str, Any]) -> bool:
    """Say whether `weights` hold this network's whole critic, which a policy file need not."""
    found = {name: tuple(one.shape) for name, one in weights.items() if name.startswith(CRITIC)}
    return found == network.critic_shapes(layout)


def values(network: Network, weights: Mapping[str, Any], inputs: Any) -> Any:
    """Turn the `critic_inputs` of `inference.run`, with any leading axes, into one value each.

    With relu, the weights and the inputs may be PyTorch's tensors in place of NumPy's arrays.
    """
    hidden_layers = 1 if network.shared else len(network.hidden)
    hidden = inputs[..., : weights[f"{CRITIC}0.weight"].shape[1]]
    for layer in range(hidden_layers):
        hidden = hidden @ weights[f"{CRITIC}{layer}.weight"].T
        hidden += weights[f"{CRITIC}{layer}.bias"]
        hidden = np.tanh(hidden) if network.activation == "tanh" else hidden.clip(min=0)
    last = f"{CRITIC}{hidden_layers}"
    return hidden @ weights[f"{last}.weight"][0] + weights[f"{last}.bias"]
