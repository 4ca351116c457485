"""The networks that a policy file can hold, and the names and shapes of their weights.

The modules in `gofish_train.networks` define them. This package only checks and plays their
weights, which it does without PyTorch.
"""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import conditioned, flat, recurrent, shared
from gofish_agents.neural.layers import Shapes
from gofish_env import GoFishError, Layout
from gofish_env.io import Registry, as_choice, as_count, as_flag

NETWORKS = Registry(
    "network",
    {
        "shared-v0": (32, 32),
        "flat-v0": (128, 128),
        "recurrent-v0": (32, 32),
        "stateless-v0": (32, 32),
        "conditioned-v0": (32, 32),
    },
)
"""This gives each of our networks' default widths, by its name."""

Weights = Mapping[str, NDArray[np.float32]]

MAX_WIDTH = 4096
MAX_LAYERS = 8
MAX_PARAMETERS = 50_000_000
ACTIVATIONS = ("relu", "tanh")
CRITIC = "value."
"""The names of the critic's weights begin with this. Play does not need them."""


@dataclasses.dataclass(frozen=True)
class Network:
    """This says which of our networks some weights belong to, as a policy file records it."""

    kind: str = "shared-v0"
    hidden: tuple[int, ...] = (32, 32)
    """These are the hidden layers' widths. Only the flat network's may differ."""
    activation: str = "relu"
    skips_dead_asks: bool = False
    """Whether it makes no dead ask, which is one that is certain to fail with nothing to draw."""

    def __post_init__(self) -> None:
        kind = NETWORKS.full_name(self.kind)
        if not isinstance(self.hidden, list | tuple) or not 1 <= len(self.hidden) <= MAX_LAYERS:
            raise GoFishError(f"a network needs a list of 1 to {MAX_LAYERS} hidden layers' widths")
        vars(self).update(
            kind=kind,
            hidden=tuple(as_count("a layer's width", size, 1, MAX_WIDTH) for size in self.hidden),
            activation=as_choice("activation", self.activation, ACTIVATIONS),
            skips_dead_asks=as_flag("skips_dead_asks", self.skips_dead_asks),
        )
        if self.shared and (len(set(self.hidden)) > 1 or self.activation != "relu"):
            name = kind.rpartition("-")[0]
            raise GoFishError(f"the {name} network's layers must be equally wide, and use relu")

    @property
    def shared(self) -> bool:
        """Say whether every legal ask is scored by the same weights, which then fit any table."""
        return self.kind != "flat-v0"

    @property
    def conditioned(self) -> bool:
        """Say whether some weights depend on the rules."""
        return self.kind == "conditioned-v0"

    @property
    def recurrent(self) -> bool:
        """Say whether a seat carries a state from ask to ask."""
        return self.kind == "recurrent-v0"

    @property
    def has_cells(self) -> bool:
        """Say whether it has the recurrent network's layers, as the stateless one does too."""
        return self.kind in ("recurrent-v0", "stateless-v0")

    def as_shared(self) -> "Network":
        """Give the network that a conditioned one becomes under any one set of rules."""
        return dataclasses.replace(self, kind="shared-v0")

    def state_size(self, layout: Layout) -> int:
        """Count the numbers that a seat carries from ask to ask. They are 0 at the deal."""
        rules = layout.rules
        return rules.players * rules.width * recurrent.CELL if self.recurrent else 0

    def shapes(self, layout: Layout) -> Shapes:
        """List the weights that play needs. Raises `GoFishError` if the layout cannot be read."""
        self._check_observation(layout)
        if not self.shared:
            shapes = flat.shapes(self.hidden, layout)
        elif self.has_cells:
            shapes = recurrent.shapes(self.hidden, layout)
        elif self.conditioned:
            shapes = conditioned.shapes(self.hidden)
        else:
            shapes = shared.shapes(self.hidden)
        if sum(map(math.prod, shapes.values())) > MAX_PARAMETERS:
            raise GoFishError(f"a network may have at most {MAX_PARAMETERS:,} parameters")
        return shapes

    def critic_shapes(self, layout: Layout) -> Shapes:
        """List the critic's weights, which a policy file may lack."""
        if self.shared:
            return shared.critic_shapes(self.hidden)
        return flat.critic_shapes(self.hidden, layout)

    def _check_observation(self, layout: Layout) -> None:
        reads_odds = self.shared and not self.has_cells and layout.name == "summary-v0"
        if self.skips_dead_asks and not reads_odds:
            raise GoFishError(
                "only a shared or a conditioned network that reads summary can skip dead asks"
            )
        if not self.shared or layout.name in ("hand-v0", "summary-v0"):
            return
        is_recent = layout.name == "recent-v0"
        if is_recent and self.has_cells:
            return
        readable = "recent, summary or hand" if self.has_cells else "hand or summary"
        others = "recurrent or the flat" if is_recent else "flat"
        raise GoFishError(
            f"the {self.kind.rpartition('-')[0]} network reads the {readable} observation: "
            f"use the {others} network for {layout.name}"
        )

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
