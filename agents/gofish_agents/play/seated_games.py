"""Games with agents seated at them. Agents that compiled code cannot play are played from here."""

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, as_agent
from gofish_agents.play.asking import (
    NO_GAME,
    Indices,
    SeatStates,
    ask_views,
    observed,
    plays_by_scores,
)
from gofish_agents.play.packing import is_compiled, pack_players, with_own_scratch
from gofish_agents.play.seating import SLOT
from gofish_agents.scoring import ScoringAgent, draw
from gofish_env import IllegalActionError, Rules, View
from gofish_env.checks import why_illegal
from gofish_env.core import engine
from gofish_env.core.log import MAX_EVENTS_AT_ONCE, WHOLE_GAME, grown, new_logs
from gofish_env.core.state import copy_records, new_games
from gofish_env.jit import Array, jit, random_streams, run_all, spans
from gofish_env.layouts import reads_whole_log


class SeatedGames:
    """`count` games, and the agents that may sit at them.

    Each game has a slot, where the next game follows it. A slot's `players` index `agents`, where
    None stands for the caller, who is never played here.
    """

    def __init__(
        self, rules: Rules, count: int, threads: int, history: int, whole_logs: bool
    ) -> None:
        self.rules = rules
        self.games, self.slots = new_games(rules, count), np.zeros(count, SLOT)
        self.logs = new_logs(count, WHOLE_GAME if whole_logs else history)
        self.agents: list[Agent | None] = []
        self._whole_logs = whole_logs
        self._spans = spans(count, threads)
        self._sessions: dict[tuple[int, int], tuple[int, Agent, np.random.Generator]] = {}
        self._states: dict[int, SeatStates] = {}
        self._policy_states = np.zeros((count, rules.players, 0), np.float32)
        self.slots["row"] = np.arange(count)

    def seat(self, agents: Sequence[Agent | None]) -> None:
        """Set the agents, which must fit the rules."""
        kept = {id(self.agents[player]): states for player, states in self._states.items()}
        self.agents = list(agents)
        self._states = {n: kept[id(agent)] for n, agent in enumerate(agents) if id(agent) in kept}
        self._players, networks = pack_players(agents, self.rules, self._policy_states)
        self._policy_states = networks[1] if networks else self._policy_states
        self._networks = [networks and with_own_scratch(networks) for _ in self._spans]
        history = 0
        for agent in agents:
            if isinstance(agent, ScoringAgent):
                history = max(history, agent.history_length)
                self._whole_logs |= reads_whole_log(agent.observation)
            if agent is not None and not is_compiled(agent) and not plays_by_scores(agent):
                self._whole_logs = True  # a view holds every event
        self._grow_logs(max(history, WHOLE_GAME * self._whole_logs))

    def _grow_logs(self, events: int) -> None:
        if events > self.logs.shape[1]:
            self.logs = grown(self.logs, self.games["public"]["events"], events)

    def forget_games(self, indices: Indices) -> None:
        """Drop Python agents' state at some slots, whose games' numbers are about to be reused."""
        for states in self._states.values():
            states.games[indices] = NO_GAME
        dropped = set(indices.tolist()) if self._sessions else set()
        self._sessions = {
            key: kept for key, kept in self._sessions.items() if key[0] not in dropped
        }

    def copy(self) -> "SeatedGames":
        """The same agents at copies of the games."""
        twin = copy.copy(self)
        twin.games, twin.slots = copy_records(self.games), copy_records(self.slots)
        twin.logs, twin._sessions = self.logs.copy(), self._sessions.copy()
        twin._states, twin._policy_states = copy.deepcopy((self._states, self._policy_states))
        twin.seat(self.agents)
        return twin

    def run(self, kernel: Callable[..., int], *given: Any) -> None:
        """Call a compiled kernel until no slot is left waiting: once, if all agents are compiled.

        It takes (start, stop, resumed, seated, *given), where `resumed` is false in the first call
        alone, and `seated` is (games, logs, room, slots, players, networks). It marks the slots
        where `seating.play` stopped for Python as `waiting`, and returns how many they are.
        """
        for call in itertools.count():
            room = self.logs.shape[1] - MAX_EVENTS_AT_ONCE if self._whole_logs else 2**31
            seated = (self.games, self.logs, room, self.slots, self._players)
            jobs = [
                (*span, call > 0, (*seated, networks), *given)
                for span, networks in zip(self._spans, self._networks, strict=True)
            ]
            if not any(run_all(lambda job: kernel(*job), jobs)):
                return
            if self.games["public"]["events"].max() > room:
                self._grow_logs(2 * self.logs.shape[1])
            else:
                self._play_waiting()

    def _play_waiting(self) -> None:
        waiting = np.flatnonzero(self.slots["waiting"])
        players = self.slots["players"][waiting, self.games["public"]["turn"][waiting]]
        for player in np.unique(players).tolist():
            agent, indices = self.agents[player], waiting[players == player]
            assert agent is not None
            try:
                ask = self._ask_scores if plays_by_scores(agent) else self._ask_views
                actions = ask(player, indices)
                if (bad := _step_all(self.games, self.logs, indices, actions)) >= 0:
                    raise why_illegal(self.rules, self.games[indices[bad]], int(actions[bad]))
            except IllegalActionError as error:
                raise IllegalActionError(f"agent {agent.name}: {error}") from None

    def _ask_scores(self, player: int, indices: Indices) -> NDArray[np.int64]:
        agent = self.agents[player]
        assert isinstance(agent, ScoringAgent)
        inputs = observed(agent, self.rules, self.games, self.logs, indices)
        uniforms, where = np.empty(len(indices)), np.empty((3, len(indices)), np.intp)
        _draw_and_locate(self.games, self.slots, indices, uniforms, where)
        if agent.state is None:
            return draw(agent.batch_probabilities(*inputs), uniforms)
        if player not in self._states:
            self._states[player] = SeatStates(agent.state, len(self.games), self.rules.players)
        states = self._states[player]
        probs, later = agent.recurring_probabilities(*inputs, states.take(where))
        states.put(where, later)
        return draw(probs, uniforms)

    def _ask_views(self, player: int, indices: Indices) -> NDArray[np.int64]:
        agent = self.agents[player]
        assert agent is not None
        seats = [
            *zip(indices.tolist(), self.games["public"]["turn"][indices].tolist(), strict=True)
        ]
        players, rngs = zip(*(self._session(agent, *seat) for seat in seats), strict=True)
        views = [View(self.rules, self.games, self.logs, *seat) for seat in seats]
        return ask_views(players, views, rngs)

    def _session(self, agent: Agent, index: int, seat: int) -> tuple[Agent, np.random.Generator]:
        """The object and the generator that play one seat for the length of one game."""
        slot, game = (int(self.slots["deals"][key][index]) for key in ("slot", "game"))
        if self._sessions.get((index, seat), (-1,))[0] != game:
            rng = np.random.default_rng([int(self.slots["agent_key"][index]), slot, game, seat])
            self._sessions[index, seat] = game, as_agent(agent.for_game()), rng
        return self._sessions[index, seat][1:]


@jit
def _step_all(games: Array, logs: Array, indices: Array, actions: Array) -> int:
    """Play every action, or return the place of an illegal one and play none."""
    for place in range(len(indices)):
        if not engine.is_legal(games[indices[place]], actions[place]):
            return place
    for place in range(len(indices)):
        engine.step(games[indices[place]], logs[indices[place]], actions[place])
    return -1


@jit
def _draw_and_locate(
    games: Array, slots: Array, indices: Array, uniforms: Array, where: Array
) -> None:
    """A number from each slot's stream, and the acting seat as `SeatStates` finds it."""
    for place in range(len(indices)):
        index = indices[place]
        uniforms[place] = random_streams.uniform(slots[index].choice.stream)
        where[0, place], where[1, place] = index, games[index].public.turn
        where[2, place] = slots[index].deals.game
