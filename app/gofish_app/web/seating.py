"""Who sits where at a table: arriving, leaving, names, links, and handing a seat to a bot.

As in `table`, a request is checked whole before anything changes. `number` is the asker's seat.
"""

from gofish_app.table.players import as_name, table_names
from gofish_app.web.seats import Arrival, TableSeat, Visit, new_token
from gofish_app.web.table import Table
from gofish_env import GoFishError


def seat_held(table: Table, arrival: Arrival) -> TableSeat | None:
    """Return any seat that a browser holds by another link than the one that it is opening."""
    held = (seat for seat in table.seats if any(map(seat.is_held_by, arrival.others)))
    return next(held, None)


def join(table: Table, number: int, arrival: Arrival) -> Visit:
    """Seat a browser that the seat does not refuse."""
    seat = table.seats[number]
    visit = Visit(number, table.match.game if table.started else None)
    is_first_stay = not seat.stays
    was_away = not seat.present or seat.bot is not None
    if arrival.token == seat.next_token:
        seat.set_link(arrival.token, invited=False)
        table.announce(f"{seat.name} has replaced their own link.")
    elif is_first_stay and table.started:
        table.announce(f"{seat.name} has joined the table.")
    elif not (is_first_stay or seat.knows(arrival)):
        table.announce(f"{seat.name}'s seat has been opened in a new browser.")
    seat.admit(arrival, visit)
    # Whoever comes back gets time to play. A mere reload earns none, or it could stall for ever.
    if (was_away and _waits_for(table, number)) or (is_first_stay and not table.started):
        table.attendance.wait_afresh()
    table.carry_on()
    return visit


def leave(table: Table, visit: Visit, heard_at: float) -> None:
    """Note the end of a connection, whose browser was last heard at this `time.monotonic`."""
    seat = table.seats[visit.seat]
    if seat.visit is visit and not visit.closed:
        seat.visit = None
        table.attendance.expect(seat, since=heard_at)
        table.carry_on()


def give_up(table: Table, number: int, arrival: Arrival) -> None:
    """Leave a seat that is someone else's. It is left alone if they have already taken it back."""
    seat = _persons_seat(table, number)
    if seat.is_held_by(arrival):
        seat.vacate()
        table.announce(f"Someone who had opened {seat.name}'s seat by mistake has left it.")
        table.carry_on()


def rename(table: Table, number: int, name: str) -> None:
    """Give a player a name that nobody else at the table has."""
    names = table.names
    names[number] = as_name(name)
    table.seats[number].name = table_names(names, [False] * len(names))[number]
    table.carry_on()


def _persons_seat(table: Table, number: int) -> TableSeat:
    if not (0 <= number < len(table.seats) and table.seats[number].is_person):
        raise GoFishError("That is not a person's seat.")
    return table.seats[number]


def new_link(table: Table, visit: Visit, other: int) -> None:
    """Make a new link for the player who asks, or let the host replace someone's lost one."""
    seat = _persons_seat(table, other)
    if other == visit.seat:
        # Asking twice must not undo the link that is already on its way.
        seat.next_token = visit.new_link = visit.new_link or new_token()
    elif visit.seat != table.attendance.host:
        raise GoFishError("Only the host can make a new link for someone else.")
    elif seat.visit:
        raise GoFishError(f"{seat.name} is still here, so their link stays as it is.")
    else:
        table.announce(f"{table.names[visit.seat]} has made a new link for {seat.name}'s seat.")
        seat.set_link(new_token(), invited=True)
    table.carry_on()


def _waits_for(table: Table, number: int) -> bool:
    """Return whether play waits for the person in this seat to come, to ask or to be ready."""
    if not table.started:
        return not (table.seats[number].visit or table.seats[number].bot)
    return number in table.attendance.awaited if table.match.game.over else table.has_turn(number)


def may_hand_over(table: Table, number: int, other: int) -> bool:
    """Return whether a player may seat a bot: anyone if play is held up, or else the host."""
    seat = table.seats[other]
    if other == number or seat.bot:
        return False
    if number == table.attendance.host and not seat.visit:
        return True
    gone = not seat.present and (table.started or seat.stays > 0)
    return _waits_for(table, other) and (gone or table.attendance.out_of_patience)


def stuck(table: Table, number: int) -> list[int]:
    """Return the seats that hold up a player, and that they can hand to a bot."""
    impatient = table.seats[number].ready and table.attendance.out_of_patience
    if not table.started or (table.match.game.over and not impatient):
        return []
    held_up_by = (other for other in range(len(table.seats)) if _waits_for(table, other))
    return [other for other in held_up_by if may_hand_over(table, number, other)]


def hand_over(table: Table, number: int, other: int) -> None:
    """Give a seat to a bot until its player comes back. To ask again changes nothing."""
    seat = _persons_seat(table, other)
    if seat.bot:
        return
    if not may_hand_over(table, number, other):
        raise GoFishError(
            f"A bot can take over from {seat.name} once they have left in their turn, or have "
            f"kept the table waiting for {table.settings.patience_seconds:g} seconds."
        )
    seat.bot = table.stand_in()
    seat.dozing = seat.visit is not None
    table.carry_on()


def take_back(table: Table, number: int) -> None:
    """Give a person back the seat that a bot has been playing for them."""
    if (seat := _persons_seat(table, number)).bot:
        seat.bot = None
        table.attendance.wait_afresh()
        table.carry_on()
