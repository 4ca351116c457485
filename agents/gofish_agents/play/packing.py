"""Bots and policies as the records and weights that compiled code plays them by."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.bots import Bot
from gofish_agents.neural.layers import aligned
from gofish_agents.neural.policy import Policy
from gofish_agents.play.seating import NETWORK, OUTSIDE, PLAYER
from gofish_env import Rules
from gofish_env.core.state import Records
from gofish_env.jit import Arrays


def is_compiled(agent: Agent) -> bool:
    """Tell whether the compiled loop plays an agent. A user's own `compiled` may mean anything."""
    return isinstance(agent, Bot | Policy) and agent.compiled


def pack_players(
    agents: Sequence[Agent | None], rules: Rules, states: NDArray[np.float32] | None = None
) -> tuple[Records, Arrays | None]:
    """Return a `PLAYER` for each agent, and any compiled policies' weights and room to work.

    `states` is [slots, seats, size]. It is widened in a copy if a policy needs more.
    """
    players = np.zeros(len(agents), PLAYER)
    players["kind"] = OUTSIDE
    packs: list[NDArray[np.float32]] = []
    for index, agent in enumerate(agents):
        if isinstance(agent, Bot) and agent.compiled:
            players["kind"][index] = agent.kind
            players["parameters"][index] = agent.parameters(rules)
        elif isinstance(agent, Policy) and agent.compiled:
            plan, weights = agent.packed(rules)
            players["kind"][index] = NETWORK
            players["sample"][index] = agent.sample
            players["plan"][index] = plan[0]
            players["plan"]["first_weight"][index] = sum(map(len, packs))
            packs.append(weights)
    if not packs:
        return players, None
    states = np.zeros((1, rules.players, 0), np.float32) if states is None else states
    if (more := players["plan"]["state_size"].max() - states.shape[2]) > 0:
        states = np.pad(states, ((0, 0), (0, 0), (0, more)))
    return players, (
        np.concatenate(packs, out=aligned(sum(map(len, packs)))),
        states,
        np.zeros(players["plan"]["at"]["size"].max(), np.float32),
        np.zeros(rules.num_actions, np.int8),
        aligned(players["plan"]["scratch"].max()),
        np.zeros(rules.num_actions, np.int64),
        np.zeros(rules.num_actions, np.float32),
    )


def with_own_scratch(networks: Arrays) -> Arrays:
    """Return the same weights and states, with new room to work, for another thread."""
    weights, states, seen, mask, work, asks, scores = networks
    return weights, states, seen.copy(), mask.copy(), aligned(len(work)), asks.copy(), scores.copy()
