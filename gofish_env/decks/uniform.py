"""Whole games from the decks that agree with a view, each deck as likely as any other."""

import numpy as np

from gofish_env.core.log import new_logs
from gofish_env.core.state import Records, new_games
from gofish_env.decks import sampler
from gofish_env.errors import GoFishError, brief
from gofish_env.game import Game, game_at
from gofish_env.jit import Array, Record, jit
from gofish_env.view import View

_BURN_IN = 20
"""So many samples are thrown away, since the first deck that is found is not a uniform one."""
_SWEEPS = 4
"""Between samples, each free card gets this many proposals that must keep the deck valid."""
_WANDERING_SWEEPS = 8
_WANDERING_SWEEPS_WITH_UNSEEN_BOOKS = 40
"""It gets about this many more on longer walks. Books of unknown rank make those matter more."""
_USUAL_EVENTS = 300
"""A proposal's cost grows with the events, so a game with more of them gets fewer long walks."""


class Uniform:
    """This Markov chain visits every deck that agrees with a view equally often."""

    def __init__(self, view: View, rng: np.random.Generator) -> None:
        if not isinstance(view, View):
            raise GoFishError(f"beliefs need a view, such as game.view(seat), not {brief(view)}")
        if not isinstance(rng, np.random.Generator):
            raise GoFishError(f"rng must be a numpy.random.default_rng(seed), not {brief(rng)}")
        self.rules = view.rules
        self.start = sampler.new_chain(view, rng)
        _burn_in(*self.start)

    def fill(self, games: Records, logs: Records) -> None:
        """Make each game the chain's next sample."""
        _fill(*self.start, games, logs)

    def game(self) -> Game:
        """Return the chain's next sample."""
        games = new_games(self.rules, 1)
        logs = new_logs(1, len(self.start.log))
        self.fill(games, logs)
        return game_at(self.rules, games, logs, 0)


@jit
def _mix(chain: Record, clues: Array) -> None:
    sampler.wander(chain, clues, chain.trips)
    sampler.advance(chain, clues, _SWEEPS)


@jit
def _burn_in(sights: Array, seen: Array, chains: Array, clues: Array) -> None:
    chain = chains[0]
    sampler.begin(sights[0].public, seen, chain, clues)
    sampler.advance(chain, clues, _BURN_IN * _SWEEPS)
    sweeps = _WANDERING_SWEEPS
    if chain.evidence.unseen_books.any():
        sweeps = _WANDERING_SWEEPS_WITH_UNSEEN_BOOKS
    allowed = _BURN_IN * sweeps * chain.free_count * _USUAL_EVENTS // max(len(seen), _USUAL_EVENTS)
    # Stopping each sample's walks by their cost would favour some decks, so their number is fixed
    # here, from what they cost during the burn-in.
    trips = 0
    while allowed > 0:
        allowed -= sampler.wander(chain, clues, 1)
        trips += 1
    chain.trips = -(-trips // _BURN_IN)


@jit
def _fill(
    sights: Array, seen: Array, chains: Array, clues: Array, games: Array, logs: Array
) -> None:
    for index in range(len(games)):
        _mix(chains[0], clues)
        sampler.replay(sights[0].public, seen, chains[0], games[index], logs[index])
