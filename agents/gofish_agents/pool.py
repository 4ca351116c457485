"""Choosing opponents: one agent, one for each seat, or a weighted pool."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.loading import AgentLike, load, split_names
from gofish_agents.population import Population
from gofish_env import GoFishError, Rules
from gofish_env.errors import brief
from gofish_env.io import as_flag, as_number

MAX_POOL = 1000


class Pool:
    """A `Pool` holds opponents that are drawn afresh for each game, in proportion to weights.

    Args:
        weights: `{agent: weight}`, or (agent, weight) pairs.
        mixed: draw an agent for each seat. Otherwise one draw fills all the opponents' seats.

    Example:
        ```python
        envs.set_opponents(Pool({"memory": 3, "expert": 1}, mixed=False))
        ```
    """

    def __init__(
        self,
        weights: Mapping[AgentLike, float] | Iterable[tuple[AgentLike, float]],
        mixed: bool = True,
    ) -> None:
        try:
            items = weights.items() if isinstance(weights, Mapping) else weights
            pairs = [(agent, weight) for agent, weight in items]
        except (TypeError, ValueError):
            raise GoFishError(f"a pool needs {{agent: weight}}, not {brief(weights)}") from None
        self.weights = [as_number(f"the weight of {brief(a)}", w, 0, 1e12) for a, w in pairs]
        if not any(self.weights) or len(pairs) > MAX_POOL:
            raise GoFishError(f"a pool needs 1 to {MAX_POOL} agents, and a weight above 0")
        self.agents = [load(agent) for agent, _ in pairs]
        self.mixed = as_flag("mixed", mixed)


Opponents = Any
"""Opponents are one agent, a list with one for each other seat, a `Pool`, or `{agent: weight}`."""


def listed_opponents(opponents: AgentLike | Sequence[AgentLike]) -> list[AgentLike]:
    """List the opponents in a list, in names with commas between them, or in one agent."""
    if isinstance(opponents, Pool | Mapping):
        raise GoFishError("a pool suits the Gymnasium environments only: name the opponents")
    if isinstance(opponents, str) and "," in opponents:
        return [*split_names(opponents)]
    return list(opponents) if isinstance(opponents, list | tuple) else [opponents]


def load_opponents(opponents: AgentLike | Sequence[AgentLike], rules: Rules) -> list[Agent]:
    """Return an agent for each other seat, clockwise."""
    named = listed_opponents(opponents)
    seats = rules.players - 1
    if len(named) not in (1, seats):
        raise GoFishError(
            f"{len(named)} opponents were named, but {rules.players} players leave {seats} other "
            f"seat{'s' * (seats > 1)}: name one for all, or one for each, or change players"
        )
    return [load(agent, rules) for agent in named] * (seats // len(named))


def weighted_opponents(
    opponents: Opponents, rules: Rules
) -> tuple[list[Agent], NDArray[np.float64], bool]:
    """Return the agents, their weights as [other seats, agents], and whether each seat draws."""
    seats = rules.players - 1
    pool = Pool(opponents) if isinstance(opponents, Mapping) else opponents
    if not isinstance(pool, Pool):
        agents = load_opponents(opponents, rules)
        weights = np.eye(seats)
    else:
        agents = [load(agent, rules) for agent in pool.agents]
        weights = np.tile(pool.weights, (seats, 1))
        if not pool.mixed:
            return agents, weights, False
    sizes = [len(members_of(agent)) for agent in agents]
    members = [member for agent in agents for member in members_of(agent)]
    return (
        members,
        (weights / sizes).repeat(sizes, axis=1),
        isinstance(pool, Pool) or max(sizes) > 1,
    )


def members_of(agent: Agent) -> list[Agent]:
    """List a population's members, or any other agent alone.

    Members that are seated themselves play in compiled code or in batches, which is much quicker.
    """
    return agent.members if isinstance(agent, Population) else [agent]
