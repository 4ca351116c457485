"""Search: try each ask on deals sampled from the seat's beliefs, with an agent playing them on."""

import functools
from typing import NamedTuple

import numpy as np

from gofish_agents.agent import Agent, check_turn
from gofish_agents.beliefs.reading import compiled_agent
from gofish_agents.loading import AgentLike, load
from gofish_agents.scoring import ScoringAgent
from gofish_agents.search import selection
from gofish_agents.search.rollouts import Critic, Rollouts, critic_of
from gofish_agents.search.selection import Weighing
from gofish_env import GoFishError, Rules, View
from gofish_env.checks import as_action
from gofish_env.io import as_count

MAX_ROLLOUTS = 10**7
_RULES_KEPT = 16
"""Training under random rules meets new ones without end, and memory must not grow with them."""


class SearchVersion(NamedTuple):
    """A version fixes a search's method and its default settings."""

    name: str
    rollouts: int
    agent: str
    asks_read: int
    """The beliefs read this many of the others' latest asks. With none, they are uniform."""
    weighing: Weighing | None
    """With one, a policy that has a critic ends its rollouts early, and is the prior of a race."""


V0 = SearchVersion("search-v0", 600, "expert-v0", asks_read=0, weighing=None)
# With more asks read, the chain needs more steps than a move can afford, and its deals are alike.
V1 = SearchVersion(
    "search-v1",
    720,
    "champion-v1",
    asks_read=2,
    weighing=Weighing(trust=0.5, noise_floor=2e-3, longest_odds=12),
)
V2 = V1._replace(name="search-v2", rollouts=1440, agent="champion-v2")
V3 = V2._replace(
    name="search-v3",
    agent="champion-v3",
    weighing=Weighing(trust=2, noise_floor=2e-3, longest_odds=24),
)


class Search(Agent):
    """A search plays as `agent` would, unless its rollouts show that another ask is better."""

    thread_safe = True

    def __init__(self, version: SearchVersion, rollouts: object, agent: AgentLike) -> None:
        self.rollouts = as_count("rollouts", rollouts, 0, MAX_ROLLOUTS)
        self.agent = load(agent)
        if self.agent.sees_all:
            raise GoFishError(f"{self.agent.name} sees all cards, so it may not play the rollouts")
        self._version = version
        self._seated: dict[Rules, tuple[Agent, Critic | None]] = {}
        changed = []
        if self.rollouts != version.rollouts:
            changed.append(f"rollouts={self.rollouts}")
        if self.agent.name != version.agent:
            changed.append(f"agent={self.agent.name}")
        self.name = f"{version.name}:{','.join(changed)}" if changed else version.name

    def for_rules(self, rules: Rules) -> Agent:
        """Return this search, or raise `GoFishError` if its agent cannot play `rules`."""
        self._agent_and_critic(rules)
        return self

    def is_trained_for(self, rules: Rules) -> bool:
        """Tell whether the agent that plays the rollouts was trained for `rules`."""
        return self._agent_and_critic(rules)[0].is_trained_for(rules)

    def _agent_and_critic(self, rules: Rules) -> tuple[Agent, Critic | None]:
        if seated := self._seated.get(rules):
            return seated
        agent = compiled_agent(self.agent, rules, "search cannot roll out with")
        if isinstance(agent, ScoringAgent) and agent.has_state:
            raise GoFishError(f"search cannot roll out with {agent.name}, which has a state")
        if len(self._seated) >= _RULES_KEPT:
            self._seated.clear()
        seated = (agent, critic_of(agent) if self._version.weighing else None)
        self._seated[rules] = seated
        return seated

    def act(self, view: View, rng: np.random.Generator) -> int:
        """Return the ask that the rollouts favour."""
        check_turn(view)
        agent, critic = self._agent_and_critic(view.rules)
        rollouts = functools.partial(Rollouts, view, agent, rng, self._version.asks_read, critic)
        if critic and (weighing := self._version.weighing):
            prior = critic.policy.probabilities(view)
            return selection.race(prior, rollouts, self.rollouts, weighing, rng)
        usual = as_action(view.rules, agent.act(view, rng))
        return selection.halve(view, usual, rollouts, self.rollouts, rng)


def search_v0(rollouts: object = V0.rollouts, agent: AgentLike = V0.agent) -> Search:
    """Return a search whose beliefs are uniform, and whose rollouts are played to the end."""
    return Search(V0, rollouts, agent)


def search_v1(rollouts: object = V1.rollouts, agent: AgentLike = V1.agent) -> Search:
    """Return a search like `search_v2`, with `champion-v1` and half the rollouts."""
    return Search(V1, rollouts, agent)


def search_v2(rollouts: object = V2.rollouts, agent: AgentLike = V2.agent) -> Search:
    """Return a search whose beliefs read the others' last two asks, with `champion-v2`."""
    return Search(V2, rollouts, agent)


def search_v3(rollouts: object = V3.rollouts, agent: AgentLike = V3.agent) -> Search:
    """Return a search whose beliefs read the others' last two asks as `agent`'s.

    Args:
        rollouts: the most for one move.
        agent: plays every seat in them: a scripted bot, or a policy with no state.

    Example:
        ```python
        agent = search(rollouts=100, agent="memory")
        action = agent.act(view, np.random.default_rng(0))
        ```
    """
    return Search(V3, rollouts, agent)


search = search_v3
"""This is the newest search."""
