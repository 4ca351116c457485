"""The scripted bots that exist, and how one gets from its likings to an ask."""

from collections.abc import Callable

import numpy as np

from gofish_agents.bots import cheater, counter, expert, greedy, memory, random
from gofish_agents.bots.strategy import NOTHING, Liking, Strategy
from gofish_env.core import cards, engine
from gofish_env.core.state import Own, holds_cards, left_of
from gofish_env.io import Registry
from gofish_env.jit import STREAM, Array, Record, jit, jit_inline, jit_late, one_of, random_streams
from gofish_env.rules import MAX_PLAYERS

STRATEGIES = Registry(
    "bot",
    {
        "random-v0": random.V0,
        "greedy-v0": greedy.V0,
        "memory-v0": memory.V0,
        "counter-v0": counter.V0,
        "expert-v0": expert.V0,
    },
)
KINDS = list(STRATEGIES)
"""Compiled code knows a bot by its place here, so a new one goes last."""
RANDOM, EXPERT, CHEATER = KINDS.index("random-v0"), KINDS.index("expert-v0"), -1

MAX_SETTINGS = 16
MIND = np.dtype([("stream", STREAM), ("liked", "i8", MAX_PLAYERS)], align=True)
"""A bot's random stream, and the wants that it likes at each place to its left."""


def _weighing(strategy: Strategy) -> Callable[..., None]:
    likes = strategy.likes

    @jit
    def weigh(public: Record, me: Own, settings: Array, mind: Record) -> None:
        wants, best = engine.legal_wants(public, me.hand), NOTHING
        for places in range(1, public.players):
            target, liking = left_of(public, me.seat, places), (NOTHING, 0)
            if holds_cards(public, target):
                liking = likes(public, me, target, wants, settings, mind.stream)
            best = _keep_best(mind, places, liking, best)

    return weigh


_weigh = one_of("bots", [_weighing(strategy) for strategy in STRATEGIES.values()])


@jit_inline
def weigh(public: Record, me: Own, kind: int, settings: Array, mind: Record) -> None:
    """Set `mind.liked` to the asks that a fair bot likes best."""
    if kind == RANDOM:  # it likes them all, so there is nothing to compare
        wants = engine.legal_wants(public, me.hand)
        for places in range(1, public.players):
            mind.liked[places] = wants * holds_cards(public, left_of(public, me.seat, places))
    else:
        _weigh(kind, public, me, settings, mind)


@jit_late
def weigh_cheating(game: Record, mind: Record) -> None:
    public = game.public
    wants, best = engine.legal_wants(public, game.hands[public.turn]), NOTHING
    for places in range(1, public.players):
        target = left_of(public, public.turn, places)
        liking = cheater.likes(game, target, wants) if holds_cards(public, target) else (NOTHING, 0)
        best = _keep_best(mind, places, liking, best)


@jit_inline
def _keep_best(mind: Record, places: int, liking: Liking, best: float) -> float:
    score, wants = liking
    if score > best:
        for earlier in range(1, places):
            mind.liked[earlier] = 0
    mind.liked[places] = wants if score >= best else 0
    return max(score, best)


@jit_inline
def pick(public: Record, seat: int, mind: Record) -> tuple[int, int]:
    """The target and want of one of the liked asks, uniformly."""
    options = 0
    for places in range(1, public.players):
        options += cards.size(mind.liked[places])
    choice, chosen, before, so_far = random_streams.below(mind.stream, options), 1, 0, 0
    for places in range(1, public.players - 1):
        so_far += cards.size(mind.liked[places])
        chosen, before = (places + 1, so_far) if choice >= so_far else (chosen, before)
    return left_of(public, seat, chosen), cards.nth(mind.liked[chosen], choice - before)
