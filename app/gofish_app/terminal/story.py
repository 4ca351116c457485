"""A recorded game in words."""

from collections.abc import Iterator

from gofish_app.table.wording import book_word
from gofish_env import GameRecord
from gofish_env.render.text import counted, describe, game_over


def story(record: GameRecord, seat: int | None) -> Iterator[str]:
    """The lines that tell a game as `seat` saw it, or with every card shown if it is None."""
    game, rules, names = record.game(), record.rules, record.names
    yield f"Go Fish ({rules}). {names[record.dealer]} deals."
    asks = 0
    for event in game.events if seat is None else game.view(seat).events:
        asks += event.kind == "ask"
        number = f"{asks}." if event.kind == "ask" else ""
        yield f"{number:>5} {describe(rules, event, names)}"
    if game.stalled:
        yield f"Play stops after {counted(rules.stall_limit, 'ask')} with no card drawn or laid."
    yield game_over(game, names) if game.over else "The record ends before the game does."
    scores = (f"{name} {books}" for name, books in zip(names, game.books, strict=True))
    yield f"{book_word(rules).capitalize()}s: {', '.join(scores)}."
