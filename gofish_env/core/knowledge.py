"""What the whole table can tell from public events. Nothing here is handed a secret.

The fields of the public record, for each seat:

- `known`: a tally of the cards that it certainly holds. Under card asks, `known_cards` says
  which they are, as far as anyone can tell.
- `unseen`: the other cards of its hand are *unidentified*. Take them in the order drawn. Only the
  latest `unseen[want]` of them can be that want, because the seat drew the rest before it was
  last known to lack it.
- `asks`: tallies of its asks for each want, which stop at 15.
- `has` and `lacks`: the latest word on each want, with nothing deduced.

`booked` is a tally of the cards in books whose rank is public, and `booked_cards` those whose suit
is public too.

Where `unwatched` is set, nobody will read any of this, and the engine does not keep it.
"""

from gofish_env.core import cards
from gofish_env.core.cards import count, of_rank, one, rank_of, suit_of
from gofish_env.jit import simd
from gofish_env.jit.decorators import Record, jit, jit_inline
from gofish_env.jit.simd import LANES, Lanes
from gofish_env.rules import MAX_PLAYERS

AFTER_DEALING, AFTER_SEEN_CARD, AFTER_UNSEEN_DRAW = range(3)
"""What completed a book: a deal or refill, a catch or shown draw, or a draw that was not shown."""

NO_WANT = -1


@jit_inline
def _row(seat: int, plane: int) -> int:
    return plane * MAX_PLAYERS + seat


@jit_inline
def unseen(public: Record, seat: int, plane: int) -> Lanes:
    return simd.load(public.unseen, _row(seat, plane) * LANES)


@jit_inline
def asks(public: Record, seat: int, plane: int) -> Lanes:
    return simd.from_tally(public.asks[_row(seat, plane)])


@jit_inline
def unseen_by_card(public: Record, seat: int) -> Lanes:
    """Under card asks, every plane at once. Those of suits that the deck lacks are 0."""
    return simd.from_suits(
        unseen(public, seat, 0),
        unseen(public, seat, 1),
        unseen(public, seat, 2),
        unseen(public, seat, 3),
    )


@jit_inline
def asks_by_card(public: Record, seat: int) -> Lanes:
    return simd.from_suits(
        asks(public, seat, 0), asks(public, seat, 1), asks(public, seat, 2), asks(public, seat, 3)
    )


@jit_inline
def _set_unseen(public: Record, seat: int, plane: int, counts: Lanes) -> None:
    simd.store(public.unseen, _row(seat, plane) * LANES, counts, LANES)


@jit_inline
def _unseen_for(public: Record, seat: int, want: int) -> int:
    return int(public.unseen[_row(seat, suit_of(want)) * LANES + rank_of(want)])


@jit_inline
def _rule_out(public: Record, seat: int, want: int) -> None:
    """None of the seat's unidentified cards is `want`."""
    others = simd.where(simd.from_tally(one(rank_of(want))), 0, unseen(public, seat, suit_of(want)))
    _set_unseen(public, seat, suit_of(want), others)


@jit_inline
def _identify(public: Record, seat: int, how_many: int, among_latest: int) -> None:
    """That many of the seat's latest unidentified cards are no longer a mystery."""
    for plane in range(public.planes):
        before = unseen(public, seat, plane)
        at_most = simd.minimum(before, among_latest - how_many)
        _set_unseen(public, seat, plane, simd.maximum(before - how_many, at_most))


@jit
def forget_all(public: Record) -> None:
    if public.unwatched:
        return
    public.booked = public.booked_cards = 0
    for seat in range(public.players):
        public.known[seat] = public.known_cards[seat] = public.has[seat] = public.lacks[seat] = 0
        for plane in range(public.planes):
            public.asks[_row(seat, plane)] = 0
            _set_unseen(public, seat, plane, simd.splat(0))


@jit_inline
def asked(public: Record, asker: int, target: int, want: int, caught: int) -> None:
    """`asker` asked `target` for `want`, and was handed `caught` cards."""
    if public.unwatched:
        return
    rank, row, mark = rank_of(want), _row(asker, suit_of(want)), 1 << want
    public.asks[row] += one(rank) * (count(public.asks[row], rank) < 15)
    revealed = public.must_hold * (count(public.known[asker], rank) == 0)
    public.known[asker] += (revealed + caught) * one(rank)
    if public.by_card:
        _asked_for_card(public, asker, target, want, caught)
    else:
        _identify(public, asker, revealed, _unseen_for(public, asker, want))
        surprises = caught - count(public.known[target], rank)
        _identify(public, target, surprises, _unseen_for(public, target, want))
        public.known[target] &= ~of_rank(rank)
    _rule_out(public, target, want)
    _mark_lacks(public, target, mark)
    _mark_has(public, asker, mark * ((caught | public.must_hold & ~public.by_card) != 0))


