"""Families of opponents that no shipped policy has met, in training or in tuning.

Each reads something that no bot and no league style does: the order of the ranks, the others' asks,
chance, only what has just happened, the score, fixed whims, who has wronged it, whose turn a rank
is, or a memory that fades. Keep them out of training, or they will measure nothing.
"""

from collections.abc import Callable
from typing import Any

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


def _lead(seen: Blocks) -> NDArray[np.floating]:
    """Each other seat's, in books, over the observer."""
    return (seen["books"][:, 1:] - seen["books"][:, :1])[..., None]


def _whims(seed: int) -> Liking:
    """Sense, and then a liking of its own for each ask at each number of cards held."""

    def liking(seen: Blocks) -> NDArray[np.floating]:
        table = np.random.default_rng(seed).random((4, *_odds(seen).shape[1:]))
        return _sensible(seen) + np.choose(np.rint(4 * _held(seen)).astype(int) % 4, table)

    return liking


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
    "scorekeepers": (
        "summary",
        False,
        [
            lambda seen: _sensible(seen) + 20 * _lead(seen) + _held(seen),
            lambda seen: _sensible(seen) + np.where(_lead(seen) > 0, _odds(seen), _held(seen)),
            lambda seen: _sensible(seen) + np.where(_lead(seen) < 0, -_odds(seen), -_held(seen)),
        ],
    ),
    "eccentrics": ("summary", False, [_whims(seed) for seed in (1, 2, 3)]),
    "avengers": (
        "recent",
        False,
        [
            lambda seen: seen["kept"][:, 1:].sum(axis=2, keepdims=True) + _held(seen),
            lambda seen: _just_seen(seen) + seen["kept"][:, 1:] + _held(seen) / 4,
            lambda seen: _just_seen(seen) + 3 * seen["kept"][:, 1:].max(axis=1, keepdims=True),
        ],
    ),
    "rotators": (
        "recent",
        False,
        [
            lambda seen: _just_seen(seen) * 100 + seen["kept"][:, :1],
            lambda seen: _just_seen(seen) * 100 + seen["kept"][:, 1:],
            lambda seen: _just_seen(seen) * 100 + np.minimum(seen["kept"][:, :1], 4) * _held(seen),
        ],
    ),
    "fading memories": (
        "recent",
        True,
        [
            lambda seen: 12 * seen["kept"][:, 1:],
            lambda seen: 20 * seen["kept"][:, 1:] + 6 * _held(seen),
            lambda seen: 40 * seen["kept"][:, 1:] + 3 * (seen["kept"][:, :1] > 0),
        ],
    ),
}


def _wrongs(seen: Blocks, kept: NDArray[np.float32]) -> NDArray[np.floating]:
    """Each seat's asks for a rank while it was gaining cards, until the rank is asked back."""
    gained = seen["gained"].any(axis=2, keepdims=True)
    return (kept + seen["asked_for"] * (1 + gained)) * (seen["was_asked"] == 0)


def _waits(seen: Blocks, kept: NDArray[np.float32]) -> NDArray[np.floating]:
    """The asks since it named each rank, and since each other seat was asked for it."""
    named = np.concatenate([seen["asked_for"][:, :1], seen["was_asked"][:, 1:]], axis=1)
    return (kept + 1) * (named == 0)


def _fading(seen: Blocks, kept: NDArray[np.float32]) -> NDArray[np.floating]:
    word = seen["has"] - seen["lacks"]
    return np.where(word, word, 0.75 * kept)


_MEMORIES = {"avengers": _wrongs, "rotators": _waits, "fading memories": _fading}
"""For the families with a state: from the blocks and the last, the next, [batch, seats, ranks]."""


def family(name: str, rules: Rules) -> list[FunctionAgent]:
    """Its members, for rules with rank asks."""
    observation, sample, likings = FAMILIES[name]
    layout, remember = Layout(rules, observation), _MEMORIES.get(name)

    def member(number: int, liking: Liking) -> FunctionAgent:
        def scores(seen: NDArray[np.float32], masks: NDArray[np.int8], *kept: Any) -> Any:
            blocks, shape = layout.split(seen), (len(seen), rules.players - 1, rules.ranks)
            if remember:
                blocks["kept"] = remember(blocks, *kept).astype(np.float32)
            liked = np.broadcast_to(liking(blocks), shape).reshape(masks.shape)
            return (liked, blocks["kept"]) if remember else liked

        state = np.zeros((rules.players, rules.ranks), np.float32) if remember else None
        return FunctionAgent(
            scores, observation, sample=sample, name=f"{name} {number}", state=state
        )

    return [member(*numbered) for numbered in enumerate(likings, 1)]
