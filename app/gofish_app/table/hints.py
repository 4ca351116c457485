"""What the champion would ask. It is worked out from a view, so it can give away nothing."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from gofish_agents.beliefs import hold_probabilities
from gofish_app.table.players import at_level
from gofish_env import View
from gofish_env.core.names import want_name

SAMPLES = 1000
"""Deals that agree with the view, from which the odds are counted."""


class Hint(TypedDict):
    target: int
    want: int
    odds: float
    """The chance of a catch."""
    text: str


def hint(view: View, names: Sequence[str]) -> Hint:
    """A hint for the seat with the turn. The same view always gets the same one."""
    rng, hard = np.random.default_rng(0), at_level("hard", view.rules)
    target, want = view.ask_of(hard.agent.for_game().act(view, rng))
    odds = float(hold_probabilities(view, rng, SAMPLES)[target, want])
    adviser = "expert" if hard.agent.name.startswith("expert") else "champion"
    text = (
        f"The {adviser} would ask {names[target]} for {want_name(view.rules, want)}. "
        f"The chance of a catch is about {odds:.0%}. {hard.note}"
    )
    return Hint(target=target, want=want, odds=odds, text=text.strip())
