"""What a picture of the table may show. The painter gets this alone, so it cannot leak."""

from typing import NamedTuple

from gofish_env.core.names import RANKS, SUITS, want_name
from gofish_env.events import Event
from gofish_env.game import Game
from gofish_env.render.text import game_over, latest_turn
from gofish_env.rules import Rules
from gofish_env.text.wording import book_rank, describe, seat_names


class Face(NamedTuple):
    """A face is what a card or a book shows. Both parts are empty if it lies face down."""

    rank: str = ""
    suits: str = ""


class Player(NamedTuple):
    """A player is one seat's part of the table."""

    name: str
    hand: tuple[Face, ...]
    books: tuple[Face, ...]
    """The books are in the order that they were laid."""
    lit: bool
    """A player is lit if it has the turn, or has won."""


class Scene(NamedTuple):
    """A scene is all that one picture shows."""

    title: str
    viewpoint: str
    players: tuple[Player, ...]
    """The players run clockwise from the near edge of the table."""
    stock_size: int
    news: tuple[str, ...]
    """The news has a sentence for each of the latest events, of which the first is an ask."""
    asks: tuple[str, ...]
    """These are the news's asks in brief, for when its sentences do not fit."""
    status: str


def scene_of(game: Game, seat: int | None, asker: int | None = None) -> Scene:
    """Return the table as `seat` sees it, or with every hand open if `seat` is None.

    Its news is the last ask, or every ask from `asker`'s last on.
    """
    rules = game.rules
    names = seat_names(rules)
    events = game.events if seat is None else game.view(seat).events
    shares = game.win_shares()
    players = []
    for other, name in enumerate(names):
        hand = [
            Face(RANKS[card // rules.suits], SUITS[card % rules.suits])
            if seat in (None, other)
            else Face()
            for card in game.hand(other)
        ]
        books = [_book(rules, one) for one in events if (one.kind, one.seat) == ("book", other)]
        lit = shares[other] > 0 if game.over else other == game.turn
        players.append(Player(name, tuple(hand), tuple(books), lit))
    near = seat or 0
    latest = latest_turn(events, asker)
    news = tuple(describe(rules, event, names) for event in latest)
    return Scene(
        title=str(rules),
        viewpoint="every hand open" if seat is None else f"as {names[seat]} sees it",
        players=(*players[near:], *players[:near]),
        stock_size=game.stock_size,
        news=news or (f"{names[game.dealer]} has dealt.",),
        asks=tuple(_in_brief(rules, event) for event in latest if event.kind == "ask"),
        status=game_over(game, names) if game.over else f"{names[game.turn]} to ask",
    )


def _in_brief(rules: Rules, ask: Event) -> str:
    """Return an ask in few words, as `0 asks 1 for queens: gets 2`."""
    assert ask.want is not None
    outcome = f"gets {ask.count}" if ask.count else "go fish"
    return f"{ask.seat} asks {ask.target} for {want_name(rules, ask.want)}: {outcome}"


def _book(rules: Rules, book: Event) -> Face:
    """Suits are named only where asks name them, and the book does not hold them all."""
    rank = book_rank(rules, book)
    if rank is None:
        return Face()
    if rules.ask == "rank" or rules.book_size == rules.suits:
        return Face(RANKS[rank])
    return Face(RANKS[rank], "".join(SUITS[card % rules.suits] for card in book.cards))
