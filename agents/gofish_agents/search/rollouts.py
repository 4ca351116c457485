"""Playing out sampled deals, to compare the asks open to a seat."""

import numpy as np
from numpy.typing import NDArray

from gofish_agents._play import seating
from gofish_agents._play.seated_games import SeatedGames
from gofish_agents.agent import Agent
from gofish_agents.beliefs import sampler
from gofish_env import View
from gofish_env._jit import random_streams
from gofish_env._jit.decorators import Array, Record, jit
from gofish_env.core import engine

SHARE, LEAD = range(2)
"""What a rollout yields: the seat's win share, and its books less the mean of the others'."""

_BURN_IN_SWEEPS, _SWEEPS = 12, 2
_DEALS_AT_ONCE = 64
"""Few enough for Ctrl-C to be prompt."""


class Rollouts:
    """Futures of one view, with a compiled agent in every seat.

    `seating.play` gives each seat its own view of the sampled deal and no more, as in a real game.
    """

    def __init__(self, view: View, agent: Agent, rng: np.random.Generator) -> None:
        self._tables = SeatedGames(view.rules, 2, threads=1, history=0, whole_logs=False)
        self._tables.seat([agent])
        self._chain = sampler.new_chain(view, rng)
        _begin(*self._chain)

    def play(self, actions: NDArray[np.int64], deals: int) -> NDArray[np.float64]:
        """Try every action on the same new deals. The outcomes are [deals, actions, 2]."""
        outcomes = np.empty((deals, len(actions), 2))
        for first in range(0, deals, _DEALS_AT_ONCE):
            self._tables.run(_play, *self._chain, actions, outcomes[first : first + _DEALS_AT_ONCE])
        return outcomes


@jit
def _begin(sights: Array, seen: Array, chains: Array, clues: Array) -> None:
    sampler.begin(sights[0].public, seen, chains[0], clues)
    sampler.advance(chains[0], clues, _BURN_IN_SWEEPS)


@jit
def _play(
    start: int,
    stop: int,
    games: Array,
    logs: Array,
    room: int,
    tables: Array,
    players: Array,
    networks: Array,
    sights: Array,
    seen: Array,
    chains: Array,
    clues: Array,
    actions: Array,
    outcomes: Array,
) -> int:
    """Game 0 holds the sampled deal, and game 1 each future of it."""
    chain, table, seat = chains[0], tables[1], sights[0].seat
    sampler.detour(chain, clues, _SWEEPS)
    for deal in range(len(outcomes)):
        sampler.advance(chain, clues, _SWEEPS)
        sampler.replay(sights[0].public, seen, chain, games[0], logs[0])
        luck = random_streams.start(chain.stream.state, 0, 0)
        for index in range(len(actions)):
            games[1], table.mind.stream.state = games[0], luck
            for place in range(logs.shape[1]):
                logs[1, place] = logs[0, place]
            engine.step(games[1], logs[1], actions[index])
            seating.play(games[1], logs[1], room, table, players, networks)
            outcomes[deal, index, SHARE] = engine.win_share(games[1].public, seat)
            outcomes[deal, index, LEAD] = _lead(games[1].public, seat)
    return 0


@jit
def _lead(public: Record, seat: int) -> float:
    others = -public.books[seat]
    for other in range(public.players):
        others += public.books[other]
    return float(public.books[seat] - others / (public.players - 1))
