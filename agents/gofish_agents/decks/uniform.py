"""Whole games from the decks that agree with a view, each deck as likely as any other."""

import numpy as np

from gofish_agents.decks import sampler
from gofish_env import Game, GoFishError, View
from gofish_env.core.log import new_logs
from gofish_env.core.state import Records, new_games
from gofish_env.errors import brief
from gofish_env.game import game_at
from gofish_env.jit import Array, Record, jit

_BURN_IN = 20
"""Samples thrown away, since the first deck that annealing finds is not a uniform one."""
_SWEEPS, _DETOUR_SWEEPS = 6, 6


class Uniform:
    """A Markov chain over the decks."""

    def __init__(self, view: View, rng: np.random.Generator) -> None:
        if not isinstance(view, View):
            raise GoFishError(f"beliefs need a view, such as game.view(seat), not {brief(view)}")
        if not isinstance(rng, np.random.Generator):
            raise GoFishError(f"rng must be a numpy.random.default_rng(seed), not {brief(rng)}")
        self.rules, self.start = view.rules, sampler.new_chain(view, rng)
        _burn_in(*self.start)

    def fill(self, games: Records, logs: Records) -> None:
        """Make each game the chain's next sample."""
        _fill(*self.start, games, logs)

    def game(self) -> Game:
        games, logs = new_games(self.rules, 1), new_logs(1, len(self.start.log))
        self.fill(games, logs)
        return game_at(self.rules, games, logs, 0)


@jit
def _mix(chain: Record, clues: Array) -> None:
    sampler.detour(chain, clues, _DETOUR_SWEEPS)
    sampler.advance(chain, clues, _SWEEPS)


@jit
def _burn_in(sights: Array, seen: Array, chains: Array, clues: Array) -> None:
    sampler.begin(sights[0].public, seen, chains[0], clues)
    for _ in range(_BURN_IN):
        _mix(chains[0], clues)


@jit
def _fill(
    sights: Array, seen: Array, chains: Array, clues: Array, games: Array, logs: Array
) -> None:
    for index in range(len(games)):
        _mix(chains[0], clues)
        sampler.replay(sights[0].public, seen, chains[0], games[index], logs[index])
