"""The networks that a policy file can hold, and the names and shapes of their weights."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import conditioned, flat, recurrent, shared
from gofish_agents.neural.layers import Architecture, Dense
from gofish_env import GoFishError, Layout
from gofish_env.io import Registry, as_choice, as_count

ARCHITECTURES = Registry(
    "network",
    {
        "shared-v0": shared.V0,
        "flat-v0": flat.V0,
        "recurrent-v0": recurrent.V0,
        "stateless-v0": recurrent.STATELESS_V0,
        "conditioned-v0": conditioned.V0,
    },
)

Weights = Mapping[str, NDArray[np.float32]]

MAX_WIDTH, MAX_LAYERS, MAX_PARAMETERS = 4096, 8, 50_000_000
ACTIVATIONS = ("relu", "tanh")
CRITIC = "value."
"""How the names of the critic's weights begin. Training needs them, and play does not."""


@dataclasses.dataclass(frozen=True)
class Network:
    """A kind of network, at one size."""

    kind: str = "shared-v0"
    hidden: tuple[int, ...] = (32, 32)
    """The width of each hidden layer. The shared network's are all equal."""
    activation: str = "relu"

    def __post_init__(self) -> None:
        kind = ARCHITECTURES.full_name(self.kind)
        if not isinstance(self.hidden, list | tuple) or not 1 <= len(self.hidden) <= MAX_LAYERS:
            raise GoFishError(f"a network needs a list of 1 to {MAX_LAYERS} hidden layers' widths")
        vars(self).update(
            kind=kind,
            hidden=tuple(as_count("a layer's width", size, 1, MAX_WIDTH) for size in self.hidden),
            activation=as_choice("activation", self.activation, ACTIVATIONS),
        )
        if self.shared and (len(set(self.hidden)) > 1 or self.activation != "relu"):
            name = kind.rpartition("-")[0]
            raise GoFishError(f"the {name} network's layers must be equally wide, and use relu")

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.kind]

    @property
    def shared(self) -> bool:
        return self.architecture.shared

    @property
    def conditioned(self) -> bool:
        return self.architecture is conditioned.V0

    @property
    def recurrent(self) -> bool:
        return self.architecture.remember is not None

    def playing_layers(self, layout: Layout) -> dict[str, Dense]:
        """Every layer but the critic's, by its name in a policy file."""
        lists = self.architecture.layers(self.hidden, layout).items()
        named = {f"{name}.{n}": layer for name, layers in lists for n, layer in enumerate(layers)}
        return {name: layer for name, layer in named.items() if not name.startswith(CRITIC)}

    def shapes(self, layout: Layout) -> dict[str, tuple[int, ...]]:
        """The weights that play needs, in order. Raises `GoFishError` if the layout cannot fit."""
        shapes: dict[str, tuple[int, ...]] = {}
        for name, layer in self.playing_layers(layout).items():
            shapes[f"{name}.weight"] = (layer.outputs, layer.inputs)
            if layer.bias:
                shapes[f"{name}.bias"] = (layer.outputs,)
        if sum(map(math.prod, shapes.values())) > MAX_PARAMETERS:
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
