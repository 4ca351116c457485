"""Playing out sampled deals, to compare the asks open to a seat."""

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.beliefs.reading import seated_at
from gofish_agents.decks import sampler
from gofish_agents.play import seating
from gofish_env import View
from gofish_env.core import engine, rewards
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, Arrays, jit

SHARE, LEAD = range(2)
"""What a rollout yields: the seat's win share, and its books less the mean of the others'."""

_BURN_IN_SWEEPS, _SWEEPS = 12, 2
_NEVER_FULL = 2**31
"""A rollout cannot stop for its log to grow, so in it the log is a ring of the latest events."""
_DEALS_AT_ONCE = 64
"""Few enough for Ctrl-C to be prompt."""


class Rollouts:
    """Futures of one view, with a compiled agent in every seat."""

    def __init__(self, view: View, agent: Agent, rng: np.random.Generator) -> None:
        self._tables = seated_at(view.rules, agent)
        self._chain = sampler.new_chain(view, rng)
        _begin(*self._chain)

    def play(self, actions: NDArray[np.int64], deals: int) -> NDArray[np.float64]:
        """Try every action on the same new deals. The outcomes are [deals, actions, 2]."""
        outcomes = np.empty((deals, len(actions), 2))
        for first in range(0, deals, _DEALS_AT_ONCE):
            part = outcomes[first : first + _DEALS_AT_ONCE]
            self._tables.run(_play, tuple(self._chain), actions, part)
        return outcomes


@jit
def _begin(sights: Array, seen: Array, chains: Array, clues: Array) -> None:
    sampler.begin(sights[0].public, seen, chains[0], clues)
    sampler.advance(chains[0], clues, _BURN_IN_SWEEPS)


@jit
def _play(
    start: int,
    stop: int,
    resumed: bool,
    seated: Arrays,
    sampling: Arrays,
    actions: Array,
    outcomes: Array,
) -> int:
    games, logs, _, tables, players, networks = seated
    sights, seen, chains, clues = sampling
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
            seating.play(games[1], logs[1], _NEVER_FULL, table, players, networks)
            public = games[1].public
            outcomes[deal, index, SHARE] = engine.win_share(public, seat)
            # Not `rewards.lead` divided, whose rounding would change how search-v0 breaks ties.
            others = rewards.others_books(public, seat) / (public.players - 1)
            outcomes[deal, index, LEAD] = public.books[seat] - others
    return 0
