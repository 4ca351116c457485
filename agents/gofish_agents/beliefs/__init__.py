"""What a seat may believe about the hidden cards, given only its view.

Without a `policy`, every deck that agrees with the view is equally likely, so an ask is evidence
only through the rules. With one, a deck is as likely as it makes the asks that the others chose.
"""

import numpy as np
from numpy.typing import NDArray

from gofish_agents.beliefs.reading import Reading
from gofish_agents.loading import AgentLike
from gofish_env import Game, View
from gofish_env.core import cards, engine
from gofish_env.core.log import new_logs
from gofish_env.core.state import new_games
from gofish_env.decks.uniform import Uniform
from gofish_env.io import as_count
from gofish_env.jit import Array, jit

MAX_GAMES = 10**6
MAX_SAMPLES = 10**9

_SAMPLES_AT_ONCE = 256
"""So few samples are drawn in one call for Ctrl-C to be prompt."""


def sample_games(
    view: View, count: int, rng: np.random.Generator, policy: AgentLike | None = None
) -> list[Game]:
    """Return whole games that give `view.seat` this very view, each ready to play on.

    They are successive states of a Markov chain, so neighbours in the list are a little alike.

    Args:
        policy: a scripted bot or a trained policy, which the other seats may be playing like.
    """
    count = as_count("count", count, 0, MAX_GAMES)
    chain = _chain(view, rng, policy)
    return [chain.game() for _ in range(count)]


def hold_probabilities(
    view: View, rng: np.random.Generator, samples: int = 2000, policy: AgentLike | None = None
) -> NDArray[np.float64]:
    """Return the probability that each seat holds each want, as [players, width] by seat.

    A want is a rank, or a card under `ask="card"`. The viewer's own row is its hand. `policy` is
    as for `sample_games`.

    Example:
        ```python
        view = Game("classic", seed=0).view(0)
        print(hold_probabilities(view, np.random.default_rng(0))[1, 11])  # seat 1 holds a queen
        ```
    """
    samples = as_count("samples", samples, 1, MAX_SAMPLES)
    chain = _chain(view, rng, policy)
    games = new_games(view.rules, _SAMPLES_AT_ONCE)
    no_logs = new_logs(_SAMPLES_AT_ONCE, 0)
    counts = np.zeros((view.rules.players, view.rules.width), np.int64)
    for done in range(0, samples, _SAMPLES_AT_ONCE):
        chain.fill(games[: samples - done], no_logs)
        _count_holders(games[: samples - done], counts)
    return counts / samples


def _chain(view: View, rng: np.random.Generator, policy: AgentLike | None) -> Uniform:
    return Uniform(view, rng) if policy is None else Reading(view, rng, policy)


@jit
def _count_holders(games: Array, counts: Array) -> None:
    for index in range(len(games)):
        public = games[index].public
        for seat in range(public.players):
            hand = games[index].hands[seat]
            wants = hand if public.by_card else cards.ranks_held(hand)
            while wants:
                counts[seat, engine.want_number(public, cards.lowest(wants))] += 1
                wants = cards.without_lowest(wants, 1)
