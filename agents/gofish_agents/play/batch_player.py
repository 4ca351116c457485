"""An agent's actions in the games of a `Batch`, which its caller steps."""

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, as_agent
from gofish_agents.play import seating
from gofish_agents.play.asking import (
    NO_GAME,
    Indices,
    SeatStates,
    ask_views,
    observed,
    plays_by_scores,
)
from gofish_agents.play.packing import is_compiled, pack_players
from gofish_agents.scoring import ScoringAgent, draw
from gofish_env import Batch, IllegalActionError
from gofish_env.checks import why_illegal
from gofish_env.core import engine
from gofish_env.episodes import RAISE, first_refused
from gofish_env.jit import Array, jit, random_streams


class BatchPlayer:
    """All that one agent keeps between the steps of one batch. It must not hold the batch."""

    def __init__(self, agent: Agent, batch: Batch) -> None:
        self._agent = agent
        self._packed = pack_players([agent], batch.rules)
        self._sessions: dict[tuple[int, int], tuple[int, Agent]] = {}
        self._states: SeatStates | None = None
        self._asked_at, self._watched_since, self._probs = -1, 0, np.zeros(0)
        if isinstance(agent, ScoringAgent):
            batch._keep_events_for(agent.layout(batch.rules))
            if agent.state is not None:
                self._states = SeatStates(agent.state, batch.games, batch.rules.players)

    def actions(self, batch: Batch, rng: np.random.Generator) -> NDArray[np.int64]:
        """A legal action for each game, and 0 for one that is over."""
        agent, games, actions = self._agent, batch._games, np.zeros(batch.games, np.int64)
        if is_compiled(agent) and self._states is None:
            key, slots = int(rng.integers(2**63)), np.zeros(1, seating.SLOT)
            _decide_all(games, batch._logs, *self._packed, key, slots, actions)
            return actions
        live = np.flatnonzero(games["public"]["over"] == 0)
        where = np.stack([live, games["public"]["turn"][live], batch._moves.began[live]])
        try:
            if len(live) and plays_by_scores(agent):
                actions[live] = draw(self._scored(batch, where), rng.random(len(live)))
            elif len(live):
                players = [self._session(*seat) for seat in where.T.tolist()]
                views = [batch.view(index) for index in live.tolist()]
                actions[live] = ask_views(players, views, [rng] * len(live))
            if (bad := first_refused(games, actions, RAISE)) >= 0:
                raise why_illegal(batch.rules, games[bad], int(actions[bad]))
        except IllegalActionError as error:
            raise IllegalActionError(f"agent {agent.name}: {error}") from None
        return actions

    def _session(self, index: int, seat: int, game: int) -> Agent:
        if self._sessions.get((index, seat), (NO_GAME,))[0] != game:
            self._sessions[index, seat] = game, as_agent(self._agent.for_game())
        return self._sessions[index, seat][1]

    def _scored(self, batch: Batch, where: Indices) -> NDArray[np.float64]:
        agent, states, now = self._agent, self._states, batch._moves.clock
        assert isinstance(agent, ScoringAgent)
        inputs = observed(agent, batch.rules, batch._games, batch._logs, where[0])
        if states is None:
            return agent.batch_probabilities(*inputs)
        if now == self._asked_at:  # a state moves on once for each ask, however often we are asked
            return self._probs
        if now != self._asked_at + 1:  # there were steps that it did not see
            states.games[:], self._watched_since = NO_GAME, now
        earlier = states.take(where)
        slots, seats, games = where
        for place in np.flatnonzero(
            (games < self._watched_since) & (states.games[slots, seats] != games)
        ):
            earlier[place] = agent.state_in(batch.game(slots[place]), seats[place])
        self._probs, later = agent.recurring_probabilities(*inputs, earlier)
        states.put(where, later)
        self._asked_at = now
        return self._probs


@jit
def _decide_all(
    games: Array,
    logs: Array,
    players: Array,
    networks: Array,
    key: int,
    slots: Array,
    actions: Array,
) -> None:
    for index in range(len(games)):
        game, slot = games[index], slots[0]
        if not game.public.over:
            slot.choice.stream.state = random_streams.start(key, index, 0)
            target, want = seating.decide(game, logs[index], players[0], slot, networks)
            actions[index] = engine.to_action(game.public, game.public.turn, target, want)
