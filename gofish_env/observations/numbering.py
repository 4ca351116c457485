"""Converting actions between an observation's numbers and the engine's, for arrays of games.

Only `sorted` numbers the actions in its own way. An observation's mask, and the scores of a policy
that reads it, use its numbers. A `Game`, a `View` and a record use the engine's.
"""

import numpy as np
from numpy.typing import NDArray

from gofish_env.core import engine
from gofish_env.core.state import Records, own
from gofish_env.jit.decorators import Array, jit
from gofish_env.observations import registry

Actions = NDArray[np.int64]


def action_orders(games: Records, offsets: Records, indices: NDArray[np.intp]) -> Actions:
    """Return `View.action_order` for the seat with the turn in each of some games."""
    orders = np.empty((len(indices), _count_actions(games)), np.int64)
    _write_orders(games, indices, offsets, orders)
    return orders


def to_engine(
    games: Records, offsets: Records, actions: Actions, indices: NDArray[np.intp] | None = None
) -> Actions:
    """Return the engine's number for each action of the seat with the turn.

    Args:
        offsets: the layout whose numbers `actions` are in.
        actions: one for each game. One that is out of range, or whose game is over, is unchanged.
        indices: the game of each action, if the actions are for only some of the games.
    """
    return _converted(games, offsets, actions, indices, True)


def from_engine(
    games: Records, offsets: Records, actions: Actions, indices: NDArray[np.intp] | None = None
) -> Actions:
    """Return the layout's number for each of the engine's actions. This undoes `to_engine`."""
    return _converted(games, offsets, actions, indices, False)


def _converted(
    games: Records,
    offsets: Records,
    actions: Actions,
    indices: NDArray[np.intp] | None,
    for_engine: bool,
) -> Actions:
    converted = np.array(actions, np.int64)
    if offsets["renumbers"][0]:
        indices = np.arange(len(games)) if indices is None else indices
        assert converted.shape == indices.shape
        order = np.empty(_count_actions(games), np.int64)
        _convert(games, indices, offsets, for_engine, order, converted)
    return converted


@jit
def _count_actions(games: Array) -> int:
    return engine.num_actions(games[0].public)


@jit
def _write_orders(games: Array, indices: Array, offsets: Array, orders: Array) -> None:
    for place in range(len(indices)):
        game = games[indices[place]]
        registry.write_order(game.public, own(game, game.public.turn), offsets[0], orders[place])


@jit
def _convert(
    games: Array, indices: Array, offsets: Array, for_engine: bool, order: Array, actions: Array
) -> None:
    for place in range(len(actions)):
        game = games[indices[place]]
        public = game.public
        action = actions[place]
        if public.over or not 0 <= action < engine.num_actions(public):
            continue
        registry.write_order(public, own(game, public.turn), offsets[0], order)
        if for_engine:
            actions[place] = order[action]
        else:
            number = 0
            while order[number] != action:
                number += 1
            actions[place] = number
