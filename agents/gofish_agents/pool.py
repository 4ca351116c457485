"""Choosing opponents: one agent, one for each seat, or a weighted pool."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.loading import AgentLike, load, split_names
from gofish_env import GoFishError, Rules
from gofish_env.errors import brief
from gofish_env.io import as_flag, as_number

MAX_POOL = 1000


class Pool:
    """Opponents that are drawn afresh for each game, in proportion to their weights.

    Args:
        weights: `{agent: weight}`, or (agent, weight) pairs.
        mixed: draw for each seat apart. Otherwise one draw fills all the opponents' seats.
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
"""One agent, a list with one for each other seat, a `Pool`, or a pool's `{agent: weight}`."""


def load_opponents(opponents: AgentLike | Sequence[AgentLike], rules: Rules) -> list[Agent]:
    """An agent for each other seat, clockwise."""
    if isinstance(opponents, Pool | Mapping):
        raise GoFishError("a pool suits the Gymnasium environments only: name the opponents")
    if isinstance(opponents, str) and "," in opponents:
        opponents = split_names(opponents)
    named = opponents if isinstance(opponents, list | tuple) else [opponents]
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
    """The agents, their weights as [other seats, agents], and whether each seat draws apart."""
    seats = rules.players - 1
    pool = Pool(opponents) if isinstance(opponents, Mapping) else opponents
    if not isinstance(pool, Pool):
        return load_opponents(opponents, rules), np.eye(seats), False
    agents = [load(agent, rules) for agent in pool.agents]
    return agents, np.tile(pool.weights, (seats, 1)), pool.mixed
