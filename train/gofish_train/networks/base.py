"""What all our networks have beside their `forward`, and the layers that they are built from."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents import Policy
from gofish_agents.neural import CRITIC, Network, critic
from gofish_env import GoFishError, Layout


def linear(inputs: int, outputs: int, gain: float, bias: bool = True) -> nn.Linear:
    """Make a layer that starts with orthogonal weights of scale `gain`, and a bias of zero."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class MLP(nn.ModuleList):
    """An MLP is a list of linear layers, with an activation after each but the last.

    Args:
        sizes: those of the input, and of each layer's output.
        last_gain: the scale of the last layer's first weights.
    """

    def __init__(self, sizes: Sequence[int], last_gain: float, activation: str = "relu") -> None:
        super().__init__(linear(*pair, math.sqrt(2)) for pair in itertools.pairwise(sizes[:-1]))
        self.append(linear(sizes[-2], sizes[-1], last_gain))
        self.activation = activation

    def forward(self, inputs: Tensor) -> Tensor:
        """Run every layer."""
        outputs: Tensor = self[-1](self.last_hidden(inputs))
        return outputs

    def last_hidden(self, inputs: Tensor) -> Tensor:
        """Run every layer but the last."""
        *layers, _ = self
        for layer in layers:
            inputs = layer(inputs).tanh_() if self.activation == "tanh" else layer(inputs).relu_()
        return inputs


class BuiltInNetwork(nn.Module):
    """This is the base class of our networks, whose `state_dict` is what a policy file holds.

    `forward(observations, masks)` returns logits [batch, actions] and values [batch], as a user's
    module does. A network with a `state_size` also takes the states, and returns the next ones.

    Attributes:
        network: its kind, widths and activation, as a policy file records them.
        feature_size: the width of its last hidden layer, which `features` returns.
    """

    masks_itself: bool
    """This is true if `forward` gives illegal actions the logit `ILLEGAL`."""
    layers: MLP
    """These are the layers from the input to the logits."""
    value: MLP
    """This is the critic."""

    def __init__(self, network: Network, layout: Layout) -> None:
        super().__init__()
        self.network = network
        self.feature_size = network.hidden[-1]
        self._shapes = network.shapes(layout)
        self._layout = layout

    @property
    def layout(self) -> Layout:
        """This is the layout that it reads. Set it to play other rules with the same weights."""
        return self._layout

    @layout.setter
    def layout(self, layout: Layout) -> None:
        if layout == self._layout:
            return
        if layout.name != self._layout.name or self.network.shapes(layout) != self._shapes:
            raise GoFishError(
                f"the weights of this {self.network.kind} network are for {self._layout}, and do "
                f"not fit {layout}"
            )
        self._layout = layout

    @property
    def state_size(self) -> int:
        """This counts the numbers that a seat carries from ask to ask. They are 0 at the deal."""
        return self.network.state_size(self.layout)

    def features(self, observations: Tensor, states: Tensor | None = None) -> Tensor:
        """Return hidden features [batch, feature_size], for a head of your own.

        Args:
            states: for a network with a state, those that `forward` would take.
        """
        raise NotImplementedError

    def weights(self) -> dict[str, NDArray[np.float32]]:
        """Return a copy of the `state_dict` in NumPy's arrays."""
        return {name: one.cpu().numpy().copy() for name, one in self.state_dict().items()}

    def to_policy(self, sample: bool = False, **keywords: Any) -> Policy:
        """Return a copy that plays without PyTorch, to evaluate, save or seat as an opponent.

        Args:
            sample: draw each action from the logits' softmax, instead of taking the best.
            **keywords: any others that `Policy` takes, such as `name` and `provenance`.
        """
        if not is_built_in(self):
            raise GoFishError(
                f"{type(self).__name__} may play otherwise than the {self.network.kind} network "
                "that it extends, so it has no compiled copy: seat it with a FunctionAgent"
            )
        return Policy(self.network, self.weights(), self.layout, sample=sample, **keywords)

    def start_from(self, source: Policy | Mapping[str, Any]) -> None:
        """Take the weights of a policy, or a `state_dict` of tensors or arrays.

        If the source has no critic, or one of another shape, this network keeps its own. A shared
        network's weights also start a recurrent or a conditioned one, which at first plays alike.
        A weight that a subclass has added stays as it is, unless the source has it too.

        Raises:
            GoFishError: if the weights are those of another network.
        """
        if not isinstance(source, Mapping):
            theirs = (source.observation, source.network.activation)
            ours = (self.layout.name, self.network.activation)
            if theirs != ours:
                raise GoFishError(
                    f"{source.name} reads {' with '.join(theirs)}, but this network reads "
                    f"{' with '.join(ours)}"
                )
            source = source.weights
        given = {name: torch.asarray(one, device="cpu", copy=True) for name, one in source.items()}
        if not critic.has_critic(self.network, self.layout, given):
            given = {name: one for name, one in given.items() if not name.startswith(CRITIC)}
            given |= self.value.state_dict(prefix=CRITIC)
        added = {
            name: one
            for name, one in self.state_dict().items()
            if name not in self._shapes and not name.startswith(CRITIC)
        }
        weights = added | self._weights_beyond_shared() | given
        checked = {
            name: one.numpy(force=True) for name, one in weights.items() if name not in added
        }
        self.network.check(self.layout, checked)
        self.load_state_dict(weights)

    def _weights_beyond_shared(self) -> dict[str, Tensor]:
        """Return the weights that a shared network lacks, set so that they change nothing."""
        return {}


def is_built_in(module: nn.Module) -> TypeGuard[BuiltInNetwork]:
    """Say whether a module is one of ours as it is. A user's subclass may play differently."""
    is_defined_here = type(module).__module__.startswith(f"{__package__}.")
    return is_defined_here and isinstance(module, BuiltInNetwork)
