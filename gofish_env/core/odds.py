"""A cheap, closed-form estimate of the odds that an ask catches.

Each card that the observer cannot place is taken to be equally likely in any place still open to
it: the stock, a face-down book, or an unidentified card of a hand that was drawn since that hand
last lacked it. Ranks are treated apart from each other. Odds of exactly 0 or 1 are certain.
"""

from gofish_env.core import cards, knowledge
from gofish_env.core.state import Own
from gofish_env.jit import simd
from gofish_env.jit.decorators import Record, jit, jit_inline
from gofish_env.jit.simd import Lanes


@jit_inline
def spectator() -> Own:
    """An observer with no seat and no secrets."""
    return Own(-1, 0, 0, 0)


@jit_inline
def catch_odds(public: Record, own: Own, target: int, plane: int) -> Lanes:
    """For each want of a plane, the odds that `target` holds it, as `own` can reckon them."""
    if public.by_card:
        return _suit_odds(public, own, target, plane)
    copies, places = unplaced_ranks(public, own)
    return rank_odds(public, target, copies, places)


@jit_inline
def _in_books(public: Record) -> int:
    books = 0
    for seat in range(public.players):
        books += public.books[seat]
    return int(books * public.book_size)


@jit_inline
def unplaced_ranks(public: Record, own: Own) -> tuple[Lanes, Lanes]:
    """For each rank, how many cards `own` cannot place, and how many places are open to them."""
    booked = public.booked + cards.tally(own.hidden)
    placed = booked + cards.tally(own.hand)
    places = simd.splat(public.stock_size)
    if not public.books_face_up:
        places += _in_books(public) - cards.total(booked)
    for seat in range(public.players):
        if seat != own.seat:
            placed += public.known[seat]
            places += knowledge.unseen(public, seat, 0)
    return public.suits - simd.from_tally(placed), places


@jit_inline
def rank_odds(public: Record, target: int, copies: Lanes, places: Lanes) -> Lanes:
    elsewhere = places - knowledge.unseen(public, target, 0)
    misses, ways = _arrangements(elsewhere, copies), _arrangements(places, copies)
    return simd.where(simd.from_tally(public.known[target]), 1, 1 - misses / ways)


@jit_inline
def _arrangements(places: Lanes, copies: Lanes) -> Lanes:
    """The number of ways to put up to 4 different cards in that many places."""
    first, second = simd.where(copies, places, 1), simd.where(copies > 1, places - 1, 1)
    third, fourth = simd.where(copies > 2, places - 2, 1), simd.where(copies > 3, places - 3, 1)
    return (first * second) * (third * fourth)


@jit_inline
def placed_cards(public: Record, own: Own) -> int:
    """Under card asks, the cards whose place `own` knows."""
    placed = public.booked_cards | own.laid | own.hand
    for seat in range(public.players):
        placed |= public.known_cards[seat]
    return int(placed)


@jit_inline
def unplaced_cards(public: Record, own: Own) -> tuple[int, Lanes, Lanes]:
    """`placed_cards`; each card's open places; and the odds that no seat holds it by rank."""
    placed = placed_cards(public, own)
    unplaced_in_books = _in_books(public) - cards.size(public.booked_cards | own.laid)
    places = simd.from_cards(0) + (public.stock_size + unplaced_in_books)
    unclaimed = simd.from_cards(-1)
    for seat in range(public.players):
        if seat != own.seat:
            unseen = knowledge.unseen_by_card(public, seat)
            places += unseen
            unclaimed *= 1 - _claim(public, seat, unseen, placed)
    return placed, places, unclaimed


@jit_inline
def card_odds(
    public: Record, target: int, unseen: Lanes, placed: int, places: Lanes, unclaimed: Lanes
) -> Lanes:
    odds = _claim(public, target, unseen, placed) + unclaimed * (unseen / simd.maximum(places, 1))
    known = simd.from_cards(public.known_cards[target])
    return simd.where(simd.from_cards(placed), known, simd.minimum(odds, 1))


@jit
def _suit_odds(public: Record, own: Own, target: int, suit: int) -> Lanes:
    placed, places, unclaimed = unplaced_cards(public, own)
    unseen = knowledge.unseen_by_card(public, target)
    return simd.in_suit(card_odds(public, target, unseen, placed, places, unclaimed), suit)


@jit_inline
def _claim(public: Record, seat: int, unseen: Lanes, placed: int) -> Lanes:
    """The odds that a card is one that the seat holds by rank, its suit being unknown."""
    suitless = simd.from_tally(public.known[seat] - cards.tally(public.known_cards[seat]))
    candidates = simd.rank_totals(simd.from_cards(~placed) * (unseen > 0))
    share = simd.from_suits(suitless, suitless, suitless, suitless) / simd.maximum(candidates, 1)
    return simd.where(unseen, simd.minimum(share, 1), 0)
