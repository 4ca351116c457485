"""Who is at a table, who is its host, and how long the others have been kept waiting."""

import time
from collections.abc import Sequence

from gofish_app.web.seats import TableSeat
from gofish_app.web.settings import ServerSettings


class Attendance:
    """This keeps the clocks of one table. All its times are those of `time.monotonic`."""

    def __init__(self, seats: Sequence[TableSeat], founder: int, settings: ServerSettings) -> None:
        self._seats = seats
        self._founder = founder
        self._settings = settings
        self.wait_afresh()
        # The founder is on the way to a new table, and the players' pages to a restored one.
        for number, seat in enumerate(seats):
            if seat.stays or number == founder:
                self.expect(seat, since=time.monotonic())

    def expect(self, seat: TableSeat, since: float) -> None:
        """Count a player who was last heard at `since` as here for a little longer."""
        seat.expected_until = since + self._settings.return_seconds

    def wait_afresh(self) -> None:
        """Give whoever the table now waits for their full time."""
        self._patient_until = time.monotonic() + self._settings.patience_seconds

    @property
    def out_of_patience(self) -> bool:
        """This is true once the table has waited so long that the others may seat a bot."""
        return time.monotonic() >= self._patient_until

    @property
    def host(self) -> int:
        """The host is the founder, or while they are away, the next person who plays."""
        seats = self._seats
        clockwise = ((self._founder + gap) % len(seats) for gap in range(len(seats)))
        playing = (each for each in clockwise if seats[each].present and not seats[each].bot)
        return next(playing, self._founder)

    @property
    def awaited(self) -> list[int]:
        """These people are here, and are not yet ready for the next round."""
        seats = enumerate(self._seats)
        return [number for number, seat in seats if seat.present and not (seat.bot or seat.ready)]

    def next_change(self) -> float | None:
        """Return the seconds until waiting alone changes one of these answers, if it will."""
        people = [seat for seat in self._seats if seat.is_person]
        if len(people) < 2:
            return None
        ends = [self._patient_until, *(seat.expected_until for seat in people if not seat.visit)]
        now = time.monotonic()
        return min((end - now for end in ends if end > now), default=None)
