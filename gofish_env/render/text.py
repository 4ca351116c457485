"""The table and its events in words."""

import codecs
from collections import Counter
from collections.abc import Sequence

from gofish_env.core.names import PLURALS, SUITS, card_name, want_name, want_symbol
from gofish_env.game import Game
from gofish_env.rules import Rules
from gofish_env.view import Event

_ONE_OF = (
    *("an ace", "a two", "a three", "a four", "a five", "a six", "a seven"),
    *("an eight", "a nine", "a ten", "a jack", "a queen", "a king"),
)

SUITS_AS_LETTERS = "gofish-suits"
"""A `codecs` error handler for printing cards where the encoding has no ♣♦♥♠."""


def _as_letters(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = dict(zip(SUITS, "cdhs", strict=True)).get(error.object[error.start], "?")
    return letter, error.start + 1


codecs.register_error(SUITS_AS_LETTERS, _as_letters)


def seat_names(rules: Rules) -> list[str]:
    return [f"player_{seat}" for seat in range(rules.players)]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def book_rank(rules: Rules, book: Event) -> int | None:
    """The rank of a book, or None if it was laid face down by someone else."""
    return book.cards[0] * rules.ranks // rules.width if book.cards else None


def describe(rules: Rules, event: Event, names: Sequence[str]) -> str:
    """One event as a sentence. `names` has a name for each seat."""
    who = names[event.seat]
    if event.target is not None and event.want is not None:
        caught = "it" if rules.ask == "card" else event.count
        answer = f" and gets {caught}." if event.count else ". Go fish!"
        return f"{who} asks {names[event.target]} for {want_name(rules, event.want)}{answer}"
    if event.kind == "book":
        rank = book_rank(rules, event)
        book = "pair" if rules.book_size == 2 else "book"
        return f"{who} lays a {book} {'face down' if rank is None else 'of ' + PLURALS[rank]}."
    verb = "is dealt" if event.kind == "deal" else "draws and shows" if event.shown else "draws"
    return f"{who} {verb} {_cards_taken(rules, event)}."


def _cards_taken(rules: Rules, event: Event) -> str:
    """`a three`, `2 cards: 3 Q` or, unseen, `2 cards`. A bare rank would read as a count."""
    if len(event.cards) == 1:
        return want_name(rules, *event.cards) if rules.ask == "card" else _ONE_OF[event.cards[0]]
    seen = " ".join(want_symbol(rules, want) for want in event.cards)
    return counted(event.count, "card") + (f": {seen}" if seen else "")


def latest_turn(events: Sequence[Event]) -> Sequence[Event]:
    """The last ask and all that followed from it. Before any ask, nothing."""
    for index in reversed(range(len(events))):
        if events[index].kind == "ask":
            return events[index:]
    return ()


def table_text(game: Game, seat: int | None) -> str:
    """The table as `seat` sees it, or with every hand open if `seat` is None."""
    rules, names = game.rules, seat_names(game.rules)
    events = game.events if seat is None else game.view(seat).events
    lines = [f"Go Fish ({rules}), {counted(game.stock_size, 'card')} in the stock"]
    for other, name in enumerate(names):
        held = game.hand(other)
        hand = counted(len(held), "card")
        if held and seat in (None, other):
            hand = " ".join(card_name(rules, card) for card in held)
        ranks = Counter(book_rank(rules, e) for e in events if (e.kind, e.seat) == ("book", other))
        books = ", ".join("?" if rank is None else PLURALS[rank] for rank in ranks.elements())
        mark = ">" if other == game.turn and not game.over else " "
        score = counted(game.books[other], "book") + (f" ({books})" if books else "")
        lines.append(f"{mark} {name}: {hand} | {score}")
    lines += [describe(rules, event, names) for event in latest_turn(events)]
    if game.over:
        lines.append(game_over(game, names))
    return "\n".join(lines)


def game_over(game: Game, names: Sequence[str]) -> str:
    """The result of a finished game as a sentence."""
    winners = [name for name, share in zip(names, game.win_shares(), strict=True) if share]
    return f"Game over: {' and '.join(winners)} {'tie' if winners[1:] else 'wins'}."
