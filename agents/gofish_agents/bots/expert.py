"""The `expert` bot."""

from gofish_agents.bots.strategy import NOTHING, ScoredWants, Strategy, better
from gofish_env.core import cards, knowledge, odds
from gofish_env.core.state import Own
from gofish_env.jit import Array, Record, jit, simd

TERMS = (
    *("sure", "hopeless", "near", "likely_near", "completes", "sure_but_telling", "tells"),
    *("tells_near", "tells_early", "tells_in_vain", "elsewhere", "asked_before"),
)
_TWO_PLAYERS = (2.41, -0.33, 3.19, -1.74, 0.64, 0.27, 1.57, 1.4, -1.75, -4.35, -1.73, 0.08)
_MORE_PLAYERS = (2.26, -0.49, 0.46, -0.86, 1.69, -0.68, -2.11, -0.66, -1.69, -4.81, 1.45, -0.06)
"""These weights for `TERMS` come from `train/tune_expert.py`, and define expert-v0."""


@jit
def best_wants(
    public: Record, me: Own, target: int, wants: int, parameters: Array, stream: Record
) -> ScoredWants:
    """The expert weighs a catch's odds, how near the book is, and what the ask gives away."""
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
    best = (NOTHING, 0)
    for plane in range(public.planes):
        catch = odds.catch_odds(public, me, target, plane)
        asked_before = simd.minimum(knowledge.asks(public, me.seat, plane), 4) / 4
        score = (  # the parameters are weights, in the order of TERMS
            catch
            + parameters[0] * (catch >= 1)
            + parameters[1] * (1 - (catch > 0))
            + parameters[2] * near
            + parameters[3] * (catch * near)
            + parameters[4] * (catch * completes)
            + parameters[5] * ((catch >= 1) * tells * (1 - completes))
            + parameters[6] * tells
            + parameters[7] * (tells * near)
            + parameters[8] * (tells * near * early)
            + parameters[9] * (tells * (1 - catch))
            + parameters[10] * (catch * elsewhere)
            + parameters[11] * asked_before
        )
        best = better(best, score, wants, plane)
    return best


V0 = Strategy(
    "weighs a catch against what the ask gives away",
    best_wants,
    weights=lambda rules: _TWO_PLAYERS if rules.players == 2 else _MORE_PLAYERS,
)
