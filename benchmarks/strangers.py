"""Families of opponents that no shipped policy has met, in training or in tuning.

Each reads something that no bot and no league style does: the order of the ranks, the others' asks,
chance, or only what has just happened. Keep them out of training, or they will measure nothing.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gofish_agents import FunctionAgent
from gofish_env import Layout, Rules

Blocks = dict[str, NDArray[np.float32]]
Liking = Callable[[Blocks], NDArray[np.floating]]
"""From a batch's blocks, scores that broadcast to [batch, other seats, ranks]."""


def _held(seen: Blocks) -> NDArray[np.floating]:
    return seen["hand"][:, None]


def _odds(seen: Blocks) -> NDArray[np.floating]:
    return seen["odds"][:, 1:]


def _sensible(seen: Blocks) -> NDArray[np.floating]:
    """Certain catches first, and certain misses last."""
    return 100.0 * (_odds(seen) >= 1) - 100.0 * (_odds(seen) <= 0)


def _order(seen: Blocks) -> NDArray[np.floating]:
    return np.arange(seen["hand"].shape[1], dtype=np.float32)


def _just_seen(seen: Blocks) -> NDArray[np.floating]:
    return 10 * (seen["has"][:, 1:] - seen["lacks"][:, 1:])


FAMILIES: dict[str, tuple[str, bool, list[Liking]]] = {
    # Each has its observation, whether it samples, and its members.
    "orderly": (
        "summary",
        False,
        [
            lambda seen: _sensible(seen) - _order(seen),
            lambda seen: 100.0 * (_odds(seen) >= 1) + _order(seen),
            lambda seen: _sensible(seen) - 50 * seen["asks"][:, :1] - _order(seen) / 100,
        ],
    ),
    "copycats": (
        "summary",
        False,
        [
            lambda seen: seen["asks"][:, 1:],
            lambda seen: _sensible(seen) + seen["asks"].sum(axis=1, keepdims=True),
            lambda seen: _sensible(seen) + 4 * seen["asks"][:, 1:] + _held(seen),
        ],
    ),
    "gamblers": (
        "summary",
        True,
        [
            lambda seen: 3 * _odds(seen),
            lambda seen: 8 * _odds(seen) + 4 * _held(seen),
            lambda seen: 5 * _odds(seen) + 10 * seen["known"][:, :1],
        ],
    ),
    "short memories": (
        "recent",
        False,
        [
            _just_seen,
            lambda seen: _just_seen(seen) + _held(seen),
            lambda seen: _just_seen(seen) + seen["gained"][:, :1],
        ],
    ),
}


def family(name: str, rules: Rules) -> list[FunctionAgent]:
    """Its members, for rules with rank asks."""
    observation, sample, likings = FAMILIES[name]
    layout = Layout(rules, observation)

    def member(number: int, liking: Liking) -> FunctionAgent:
        def scores(seen: NDArray[np.float32], masks: NDArray[np.int8]) -> NDArray[np.floating]:
            shape = (len(seen), rules.players - 1, rules.ranks)
            return np.broadcast_to(liking(layout.split(seen)), shape).reshape(masks.shape)

        return FunctionAgent(scores, observation, sample=sample, name=f"{name} {number}")

    return [member(*numbered) for numbered in enumerate(likings, 1)]
