"""Catching an agent that keeps its notes where no copy can separate them.

Every copy of an agent shares its class's attributes, its module's globals and its closures. Notes
that are kept there are right while it plays one seat of one game at a time, and mixed up otherwise.
"""

import inspect
import weakref
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from gofish_agents.agent import Agent, has_asked
from gofish_agents.code_copies import CONSTANTS, global_names
from gofish_agents.fingerprints import CONTAINERS, fingerprint, is_users
from gofish_env import GoFishError, View
from gofish_env.game import Forfeit

_ASKS_WATCHED = 32
"""A class is watched at this many first asks of a game, and at as many later ones."""

_PARTS_WATCHED = 2000

Variable = tuple[int, str]
"""A variable is known by the id of what holds it, and by its name."""

_latest_players: dict[Variable, int] = {}
"""This holds the id of the player that was last asked, among all those that change a variable."""


class SharedNotes:
    """This finds the shared variables that one class of agent changes as it acts."""

    def __init__(self) -> None:
        self._changed: set[Variable] = set()
        self._first_asks = 0
        self._later_asks = 0

    def act(self, player: Agent, view: View, rng: np.random.Generator) -> int | Forfeit:
        """Ask a player, or raise `GoFishError` if another has changed its notes in mid-game."""
        if self._first_asks == self._later_asks == _ASKS_WATCHED and not self._changed:
            return player.act(view, rng)
        is_first = not has_asked(view)
        for variable in self._changed:
            if not is_first and _latest_players[variable] != id(player):
                raise _mixed_up(player, variable)
        if is_first and self._first_asks < _ASKS_WATCHED:
            self._first_asks += 1
            action = self._watch(player, view, rng)
        elif not is_first and self._later_asks < _ASKS_WATCHED:
            self._later_asks += 1
            action = self._watch(player, view, rng)
        else:
            action = player.act(view, rng)
        _latest_players.update(dict.fromkeys(self._changed, id(player)))
        return action

    def _watch(self, player: Agent, view: View, rng: np.random.Generator) -> int | Forfeit:
        before = _fingerprints(player.unwrapped)
        action = player.act(view, rng)
        self._changed |= {variable for variable, _ in before ^ _fingerprints(player.unwrapped)}
        return action


_by_class: weakref.WeakKeyDictionary[type, SharedNotes] = weakref.WeakKeyDictionary()


def shared_notes_of(agent: Agent) -> SharedNotes:
    """Return the watch for an agent. Those of one class share it, unless they hold closures."""
    if any(_closed_over(agent.unwrapped)):
        return SharedNotes()
    return _by_class.setdefault(type(agent.unwrapped), SharedNotes())


def _fingerprints(player: object) -> set[tuple[Variable, str]]:
    return {
        (variable, fingerprint(value, _PARTS_WATCHED))
        for variable, value in (*_shared_variables(type(player)), *_closed_over(player))
        if isinstance(value, (*CONSTANTS, *CONTAINERS, np.generic)) or is_users(type(value))
    }


def _shared_variables(kind: type) -> Iterator[tuple[Variable, Any]]:
    """Yield a class's attributes, and the globals that its methods name, directly or not."""
    functions = []
    for owner in filter(is_users, kind.__mro__):
        for name, member in vars(owner).items():
            functions.append(getattr(member, "__func__", member))
            if not name.startswith("__"):
                yield (id(owner), name), member
    for function in functions:  # the list grows as they name others
        if isinstance(function, FunctionType) and is_users(function):
            for name in global_names(function.__code__):
                value = function.__globals__.get(name)
                yield (id(function.__globals__), name), value
                if isinstance(value, FunctionType) and value not in functions:
                    functions.append(value)


def _closed_over(player: object) -> Iterator[tuple[Variable, Any]]:
    """Yield the variables of any closures among a player's attributes, which are never copied."""
    for function in getattr(player, "__dict__", {}).values():
        if isinstance(function, FunctionType) and is_users(function):
            for name, value in inspect.getclosurevars(function).nonlocals.items():
                yield (id(function), name), value


def _mixed_up(player: Agent, variable: Variable) -> GoFishError:
    return GoFishError(
        f"agent {player.name} has several seats, which all change one {variable[1]!r}, because it "
        "is a class attribute, a global or in a closure. If it holds notes about a game, keep them "
        "on self, and change them in methods. If it is meant to be shared, give the agent a method "
        "for_game(self) that returns copy.deepcopy(self), or self if the agent keeps no notes"
    )
