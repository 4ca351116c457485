"""Reading what a caller passes to `reset`: seeds, and the decks or games to start from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_env import GoFishError, Rules
from gofish_env.core.state import Records
from gofish_env.episodes import stacked_games
from gofish_env.errors import brief
from gofish_env.io import prefix_errors
from gofish_env.jit import random_streams

Indices = NDArray[np.intp]

RUNS_ON = -1
"""This stands for the keys of a slot that was given no seed, and whose streams run on."""

_PURPOSES = (random_streams.Purpose.DEALS, random_streams.Purpose.AGENTS)


def keys_of(seed: Any, count: int, seeded_before: bool) -> NDArray[np.int64]:
    """Return each slot's key for deals, its key for agents and its number, as [count, 3].

    Args:
        seed: one for all the slots, or a list with one for each. Where it is None, a slot's streams
            run on, or are seeded by the operating system if they have never been.
    """
    if not isinstance(seed, list | tuple | np.ndarray):
        keys = np.empty((count, 3), np.int64)
        keys[:, :2] = _two_keys(seed, seeded_before)
        keys[:, 2] = np.arange(count)
        return keys
    if len(seed) != count:
        raise GoFishError(f"give one seed, or one for each of the {count} environments")
    return np.array([[*_two_keys(one, seeded_before), 0] for one in seed], np.int64)


def _two_keys(seed: Any, seeded_before: bool) -> list[int]:
    if seed is None and seeded_before:
        return [RUNS_ON, RUNS_ON]
    seed = random_streams.fresh_seed() if seed is None else seed
    return [random_streams.key(seed, purpose) for purpose in _PURPOSES]


def given_among(name: str, starts: Any, chosen: Indices, count: int) -> Indices:
    """Return those of the chosen slots for which a list of decks or of games does not hold None."""
    if starts is None:
        return chosen[:0]
    if not isinstance(starts, list | tuple | np.ndarray) or len(starts) != count:
        raise GoFishError(
            f"{name}s must hold one {name} for each of the {count} games, not {brief(starts)}"
        )
    return np.array([index for index in chosen.tolist() if starts[index] is not None], np.intp)


def stacked_decks(rules: Rules, decks: Any, dealers: Any, indices: Indices) -> list[Records]:
    """Check some slots' decks, and return them as the engine holds them."""
    stacked = []
    for index in indices.tolist():
        with prefix_errors(f"environment {index}"):
            game = stacked_games(rules, [decks[index]], [dealers[index]], "decks")
        stacked.append(game["deck"][0])
    return stacked
