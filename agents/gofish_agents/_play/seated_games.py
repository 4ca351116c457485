"""Games with agents seated at them. Agents that compiled code cannot play are played from here."""

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents._play.seating import NETWORK, OUTSIDE, PLAYER, TABLE
from gofish_agents.agent import Agent, as_agent
from gofish_agents.bots import Bot
from gofish_agents.neural.layers import aligned
from gofish_agents.neural.policy import Policy
from gofish_agents.scoring import ScoringAgent, draw
from gofish_env import IllegalActionError, Rules, View
from gofish_env._checks import as_action, why_illegal
from gofish_env._jit import random_streams
from gofish_env._jit.decorators import Array, jit
from gofish_env._jit.threads import run_all, spans
from gofish_env.core import engine
from gofish_env.core.log import MAX_EVENTS_AT_ONCE, grown, new_logs
from gofish_env.core.state import copy_records, new_games
from gofish_env.layouts import layout_for
from gofish_env.observing import observations

Indices = NDArray[np.intp]
_WHOLE_GAME = 256
"""The first length of a log that must keep every event."""


def is_compiled(agent: Agent) -> bool:
    """Whether the compiled loop plays this agent. A subclass with its own `act` must be asked."""
    if isinstance(agent, Bot):
        return agent.sees_all or type(agent).act is Bot.act
    return type(agent) is Policy


