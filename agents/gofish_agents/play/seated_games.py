"""Games that we step, with agents seated at them.

Compiled code plays each game until an agent written in Python has the turn. Each such agent is then
asked once for all the games that wait for it, and compiled code carries on.
"""

import copy
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.play.packing import is_compiled, pack_players, with_own_scratch
from gofish_agents.play.seated_agent import FORFEITS, Indices, Place, SeatedAgent
from gofish_agents.play.seating import SLOT
from gofish_agents.scoring import ScoringAgent, draw
from gofish_env import Game, Rules, View
from gofish_env.checks import why_illegal
from gofish_env.core import engine
from gofish_env.core.log import MAX_EVENTS_AT_ONCE, WHOLE_GAME, grown, new_logs
from gofish_env.core.state import copy_records, new_games
from gofish_env.jit import Array, Arrays, random_streams, run_all, spans
from gofish_env.jit.decorators import jit_unchecked
from gofish_env.layouts import reads_whole_log

Kernel = Callable[..., int]


def quick_kernels(function: Kernel) -> dict[bool, Kernel]:
    """Compile a kernel that Python calls at every step. Choose by `SeatedGames.has_networks`.

    `jit_unchecked` needs the same types at every call, and `networks` is either None or arrays.
    """
    return {False: jit_unchecked(function), True: jit_unchecked(function)}


class SeatedGames:
    """`SeatedGames` holds some games, and the agents that may sit at them.

    Each game has a slot, where the next game follows it. A slot's `players` index `agents`, where
    None stands for the caller, who is never played here.

    Args:
        history: how many of each game's latest events to keep, if the logs are not whole.
    """

    def __init__(
        self, rules: Rules, count: int, threads: int, history: int, whole_logs: bool
    ) -> None:
        self.rules = rules
        self.games = new_games(rules, count)
        self.slots = np.zeros(count, SLOT)
        self.slots["row"] = np.arange(count)
        self.logs = new_logs(count, WHOLE_GAME if whole_logs else history)
        self.spans = spans(count, threads)
        self.agents: list[Agent | None] = []
        self._whole_logs = whole_logs
        self._in_python: dict[int, SeatedAgent] = {}
        self._rngs: dict[Place, np.random.Generator] = {}
        self._compiled_states = np.zeros((count, rules.players, 0), np.float32)

    def seat(self, agents: Sequence[Agent | None], alone: Collection[int] = ()) -> None:
        """Set the agents, which must fit the rules. One that was here before keeps its states.

        Args:
            alone: the indices of any that will have only one seat of one game at a time.
        """
        count = len(self.games)
        kept = {id(seated.agent): seated for seated in self._in_python.values()}
        self.agents = list(agents)
        self._in_python = {
            player: kept.get(id(agent)) or SeatedAgent(agent, self.rules, count, player in alone)
            for player, agent in enumerate(agents)
            if agent is not None and not is_compiled(agent)
        }
        if self._in_python:
            is_policy = [agent is not None and agent.plays_by_scores for agent in agents]
            self._queues = _new_queues(count, is_policy)
        self._players, networks = pack_players(agents, self.rules, self._compiled_states)
        self.has_networks = networks is not None
        if networks:
            self._compiled_states = networks[1]
        self._networks = [networks and with_own_scratch(networks) for _ in self.spans]
        history = 0
        for agent in agents:
            if isinstance(agent, ScoringAgent) and agent.plays_by_scores:
                history = max(history, agent.history_length)
                self._whole_logs |= reads_whole_log(agent.observation)
            elif agent is not None and not is_compiled(agent):
                self._whole_logs = True  # a view holds every event
        self._grow_logs(max(history, WHOLE_GAME * self._whole_logs))

    def make_room(self, events: int) -> None:
        """Let the logs take a game that has had this many events."""
        if self._whole_logs:
            self._grow_logs(events + MAX_EVENTS_AT_ONCE)

    def _grow_logs(self, events: int) -> None:
        if events > self.logs.shape[1]:
            self.logs = grown(self.logs, self.games["public"]["events"], events)
        self._room = self.logs.shape[1] - MAX_EVENTS_AT_ONCE if self._whole_logs else 2**31
        self._seated = [
            (self.games, self.logs, self._room, self.slots, self._players, networks)
            for networks in self._networks
        ]

    def copy(self) -> "SeatedGames":
        """Return the same agents at copies of the games."""
        copied = copy.copy(self)
        copied.games = copy_records(self.games)
        copied.slots = copy_records(self.slots)
        copied.logs = self.logs.copy()
        copied._rngs = self._rngs.copy()
        copied._in_python = {player: one.copy() for player, one in self._in_python.items()}
        copied._compiled_states = self._compiled_states.copy()
        copied.seat(self.agents)
        return copied

    def catch_up(self, index: int, game: Game) -> None:
        """Give the agents of a slot that holds a copy of `game` the states that it leads to."""
        for seat, player in enumerate(self.slots["players"][index, : self.rules.players].tolist()):
            agent = self.agents[player]
            seated = self._in_python.get(player)
            if seated and not seated.policy:
                self._start_player(seated, (index, seat), game)
            elif not (isinstance(agent, ScoringAgent) and agent.has_state):
                continue
            elif seated:
                seated.catch_up_state((index, seat), game)
            else:
                state = agent.state_in(game, seat)[: self._compiled_states.shape[2]]
                self._compiled_states[index, seat, : len(state)] = state
            self.slots["has_state"][index] |= 1 << seat

    def run(self, kernel: Kernel, *given: Any) -> None:
        """Call a compiled kernel until no slot is left waiting: once, if all agents are compiled.

        It takes (start, stop, resumed, seated, *given), where `resumed` is false in the first call
        alone, and `seated` is (games, logs, room, slots, players, networks). It marks the slots
        where `seating.play` stopped for Python as `waiting`, and returns how many they are.
        """
        resumed = False
        while (
            kernel(0, len(self.games), resumed, self._seated[0], *given)
            if len(self.spans) == 1
            else self._run_on_threads(kernel, resumed, given)
        ):
            self._play_waiting()
            resumed = True

    def _run_on_threads(self, kernel: Kernel, resumed: bool, given: Arrays) -> int:
        jobs = [
            (*span, resumed, seated, *given)
            for span, seated in zip(self.spans, self._seated, strict=True)
        ]
        return sum(run_all(lambda job: kernel(*job), jobs))

    def _play_waiting(self) -> None:
        """Make one ask in each game that is waiting, unless the logs must grow first."""
        if not self._in_python or not _queue(self.games, self.slots, self._room, self._queues):
            self._grow_logs(2 * self.logs.shape[1])
            return
        _, starts, indices, seats, new, uniforms = self._queues
        starts = starts.tolist()
        for player, seated in self._in_python.items():
            if starts[player] == starts[player + 1]:
                continue
            queue = slice(starts[player], starts[player + 1])
            waiting = indices[queue]
            if seated.policy:
                actions = self._ask_policy(
                    seated, waiting, seats[queue], new[queue], uniforms[queue]
                )
            else:
                actions = self._ask_players(seated, waiting, seats[queue], new[queue])
            if (bad := _step_all(self.games, self.logs, waiting, actions)) >= 0:
                game = self.games[waiting[bad]]
                raise seated.named_in(why_illegal(self.rules, game, int(actions[bad])))

    def _ask_policy(
        self, seated: SeatedAgent, indices: Indices, seats: Indices, new: Array, uniforms: Array
    ) -> NDArray[np.int64]:
        if seated.policy and seated.policy.has_state:
            seated.start_states(indices[new], seats[new])
        return draw(seated.probabilities(self.games, self.logs, indices, seats), uniforms)

    def _ask_players(
        self, seated: SeatedAgent, indices: Indices, seats: Indices, new: Array
    ) -> NDArray[np.int64]:
        places = list(zip(indices.tolist(), seats.tolist(), strict=True))
        views = []
        rngs = []
        for place, is_new in zip(places, new.tolist(), strict=True):
            if is_new:
                self._start_player(seated, place)
            views.append(View(self.rules, self.games, self.logs, *place))
            rngs.append(self._rngs[place])
        return np.array(seated.answers(places, views, rngs), np.int64)

    def _start_player(self, seated: SeatedAgent, place: Place, game: Game | None = None) -> None:
        """Give a seat the object and the generator that play it for the length of one game."""
        slot = self.slots[place[0]]
        deals = slot["deals"]
        seed = [int(slot["agent_key"]), int(deals["slot"]), int(deals["game"]), place[1]]
        self._rngs[place] = np.random.default_rng(seed)
        seated.start_player(place, self._rngs[place], game)


