"""How the scripted bots play.

A strategy looks at one opponent, and returns the legal wants that it likes best there, with a
score. The bot then picks uniformly among all the (opponent, want) pairs with the top score. A
strategy gets the public record and its own secrets, so it cannot cheat.
"""

import numpy as np

from gofish_env._jit import random_streams, simd
from gofish_env._jit.decorators import Array, Record, jit, jit_inline
from gofish_env._jit.random_streams import STREAM
from gofish_env._jit.simd import Lanes
from gofish_env.core import cards, engine, knowledge, odds
from gofish_env.core.state import Own, holds_cards, left_of, own
from gofish_env.rules import MAX_PLAYERS

RANDOM, GREEDY, MEMORY, COUNTER, EXPERT, CHEATER = range(6)

MAX_SETTINGS = 16
MIND = np.dtype([("stream", STREAM), ("liked", "i8", MAX_PLAYERS)], align=True)
"""A bot's random stream, and the wants that it likes at each place to its left."""

Liking = tuple[float, int]
_NOTHING = -1e30


@jit_inline
def greedy(public: Record, me: Own, wants: int) -> Liking:
    """The ranks that it holds most of."""
    held = cards.tally(me.hand)
    most, best = 0, wants
    for count in range(1, 4):
        fuller = wants & cards.in_all_suits(cards.at_least(held, count), 4)
        most, best = (count, fuller) if fuller else (most, best)
    return float(most), best


@jit_inline
def memory(
    public: Record, me: Own, target: int, wants: int, recall: float, stream: Record
) -> Liking:
    """What the target was last seen to have, then the unknown, then what it was seen to lack."""
    has, lacks = public.has[target] & wants, public.lacks[target] & wants
    if recall < 1:
        recalled = _recalled(has | lacks, recall, stream)
        has, lacks = has & recalled, lacks & recalled
    tier, wants = (2, has) if has else (1, wants & ~lacks) if wants & ~lacks else (0, lacks)
    held, wants = greedy(public, me, wants)
    return 4 * tier + held, wants


@jit
def _recalled(marks: int, recall: float, stream: Record) -> int:
    recalled = 0
    while marks:
        recalled |= (random_streams.uniform(stream) < recall) << cards.lowest(marks)
        marks = cards.without_lowest(marks, 1)
    return recalled


@jit
def counter(public: Record, me: Own, target: int, wants: int) -> Liking:
    """The likeliest catch."""
    best = (_NOTHING, 0)
    for plane in range(public.planes):
        best = _better(best, odds.catch_odds(public, me, target, plane), wants, plane)
    return best


EXPERT_TERMS = (
    *("sure", "hopeless", "near", "likely_near", "completes", "sure_but_telling", "tells"),
    *("tells_near", "tells_early", "tells_in_vain", "elsewhere", "asked_before"),
)


@jit
def expert(public: Record, me: Own, target: int, wants: int, weights: Array) -> Liking:
    """The odds of a catch, weighed against how near the book is and what the ask gives away."""
    held = simd.from_tally(cards.tally(me.hand))
    near = held / (public.book_size - 1)
    tells = 1 - (simd.from_tally(public.known[me.seat]) > 0)
    early = public.stock_size / (public.ranks * public.suits)
    theirs = simd.from_tally(public.known[target])
    completes = held + simd.maximum(theirs, 1) >= public.book_size
    elsewhere = simd.splat(0)
    for seat in range(public.players):
        if seat != me.seat and seat != target:
            elsewhere += simd.from_tally(public.known[seat])
    best = (_NOTHING, 0)
    for plane in range(public.planes):
        catch = odds.catch_odds(public, me, target, plane)
        asked_before = simd.minimum(knowledge.asks(public, me.seat, plane), 4) / 4
        score = (  # the weights are in the order of EXPERT_TERMS
            catch
            + weights[0] * (catch >= 1)
            + weights[1] * (1 - (catch > 0))
            + weights[2] * near
            + weights[3] * (catch * near)
            + weights[4] * (catch * completes)
            + weights[5] * ((catch >= 1) * tells * (1 - completes))
            + weights[6] * tells
            + weights[7] * (tells * near)
            + weights[8] * (tells * near * early)
            + weights[9] * (tells * (1 - catch))
            + weights[10] * (catch * elsewhere)
            + weights[11] * asked_before
        )
        best = _better(best, score, wants, plane)
    return best


@jit_inline
def _better(best: Liking, scores: Lanes, wants: int, plane: int) -> Liking:
    """Take the legal wants of one more plane into account."""
    ranks = cards.in_suit(wants, plane)
    scores = simd.where(simd.from_tally(ranks), scores, _NOTHING)
    top = np.float64(simd.largest(scores))
    liked = (simd.to_ranks(scores >= top) & ranks) << plane
    if top == best[0]:
        return best[0], best[1] | liked
    return (top, liked) if top > best[0] else best


@jit
def cheater(game: Record, target: int, wants: int) -> Liking:
    """Sees every card: a catch, the fuller the better; else a lucky draw; else tell nothing new."""
    public, me = game.public, own(game, game.public.turn)
    theirs = game.hands[target] if public.by_card else cards.ranks_held(game.hands[target])
    top = game.deck[public.ranks * public.suits - max(public.stock_size, 1)]
    lucky = (public.stock_size > 0 and public.lucky_draw_again) << engine.want_of(public, top)
    told = cards.in_all_suits(cards.ranks_held(public.known[me.seat]), 4)
    tier = 3
    for liked in (theirs, lucky, told):
        if wants & liked:
            held, wants = greedy(public, me, wants & liked)
            return 4 * tier + held, wants
        tier -= 1
    return 0.0, wants


@jit_inline
def weigh(public: Record, me: Own, kind: int, settings: Array, mind: Record) -> None:
    """Set `mind.liked` to the asks that a fair bot likes best."""
    wants, best = engine.legal_wants(public, me.hand), _NOTHING
    for places in range(1, public.players):
        target = left_of(public, me.seat, places)
        if kind == RANDOM:  # it likes them all, so there is nothing to compare
            mind.liked[places] = wants * holds_cards(public, target)
            continue
        if not holds_cards(public, target):
            liking = (_NOTHING, 0)
        elif kind == GREEDY:
            liking = greedy(public, me, wants)
        elif kind == MEMORY:
            liking = memory(public, me, target, wants, settings[0], mind.stream)
        elif kind == COUNTER:
            liking = counter(public, me, target, wants)
        else:
            liking = expert(public, me, target, wants, settings)
        best = _keep_best(mind, places, liking, best)


@jit
def weigh_cheating(game: Record, mind: Record) -> None:
    public = game.public
    wants, best = engine.legal_wants(public, game.hands[public.turn]), _NOTHING
    for places in range(1, public.players):
        target = left_of(public, public.turn, places)
        liking = cheater(game, target, wants) if holds_cards(public, target) else (_NOTHING, 0)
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
