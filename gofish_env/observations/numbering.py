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


def action_orders(games: Records, offsets: Records) -> Actions:
    """Return `View.action_order` for the seat with the turn in each game."""
    orders = np.empty((len(games), _count_actions(games)), np.int64)
    _write_orders(games, offsets, orders)
    return orders


def to_engine(games: Records, offsets: Records, actions: Actions) -> Actions:
    """Return the engine's number for each action of the seat with the turn.

    Args:
        offsets: the layout whose numbers `actions` are in.
        actions: one for each game. One that is out of range, or whose game is over, is unchanged.
    """
    return _converted(games, offsets, actions, True)


def from_engine(games: Records, offsets: Records, actions: Actions) -> Actions:
    """Return the layout's number for each of the engine's actions. This undoes `to_engine`."""
    return _converted(games, offsets, actions, False)


def _converted(games: Records, offsets: Records, actions: Actions, for_engine: bool) -> Actions:
    converted = np.array(actions, np.int64)
    if offsets["renumbers"][0]:
        assert converted.shape == games.shape
        order = np.empty(_count_actions(games), np.int64)
        _convert(games, offsets, for_engine, order, converted)
    return converted


@jit
def _count_actions(games: Array) -> int:
    return engine.num_actions(games[0].public)


@jit
def _write_orders(games: Array, offsets: Array, orders: Array) -> None:
    for place in range(len(games)):
        game = games[place]
        registry.write_order(game.public, own(game, game.public.turn), offsets[0], orders[place])


@jit
def _convert(games: Array, offsets: Array, for_engine: bool, order: Array, actions: Array) -> None:
    for place in range(len(actions)):
        game = games[place]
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