class SeatedGames:
    """`count` games, and the agents that may sit at them.

    A table's `players` index `agents`, where None stands for the caller, who is never played here.
    """

    def __init__(
        self, rules: Rules, count: int, threads: int, history: int, whole_logs: bool
    ) -> None:
        self.rules = rules
        self.games, self.tables = new_games(rules, count), np.zeros(count, TABLE)
        self.logs = new_logs(count, _WHOLE_GAME if whole_logs else history)
        self.agents: list[Agent | None] = []
        self._whole_logs = whole_logs
        self._spans = spans(count, threads)
        self._sessions: dict[tuple[int, int], tuple[int, Agent, np.random.Generator]] = {}

    def seat(self, agents: Sequence[Agent | None]) -> None:
        """Set the agents, which must fit the rules."""
        self.agents = list(agents)
        self._players = players = np.zeros(len(agents), PLAYER)
        players["kind"] = OUTSIDE
        packs: list[NDArray[np.float32]] = []
        history = 0
        for index, agent in enumerate(agents):
            if isinstance(agent, ScoringAgent):
                history = max(history, agent.history_length)
            elif agent is not None and not is_compiled(agent):
                self._whole_logs = True  # a view holds every event
            if isinstance(agent, Bot) and is_compiled(agent):
                players["kind"][index] = agent.kind
                players["settings"][index] = agent.settings(self.rules)
            elif isinstance(agent, Policy) and is_compiled(agent):
                plan, weights = agent.packed(self.rules)
                players["kind"][index], players["sample"][index] = NETWORK, agent.sample
                players["plan"][index] = plan[0]
                players["plan"]["first_weight"][index] = sum(map(len, packs))
                packs.append(weights)
        self._grow_logs(max(history, _WHOLE_GAME * self._whole_logs))
        self._networks = [self._workspace(packs) if packs else None for _ in self._spans]

    def _workspace(self, packs: list[NDArray[np.float32]]) -> tuple[NDArray[Any], ...]:
        actions, plans = self.rules.num_actions, self._players["plan"]
        return (
            np.concatenate(packs, out=aligned(sum(map(len, packs)))),
            np.zeros(plans["at"]["size"].max(), np.float32),
            np.zeros(actions, np.int8),
            aligned(plans["scratch"].max()),
            np.zeros(actions, np.int64),
            np.zeros(actions, np.float32),
        )

    def _grow_logs(self, events: int) -> None:
        if events > self.logs.shape[1]:
            self.logs = grown(self.logs, self.games["public"]["events"], events)

    def forget_games(self, indices: Indices) -> None:
        """Drop Python agents' state at some tables, whose games' numbers are about to be reused."""
        dropped = set(indices.tolist()) if self._sessions else set()
        self._sessions = {
            key: kept for key, kept in self._sessions.items() if key[0] not in dropped
        }

    def copy(self) -> "SeatedGames":
        """The same agents at copies of the games."""
        twin = copy.copy(self)
        twin.games, twin.tables = copy_records(self.games), copy_records(self.tables)
        twin.logs, twin._sessions = self.logs.copy(), self._sessions.copy()
        return twin

    def run(self, kernel: Callable[..., int], *given: Any) -> None:
        """Call a compiled kernel until no table is left waiting: once, if all agents are compiled.

        It takes (start, stop, resumed, seated, *given), where `resumed` is false in the first call
        alone, and `seated` is (games, logs, room, tables, players, networks). It marks the tables
        where `seating.play` stopped for Python as `waiting`, and returns how many they are.
        """
        for call in itertools.count():
            room = self.logs.shape[1] - MAX_EVENTS_AT_ONCE if self._whole_logs else 2**31
            seated = (self.games, self.logs, room, self.tables, self._players)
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
        waiting = np.flatnonzero(self.tables["waiting"])
        players = self.tables["players"][waiting, self.games["public"]["turn"][waiting]]
        for player in np.unique(players).tolist():
            agent, indices = self.agents[player], waiting[players == player]
            assert agent is not None
            try:
                scores = isinstance(agent, ScoringAgent) and type(agent).act is ScoringAgent.act
                actions = (self._ask_scores if scores else self._ask_views)(agent, indices)
                if (bad := _step_all(self.games, self.logs, indices, actions)) >= 0:
                    raise why_illegal(self.rules, self.games[indices[bad]], int(actions[bad]))
            except IllegalActionError as error:
                raise IllegalActionError(f"agent {agent.name}: {error}") from None

    def _ask_scores(self, agent: Any, indices: Indices) -> NDArray[np.int64]:
        layout, offsets = layout_for(self.rules, agent.observation, agent.history_length)
        seen = np.empty((len(indices), layout.size), np.float32)
        masks = np.empty((len(indices), self.rules.num_actions), np.int8)
        uniforms = np.empty(len(indices))
        _observe_all(self.games, self.logs, self.tables, indices, offsets, seen, masks, uniforms)
        return draw(agent.batch_probabilities(self.rules, seen, masks), uniforms)

    def _ask_views(self, agent: Agent, indices: Indices) -> NDArray[np.int64]:
        seats = self.games["public"]["turn"][indices].tolist()
        groups: dict[int, tuple[Agent, list[int], list[View], list[np.random.Generator]]] = {}
        for place, (index, seat) in enumerate(zip(indices.tolist(), seats, strict=True)):
            player, rng = self._session(agent, index, seat)
            _, places, views, rngs = groups.setdefault(id(player), (player, [], [], []))
            places.append(place)
            views.append(View(self.rules, self.games, self.logs, index, seat))
            rngs.append(rng)
        actions = np.empty(len(indices), np.int64)
        for player, places, views, rngs in groups.values():
            answers = player.act_batch(views, rngs)
            if not hasattr(answers, "__len__") or len(answers) != len(places):
                raise IllegalActionError(f"act_batch must return {len(places)} actions, one a view")
            actions[places] = [as_action(self.rules, answer) for answer in answers]
        return actions

    def _session(self, agent: Agent, index: int, seat: int) -> tuple[Agent, np.random.Generator]:
        """The object and the generator that play one seat for the length of one game."""
        table, game = (int(self.tables["deals"][key][index]) for key in ("table", "game"))
        if self._sessions.get((index, seat), (-1,))[0] != game:
            rng = np.random.default_rng([int(self.tables["agent_key"][index]), table, game, seat])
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
def _observe_all(
    games: Array,
    logs: Array,
    tables: Array,
    indices: Array,
    offsets: Array,
    seen: Array,
    masks: Array,
    uniforms: Array,
) -> None:
    for place in range(len(indices)):
        game, log = games[indices[place]], logs[indices[place]]
        observations.observe_seat(
            game, log, game.public.turn, offsets[0], seen[place], masks[place]
        )
        uniforms[place] = random_streams.uniform(tables[indices[place]].mind.stream)
