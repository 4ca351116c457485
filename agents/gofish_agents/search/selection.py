"""Spending a budget of rollouts on a seat's asks, and choosing one."""

import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gofish_agents.search.rollouts import FEWEST_DEALS, Rollouts
from gofish_env import View
from gofish_env.layouts import layout_for

Start = Callable[[], Rollouts]
"""Starting samples a first deal, which a move that needs no rollouts is spared."""

_ROUNDS, _LONGEST_ODDS = (8, 4, 2), 12.0
"""How many asks each round of a race may try. None has a log probability this far below the top."""
_TRUST, _NOISE_FLOOR = 0.5, 2e-3
"""η is the first over a gain's variance plus the second, which stands for the critic's errors."""
_DOUBT = 2.0
"""An ask that would not lead with this many standard errors added is dropped from a race."""


def race(prior: NDArray[np.float64], start: Start, budget: int, rng: np.random.Generator) -> int:
    """The ask with the largest `log prior + η·Q` (Sokota et al., arXiv 2304.13138)."""
    # Asks that the policy cannot tell apart are tried as one.
    order = rng.permutation(np.flatnonzero(prior > prior.max() * np.exp(-_LONGEST_ODDS)))
    actions = order[np.unique(-prior[order], return_index=True)[1]][: _ROUNDS[0]]
    each = budget // len(_ROUNDS)
    if len(actions) == 1 or each // _ROUNDS[0] < FEWEST_DEALS:
        return int(actions[0])
    rollouts, values = start(), np.empty((0, len(actions)), np.float32)
    for tried, kept in itertools.pairwise((*_ROUNDS, 1)):
        rollouts.allow(each, borrowing=(len(_ROUNDS) - 1) * each)
        values = np.vstack([values, rollouts.values(actions, each // tried)])
        if len(values) < FEWEST_DEALS:
            break
        scores = np.log(prior[actions]) + _weighed(values - values[:, :1])[0]
        best = np.argsort(-scores, kind="stable")[:kept]
        hopes = scores + _DOUBT * _weighed(values - values[:, best[:1]])[1]
        best = np.sort(best[hopes[best] >= scores.max()])
        actions, values = actions[best], values[:, best]
        if len(actions) == 1:
            break
    return int(actions[0])


def _weighed(gains: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """η times each column's mean, and η times that mean's standard error."""
    variance = gains.var(axis=0, ddof=1) / len(gains)
    trust = _TRUST / (variance + _NOISE_FLOOR)
    return trust * gains.mean(axis=0), trust * np.sqrt(variance)


def halve(view: View, usual: int, start: Start, budget: int, rng: np.random.Generator) -> int:
    """Successive halving among the other asks. The last must gain a standard error on `usual`."""
    rivals = rng.permutation([action for action in view.legal_actions() if action != usual])
    while len(rivals) and 2 * (len(rivals) + 1) * _rounds(len(rivals)) > budget:
        rivals = rivals[:-1]  # each round needs two deals
    if not len(rivals) or _makes_book(view, usual):
        return usual
    rollouts, gains = start(), np.empty((0, len(rivals)))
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
    """Whether an ask is certain to catch and to complete a book, which needs no thought."""
    rules, (places, want) = view.rules, divmod(action, view.rules.width)
    seen = layout_for(rules, "summary", None)[0].split(view.observation())
    if seen["odds"][places + 1, want] < 1:
        return False
    per_rank = rules.width // rules.ranks
    held = sum(card // per_rank == want // per_rank for card in view.hand)
    caught = 1 if rules.ask == "card" else round(seen["known"][places + 1, want] * rules.suits)
    return bool(held + max(caught, 1) >= rules.book_size)
