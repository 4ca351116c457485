"""Asking the agents that compiled code cannot play, for many games at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.scoring import ScoringAgent, States
from gofish_env import IllegalActionError, Rules, View
from gofish_env.checks import as_action
from gofish_env.core.state import Records
from gofish_env.jit import Array, jit
from gofish_env.layouts import layout_for
from gofish_env.observations import registry

Indices = NDArray[np.intp]

NO_GAME = -1


def plays_by_scores(agent: Agent | None) -> bool:
    """Whether observations are all that it needs. A subclass with its own `act` must get views."""
    return isinstance(agent, ScoringAgent) and type(agent).act is ScoringAgent.act


class SeatStates:
    """One agent's state for each seat of each slot, and the number of the game that it is from."""

    def __init__(self, first: States, slots: int, seats: int) -> None:
        self._states = np.zeros((slots * seats + 1, *first.shape), first.dtype)
        self._states[-1] = first
        self.games = np.full((slots, seats), NO_GAME)

    def take(self, where: Indices) -> States:
        """Copies of some seats' states, which start afresh where the game is another.

        `where` has three rows: the slots, their seats, and their games' numbers.
        """
        rows = np.empty(where.shape[1], np.intp)
        _find_rows(self.games, where, False, rows)
        return self._states.take(rows, axis=0)

    def put(self, where: Indices, states: States) -> None:
        rows = np.empty(where.shape[1], np.intp)
        _find_rows(self.games, where, True, rows)
        self._states[rows] = states


@jit
def _find_rows(games: Array, where: Array, claim: bool, rows: Array) -> None:
    """Each seat's own row if it holds this game's state, or is claimed for it; or else the last."""
    for place in range(len(rows)):
        slot, seat, game = where[0, place], where[1, place], where[2, place]
        if claim:
            games[slot, seat] = game
        rows[place] = slot * games.shape[1] + seat if games[slot, seat] == game else games.size


def observed(
    agent: ScoringAgent, rules: Rules, games: Records, logs: Records, indices: Indices
) -> tuple[Rules, NDArray[np.float32], NDArray[np.int8]]:
    """What the agent scores from, for the seat with the turn in each of some games."""
    layout, offsets = layout_for(rules, agent.observation, agent.history_length)
    seen = np.empty((len(indices), layout.size), np.float32)
    masks = np.empty((len(indices), rules.num_actions), np.int8)
    _observe(games, logs, indices, offsets, seen, masks)
    return rules, seen, masks


def ask_views(
    players: Sequence[Agent], views: Sequence[View], rngs: Sequence[np.random.Generator]
) -> NDArray[np.int64]:
    """An action in range for each view, from one `act_batch` of each distinct player."""
    groups: dict[int, list[int]] = {}
    for place, player in enumerate(players):
        groups.setdefault(id(player), []).append(place)
    actions = np.empty(len(views), np.int64)
    for places in groups.values():
        answers = players[places[0]].act_batch(
            [views[n] for n in places], [rngs[n] for n in places]
        )
        if not hasattr(answers, "__len__") or len(answers) != len(places):
            raise IllegalActionError(f"act_batch must return {len(places)} actions, one a view")
        actions[places] = [as_action(views[0].rules, answer) for answer in answers]
    return actions


@jit
def _observe(
    games: Array, logs: Array, indices: Array, offsets: Array, seen: Array, masks: Array
) -> None:
    for place in range(len(indices)):
        game, log = games[indices[place]], logs[indices[place]]
        registry.observe_seat(game, log, game.public.turn, offsets[0], seen[place], masks[place])
