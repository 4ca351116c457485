"""Spending a budget of rollouts on a seat's asks, and choosing one."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.search.rollouts import FEWEST_DEALS, Rollouts
from gofish_env import View
from gofish_env.layouts import layout_for

Values = NDArray[np.floating]
Start = Callable[[], Rollouts]
"""Starting samples a first deal, which a move that needs no rollouts is spared."""

_ROUNDS = (8, 4, 2)
"""Each round of a race may try this many asks."""
_DOUBT = 2.0
"""An ask that would not lead with this many standard errors added is dropped from a race."""


class Weighing(NamedTuple):
    """How a race weighs the rollouts against the prior: η is `trust / (variance + noise_floor)`."""

    trust: float
    noise_floor: float
    """This stands for the critic's own errors, which more rollouts do not lessen."""
    longest_odds: float
    """An ask whose log probability is this far below the top is never tried."""

    def weighed(self, gains: Values) -> tuple[Values, Values]:
        """Return η times each column's mean, and η times that mean's standard error."""
        variance = gains.var(axis=0, ddof=1) / len(gains)
        eta = self.trust / (variance + self.noise_floor)
        return eta * gains.mean(axis=0), eta * np.sqrt(variance)


def race(
    prior: NDArray[np.float64],
    start: Start,
    budget: int,
    weighing: Weighing,
    rng: np.random.Generator,
) -> int:
    """Return the ask with the largest `log prior + η·Q` (Sokota et al., arXiv 2304.13138)."""
    # Asks that the policy cannot tell apart are tried as one.
    order = rng.permutation(np.flatnonzero(prior > prior.max() * np.exp(-weighing.longest_odds)))
    actions = order[np.unique(-prior[order], return_index=True)[1]][: _ROUNDS[0]]
    each = budget // len(_ROUNDS)
    if len(actions) == 1 or each // _ROUNDS[0] < FEWEST_DEALS:
        return int(actions[0])
    rollouts = start()
    values = np.empty((0, len(actions)), np.float32)
    for tried, kept in itertools.pairwise((*_ROUNDS, 1)):
        rollouts.allow(each, borrowing=(len(_ROUNDS) - 1) * each)
        values = np.vstack([values, rollouts.values(actions, each // tried)])
        if len(values) < FEWEST_DEALS:
            break
        scores = np.log(prior[actions]) + weighing.weighed(values - values[:, :1])[0]
        best = np.argsort(-scores, kind="stable")[:kept]
        hopes = scores + _DOUBT * weighing.weighed(values - values[:, best[:1]])[1]
        best = np.sort(best[hopes[best] >= scores.max()])
        actions, values = actions[best], values[:, best]
        if len(actions) == 1:
            break
    return int(actions[0])


def halve(view: View, usual: int, start: Start, budget: int, rng: np.random.Generator) -> int:
    """Halve the other asks round by round. The last must gain a standard error on `usual`."""
    rivals = rng.permutation([action for action in view.legal_actions() if action != usual])
    while len(rivals) and 2 * (len(rivals) + 1) * _rounds(len(rivals)) > budget:
        rivals = rivals[:-1]  # each round needs two deals
    if not len(rivals) or _makes_book(view, usual):
        return usual
    rollouts = start()
    gains = np.empty((0, len(rivals)))
    for rounds_left in range(_rounds(len(rivals)), 0, -1):
        actions = np.array([usual, *rivals])
        deals = budget // rounds_left // len(actions)
        budget -= deals * len(actions)
        values = rollouts.values(actions, deals)
        gains = np.concatenate([gains, values[:, 1:] - values[:, :1]])
        kept = np.argsort(-gains.sum(axis=0), kind="stable")[: math.ceil(len(rivals) / 2)]
        rivals, gains = rivals[kept], gains[:, kept]
    gain = gains[:, 0]
    return int(rivals[0]) if gain.mean() > gain.std(ddof=1) / len(gain) ** 0.5 else usual


def _rounds(rivals: int) -> int:
    return max(1, math.ceil(math.log2(rivals)))


def _makes_book(view: View, action: int) -> bool:
    """Tell whether an ask is certain to catch and to complete a book, which needs no thought."""
    rules = view.rules
    places, want = divmod(action, rules.width)
    seen = layout_for(rules, "summary", None)[0].split(view.observation())
    if seen["odds"][places + 1, want] < 1:
        return False
    per_rank = rules.width // rules.ranks
    held = sum(card // per_rank == want // per_rank for card in view.hand)
    caught = 1 if rules.ask == "card" else round(seen["known"][places + 1, want] * rules.suits)
    return bool(held + max(caught, 1) >= rules.book_size)
