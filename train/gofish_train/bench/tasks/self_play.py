"""Whom a self-play run may meet: `random`, and what the run made itself.

Any other agent may be one of the judges under another name, or may have learned from them.
"""

import functools
import os
import re
import time

from gofish_agents import Agent, Policy, load
from gofish_agents.neural import champions
from gofish_agents.pool import Opponents, weighted_opponents
from gofish_env import GoFishError
from gofish_train.bench.tasks.suite import Spec

_CLOCK_SLACK = 2
"""Seconds by which a disk may date a new file early."""
_BUILT_IN = re.compile(r"gofish_agents\.(bots|search|cfr|neural\.champions)\b")


class OwnOpponents:
    """A check against mistakes. An object of the user's own class is taken on trust."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._began = spec, time.time() - _CLOCK_SLACK

    @functools.cached_property
    def _given(self) -> set[str]:
        return {load(name, self._spec.rules).name for name in ("random-v0", *self._spec.opponents)}

    def check(self, opponents: Opponents) -> None:
        for agent in weighted_opponents(opponents, self._spec.rules)[0]:
            if agent.name not in self._given and (origin := self._origin(agent)):
                raise GoFishError(
                    f"in {self._spec.name}, training may meet only random and agents that this run "
                    f"made itself, and {agent.name} {origin}"
                )

    def _origin(self, agent: Agent) -> str:
        if _BUILT_IN.match(type(agent).__module__):
            return "comes with gofish-env"
        if isinstance(agent, Policy) and _weights(agent) in _shipped_weights():
            return "has the weights of a policy that comes with gofish-env"
        for path in (agent.name, agent.name.rpartition(":")[0]):  # a loaded model is named so
            if os.path.isfile(path) and os.path.getmtime(path) < self._began:
                return "is a file from before this run"
        return ""


def _weights(policy: Policy) -> bytes:
    """Those of a layer that every shipped policy has, and that no rules change."""
    return bytes(policy.weights.get("context.0.weight", b""))


@functools.cache
def _shipped_weights() -> set[bytes]:
    return {_weights(Policy.load(path)) for path in champions.FOLDER.glob("*.safetensors")}
