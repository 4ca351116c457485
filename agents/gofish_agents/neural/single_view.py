"""Scoring one view in one compiled call. For one ask, NumPy's overhead outweighs the network."""

import threading

import numpy as np

from gofish_agents.neural import inference
from gofish_agents.neural.layers import aligned
from gofish_agents.scoring import Probs, normalise
from gofish_env import View
from gofish_env.core.state import MAX_CARDS, own_in
from gofish_env.jit import Array
from gofish_env.jit.decorators import jit_unchecked
from gofish_env.observations import registry
from gofish_env.rules import MAX_PLAYERS

_MOST_ACTIONS = (MAX_PLAYERS - 1) * MAX_CARDS


class _Scratch(threading.local):
    """Each thread has its own arrays to work in, which grow to fit the networks that it meets."""

    def __init__(self) -> None:
        self.packed: inference.Packed | None = None
        self.seen = np.zeros(0, np.float32)
        self.work = aligned(0)
        self.mask = np.zeros(_MOST_ACTIONS, np.int8)
        self.asks = np.zeros(_MOST_ACTIONS, np.int64)
        self.scores = np.zeros(_MOST_ACTIONS, np.float32)

    def make_room(self, packed: inference.Packed) -> None:
        plan = packed[0][0]
        if len(self.seen) < plan["at"]["size"]:
            self.seen = np.zeros(plan["at"]["size"], np.float32)
        if len(self.work) < plan["scratch"]:
            self.work = aligned(plan["scratch"])
        self.packed = packed


_scratch = _Scratch()


def probabilities(packed: inference.Packed, view: View, sample: bool) -> tuple[Probs, float]:
    """Give the probabilities of a network that has no state, and its best legal score.

    The network must be packed for the view's rules, and number the actions as the engine does.
    """
    scratch = _scratch
    if scratch.packed is not packed:
        scratch.make_room(packed)
    probs = np.empty(view.rules.num_actions)
    arrays = (scratch.seen, scratch.mask, scratch.work, scratch.asks, scratch.scores)
    return probs, _score(*view.arrays, *packed, *arrays, sample, probs)


@jit_unchecked
def _score(
    sights: Array,
    log: Array,
    plans: Array,
    weights: Array,
    seen: Array,
    mask: Array,
    work: Array,
    asks: Array,
    scores: Array,
    sample: bool,
    probs: Array,
) -> float:
    public = sights[0].public
    me = own_in(sights[0])
    plan = plans[0]
    seen = seen[: plan.at.size]
    mask = mask[: len(probs)]
    scores = scores[: len(probs)]
    registry.observe(public, me, log, plan.at, seen)
    registry.write_mask(public, me, mask)
    inference.score(public, plan, weights, seen, work[:0], work, asks, scores)
    for action in range(len(probs)):
        probs[action] = scores[action]
    return normalise(probs, mask, sample)
