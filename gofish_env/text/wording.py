"""The rules and the events in words.

Prompts are made of these, and a prompt's wording is promised: to change it, add a version.
"""

from collections.abc import Iterable, Sequence

from gofish_env.core.names import PLURALS, RANKS, want_name, want_symbol
from gofish_env.events import Event
from gofish_env.rules import Rules

SINGULARS = (
    *("ace", "two", "three", "four", "five", "six", "seven"),
    *("eight", "nine", "ten", "jack", "queen", "king"),
)


def book_word(rules: Rules) -> str:
    """Return what a book is called under these rules."""
    return "pair" if rules.book_size == 2 else "book"


def listed(words: Sequence[str], last: str = "and") -> str:
    """Return words as a list, such as `a, b and c`."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if words[1:] else words[0]


def some(rank: int, count: int) -> str:
    """Return some cards of a rank, such as `an ace` or `two aces`."""
    if count > 1:
        return f"{SINGULARS[count - 1]} {PLURALS[rank]}"
    return f"{'an' if SINGULARS[rank][0] in 'ae' else 'a'} {SINGULARS[rank]}"


def symbols(rules: Rules, wants: Iterable[int]) -> str:
    """Return wants as `3 3 Q`, or `3♣ 3♥ Q♦` under card asks."""
    return " ".join([want_symbol(rules, want) for want in wants])


def seat_names(rules: Rules) -> list[str]:
    """Return the seats' default names, which are those of the PettingZoo environment."""
    return [f"player_{seat}" for seat in range(rules.players)]


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 card` or `2 cards`."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def book_rank(rules: Rules, book: Event) -> int | None:
    """Return the rank of a book, or None if it was laid face down by someone else."""
    return book.cards[0] * rules.ranks // rules.width if book.cards else None


def describe(rules: Rules, event: Event, names: Sequence[str]) -> str:
    """Return one event as a sentence. `names` has a name for each seat."""
    who = names[event.seat]
    if event.target is not None and event.want is not None:
        caught = "it" if rules.ask == "card" else event.count
        answer = f" and gets {caught}." if event.count else ". Go fish!"
        return f"{who} asks {names[event.target]} for {want_name(rules, event.want)}{answer}"
    if event.kind == "book":
        rank = book_rank(rules, event)
        which = "face down" if rank is None else f"of {PLURALS[rank]}"
        if event.cards and rules.ask == "card" and rules.book_size < rules.suits:
            which += f": {symbols(rules, event.cards)}"
        return f"{who} lays a {book_word(rules)} {which}."
    verb = "is dealt" if event.kind == "deal" else "draws and shows" if event.shown else "draws"
    return f"{who} {verb} {_cards_taken(rules, event)}."


def _cards_taken(rules: Rules, event: Event) -> str:
    """Return `a three`, `2 cards: 3 Q` or, unseen, `2 cards`. A bare rank reads as a count."""
    if len(event.cards) == 1:
        return want_name(rules, *event.cards) if rules.ask == "card" else some(event.cards[0], 1)
    seen = symbols(rules, event.cards)
    return counted(event.count, "card") + (f": {seen}" if seen else "")


def books_laid(rules: Rules, events: Iterable[Event], seat: int) -> str:
    """Return a seat's books as `2 books (aces, ?)`, where `?` is one that lies face down."""
    ranks = [book_rank(rules, one) for one in events if one.seat == seat and one.kind == "book"]
    together = sorted(ranks, key=ranks.index)
    laid = ", ".join(["?" if rank is None else PLURALS[rank] for rank in together])
    return counted(len(ranks), book_word(rules)) + (f" ({laid})" if laid else "")


def how_to_play(rules: Rules, rounds: int = 1, decider: bool = False) -> list[str]:
    """Return these very rules, in a few short paragraphs."""
    book = book_word(rules)
    face = "face up" if rules.books_face_up else "face down"
    deck = f" The deck has {rules.deck_size} cards: A to {RANKS[rules.ranks - 1]} in "
    deck = f"{deck}{rules.suits} suits." if rules.deck_size < 52 else ""
    if rules.ask == "rank":
        asking = 'a rank: "Any twos?"'
        asking += " You must hold one yourself." if rules.must_hold else " You need not hold one."
    else:
        asking = "one exact card that you lack."
        asking += " You must hold another of its rank." if rules.must_hold else ""
    caught = "any, you get them all" if rules.ask == "rank" else "it, you get it"
    lucky = "If it is what you asked for, you show it and go again. Otherwise the"
    passes = "on your left" if rules.turn_passes_to == "left" else "you asked"
    return [
        f"Collect the most {book}s. A {book} is {SINGULARS[rules.book_size - 1]} cards of one "
        f"rank, and is laid {face} as soon as you have it.",
        f"Everyone starts with {counted(rules.cards_each, 'card')}, and the rest are the stock."
        + deck,
        f"On your turn, ask another player for {asking} If they have {caught} and go again.",
        f'If not, they say "Go Fish!" and you draw a card from the stock'
        f"{', for all to see' if rules.show_draws else ''}. "
        f"{lucky if rules.lucky_draw_again else 'Then the'} turn passes to the player {passes}.",
        _ending(rules),
        _winning(book, rounds, decider),
        f"The game also ends after {counted(rules.stall_limit, 'ask')} in a row with no card "
        "drawn or laid.",
    ]


def _ending(rules: Rules) -> str:
    if rules.ends == "first_out":
        return "The game ends as soon as anyone's hand, or the stock, is empty."
    if not rules.refill:
        return "If your hand is empty, you sit out. The game ends when nobody is left to ask."
    when = "at once" if rules.refill_when == "at_once" else "on your turn"
    return (
        f"If your hand is empty, you draw {counted(rules.refill, 'card')} {when}, while the stock "
        f"lasts. The game ends when every {book_word(rules)} is laid."
    )


def _winning(book: str, rounds: int, decider: bool) -> str:
    tie = (
        "After a tie, everyone plays on until one player leads." if decider else "A tie is shared."
    )
    if rounds == 1:
        return f"Most {book}s wins. {tie}"
    return (
        f"Most {book}s wins a round, and most rounds out of {rounds} wins the match. The deal "
        f"moves one seat left each round. {tie}"
    )
