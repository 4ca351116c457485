"""Models that record no rules, of which only the size tells the observation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_env import Layout, Rules, View
from gofish_env.layouts import MAX_HISTORY_LENGTH
from gofish_env.observations.registry import OBSERVATIONS


class WithoutRules(Agent):
    """Stands for the agent that its `for_rules` makes for the game at hand."""

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self.for_rules(view.rules).act(view, rng)

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        return self.for_rules(views[0].rules).act_batch(views, rngs) if views else []

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return self.for_rules(view.rules).probabilities(view)


def nearest_layout(rules: Rules, observation: str, size: int) -> Layout:
    """The observation, at the history length that comes nearest to `size` if it has one."""
    if not OBSERVATIONS[observation].history_length:
        return Layout(rules, observation)
    one, two = (Layout(rules, observation, length).size for length in (1, 2))
    length = 1 + (size - one) // (two - one)
    return Layout(rules, observation, min(max(length, 1), MAX_HISTORY_LENGTH))
