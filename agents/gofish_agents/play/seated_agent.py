"""The one place where an agent's state is kept, for each seat of each game that it plays."""

import copy
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, as_agent, ask, views_at_asks
from gofish_agents.scoring import Probs, ScoringAgent, States
from gofish_agents.shared_notes import shared_notes_of
from gofish_env import FORFEIT, Game, IllegalActionError, Rules, View
from gofish_env.checks import as_action
from gofish_env.core.state import Records
from gofish_env.game import Forfeit

Indices = NDArray[np.intp]

Place = tuple[int, int]
"""A place is a game's index in a batch, and a seat of that game."""

FORFEITS = -1
"""This stands for `FORFEIT` among actions that must be integers."""


class SeatedAgent:
    """A `SeatedAgent` asks one agent for its moves in a batch of games, and carries its states.

    A policy is asked from observations, and its state is an array. Any other agent is asked from
    views, and its state is the object that `for_game` gives.

    Args:
        games: how many games the batch has.
        alone: whether the agent has only one seat of one game at a time, and so needs no copies.
    """

    def __init__(self, agent: Agent, rules: Rules, games: int, alone: bool = False) -> None:
        self.agent = agent
        self.policy = agent if isinstance(agent, ScoringAgent) and agent.plays_by_scores else None
        self._rules = rules
        self._plays_itself = alone and agent.one_game_at_a_time
        self._shared_notes = shared_notes_of(agent) if agent.one_game_at_a_time else None
        self.players: dict[Place, Agent] = {}
        first = self.policy.state if self.policy else np.zeros(0)
        self._states = np.zeros((games, rules.players, *first.shape), first.dtype)

    def copy(self) -> "SeatedAgent":
        """Return one that can start new games without disturbing those that this one plays."""
        copied = copy.copy(self)
        copied.players = self.players.copy()
        copied._states = self._states.copy()
        return copied

    def start_states(self, indices: Indices, seats: Indices) -> None:
        """Give some seats the state that the policy has at the deal."""
        assert self.policy
        self._states[indices, seats] = self.policy.state

    def catch_up_state(self, place: Place, game: Game) -> None:
        """Give a seat the state that the policy would have, had it sat there from the deal."""
        assert self.policy
        self._states[place] = self.policy.state_in(game, place[1])

    def state_at(self, place: Place) -> States:
        """Return a copy of the state that a policy's seat brings to its next ask."""
        return np.array(self._states[place])

    def probabilities(
        self, games: Records, logs: Records, indices: Indices, seats: Indices
    ) -> Probs:
        """Return the policy's probabilities for these seats' asks, and move their states on."""
        assert self.policy
        has_state = self._states.size > 0
        states = self._states[indices, seats] if has_state else self._states[: len(indices), 0]
        probs, states = self.policy.probabilities_in(self._rules, games, logs, indices, states)
        if has_state:
            self._states[indices, seats] = states
        return probs

    def start_player(
        self, place: Place, rng: np.random.Generator, game: Game | None = None
    ) -> Agent:
        """Give a seat a new player, and return it. It is shown the seat's earlier asks in `game`.

        Its answers to those are dropped. An agent that all games share is not shown them, and
        neither is a policy, which finds its state from any view.
        """
        player = self.agent if self._plays_itself else as_agent(self.agent.for_game())
        keeps_notes = self._plays_itself or player is not self.agent
        if game is not None and keeps_notes and not self.policy:
            for view in views_at_asks(game, place[1]):
                self._ask([player], [view], [rng])
        self.players[place] = player
        return player

    def answers(
        self, places: Sequence[Place], views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> list[int]:
        """Return an action in range, or `FORFEITS`, from the player at each place.

        A player that has several of the places is asked once for them all.
        """
        players = [self.players[place] for place in places]
        try:
            answers = self._ask(players, views, rngs)
            return [FORFEITS if one is FORFEIT else as_action(self._rules, one) for one in answers]
        except IllegalActionError as error:
            raise self.named_in(error) from None

    def _ask(
        self, players: Sequence[Agent], views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int | Forfeit]:
        if self._shared_notes:
            return list(map(self._shared_notes.act, players, views, rngs))
        if all(player is players[0] for player in players):
            return ask(players[0], views, rngs)
        return _ask_each(players, views, rngs)

    def named_in(self, error: IllegalActionError) -> IllegalActionError:
        """Return the same error, with the name of the agent that caused it."""
        return IllegalActionError(f"agent {self.agent.name}: {error}")


def _ask_each(
    players: Sequence[Agent], views: Sequence[View], rngs: Sequence[np.random.Generator]
) -> list[int | Forfeit]:
    rows_of: dict[int, list[int]] = {}
    for row, player in enumerate(players):
        rows_of.setdefault(id(player), []).append(row)
    answers: dict[int, int | Forfeit] = {}
    for rows in rows_of.values():
        given = ask(players[rows[0]], [views[row] for row in rows], [rngs[row] for row in rows])
        answers.update(zip(rows, given, strict=True))
    return [answers[row] for row in range(len(players))]
