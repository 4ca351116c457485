"""Advantages for self-play, where a seat's next move may come at once, much later, or never."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_env.errors import GoFishError, brief
from gofish_env.io.values import as_number
from gofish_env.jit.decorators import Array, jit


def seat_advantages(
    seats: ArrayLike,
    values: ArrayLike,
    rewards: ArrayLike,
    terminated: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: float = 0.9,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Each move's generalised advantage (GAE), along the moves of the seat that made it.

    A move earns all that its seat is paid until that seat moves again or the game ends, and `gamma`
    and `gae_lambda` apply once for each of the seat's own moves.

    Args:
        seats: [steps, games], the seat that acted in each step of a rollout.
        values: [steps, games], that seat's value of the position in which it acted.
        rewards: [steps, games, players], what that action paid each seat.
        terminated: [steps, games], whether that action ended the game.

    Returns:
        The advantages, and `known`, both [steps, games]. Where the rollout stops before the seat's
        next move or the game's end, `known` is false and the advantage is 0: leave those moves
        out of the loss. A value's target is the value plus its advantage.
    """
    paid = _checked("rewards", rewards, np.float64, None)
    if paid.ndim != 3:
        raise GoFishError(f"rewards must have shape (steps, games, players), not {paid.shape}")
    shape, players = paid.shape[:2], paid.shape[2]
    movers = _checked("seats", seats, np.int64, shape)
    if movers.size and not 0 <= movers.min() <= movers.max() < players:
        raise GoFishError(
            f"seats must run from 0 to {players - 1}, as the last axis of rewards does"
        )
    worth = _checked("values", values, np.float64, shape)
    ended = _checked("terminated", terminated, np.int64, shape)
    discounts = as_number("gamma", gamma, 0, 1), as_number("gae_lambda", gae_lambda, 0, 1)
    advantages, known = np.zeros(shape, np.float32), np.zeros(shape, np.bool_)
    ahead = np.zeros((shape[1], players), _AHEAD)
    _sweep(movers, worth, paid, ended, *discounts, ahead, advantages, known)
    return advantages, known


_AHEAD = np.dtype([("earned", "f8"), ("target", "f8"), ("known", "?")], align=True)
"""For one seat: what it is paid before its next move, and what is backed up from that move."""


def _checked(name: str, given: Any, kind: type, shape: tuple[int, ...] | None) -> NDArray[Any]:
    try:
        array = np.asarray(given)
        converted: NDArray[Any] = np.ascontiguousarray(np.nan_to_num(array), kind)
    except (TypeError, ValueError, RuntimeError) as error:  # a tensor that has a gradient, say
        raise GoFishError(f"{name} must be an array of numbers: {brief(error)}") from None
    if shape not in (None, array.shape):
        raise GoFishError(f"{name} must have shape {shape}, as rewards has, not {array.shape}")
    if not np.array_equal(array, converted):
        raise GoFishError(f"{name} must hold {'whole' if kind is np.int64 else 'finite'} numbers")
    return converted


@jit
def _sweep(
    seats: Array,
    values: Array,
    rewards: Array,
    ended: Array,
    gamma: float,
    gae_lambda: float,
    ahead: Array,
    advantages: Array,
    known: Array,
) -> None:
    for step in range(len(seats) - 1, -1, -1):
        for game in range(seats.shape[1]):
            for seat in range(rewards.shape[2]):
                future = ahead[game, seat]
                if ended[step, game]:
                    future.earned, future.target, future.known = 0, 0, True
                future.earned += rewards[step, game, seat]
            future, value, advantage = ahead[game, seats[step, game]], values[step, game], 0.0
            if future.known:
                advantage = future.earned + gamma * future.target - value
            advantages[step, game], known[step, game] = advantage, future.known
            future.earned, future.target, future.known = 0, value + gae_lambda * advantage, True