def _new_queues(games: int, is_policy: list[bool]) -> Arrays:
    """Make the arrays that `_queue` fills."""
    return (
        np.array(is_policy),
        np.zeros(len(is_policy) + 1, np.intp),
        np.zeros(games, np.intp),
        np.zeros(games, np.intp),
        np.zeros(games, np.bool_),
        np.zeros(games),
    )


@jit_unchecked
def _queue(games: Array, slots: Array, room: int, queues: Arrays) -> bool:
    """List the waiting games by the player that they wait for, or return False if a log is full.

    A player's games lie from `starts[player]` to `starts[player + 1]`. Each has its seat, whether
    this is that seat's first ask, and for a policy a random number from the slot's stream.
    """
    is_policy, starts, indices, seats, new, uniforms = queues
    for player in range(len(starts)):
        starts[player] = 0
    for index in range(len(games)):
        if slots[index].waiting:
            if games[index].public.events > room:
                return False
            starts[slots[index].players[games[index].public.turn]] += 1
    for player in range(1, len(starts)):
        starts[player] += starts[player - 1]
    for index in range(len(games) - 1, -1, -1):
        slot = slots[index]
        if slot.waiting:
            seat = games[index].public.turn
            player = slot.players[seat]
            starts[player] -= 1
            row = starts[player]
            indices[row] = index
            seats[row] = seat
            new[row] = not slot.has_state >> seat & 1
            slot.has_state |= 1 << seat
            if is_policy[player]:
                uniforms[row] = random_streams.uniform(slot.choice.stream)
    return True


@jit_unchecked
def _step_all(games: Array, logs: Array, indices: Array, actions: Array) -> int:
    """Play every action, or return the row of an illegal one and play none."""
    for row in range(len(indices)):
        if actions[row] != FORFEITS and not engine.is_legal(games[indices[row]], actions[row]):
            return row
    for row in range(len(indices)):
        game = games[indices[row]]
        if actions[row] == FORFEITS:
            game.public.over = game.public.forfeited = True
        else:
            engine.step(game, logs[indices[row]], actions[row])
    return -1
