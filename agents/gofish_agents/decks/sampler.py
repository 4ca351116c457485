"""A Markov chain over the decks that agree with a view. `clues` explains slots, guesses and faults.

Every proposal is as likely as its reverse, and is accepted by Metropolis's rule on the number of
faults. So the guesses with no fault are equally likely in the long run.
"""

from typing import NamedTuple

import numpy as np

from gofish_agents.decks import clues as checks
from gofish_agents.decks.clues import CLUE, EVIDENCE, MAX_RANKS
from gofish_env import View
from gofish_env.core import cards, engine
from gofish_env.core.cards import of_rank, one, rank_of, suit_of
from gofish_env.core.log import ASK
from gofish_env.core.state import MAX_CARDS, Records
from gofish_env.jit import STREAM, Array, Record, jit, jit_inline, random_streams

GUESS = np.dtype(
    [
        ("card_at", "i1", MAX_CARDS),
        ("slot_of", "i1", MAX_CARDS),
        ("slots", "i8", MAX_RANKS),  # where each rank's cards lie
        ("rank_faults", "i8", MAX_RANKS),
        ("blind_books", "i8"),
        ("faults", "i8"),
    ],
    align=True,
)

CHAIN = np.dtype(
    [
        ("evidence", EVIDENCE),
        ("guess", GUESS),
        ("saved", GUESS),
        ("stream", STREAM),
        ("free", "i1", MAX_CARDS),  # the cards that may move, as a list
        ("free_count", "i8"),
        ("new_faults", "i8", MAX_RANKS),
        ("new_names", "i1", MAX_CARDS),
    ],
    align=True,
)

_ALL_FAULTS = 2**40
_SEARCH_LENIENCIES = (0.1, 0.03, 0.01, 0.003)
_DETOUR_LENIENCY = 0.01
"""A leniency is the chance of accepting a proposal that adds one fault."""


class Start(NamedTuple):
    """The arrays that a chain works on, each passed to compiled code in this order."""

    sights: Records
    log: Records
    chains: Records
    clues: Records


def new_chain(view: View, rng: np.random.Generator) -> Start:
    """Room for a chain. `begin` starts it."""
    chains = np.zeros(1, CHAIN)
    chains["stream"]["state"] = rng.integers(2**63)
    return Start(view._sight, view._log, chains, np.empty(len(view._log), CLUE))


@jit
def begin(public: Record, log: Array, chain: Record, clues: Array) -> None:
    """Read the view, and anneal a random guess until it has no fault.

    The true deck has none, and any guess can reach any other, so this ends.
    """
    evidence, guess = chain.evidence, chain.guess
    checks.gather(public, log, evidence, clues)
    unplaced = evidence.free
    for slot in range(public.ranks * public.suits):
        card = evidence.seen[slot]
        if card < 0:
            card = _any_of(chain, unplaced)
            unplaced &= ~(1 << card)
            chain.free[chain.free_count] = card
            chain.free_count += 1
        guess.card_at[slot], guess.slot_of[card] = card, slot
        guess.slots[rank_of(card)] |= 1 << slot
    guess.faults = checks.blind_faults(evidence, 0)
    _accept(chain, clues, cards.first_ranks(public.ranks), _ALL_FAULTS)
    steps = 16 * chain.free_count
    while guess.faults:
        for leniency in _SEARCH_LENIENCIES:
            _walk(chain, clues, steps, leniency, True)
        steps += steps // 2


@jit
def advance(chain: Record, clues: Array, sweeps: int) -> None:
    """Make `sweeps` proposals for each free card, never accepting a fault."""
    _walk(chain, clues, sweeps * chain.free_count, 0.0, False)


@jit
def detour(chain: Record, clues: Array, sweeps: int) -> None:
    """Like `advance`, but through faulty guesses, which join decks that no one proposal does.

    A detour that ends on a fault is undone. Any other is as likely as its reverse.
    """
    chain.saved = chain.guess
    _walk(chain, clues, sweeps * chain.free_count, _DETOUR_LENIENCY, False)
    if chain.guess.faults:
        chain.guess = chain.saved


