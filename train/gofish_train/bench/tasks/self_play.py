"""Whom a self-play run may meet: `random`, and what the run made itself.

Any other agent may be one of the judges under another name, or may have learned from them.
"""

import contextlib
import functools
import re
import time

from gofish_agents import Agent, Policy, load
from gofish_agents.loading import BUILT_IN, stored_file
from gofish_agents.neural import champions
from gofish_agents.pool import Opponents, weighted_opponents
from gofish_agents.population import Population
from gofish_env import GoFishError
from gofish_train.bench.tasks.spec import Spec

_CLOCK_SLACK = 2
"""The seconds by which a disk may date a new file early."""
_OUR_PLAYERS = re.compile(r"gofish_agents\.(bots|search|cfr)\b")


class OwnOpponents:
    """This checks a run's opponents for mistakes. It trusts an object of the user's own class."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._began = time.time() - _CLOCK_SLACK

    @functools.cached_property
    def _given(self) -> set[str]:
        return {load(name, self._spec.rules).name for name in ("random-v0", *self._spec.opponents)}

    def check(self, opponents: Opponents) -> None:
        """Raise `GoFishError` if any of these opponents comes from outside the run."""
        for agent in weighted_opponents(opponents, self._spec.rules)[0]:
            if agent.name not in self._given and (origin := self._origin(agent)):
                raise GoFishError(
                    f"in {self._spec.name}, training may meet only random and agents that this run "
                    f"made itself, and {agent.name} {origin}"
                )

    def _origin(self, agent: Agent) -> str:
        """Say where an agent comes from, or return an empty text if the run may have made it."""
        if isinstance(agent, Population):
            return next(filter(None, map(self._origin, agent.members)), "")
        if _OUR_PLAYERS.match(type(agent).__module__) or agent.name.partition(":")[0] in BUILT_IN:
            return "comes with gofish-env"
        if isinstance(agent, Policy) and _weights(agent) in _shipped_weights():
            return "has the weights of a policy that comes with gofish-env"
        with contextlib.suppress(GoFishError):  # a name need not be one that `load` could read
            file = stored_file(agent.name)[0]
            if file and file.stat().st_mtime < self._began:
                return "is a file from before this run"
        return ""


def _weights(policy: Policy) -> bytes:
    """Return the weights of a layer that every shipped policy has, and that no rules change."""
    return bytes(policy.weights.get("context.0.weight", b""))


@functools.cache
def _shipped_weights() -> set[bytes]:
    return {_weights(Policy.load(path)) for path in champions.FOLDER.glob("*.safetensors")}
