"""Making one of our networks by its name."""

from collections.abc import Sequence
from typing import Any

from gofish_agents.neural import NETWORKS, Network
from gofish_env import GoFishError, Layout
from gofish_env.errors import brief
from gofish_train.networks.base import BuiltInNetwork
from gofish_train.networks.conditioned import ConditionedNetwork
from gofish_train.networks.flat import FlatNetwork
from gofish_train.networks.recurrent import RecurrentNetwork, StatelessNetwork
from gofish_train.networks.shared import SharedNetwork
from gofish_train.networks.standardising import standardise

_MODULES: dict[str, type[BuiltInNetwork]] = {
    "shared-v0": SharedNetwork,
    "flat-v0": FlatNetwork,
    "recurrent-v0": RecurrentNetwork,
    "stateless-v0": StatelessNetwork,
    "conditioned-v0": ConditionedNetwork,
}


def make_network(
    name: str | Network,
    layout: Layout,
    hidden: Sequence[int] | None = None,
    activation: str = "relu",
    *,
    standardise_for: Sequence[Layout] = (),
) -> BuiltInNetwork:
    """Make one of our networks, with first weights drawn from PyTorch's global generator.

    Example:
        >>> net = make_network("shared", Layout("classic"), hidden=(64, 64))
        >>> logits, values = net(observations, masks)

    Args:
        name: `shared`, `flat`, `recurrent`, `stateless` or `conditioned`. A policy's `network`
            may stand for the name, the widths and the activation.
        layout: the rules and the observation that it reads.
        hidden: the hidden layers' widths. By default, the network's own.
        activation: `relu`, or for the flat network `tanh`.
        standardise_for: layouts whose random play sets the mean and the spread by which the first
            layer scales its inputs, which speeds learning. By default nothing is scaled.

    Raises:
        GoFishError: if there is no such network, or it cannot read the layout.
    """
    for one in (layout, *standardise_for):
        if not isinstance(one, Layout):
            raise GoFishError(f"layout must be a gofish_env.Layout, not {brief(one)}")
    if isinstance(name, Network):
        network = name
    else:
        kind = NETWORKS.full_name(name)
        widths: Any = NETWORKS[kind] if hidden is None else hidden
        network = Network(kind, widths, activation)
    module = _MODULES[network.kind](network, layout)
    if standardise_for:
        standardise(module, standardise_for)
    return module
