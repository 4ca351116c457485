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
from gofish_env import GoFishError, Rules, View
from gofish_env.io import as_count

MAX_ROLLOUTS = 10**7


class Version(NamedTuple):
    name: str
    rollouts: int
    agent: str
    asks_read: int
    """How many of the others' latest asks the beliefs read. With none, they are uniform."""
    uses_critic: bool
    """Whether a policy that has a critic ends its rollouts early, and is the prior."""


V0 = Version("search-v0", 600, "expert-v0", asks_read=0, uses_critic=False)
# With more asks read, the chain needs more steps than a move can afford, and its deals are alike.
V1 = Version("search-v1", 720, "champion-v1", asks_read=2, uses_critic=True)
V2 = V1._replace(name="search-v2", rollouts=1440, agent="champion-v2")


class Search(Agent):
    """Plays as `agent` would, unless up to `rollouts` rollouts show that another ask is better."""

    thread_safe = True

    def __init__(self, version: Version, rollouts: object, agent: AgentLike) -> None:
        self.rollouts, self.agent = as_count("rollouts", rollouts, 0, MAX_ROLLOUTS), load(agent)
        if self.agent.sees_all:
            raise GoFishError(f"{self.agent.name} sees all cards, so it may not play the rollouts")
        self._version = version
        self._seated: dict[Rules, tuple[Agent, Critic | None]] = {}
        changed = [f"rollouts={self.rollouts}"] * (self.rollouts != version.rollouts)
        changed += [f"agent={self.agent.name}"] * (self.agent.name != version.agent)
        self.name = f"{version.name}:{','.join(changed)}" if changed else version.name

    def for_rules(self, rules: Rules) -> Agent:
        if rules not in self._seated:
            agent = compiled_agent(self.agent, rules, "search cannot roll out with")
            if isinstance(agent, ScoringAgent) and agent.has_state:
                raise GoFishError(f"search cannot roll out with {agent.name}, which has a state")
            self._seated[rules] = agent, critic_of(agent) if self._version.uses_critic else None
        return self

    def act(self, view: View, rng: np.random.Generator) -> int:
        check_turn(view)
        self.for_rules(view.rules)
        agent, critic = self._seated[view.rules]
        rollouts = functools.partial(Rollouts, view, agent, rng, self._version.asks_read, critic)
        if critic:
            return selection.race(critic.policy.probabilities(view), rollouts, self.rollouts, rng)
        return selection.halve(view, int(agent.act(view, rng)), rollouts, self.rollouts, rng)


def search_v0(rollouts: object = V0.rollouts, agent: AgentLike = V0.agent) -> Search:
    """As `search_v2`, with uniform beliefs, and every rollout played to the end."""
    return Search(V0, rollouts, agent)


def search_v1(rollouts: object = V1.rollouts, agent: AgentLike = V1.agent) -> Search:
    """As `search_v2`, with `champion-v1` and half the rollouts."""
    return Search(V1, rollouts, agent)


def search_v2(rollouts: object = V2.rollouts, agent: AgentLike = V2.agent) -> Search:
    """A search whose beliefs read the others' last two asks as `agent`'s.

    Args:
        rollouts: the most for one move.
        agent: plays every seat in them: a scripted bot, or a policy with no state.
    """
    return Search(V2, rollouts, agent)


search = search_v2
"""The newest search."""
