"""What happens in a game."""

from typing import Literal, NamedTuple


class Event(NamedTuple):
    """An `Event` is one thing that happened, as one seat saw it. Seats are absolute."""

    kind: Literal["deal", "ask", "draw", "refill", "book"]
    """A `draw` follows a miss, and a `refill` is the draw of an empty hand."""
    seat: int
    """This seat was dealt the cards, made the ask, drew the cards or laid the book."""
    count: int  # type: ignore[assignment]
    """This many cards moved. An ask that moved none is a miss."""
    cards: tuple[int, ...]
    """The cards that moved are listed by rank, or under `ask="card"` by card, if they were seen."""
    shown: bool
    """This is true if the whole table saw those cards."""
    target: int | None = None
    """For an ask, this seat was asked."""
    want: int | None = None
    """For an ask, this is the rank, or the card under `ask="card"`."""
