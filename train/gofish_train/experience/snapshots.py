"""The copies of its past policy that a run keeps for its leagues."""

import copy
from collections.abc import Callable

from torch import nn

from gofish_agents import Agent
from gofish_agents.foreign.torch_modules import to_arrays
from gofish_train.algorithms.state import Arrays, prefixed, within
from gofish_train.config.rulesets import RANDOM
from gofish_train.config.training import Config
from gofish_train.experience.rulesets import Ruleset
from gofish_train.networks.starting import load_weights

_PREFIX = "snapshot:"


class Snapshots:
    """All the run's leagues share one copy of each snapshot, which lasts while any seats it.

    Args:
        rulesets: those whose rules are not drawn at random.
        as_agent: makes an agent that plays with a copy of a module's weights.

    Attributes:
        agents: the snapshots, by the steps that they had trained, with the oldest first.
    """

    def __init__(
        self, config: Config, rulesets: list[Ruleset], as_agent: Callable[[nn.Module], Agent]
    ) -> None:
        self.agents: dict[int, Agent] = {}
        self._weights: dict[int, Arrays] = {}
        self._rulesets = rulesets
        self._as_agent = as_agent
        self._leagues = [(rules, own.league) for _, rules, own in config.parts if own.league]

    def take_if_due(self, policy: nn.Module, steps: int, has_passed: Callable[[int], bool]) -> None:
        """Add the policy to each league that is due a snapshot, and drop those that none keeps.

        Args:
            has_passed: says whether the last rollout reached a multiple of so many steps.
        """
        if not any(has_passed(league.snapshot_every) for _, league in self._leagues):
            return
        self._weights[steps] = to_arrays(copy.deepcopy(policy.state_dict()))
        self.agents[steps] = self._as_agent(policy)
        kept: set[int] = set()
        for ruleset in self._rulesets:
            settings = ruleset.config.league
            if settings and has_passed(settings.snapshot_every):
                ruleset.league.add_snapshot(steps, self.agents[steps])
            kept |= ruleset.league.snapshots.keys()
        for rules, league in self._leagues:
            if rules == RANDOM:  # drawn rules have no standings to choose by
                kept.update(sorted(self.agents)[-league.snapshots :])
        for dropped in self.agents.keys() - kept:
            del self.agents[dropped], self._weights[dropped]

    def tensors(self) -> Arrays:
        """Return the weights for a checkpoint, each named `snapshot:STEPS/…`."""
        tensors: Arrays = {}
        for steps, weights in self._weights.items():
            tensors |= prefixed(f"{_PREFIX}{steps}/", weights)
        return tensors

    def restore(self, policy: nn.Module, tensors: Arrays) -> None:
        """Take the snapshots of a checkpoint. `policy` is a module of their shape."""
        for steps in sorted({int(name.partition("/")[0]) for name in within(_PREFIX, tensors)}):
            self._weights[steps] = within(f"{_PREFIX}{steps}/", tensors)
            module = copy.deepcopy(policy)
            load_weights(module, self._weights[steps])
            self.agents[steps] = self._as_agent(module)
