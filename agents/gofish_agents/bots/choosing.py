"""The scripted bots that exist, and how one gets from its scores to an ask."""

from collections.abc import Callable

import numpy as np

from gofish_agents.bots import cheater, counter, expert, greedy, memory, random
from gofish_agents.bots.strategy import NOTHING, ScoredWants, Strategy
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

MAX_PARAMETERS = 16
CHOICE = np.dtype([("stream", STREAM), ("candidates", "i8", MAX_PLAYERS)], align=True)
"""A bot chooses with a random stream, among the best wants at each place to its left."""


def _weighing(strategy: Strategy) -> Callable[..., None]:
    best_wants = strategy.best_wants

    @jit
    def weigh(public: Record, me: Own, parameters: Array, choice: Record) -> None:
        wants = engine.legal_wants(public, me.hand)
        best = NOTHING
        for places in range(1, public.players):
            target = left_of(public, me.seat, places)
            scored = (NOTHING, 0)
            if holds_cards(public, target):
                scored = best_wants(public, me, target, wants, parameters, choice.stream)
            best = _keep_best(choice, places, scored, best)

    return weigh


_weigh = one_of("bots", [_weighing(strategy) for strategy in STRATEGIES.values()])


@jit_inline
def weigh(public: Record, me: Own, kind: int, parameters: Array, choice: Record) -> None:
    """Set `choice.candidates` to the asks that a fair bot scores highest."""
    if kind == RANDOM:  # every ask is a candidate, so there is nothing to compare
        wants = engine.legal_wants(public, me.hand)
        for places in range(1, public.players):
            choice.candidates[places] = wants * holds_cards(
                public, left_of(public, me.seat, places)
            )
    else:
        _weigh(kind, public, me, parameters, choice)


@jit_late
def weigh_cheating(game: Record, choice: Record) -> None:
    """Set `choice.candidates` to the asks that the cheater scores highest."""
    public = game.public
    wants = engine.legal_wants(public, game.hands[public.turn])
    best = NOTHING
    for places in range(1, public.players):
        target = left_of(public, public.turn, places)
        scored = (
            cheater.best_wants(game, target, wants) if holds_cards(public, target) else (NOTHING, 0)
        )
        best = _keep_best(choice, places, scored, best)


@jit_inline
def _keep_best(choice: Record, places: int, scored: ScoredWants, best: float) -> float:
    score, wants = scored
    if score > best:
        for earlier in range(1, places):
            choice.candidates[earlier] = 0
    choice.candidates[places] = wants if score >= best else 0
    return max(score, best)


@jit_inline
def pick(public: Record, seat: int, choice: Record) -> tuple[int, int]:
    """Draw one of the candidates uniformly, and return its target and its want."""
    options = 0
    for places in range(1, public.players):
        options += cards.size(choice.candidates[places])
    nth = random_streams.below(choice.stream, options)
    chosen = 1
    before = so_far = 0
    for places in range(1, public.players - 1):
        so_far += cards.size(choice.candidates[places])
        chosen, before = (places + 1, so_far) if nth >= so_far else (chosen, before)
    return left_of(public, seat, chosen), cards.nth(choice.candidates[chosen], nth - before)