@jit
def _walk(chain: Record, clues: Array, steps: int, leniency: float, repairing: bool) -> None:
    """`repairing` favours the cards of faulty ranks, and stops at the first guess with no fault."""
    guess, group = chain.guess, chain.evidence.group
    for _ in range(steps):
        if repairing and not guess.faults:
            return
        a, b = _free_card(chain), _free_card(chain)
        for _ in range(4 * repairing):
            a = a if guess.rank_faults[rank_of(a)] else _free_card(chain)
        if rank_of(a) == rank_of(b) and not chain.evidence.by_card:
            continue
        # `swaps` is a stack of pairs of cards.
        kind, swaps, ranks = (
            random_streams.below(chain.stream, 8),
            0,
            one(rank_of(a)) | one(rank_of(b)),
        )
        if kind == 0 and rank_of(a) != rank_of(b):
            swaps = _swap_books(chain, rank_of(a), rank_of(b))
        elif kind == 1:
            c = _free_card(chain)
            swaps, ranks = _swap(guess, _swap(guess, 0, a, b), b, c), ranks | one(rank_of(c))
        elif group[guess.slot_of[a]] != group[guess.slot_of[b]]:
            swaps = _swap(guess, 0, a, b)
        else:
            continue
        allowance = 0
        while leniency and random_streams.uniform(chain.stream) < leniency:
            allowance += 1
        if not _accept(chain, clues, ranks, allowance):
            while swaps:
                _swap(guess, 0, swaps >> 6 & 63, swaps & 63)
                swaps >>= 13


@jit_inline
def _free_card(chain: Record) -> int:
    return int(chain.free[random_streams.below(chain.stream, chain.free_count)])


@jit_inline
def _any_of(chain: Record, members: int) -> int:
    return cards.nth(members, random_streams.below(chain.stream, cards.size(members)))


@jit_inline
def _swap(guess: Record, swaps: int, a: int, b: int) -> int:
    here, there = guess.slot_of[a], guess.slot_of[b]
    guess.slot_of[a], guess.slot_of[b] = there, here
    guess.card_at[here], guess.card_at[there] = b, a
    guess.slots[rank_of(a)] ^= 1 << here ^ 1 << there
    guess.slots[rank_of(b)] ^= 1 << here ^ 1 << there
    return swaps << 13 | 1 << 12 | a << 6 | b


@jit
def _swap_books(chain: Record, rank: int, other: int) -> int:
    """Trade up to a book's worth of cards between two ranks, as a face-down book needs."""
    ours, theirs = chain.evidence.free & of_rank(rank), chain.evidence.free & of_rank(other)
    swaps = 0
    for _ in range(min(chain.evidence.book_size, cards.size(ours), cards.size(theirs))):
        a, b = _any_of(chain, ours), _any_of(chain, theirs)
        ours, theirs, swaps = ours & ~(1 << a), theirs & ~(1 << b), _swap(chain.guess, swaps, a, b)
    return swaps


@jit
def _accept(chain: Record, clues: Array, ranks: int, allowance: int) -> bool:
    """Recount some ranks' faults, and record them unless the total rose by over `allowance`."""
    evidence, guess = chain.evidence, chain.guess
    most, blind_books = guess.faults + allowance, guess.blind_books
    faults, left = guess.faults - checks.blind_faults(evidence, blind_books), ranks
    while left:
        faults -= guess.rank_faults[rank_of(cards.lowest(left))]
        left = cards.without_lowest(left, 1)
    left = ranks
    while left and faults <= most:
        rank = rank_of(cards.lowest(left))
        slots, left = guess.slots[rank], cards.without_lowest(left, 1)
        found, books = checks.rank_faults(
            evidence, clues, guess.card_at, rank, slots, most - faults
        )
        chain.new_faults[rank] = found
        faults, blind_books = faults + found, blind_books & ~slots | books
    faults += checks.blind_faults(evidence, blind_books)
    if faults > most:
        return False
    guess.faults, guess.blind_books = faults, blind_books
    while ranks:
        rank = rank_of(cards.lowest(ranks))
        guess.rank_faults[rank], ranks = chain.new_faults[rank], cards.without_lowest(ranks, 1)
    return True


@jit
def replay(public: Record, seen: Array, chain: Record, game: Record, log: Array) -> None:
    """Deal `game` from the guess, and play the view's asks through the engine."""
    deal(public, chain, game, log)
    for number in range(len(seen)):
        if seen[number].kind == ASK:
            engine.ask(game, log, seen[number].target, seen[number].want)


@jit
def deal(public: Record, chain: Record, game: Record, log: Array) -> None:
    """What the guess leaves open is drawn here: the order in each group, and decorative suits."""
    evidence, names, deck = chain.evidence, chain.new_names, game.deck
    for rank in range(public.ranks):
        for card in range(4 * rank, 4 * rank + public.suits):
            back = 0 if public.by_card else random_streams.below(chain.stream, suit_of(card) + 1)
            names[card] = names[card - back]
            names[card - back] = card
    for slot in range(public.ranks * public.suits):
        other = slot - random_streams.below(
            chain.stream, slot - cards.lowest(evidence.group[slot]) + 1
        )
        deck[evidence.position[slot]] = deck[evidence.position[other]]
        deck[evidence.position[other]] = names[chain.guess.card_at[slot]]
    engine.deal(game, log, public.dealer)
