"""The `conditioned` network, which is a shared one whose weights depend on the rules."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from gofish_agents.neural import Network, conditioned
from gofish_env import Layout
from gofish_train.networks.shared import SharedNetwork

Result = TypeVar("Result")


class ConditionedNetwork(SharedNetwork):
    """This is the shared network, told the rules of its `layout`.

    One more layer turns the rules' features into changes to the first layer, to the last layers of
    the actor and the critic, and to every bias.

    Attributes:
        rules: that one layer. It starts at zero, where the rules change nothing.
    """

    def __init__(self, network: Network, layout: Layout) -> None:
        super().__init__(network, layout)
        numbers_changed, rule_features = network.shapes(layout)[conditioned.CHANGES]
        layer = nn.Linear(rule_features, numbers_changed, bias=False)
        nn.init.zeros_(layer.weight)
        self.rules = nn.ModuleList([layer])

    def forward(self, observations: Tensor, masks: Tensor | None = None) -> tuple[Tensor, ...]:
        """Return the logits [batch, actions] and the values [batch]."""
        return self._under_rules(super().forward, observations)

    def features(self, observations: Tensor, states: Tensor | None = None) -> Tensor:
        """Return the shared network's `features`, under these rules."""
        return self._under_rules(super().features, observations)

    def ask_features(self, observations: Tensor, states: Tensor | None = None) -> Tensor:
        """Return the shared network's `ask_features`, under these rules."""
        return self._under_rules(super().ask_features, observations)

    def _under_rules(self, method: Callable[[Tensor], Result], observations: Tensor) -> Result:
        """Call a method of the shared network while the rules' changes are added to its weights."""
        matrix = self.get_parameter(conditioned.CHANGES)
        features = matrix.new_tensor(conditioned.features(self.layout.rules))
        changes = conditioned.parts(self.network.hidden, matrix @ features)
        weights = {f"net.{name}": self.get_parameter(name) + one for name, one in changes.items()}
        result: Result = torch.func.functional_call(_Caller(self), weights, (method, observations))
        return result

    def _weights_beyond_shared(self) -> dict[str, Tensor]:
        return {conditioned.CHANGES: torch.zeros_like(self.get_parameter(conditioned.CHANGES))}


class _Caller(nn.Module):
    """This lets `functional_call`, which can run only a `forward`, run any method of `net`."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, method: Callable[[Tensor], Any], observations: Tensor) -> Any:
        return method(observations)
