"""What happens in a game."""

from typing import Literal, NamedTuple


class Event(NamedTuple):
    """One thing that happened, as one seat saw it. Seats are absolute."""

    kind: Literal["deal", "ask", "draw", "refill", "book"]
    seat: int
    """Who was dealt to, asked, drew or laid."""
    count: int  # type: ignore[assignment]
    """How many cards moved. An ask that moved none is a miss."""
    cards: tuple[int, ...]
    """The cards that moved, as wants (ranks, or cards under `ask="card"`); empty if unseen."""
    shown: bool
    """Whether the whole table saw those cards."""
    target: int | None = None
    """For an ask, who was asked."""
    want: int | None = None
    """For an ask, the rank, or the card under `ask="card"`."""
