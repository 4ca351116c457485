"""What a picture of the table may show. The painter gets this alone, so it cannot leak."""

from typing import NamedTuple

from gofish_env.core.names import RANKS, SUITS
from gofish_env.events import Event
from gofish_env.game import Game
from gofish_env.render.text import game_over, latest_turn
from gofish_env.rules import Rules
from gofish_env.text.wording import book_rank, describe, seat_names


class Face(NamedTuple):
    """What is written on a card or a book. Both parts are empty if it lies face down."""

    rank: str = ""
    suits: str = ""


class Player(NamedTuple):
    """One seat's part of the table."""

    name: str
    hand: tuple[Face, ...]
    books: tuple[Face, ...]
    """In the order that they were laid."""
    lit: bool
    """It has the turn, or has won."""


class Scene(NamedTuple):
    title: str
    viewpoint: str
    players: tuple[Player, ...]
    """Clockwise from the near edge of the table."""
    stock_size: int
    news: tuple[str, ...]
    """The last ask, and then what followed from it."""
    status: str


def scene_of(game: Game, seat: int | None) -> Scene:
    """The table as `seat` sees it, or with every hand open if `seat` is None."""
    rules, names = game.rules, seat_names(game.rules)
    events = game.events if seat is None else game.view(seat).events
    shares, players = game.win_shares(), []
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
    news = tuple(describe(rules, event, names) for event in latest_turn(events))
    return Scene(
        title=str(rules),
        viewpoint="every hand open" if seat is None else f"as {names[seat]} sees it",
        players=(*players[near:], *players[:near]),
        stock_size=game.stock_size,
        news=news or (f"{names[game.dealer]} has dealt.",),
        status=game_over(game, names) if game.over else f"{names[game.turn]} to ask",
    )


def _book(rules: Rules, book: Event) -> Face:
    """Suits are named only where asks name them, and the book does not hold them all."""
    rank = book_rank(rules, book)
    if rank is None:
        return Face()
    if rules.ask == "rank" or rules.book_size == rules.suits:
        return Face(RANKS[rank])
    return Face(RANKS[rank], "".join(SUITS[card % rules.suits] for card in book.cards))
