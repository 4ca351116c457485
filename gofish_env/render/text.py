"""The table as text."""

import codecs
from collections.abc import Sequence

from gofish_env.core.names import SUITS, card_name
from gofish_env.events import Event
from gofish_env.game import Game
from gofish_env.text.prompts import result
from gofish_env.text.wording import books_laid, counted, describe, seat_names

SUITS_AS_LETTERS = "gofish-suits"
"""This `codecs` error handler prints cards where the encoding has no ♣♦♥♠."""


def _as_letters(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = dict(zip(SUITS, "cdhs", strict=True)).get(error.object[error.start], "?")
    return letter, error.start + 1


codecs.register_error(SUITS_AS_LETTERS, _as_letters)


def latest_turn(events: Sequence[Event], asker: int | None = None) -> Sequence[Event]:
    """Return the last ask, or else `asker`'s last, and all that followed it.

    If `asker` has not asked yet, the events start from the game's first ask.
    """
    start = len(events)
    for index in reversed(range(len(events))):
        if events[index].kind == "ask":
            start = index
            if asker in (None, events[index].seat):
                break
    return events[start:]


def table_text(game: Game, seat: int | None, asker: int | None = None) -> str:
    """Return the table as `seat` sees it, or with every hand open if `seat` is None.

    It ends with the last ask, or with every ask from `asker`'s last on.
    """
    rules = game.rules
    names = seat_names(rules)
    events = game.events if seat is None else game.view(seat).events
    lines = [f"Go Fish ({rules}), {counted(game.stock_size, 'card')} in the stock"]
    for other, name in enumerate(names):
        held = game.hand(other)
        hand = counted(len(held), "card")
        if held and seat in (None, other):
            hand = " ".join(card_name(rules, card) for card in held)
        mark = ">" if other == game.turn and not game.over else " "
        lines.append(f"{mark} {name}: {hand} | {books_laid(rules, events, other)}")
    lines += [describe(rules, event, names) for event in latest_turn(events, asker)]
    if game.over:
        lines.append(game_over(game, names))
    return "\n".join(lines)


def game_over(game: Game, names: Sequence[str]) -> str:
    """Return how a finished game ended, which every seat knows."""
    return result(game.view(0), names)
