"""A Markov chain over the decks that agree with a view. `clues` explains slots, guesses and faults.

Every proposal is as likely as its reverse, and is accepted by Metropolis's rule on the number of
faults. So the guesses with no fault are equally likely in the long run.
"""

from typing import NamedTuple

import numpy as np

from gofish_env.core import cards, engine
from gofish_env.core.cards import of_rank, one, rank_of, suit_of
from gofish_env.core.log import ASK
from gofish_env.core.state import MAX_CARDS, Records
from gofish_env.decks import clues as checks
from gofish_env.decks.clues import CLUE, EVIDENCE, MAX_RANKS
from gofish_env.jit import STREAM, Array, Record, jit, jit_inline, random_streams
from gofish_env.view import View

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
        ("trips", "i8"),  # how far to `wander` between samples; 0 in a search, which has no time
        ("new_faults", "i8", MAX_RANKS),
        ("new_names", "i1", MAX_CARDS),
    ],
    align=True,
)

_ALL_FAULTS = 2**40
_ANNEALING_LENIENCIES = (0.1, 0.03, 0.01, 0.003)
"""A leniency is the chance of accepting a proposal that adds one fault."""
_ANNEALING_ROUNDS = 4
_STRESSING_LENIENCY = 0.01
_STRESSING_SWEEPS = 8
_ROUNDS_BETWEEN_RELAXING = 100
_PERCENT_KEPT = 80
_DETOUR_LENIENCY = 0.01
_WANDERING_LENIENCY = 0.05
_LONGEST_WANDER = 2000


class Start(NamedTuple):
    """These are the arrays that a chain works on, passed to compiled code in this order."""

    sights: Records
    log: Records
    chains: Records
    clues: Records


def new_chain(view: View, rng: np.random.Generator) -> Start:
    """Return room for a chain, which `begin` starts."""
    chains = np.zeros(1, CHAIN)
    chains["stream"]["state"] = rng.integers(2**63)
    sights, log = view.arrays
    return Start(sights, log, chains, np.zeros(len(log), CLUE))


@jit
def begin(public: Record, log: Array, chain: Record, clues: Array) -> None:
    """Read the view, and mend a random guess until it has no fault.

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
    _recount(chain, clues, 0)
    _anneal(chain, clues)
    _stress(chain, clues)


@jit_inline
def _anneal(chain: Record, clues: Array) -> None:
    """Cool the guess a few times, which removes every fault in all but the tightest positions."""
    steps = 16 * chain.free_count
    for _ in range(_ANNEALING_ROUNDS):
        for leniency in _ANNEALING_LENIENCIES:
            _walk(chain, clues, steps, leniency, True)
        steps += steps // 2


@jit_inline
def _stress(chain: Record, clues: Array) -> None:
    """Make each fault that persists count for more, until trading it for others pays.

    Late in a game of face-down pairs, this takes milliseconds where annealing takes seconds. The
    weights stay bounded, because they relax, and are all 1 again at the end.
    """
    rounds = 0
    while chain.guess.faults:
        rounds += 1
        if rounds % _ROUNDS_BETWEEN_RELAXING == 0:
            checks.relax(chain.evidence, clues, _PERCENT_KEPT)
        _recount(chain, clues, 1)
        _recount(chain, clues, 0)  # two ranks may have offended one group
        _walk(chain, clues, _STRESSING_SWEEPS * chain.free_count, _STRESSING_LENIENCY, True)
    checks.relax(chain.evidence, clues, 0)


@jit
def _recount(chain: Record, clues: Array, stress: int) -> None:
    """Count all the guess's faults afresh, adding `stress` to the weight of what they offend."""
    evidence, guess = chain.evidence, chain.guess
    guess.faults = guess.blind_books = 0
    for rank in range(MAX_RANKS):
        if guess.slots[rank]:
            faults, books = checks.rank_faults(
                evidence, clues, guess.card_at, rank, guess.slots[rank], _ALL_FAULTS, stress
            )
            guess.rank_faults[rank] = faults
            guess.faults += faults
            guess.blind_books |= books
    guess.faults += checks.blind_faults(evidence, guess.blind_books, stress)


@jit
def advance(chain: Record, clues: Array, sweeps: int) -> None:
    """Make `sweeps` proposals for each free card, never accepting a fault."""
    _walk(chain, clues, sweeps * chain.free_count, 0.0, False)


@jit
def detour(chain: Record, clues: Array, sweeps: int) -> None:
    """Advance through faulty guesses too, which join decks that no one proposal does.

    A detour that ends on a fault is undone. Any other is as likely as its reverse.
    """
    chain.saved = chain.guess
    _walk(chain, clues, sweeps * chain.free_count, _DETOUR_LENIENCY, False)
    if chain.guess.faults:
        chain.guess = chain.saved


@jit
def wander(chain: Record, clues: Array, trips: int) -> int:
    """Take `trips` walks, each until the guess next has no fault, and return the proposals made.

    This goes much further than `detour`, at a cost that varies. A walk that lasts too long is
    undone, as its reverse would be, so the guesses with no fault stay equally likely.
    """
    proposals = 0
    for _ in range(trips):
        chain.saved = chain.guess
        for _ in range(_LONGEST_WANDER):
            _walk(chain, clues, 1, _WANDERING_LENIENCY, False)
            proposals += 1
            if not chain.guess.faults:
                break
        if chain.guess.faults:
            chain.guess = chain.saved
    return proposals


@jit
def _walk(chain: Record, clues: Array, steps: int, leniency: float, repairing: bool) -> None:
    """Make `steps` proposals.

    `repairing` favours the cards of faulty ranks, and stops at the first guess with no fault.
    """
    guess, group = chain.guess, chain.evidence.group
    for _ in range(steps):
        if repairing and not guess.faults:
            return
        a, b = _free_card(chain), _free_card(chain)
        for _ in range(4 * repairing):
            a = a if guess.rank_faults[rank_of(a)] else _free_card(chain)
        if rank_of(a) == rank_of(b) and not chain.evidence.by_card:
            continue
        kind = random_streams.below(chain.stream, 8)
        swaps = 0  # a stack of pairs of cards
        ranks = one(rank_of(a)) | one(rank_of(b))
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
    faults, left = guess.faults - checks.blind_faults(evidence, blind_books, 0), ranks
    while left:
        faults -= guess.rank_faults[rank_of(cards.lowest(left))]
        left = cards.without_lowest(left, 1)
    left = ranks
    while left and faults <= most:
        rank = rank_of(cards.lowest(left))
        slots, left = guess.slots[rank], cards.without_lowest(left, 1)
        found, books = checks.rank_faults(
            evidence, clues, guess.card_at, rank, slots, most - faults, 0
        )
        chain.new_faults[rank] = found
        faults, blind_books = faults + found, blind_books & ~slots | books
    faults += checks.blind_faults(evidence, blind_books, 0)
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
    """Deal `game` from the guess, drawing what it leaves open: each group's order, and suits."""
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
