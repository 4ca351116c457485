"""Who is host, whom a table is waiting for, and who may do something about it."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gofish_app.web.table import Table


def host(table: "Table") -> int:
    """The founder, or while they are away or a bot plays for them, the next person who plays."""
    seats = table.seats
    clockwise = ((table.founder + gap) % len(seats) for gap in range(len(seats)))
    playing = (number for number in clockwise if seats[number].present and not seats[number].bot)
    return next(playing, table.founder)


def awaited(table: "Table") -> list[int]:
    """The people here who are not yet ready for the next round."""
    seats = enumerate(table.seats)
    return [number for number, seat in seats if seat.present and not (seat.bot or seat.ready)]


def overdue(table: "Table", number: int) -> bool:
    """Whether the person in this seat has kept the others waiting for too long."""
    between_rounds = table.started and table.match.game.over
    waited_for = table.has_turn(number) or (between_rounds and number in awaited(table))
    return waited_for and time.monotonic() >= table.patient_until


def may_hand_over(table: "Table", number: int, other: int) -> bool:
    """Whether a player has the say over another's seat. Anyone has, over an overdue host's."""
    return number == host(table) or (other == host(table) and overdue(table, other))


def stuck(table: "Table", number: int) -> list[int]:
    """The seats that hold up a player, and that they can hand to a bot."""
    if table.match.game.over and not table.seats[number].ready:
        return []
    return [
        other
        for other, seat in enumerate(table.seats)
        if other != number
        and (overdue(table, other) or (table.has_turn(other) and not seat.visit))
        and may_hand_over(table, number, other)
    ]


def next_change(table: "Table") -> float | None:
    """The seconds until waiting alone will change one of these answers, if it ever will."""
    people = [seat for seat in table.seats if seat.is_person]
    if len(people) < 2:
        return None
    ends = [table.patient_until, *(seat.expected_until for seat in people if not seat.visit)]
    now = time.monotonic()
    return min((end - now for end in ends if end > now), default=None)