@jit
def _asked_for_card(public: Record, asker: int, target: int, card: int, caught: int) -> None:
    rank, mark = rank_of(card), 1 << card
    _rule_out(public, asker, card)
    _mark_lacks(public, asker, mark)
    if not caught:
        return
    if not public.known_cards[target] & mark:
        _identify(public, target, 1, _unseen_for(public, target, card))
    public.known_cards[asker] |= mark
    public.known_cards[target] &= ~mark
    if count(public.known[target], rank) > cards.size(public.known_cards[target] & of_rank(rank)):
        public.known[target] -= one(rank)
    if public.book_size == 2:  # a hand never holds a pair, so that was its only card of the rank
        _rule_out_rank(public, target, rank)


@jit_inline
def _mark_has(public: Record, seat: int, mark: int) -> None:
    public.has[seat] |= mark
    public.lacks[seat] &= ~mark


@jit_inline
def _mark_lacks(public: Record, seat: int, mark: int) -> None:
    public.lacks[seat] |= mark
    public.has[seat] &= ~mark


@jit_inline
def _rule_out_rank(public: Record, seat: int, rank: int) -> None:
    for plane in range(public.planes):
        _rule_out(public, seat, 4 * rank + plane)


@jit_inline
def drew_shown(public: Record, seat: int, want: int) -> None:
    if public.unwatched:
        return
    public.known[seat] += one(rank_of(want))
    public.known_cards[seat] |= public.by_card << want
    _mark_has(public, seat, 1 << want)


@jit_inline
def drew_unseen(public: Record, seat: int, how_many: int, not_drawn: int) -> None:
    """`not_drawn` is a want that would have been shown, had it been drawn, or else `NO_WANT`."""
    if public.unwatched:
        return
    missed = 0 if not_drawn == NO_WANT else 1 << not_drawn
    for plane in range(public.planes):
        before = unseen(public, seat, plane)
        still_lacks = simd.from_tally(cards.in_suit(missed, plane)) > before
        _set_unseen(public, seat, plane, simd.where(still_lacks, 0, before + how_many))
    public.lacks[seat] = 0


@jit
def laid(public: Record, seat: int, rank: int, face_up: int, cause: int) -> None:
    """The seat laid a book whose rank is public. `face_up` is its cards, if their suits count."""
    if public.unwatched:
        return
    certain = public.known_cards[seat] & of_rank(rank)
    surprises = public.book_size - (
        cards.size(certain) if public.by_card else count(public.known[seat], rank)
    )
    among_latest = 0
    for plane in range(public.planes):
        among_latest = max(among_latest, _unseen_for(public, seat, 4 * rank + plane))
    if cause == AFTER_UNSEEN_DRAW:  # the card just drawn is in the book
        _identify(public, seat, 1, 1)
        surprises, among_latest = surprises - 1, among_latest - 1
    _identify(public, seat, surprises, among_latest)
    if cause != AFTER_DEALING:  # only dealt cards can leave one of the rank over
        _rule_out_rank(public, seat, rank)
    public.known[seat] &= ~of_rank(rank)
    public.known_cards[seat] &= ~of_rank(rank)
    public.has[seat] &= ~of_rank(rank)
    public.booked += public.book_size * one(rank)
    public.booked_cards |= face_up | certain
    if public.by_card and count(public.booked, rank) == public.suits:
        public.booked_cards |= cards.in_all_suits(one(rank), public.suits)


@jit
def laid_hidden(public: Record, seat: int, not_drawn: int) -> None:
    """The seat laid a face-down book of cards just drawn unseen, so its rank is anyone's guess."""
    if public.unwatched:
        return
    doubtful = 0
    for rank in range(public.ranks):
        if count(public.known[seat], rank) and _could_be_book(public, seat, rank, not_drawn):
            doubtful |= one(rank)
    doubtful_cards = public.known_cards[seat] & cards.in_all_suits(doubtful, 4)
    public.known[seat] &= ~cards.in_all_suits(doubtful, 4)
    public.known_cards[seat] &= ~doubtful_cards
    identified = cards.total(public.known[seat])
    if public.by_card:
        doubtful, identified = doubtful_cards, cards.size(public.known_cards[seat])
    for plane in range(public.planes):
        # The latest card went into the book, so a want that only it could have been is not held.
        possible = (unseen(public, seat, plane) > 1) + simd.from_tally(
            cards.in_suit(doubtful, plane)
        )
        _set_unseen(
            public, seat, plane, simd.where(possible, public.hand_sizes[seat] - identified, 0)
        )


@jit
def _could_be_book(public: Record, seat: int, rank: int, not_drawn: int) -> bool:
    elsewhere = count(public.booked, rank)
    for other in range(public.players):
        elsewhere += count(public.known[other], rank) if other != seat else 0
    if public.suits - elsewhere < public.book_size:
        return False
    if public.by_card:
        return True
    at_most = count(public.known[seat], rank) + _unseen_for(public, seat, 4 * rank)
    return bool(4 * rank != not_drawn and at_most >= public.book_size)
