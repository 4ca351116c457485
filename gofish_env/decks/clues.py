"""What a view says about the deck, in a form that can be checked one rank at a time.

A *slot* is a place in the deck. Slots are numbered in the order of the events that took them, and
the slots of one deal, draw or refill are a *group*, as are those of the stock. A *guess* puts a
card in each slot. Its *faults* count how far it is from the view: it has none exactly when the
engine, dealt that deck, would give the seat the same view. Each fault counts for a *weight*, which
is 1 except while the first faultless guess is sought.

An ask or a book concerns one rank, so after moving a card only its rank needs checking again. A
*holding* is a seat's cards of that rank, a bit for each suit. Where suits are decoration, the bits
are the lowest ones, as in a view.
"""

import numpy as np

from gofish_env.core import cards, engine
from gofish_env.core.cards import of_rank, rank_of, suit_of
from gofish_env.core.log import ASK, BOOK, DEAL, DRAW
from gofish_env.core.state import MAX_CARDS, left_of, places_between
from gofish_env.jit import Array, Record, jit, jit_inline
from gofish_env.rules import MAX_PLAYERS

MAX_RANKS = 13
_NONE = -1
_ANY_SUIT = 255

CLUE = np.dtype(
    [
        ("taken", "i8"),  # the slots that had left the deck by then
        ("next", "i4"),  # the next clue to the same rank
        ("weight", "i2"),  # what each fault against it counts for
        ("want", "i2"),  # the holding that would answer the ask; 0 for a book
        ("cards", "i1"),  # the holding that was caught or laid; 0 for an unseen book
        ("seat", "i1"),
        ("target", "i1"),
        ("makes_book", "i1"),  # whether a book follows the catch
    ],
    align=True,
)
"""A clue is an ask, or a book whose rank is known."""

EVIDENCE = np.dtype(
    [
        ("by_card", "i1"),
        ("must_hold", "i1"),
        ("book_size", "i1"),
        ("first_clue", "i4", MAX_RANKS),
        ("last_clue", "i4", MAX_RANKS),
        ("latest_group", "i1", MAX_PLAYERS),
        ("taken", "i8"),  # the slots that are not in the stock
        ("free", "i8"),  # the cards whose slot the view does not give
        ("blind_groups", "i8"),  # the deals and refills that led to unseen books
        ("seen", "i1", MAX_CARDS),  # each slot's card, or _NONE
        ("position", "i1", MAX_CARDS),  # each slot's index in the deck
        ("group", "i8", MAX_CARDS),  # each slot's group, which its first slot stands for below
        ("seat", "i1", MAX_CARDS),
        ("not_drawn", "i8", MAX_CARDS),  # cards that would have been shown as lucky
        ("seen_books", "i8", MAX_CARDS),  # a tally of the cards in the seen books that followed
        ("unseen_books", "i1", MAX_CARDS),  # how many others followed
        ("weight", "i2", MAX_CARDS),  # what each fault against it counts for
    ],
    align=True,
)


@jit
def gather(public: Record, log: Array, evidence: Record, clues: Array) -> None:
    """Fill a blank `evidence`, and up to one clue for each event, from a view's log."""
    evidence.by_card, evidence.must_hold = public.by_card, public.must_hold
    evidence.book_size = public.book_size
    evidence.free = cards.in_all_suits(cards.first_ranks(public.ranks), public.suits)
    for rank in range(public.ranks):
        evidence.first_clue[rank] = _NONE
    want = 0
    for number in range(len(log)):
        event = log[number]
        if event.kind == ASK:
            want = event.want
            clue = _add_clue(evidence, clues, number, rank_of(want), event)
            clue.want = 1 << suit_of(want) if public.by_card else _ANY_SUIT
            evidence.latest_group[event.seat] = _NONE
        elif event.kind == BOOK:
            _gather_book(evidence, clues, number, event, rank_of(want))
        else:
            first = _gather_group(public, evidence, event)
            if event.kind == DRAW and public.lucky_draw_again and not event.shown:
                evidence.not_drawn[first] = engine.matching(public, want)
    stock = (1 << public.ranks * public.suits) - 1 & ~evidence.taken
    for slot in range(cards.size(evidence.taken), public.ranks * public.suits):
        evidence.group[slot], evidence.position[slot], evidence.seen[slot] = stock, slot, _NONE


@jit_inline
def _add_clue(evidence: Record, clues: Array, number: int, rank: int, event: Record) -> Record:
    clue = clues[number]
    clue.taken = evidence.taken
    clue.next = _NONE
    clue.want = 0
    clue.makes_book = False
    clue.weight = 1
    clue.seat, clue.target = event.seat, event.target
    clue.cards = cards.count(event.cards, rank)
    if evidence.first_clue[rank] == _NONE:
        evidence.first_clue[rank] = number
    else:
        clues[evidence.last_clue[rank]].next = number
    evidence.last_clue[rank] = number
    return clue


@jit_inline
def _gather_book(evidence: Record, clues: Array, number: int, event: Record, asked: int) -> None:
    first = evidence.latest_group[event.seat]
    if first == _NONE:  # it follows a catch, which gives its rank
        clues[number - 1].makes_book = True
        _add_clue(evidence, clues, number, asked, event)
    elif event.cards:
        evidence.seen_books[first] += cards.tally(event.cards)
        _add_clue(evidence, clues, number, rank_of(cards.lowest(event.cards)), event)
    else:
        evidence.unseen_books[first] += 1
        evidence.blind_groups |= (cards.size(evidence.group[first]) > 1) << first


