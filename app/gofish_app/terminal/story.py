"""A recorded game in words."""

from collections.abc import Iterator

from gofish_app.table.attribution import asker
from gofish_env import GameRecord
from gofish_env.errors import visible
from gofish_env.render import game_over
from gofish_env.text import book_word, counted, describe


def story(record: GameRecord, seat: int | None) -> Iterator[str]:
    """Yield the lines that tell a game as `seat` saw it, or with every card shown for None."""
    game = record.game()
    rules = record.rules
    names = record.names
    yield f"Go Fish ({rules}). {names[record.dealer]} deals."
    played_by = [asker(record, each, 0) for each in range(rules.players)]
    for name, agent in zip(names, played_by, strict=True):
        if agent not in (None, name):
            yield _who_plays(name, agent)
    asks = 0
    for event in game.events if seat is None else game.view(seat).events:
        if event.kind == "ask":
            if (agent := asker(record, event.seat, asks)) != played_by[event.seat]:
                yield _who_plays(names[event.seat], agent)
            played_by[event.seat] = agent
            asks += 1
        number = f"{asks}." if event.kind == "ask" else ""
        yield f"{number:>5} {describe(rules, event, names)}"
    if game.stalled:
        yield f"Play stops after {counted(rules.stall_limit, 'ask')} with no card drawn or laid."
    yield game_over(game, names) if game.over else "The record ends before the game does."
    scores = (f"{name} {books}" for name, books in zip(names, game.books, strict=True))
    yield f"{book_word(rules).capitalize()}s: {', '.join(scores)}."


def _who_plays(name: str, agent: str | None) -> str:
    news = f"{name} is back" if agent is None else f"{visible(agent)} plays for {name}"
    return f"      {news}."
