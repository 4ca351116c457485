"""The control that learns nothing: the best one-line formula that a short search finds."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from gofish_agents import FunctionAgent, evaluate
from gofish_env import Layout
from gofish_train.bench.tasks.evaluation import EXPLOITER_STARTS
from gofish_train.bench.tasks.spec import DEALS, Spec

_HAND_WEIGHTS = (-0.3, 0.3, 1.3, 4)
_SHOWN_WEIGHTS = (0, 1)
_EARLY_STOCKS = (1, 0.5, 0.35, 0.2, 0)
_FINALISTS = 4
_FIRST_ROUND_SHARE = 10
"""The first round plays the final round's number of games, divided by this."""


class Formula(NamedTuple):
    """A formula asks for the largest `hand × held + shown × told + sign × odds`.

    Attributes:
        hand: the weight of the share of the want's cards that the seat holds.
        shown: the weight of whether the others know that it holds the want.
        early_stock: while the stock holds more than this share of the deck, the sign is −1, and the
            formula would rather draw than catch.
    """

    hand: float
    shown: float
    early_stock: float

    def agent(self, layout: Layout) -> FunctionAgent:
        """Return the agent that plays by this formula. Its name is the formula, in words."""

        def scores(observations: Any, masks: Any) -> Any:
            seen = layout.split(observations)
            nothing = np.zeros((len(masks), layout.rules.players, layout.rules.width))
            # `recent` has no odds, but says who has lately shown or lacked a want.
            odds = seen.get("odds", seen.get("has", nothing) - seen.get("lacks", nothing))
            told = seen.get("known", seen.get("has", nothing))[:, :1] > 0
            sign = np.where(seen["stock"] > self.early_stock, -1, 1)[:, :, None]
            total = self.hand * seen["hand"][:, None] + self.shown * told + sign * odds[:, 1:]
            return total.reshape(masks.shape)

        name = f"hand {self.hand}, shown {self.shown}, early_stock {self.early_stock}"
        return FunctionAgent(scores, layout.name, name=name)


def best_formula(spec: Spec, games: int) -> FunctionAgent:
    """Return the formula that does best on the validation deals.

    Training exploiters against each would take too long. So in self-play the best is the one that
    concedes least to the policies that exploiters start from.
    """
    reads_less = spec.observation in ("hand-v0", "recent-v0")
    layout = Layout(spec.rules, spec.observation if reads_less else "summary-v0")
    deals = DEALS["validation"]

    def strength(formula: Formula, games: int) -> float:
        agent = formula.agent(layout)
        if spec.judges:
            return sum(
                evaluate(agent, one, spec.rules, games, deals).win_share for one in spec.judges
            )
        return -max(
            evaluate(one, agent, spec.rules, games, deals).win_share for one in EXPLOITER_STARTS
        )

    settings = itertools.product(_HAND_WEIGHTS, _SHOWN_WEIGHTS, _EARLY_STOCKS)
    few = max(games // _FIRST_ROUND_SHARE, 1)
    ranked = sorted(itertools.starmap(Formula, settings), key=lambda one: -strength(one, few))
    return max(ranked[:_FINALISTS], key=lambda one: strength(one, games)).agent(layout)