@jit_inline
def _gather_group(public: Record, evidence: Record, event: Record) -> int:
    first, seen = cards.size(evidence.taken), event.cards
    group = (1 << event.count) - 1 << first
    place = places_between(public, left_of(public, public.dealer, 1), event.seat)
    for slot in range(first, first + event.count):
        dealt_at = place + (slot - first) * public.players
        evidence.position[slot] = dealt_at if event.kind == DEAL else slot
        evidence.group[slot], evidence.seen[slot] = group, _NONE
        if seen:
            card = cards.lowest(seen)
            if not public.by_card:
                card = cards.lowest(evidence.free & of_rank(rank_of(card)))
            evidence.seen[slot] = card
            evidence.free &= ~(1 << card)
            seen = cards.without_lowest(seen, 1)
    evidence.taken |= group
    evidence.weight[first] = 1
    evidence.seat[first], evidence.latest_group[event.seat] = event.seat, first
    return first


@jit_inline
def _holding(holdings: int, seat: int) -> int:
    return holdings >> 8 * seat & 255


@jit_inline
def _with_holding(holdings: int, seat: int, held: int) -> int:
    return holdings & ~(255 << 8 * seat) | held << 8 * seat


@jit_inline
def _plus(evidence: Record, held: int, more: int) -> int:
    return held | more if evidence.by_card else held << cards.size(more) | more


@jit_inline
def _less_lowest(evidence: Record, held: int, how_many: int) -> int:
    return cards.without_lowest(held, how_many) if evidence.by_card else held >> how_many


@jit
def rank_faults(
    evidence: Record, clues: Array, card_at: Array, rank: int, slots: int, enough: int, stress: int
) -> tuple[int, int]:
    """Count the faults of a rank whose cards lie in `slots`. It may stop once above `enough`.

    Also returns one slot for each book that the rank makes in a blind group. After a fault, the
    holding is set to what the table saw, so that one misplaced card counts only once or twice.
    Each clue or group that the rank offends gains `stress` in weight before it is counted.
    """
    holdings = faults = blind_books = excused = 0
    number = evidence.first_clue[rank]
    size = evidence.book_size
    while faults <= enough:
        due = slots & (evidence.taken if number == _NONE else clues[number].taken)
        if due:
            group = evidence.group[cards.lowest(due)]
            first, arrived = cards.lowest(group), slots & group
            slots &= ~group
            seat, drawn = evidence.seat[first], _drawn(evidence, card_at, arrived)
            held = _plus(evidence, _holding(holdings, seat), drawn)
            wrong = int(drawn & cards.count(evidence.not_drawn[first], rank) != 0)
            if not evidence.unseen_books[first]:
                most = cards.count(evidence.seen_books[first], rank) + size - 1
                excess = max(cards.size(held) - most, 0)
                wrong += excess
                held = _less_lowest(evidence, held, excess)
            elif evidence.blind_groups >> first & 1:
                books = cards.size(held) // size
                blind_books |= arrived & ~cards.without_lowest(arrived, books)
                held = _less_lowest(evidence, held, books * size)
            else:  # the one card drawn completed a book
                wrong += size - cards.size(held)
                held = 0
            holdings = _with_holding(holdings, seat, held)
            if wrong:
                evidence.weight[first] += stress
                faults += wrong * evidence.weight[first]
            continue
        if number == _NONE:
            break
        clue = clues[number]
        number = clue.next
        held = _holding(holdings, clue.seat)
        if clue.want:
            theirs = _holding(holdings, clue.target)
            wrong = cards.size(theirs & clue.want ^ clue.cards)
            holdings = _with_holding(holdings, clue.target, theirs & ~clue.want)
            if evidence.by_card and held & clue.want:
                wrong += 1
                held &= ~clue.want
            if evidence.must_hold and not held and not excused >> clue.seat & 1:
                wrong += 1
                excused |= 1 << clue.seat
            held = _plus(evidence, held, clue.cards)
            excess = 0 if clue.makes_book else max(cards.size(held) - size + 1, 0)
            wrong += excess
            held = _less_lowest(evidence, held, excess)
        else:
            book = held & ~cards.without_lowest(held, size)
            wrong = cards.size(clue.cards & ~book) if clue.cards else size - cards.size(book)
            held = _less_lowest(evidence, held, size)
        holdings = _with_holding(holdings, clue.seat, held)
        if wrong:
            clue.weight += stress
            faults += wrong * clue.weight
    return faults, blind_books


@jit_inline
def _drawn(evidence: Record, card_at: Array, slots: int) -> int:
    if not evidence.by_card:
        return (1 << cards.size(slots)) - 1
    drawn = 0
    while slots:
        drawn |= 1 << suit_of(card_at[cards.lowest(slots)])
        slots = cards.without_lowest(slots, 1)
    return drawn


@jit_inline
def blind_faults(evidence: Record, blind_books: int, stress: int) -> int:
    """Make the one check that spans ranks: a group made as many unseen books as were laid."""
    faults, groups = 0, evidence.blind_groups
    while groups:
        first = cards.lowest(groups)
        made = cards.size(blind_books & evidence.group[first])
        if made != evidence.unseen_books[first]:
            evidence.weight[first] += stress
            faults += abs(made - evidence.unseen_books[first]) * evidence.weight[first]
        groups = cards.without_lowest(groups, 1)
    return faults


@jit
def relax(evidence: Record, clues: Array, percent: int) -> None:
    """Keep only `percent` of what each weight has gained."""
    for slot in range(MAX_CARDS):
        evidence.weight[slot] = 1 + max(evidence.weight[slot] - 1, 0) * percent // 100
    for number in range(len(clues)):
        clues[number].weight = 1 + (clues[number].weight - 1) * percent // 100
