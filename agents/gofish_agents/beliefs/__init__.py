"""What a seat may believe about the hidden cards, given only its view.

Every deck that agrees with the view is equally likely. So an ask is evidence only through the
rules, and never through a guess at the asker's strategy.
"""

import numpy as np
from numpy.typing import NDArray

from gofish_agents.beliefs import sampler
from gofish_env import Game, GoFishError, View
from gofish_env._input.values import as_count
from gofish_env._jit.decorators import Array, Record, jit
from gofish_env.core import cards, engine
from gofish_env.core.log import new_logs
from gofish_env.core.state import new_games
from gofish_env.errors import brief
from gofish_env.game import game_at

MAX_GAMES, MAX_SAMPLES = 10**6, 10**9

_BURN_IN = 20
"""Samples thrown away, since the first deck that annealing finds is not a uniform one."""
_SWEEPS, _DETOUR_SWEEPS = 6, 6
_SAMPLES_AT_ONCE = 4096
"""Few enough for Ctrl-C to be prompt."""


def sample_games(view: View, count: int, rng: np.random.Generator) -> list[Game]:
    """Whole games that give `view.seat` this very view, each ready to play on.

    They are successive states of a Markov chain, so neighbours in the list are a little alike.
    """
    count = as_count("count", count, 0, MAX_GAMES)
    start = _started(view, rng)
    games, logs = new_games(view.rules, 1), new_logs(1, len(start.log))
    samples = []
    for _ in range(count):
        _next_game(*start, games, logs)
        samples.append(game_at(view.rules, games, logs, 0))
    return samples


def hold_probabilities(
    view: View, rng: np.random.Generator, samples: int = 2000
) -> NDArray[np.float64]:
    """The chance that each seat holds each want now, shaped [players, width] by absolute seat.

    A want is a rank, or a card under `ask="card"`. The viewer's own row is its hand.
    """
    samples = as_count("samples", samples, 1, MAX_SAMPLES)
    start = _started(view, rng)
    games, no_logs = new_games(view.rules, 1), new_logs(1, 0)
    counts = np.zeros((view.rules.players, view.rules.width), np.int64)
    for done in range(0, samples, _SAMPLES_AT_ONCE):
        _count_holders(*start, games, no_logs, min(_SAMPLES_AT_ONCE, samples - done), counts)
    return counts / samples


def _started(view: View, rng: np.random.Generator) -> sampler.Start:
    if not isinstance(view, View):
        raise GoFishError(f"beliefs need a view, such as game.view(seat), not {brief(view)}")
    if not isinstance(rng, np.random.Generator):
        raise GoFishError(f"rng must be a numpy.random.default_rng(seed), not {brief(rng)}")
    start = sampler.new_chain(view, rng)
    _burn_in(*start)
    return start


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
def _next_game(
    sights: Array, seen: Array, chains: Array, clues: Array, games: Array, logs: Array
) -> None:
    _mix(chains[0], clues)
    sampler.replay(sights[0].public, seen, chains[0], games[0], logs[0])


@jit
def _count_holders(
    sights: Array,
    seen: Array,
    chains: Array,
    clues: Array,
    games: Array,
    logs: Array,
    samples: int,
    counts: Array,
) -> None:
    public = games[0].public
    for _ in range(samples):
        _next_game(sights, seen, chains, clues, games, logs)
        for seat in range(public.players):
            hand = games[0].hands[seat]
            wants = hand if public.by_card else cards.ranks_held(hand)
            while wants:
                counts[seat, engine.want_number(public, cards.lowest(wants))] += 1
                wants = cards.without_lowest(wants, 1)
