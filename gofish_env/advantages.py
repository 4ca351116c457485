"""Advantages for self-play, where a seat's next move may come at once, much later, or never."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_env.errors import GoFishError, brief
from gofish_env.io.values import as_number
from gofish_env.jit.decorators import Array, jit

NO_MOVE = -1
"""The seat of an entry that holds no move."""


def seat_advantages(
    seats: ArrayLike,
    values: ArrayLike,
    rewards: ArrayLike,
    terminated: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: float = 0.9,
    last_values: ArrayLike | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Each move's generalised advantage (GAE), along the moves of the seat that made it.

    A move earns all that its seat is paid until that seat moves again or the game ends, and `gamma`
    and `gae_lambda` apply once for each of the seat's own moves.

    When a rollout ends, each seat's last move is still waiting for that, most often an ask that
    lost the turn. To drop those would be biased. Begin the next rollout with `waiting_moves`, or
    give `last_values`.

    Args:
        seats: [steps, games], the seat that acted in each step of a rollout, or -1 for no move.
        values: [steps, games], that seat's value of the position in which it acted.
        rewards: [steps, games, players], what that action paid each seat.
        terminated: [steps, games], whether that action ended the game.
        last_values: [games, players], each seat's value of `batch.observe(seat)` after the last
            step, to bootstrap from. The critic must know positions in which another has the turn.

    Returns:
        The advantages, and `known`, both [steps, games]. Where there is no move, or it is still
        waiting, `known` is false and the advantage is 0: leave those out of this rollout's loss.
        A value's target is the value plus its advantage.
    """
    movers, paid, ended = _checked_moves(seats, rewards, terminated)
    worth = _checked("values", values, np.float64, movers.shape)
    discounts = as_number("gamma", gamma, 0, 1), as_number("gae_lambda", gae_lambda, 0, 1)
    advantages, known = np.zeros(movers.shape, np.float32), np.zeros(movers.shape, np.bool_)
    ahead = np.zeros(paid.shape[1:], _AHEAD)
    if last_values is not None:
        ahead["target"] = _checked("last_values", last_values, np.float64, ahead.shape)
        ahead["known"] = True
    _sweep(movers, worth, paid, ended, *discounts, ahead, advantages, known)
    return advantages, known


def waiting_moves(
    seats: ArrayLike, rewards: ArrayLike, terminated: ArrayLike, *columns: ArrayLike
) -> list[NDArray[Any]]:
    """The moves that a rollout leaves waiting, as the first steps of the next rollout.

    With them, `seat_advantages` knows every move in exactly one rollout.

    Args:
        seats: as for `seat_advantages`, as are `rewards` and `terminated`.
        columns: all else that you keep of a move, each beginning [steps, games].

    Returns:
        The same arrays, with one step for each seat. It holds that seat's waiting move and all that
        the move has earned so far, or the seat -1 if it has none.
    """
    movers, paid, ended = _checked_moves(seats, rewards, terminated)
    arrays = [np.asarray(column) for column in columns]
    for array in arrays:
        if array.shape[:2] != movers.shape:
            raise GoFishError(f"each column's shape must begin {movers.shape}, not {array.shape}")
    (steps, games), players = map(np.arange, movers.shape), np.arange(paid.shape[2])
    last = np.where(movers == players[:, None, None], steps[:, None], -1).max(axis=1, initial=-1)
    waits = last > np.where(ended, steps[:, None], -1).max(axis=0, initial=-1)
    earned = np.zeros((len(players), *paid.shape[1:]), np.float32)
    for seat in players:
        earned[seat, :, seat] = waits[seat] * paid[..., seat].sum(
            0, where=steps[:, None] >= last[seat]
        )
    kept = [array[last, games] for array in arrays]
    return [np.where(waits, players[:, None], NO_MOVE), earned, np.zeros_like(waits), *kept]


_AHEAD = np.dtype([("earned", "f8"), ("target", "f8"), ("known", "?")], align=True)
"""For one seat: what it is paid before its next move, and what is backed up from that move."""


def _checked_moves(
    seats: ArrayLike, rewards: ArrayLike, terminated: ArrayLike
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    paid = _checked("rewards", rewards, np.float64, None)
    if paid.ndim != 3:
        raise GoFishError(f"rewards must have shape (steps, games, players), not {paid.shape}")
    shape, players = paid.shape[:2], paid.shape[2]
    movers = _checked("seats", seats, np.int64, shape)
    if movers.size and not NO_MOVE <= movers.min() <= movers.max() < players:
        raise GoFishError(
            f"seats must run from 0 to {players - 1}, as the last axis of rewards does, or be -1"
        )
    return movers, paid, _checked("terminated", terminated, np.int64, shape)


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
            if seats[step, game] == NO_MOVE:
                continue
            future, value, advantage = ahead[game, seats[step, game]], values[step, game], 0.0
            if future.known:
                advantage = future.earned + gamma * future.target - value
            advantages[step, game], known[step, game] = advantage, future.known
            future.earned, future.target, future.known = 0, value + gae_lambda * advantage, True
