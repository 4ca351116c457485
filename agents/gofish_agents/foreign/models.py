"""What other libraries' models share: the rules that they play, whether recorded or not."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.neural.policy import check_fit
from gofish_agents.scoring import FunctionAgent, Masks, Observations, States
from gofish_env import Layout, Rules, View
from gofish_env.layouts import MAX_HISTORY_LENGTH
from gofish_env.observations import OBSERVATIONS


class ModelAgent(FunctionAgent):
    """A model whose rules and observation are known. It refuses a game of another size.

    Args:
        variants: any other rules that it was trained under.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        layout: Layout,
        sample: bool,
        name: str,
        state: States | None = None,
        variants: Sequence[Rules] = (),
    ) -> None:
        length = layout.history_length
        super().__init__(
            function, layout.name, history_length=length, sample=sample, name=name, state=state
        )
        self.rules = self._last_checked = layout.rules
        self.variants = list(variants)

    def for_rules(self, rules: Rules) -> Agent:
        check_fit(self.name, [self.rules, *self.variants], rules)
        self._last_checked = rules
        return self

    def scores(self, rules: Rules, observations: Observations, masks: Masks) -> NDArray[Any]:
        if rules != self._last_checked:
            self.for_rules(rules)
        return super().scores(rules, observations, masks)

    def recur(
        self, rules: Rules, observations: Observations, masks: Masks, states: States
    ) -> tuple[NDArray[Any], States]:
        if rules != self._last_checked:
            self.for_rules(rules)
        return super().recur(rules, observations, masks, states)


class WithoutRules(Agent):
    """Stands for the agent that its `for_rules` makes for the game at hand."""

    _why_no_policy = "it records no rules, so name them, as in load(name, rules)"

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
