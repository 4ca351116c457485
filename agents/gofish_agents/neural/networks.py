"""The two networks that a policy file can hold, and the names and shapes of their weights."""

import dataclasses
import itertools
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural.features import FEATURES
from gofish_env import GoFishError, Layout
from gofish_env._input.values import as_choice, as_count

Weights = Mapping[str, NDArray[np.float32]]

MAX_WIDTH, MAX_LAYERS, MAX_PARAMETERS = 4096, 8, 50_000_000
ACTIVATIONS = ("relu", "tanh")
CRITIC = "value."
"""How the names of the critic's weights begin. Training needs them, and play does not."""


@dataclasses.dataclass(frozen=True)
class Network:
    """A network's architecture.

    `shared-v0` gives every legal ask's `features` to the same layers. After the first, each layer
    also sees the mean over the legal asks, and adds its output to its input. `flat-v0` is a plain
    MLP from the observation to every action.
    """

    kind: str = "shared-v0"
    hidden: tuple[int, ...] = (32, 32)
    """The width of each hidden layer. The shared network's are all equal."""
    activation: str = "relu"

    def __post_init__(self) -> None:
        kind = as_choice("network", self.kind, ("shared", "flat", "shared-v0", "flat-v0"))
        if not isinstance(self.hidden, list | tuple) or not 1 <= len(self.hidden) <= MAX_LAYERS:
            raise GoFishError(f"a network needs a list of 1 to {MAX_LAYERS} hidden layers' widths")
        vars(self).update(
            kind=kind.removesuffix("-v0") + "-v0",
            hidden=tuple(as_count("a layer's width", size, 1, MAX_WIDTH) for size in self.hidden),
            activation=as_choice("activation", self.activation, ACTIVATIONS),
        )
        if self.shared and (len(set(self.hidden)) > 1 or self.activation != "relu"):
            raise GoFishError("the shared network's layers must be equally wide, and use relu")

    @property
    def shared(self) -> bool:
        return self.kind == "shared-v0"

    def shapes(self, layout: Layout) -> dict[str, tuple[int, ...]]:
        """The weights that play needs, in order. Raises `GoFishError` if the layout cannot fit."""
        if self.shared and layout.history_length:
            raise GoFishError(
                "the shared network reads the hand or summary observation: "
                "use the flat network for history"
            )
        sizes = (FEATURES if self.shared else layout.size, *self.hidden)
        sizes += (1 if self.shared else layout.rules.num_actions,)
        shapes: dict[str, tuple[int, ...]] = {}
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
            shapes[f"layers.{layer}.weight"] = (outputs, inputs)
            shapes[f"layers.{layer}.bias"] = (outputs,)
            if self.shared and 0 < layer < len(self.hidden):
                shapes[f"context.{layer - 1}.weight"] = (outputs, inputs)
        if sum(int(np.prod(shape)) for shape in shapes.values()) > MAX_PARAMETERS:
            raise GoFishError(f"a network may have at most {MAX_PARAMETERS:,} parameters")
        return shapes

    def check(self, layout: Layout, weights: Weights) -> None:
        """Raise `GoFishError` unless `weights` are this network's, whole and finite."""
        shapes = self.shapes(layout)
        for name in shapes.keys() - weights.keys():
            raise GoFishError(f"the weights lack {name}, which a {self.kind} network needs")
        for name, values in weights.items():
            if not name.startswith(CRITIC) and values.shape != shapes.get(name):
                expected = f"needs {shapes[name]}" if name in shapes else "has no such weight"
                raise GoFishError(f"{name} has shape {values.shape}, but the network {expected}")
            if not np.isfinite(values).all():
                raise GoFishError(f"{name} holds a number that is not finite")
