"""What the hard bot would ask. It is worked out from a view, so it can give away nothing."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from gofish_agents import load
from gofish_agents.beliefs import hold_probabilities
from gofish_agents.loading import LEVELS
from gofish_env import FORFEIT, Layout, View
from gofish_env.core.names import PLURALS, want_name

SAMPLES = 1000
"""Deals that agree with the view, from which the odds are counted."""
_HOPELESS = 0.005
"""The most that would be shown as 0%."""


class Hint(TypedDict):
    """A hint holds an ask, its chance of a catch, and a few sentences that say so."""

    target: int
    want: int
    odds: float
    """The chance of a catch."""
    text: str


def hint(view: View, names: Sequence[str]) -> Hint:
    """Return a hint for the seat with the turn. The same view always gets the same one."""
    rng = np.random.default_rng(0)
    bot = load(f"{LEVELS['hard']}:sample=false", view.rules)
    action = bot.act(view, rng)
    assert action is not FORFEIT  # a network always asks
    target, want = view.ask_of(action)
    probs = hold_probabilities(view, rng, SAMPLES)
    odds = float(probs[target, want])
    outlook = f"The chance of a catch is about {odds:.0%}."
    if odds <= _HOPELESS:
        best = max(probs[view.ask_of(action)] for action in view.legal_actions())
        outlook = f"It expects no catch. {_why_miss(view, want, best > _HOPELESS)}"
    text = f"The hard bot would ask {names[target]} for {want_name(view.rules, want)}. {outlook}"
    return Hint(target=target, want=want, odds=odds, text=text)


def _why_miss(view: View, want: int, could_catch: bool) -> str:
    """Say what is good about an ask that will miss."""
    rules = view.rules
    rank = want * rules.ranks // rules.width
    blocks = Layout(rules).split(view.observation())
    shown = blocks["known_ranks" if rules.ask == "card" else "known"][0, rank] > 0
    reasons = [] if could_catch else ["No other ask would catch anything either."]
    if not rules.must_hold:
        reasons.append("It gives nothing away, since anyone may ask for anything.")
    elif shown:
        reasons.append(f"It gives nothing away: everyone knows that you hold {PLURALS[rank]}.")
    elif could_catch:
        reasons.append("It keeps your other ranks secret, which asking for them would give away.")
    if view.stock_size:
        again = ", and go again if it is what you asked for" if rules.lucky_draw_again else ""
        reasons.append(f"You will draw a card{again}.")
    return " ".join(reasons)
