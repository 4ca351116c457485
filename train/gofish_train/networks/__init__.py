"""Our networks, as ordinary PyTorch modules. `make_network` makes any of them by its name.

Each module is the definition of its network. `gofish_agents.neural` has a compiled copy of each,
which is only a faster way to play, and is tested against the module.
"""

from gofish_agents.neural.inference import ILLEGAL
from gofish_train.networks.base import BuiltInNetwork
from gofish_train.networks.compiled import compiled_actor
from gofish_train.networks.conditioned import ConditionedNetwork
from gofish_train.networks.flat import FlatNetwork
from gofish_train.networks.making import make_network
from gofish_train.networks.recurrent import RecurrentNetwork, StatelessNetwork
from gofish_train.networks.shared import SharedNetwork

__all__ = [
    "ILLEGAL",
    "BuiltInNetwork",
    "ConditionedNetwork",
    "FlatNetwork",
    "RecurrentNetwork",
    "SharedNetwork",
    "StatelessNetwork",
    "compiled_actor",
    "make_network",
]
