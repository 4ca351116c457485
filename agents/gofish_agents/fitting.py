"""Agents that have no rules yet, and so stand for another agent in each game."""

import copy
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_env import GoFishError, Rules, View
from gofish_env.game import Forfeit
from gofish_env.io import StrPath

Fitted = TypeVar("Fitted", bound=Agent)

_RULES_KEPT = 8


class FittedAgents(Generic[Fitted]):
    """This cache keeps the agents that were made for the latest few sets of rules.

    It is bounded because training and the browser can each ask for any number of sets.
    """

    def __init__(self) -> None:
        # The tuple is replaced and never changed, so that threads can share it with no lock.
        self._latest: tuple[tuple[Rules, Fitted], ...] = ()

    def get(self, rules: Rules, make: Callable[[Rules], Fitted], name: str) -> Fitted:
        """Give the agent of this name for these rules, calling `make` only if none is kept."""
        for kept_rules, agent in self._latest:
            if (kept_rules is rules or kept_rules == rules) and agent.name == name:
                return agent
        agent = make(rules)
        if agent.name != name:
            agent = copy.copy(agent)
            agent.name = name
        self._latest = ((rules, agent), *self._latest[: _RULES_KEPT - 1])
        return agent


class UnfittedAgent(Agent):
    """This agent plays each game through the agent that `make` gives for that game's rules.

    Args:
        needs_rules: whether it was trained for one game, and does not record which. Nothing then
            guesses a game for it.
    """

    def __init__(
        self,
        name: str,
        make: Callable[[Rules], Agent],
        *,
        needs_rules: bool = False,
        thread_safe: bool = False,
    ) -> None:
        self.name = name
        self.thread_safe = thread_safe
        self._make = make
        self._needs_rules = needs_rules
        self._fitted = FittedAgents[Agent]()

    def _under(self, rules: Rules) -> Agent:
        return self._fitted.get(rules, self._make, self.name)

    def for_rules(self, rules: Rules) -> Agent:
        return self._under(rules).for_rules(rules)

    def own_rules(self) -> Rules | None:
        if self._needs_rules:
            raise rules_not_recorded(self)
        return None

    def is_trained_for(self, rules: Rules) -> bool:
        return self._under(rules).is_trained_for(rules)

    def act(self, view: View, rng: np.random.Generator) -> int | Forfeit:
        return self._under(view.rules).act(view, rng)

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int | Forfeit]:
        return self._under(views[0].rules).act_batch(views, rngs) if views else []

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return self._under(view.rules).probabilities(view)

    def save(self, path: StrPath) -> None:
        raise GoFishError(
            f"{self.name} cannot be saved as a policy file, since it depends on the game: name "
            "the rules, as in load(name, rules)"
        )


def rules_not_recorded(agent: Agent) -> GoFishError:
    """Give the error for a model that was trained for one game, and cannot say which."""
    return GoFishError(
        f"{agent.name} does not record its rules, and fits several games: name those that it "
        'was trained on, as in --rules classic or rules="classic"'
    )
