"""A seat at a table, the link that opens it, and the browser that is in it."""

import asyncio
import dataclasses
import enum
import re
import secrets
import time
from typing import NamedTuple

from gofish_app.table.identity import AgentId
from gofish_app.table.match import Match
from gofish_app.table.players import Player
from gofish_app.web.guard import Allowance
from gofish_env import Game

_OLD_LINKS_KEPT = 8
_SECRET_LENGTH = 64


def new_token() -> str:
    """Return 32 random characters. The last is no `-` or `_`, which chat apps cut off a link."""
    token = secrets.token_urlsafe(24)
    return token if token[-1].isalnum() else new_token()


class Closed(enum.IntEnum):
    """These WebSocket codes say why the server hangs up. A page retries only after `COME_BACK`."""

    COME_BACK = 1012
    UNCLAIMED = 4402
    TAKEN = 4403
    NO_TABLE = 4404
    OPENED_ELSEWHERE = 4409
    LINK_REPLACED = 4410
    SEATED = 4411
    GIVEN_UP = 4412


class Arrival(NamedTuple):
    """An arrival is what a browser says as it connects to a seat."""

    token: str
    secret: str = ""
    """What the page has added to the link. A program may do without."""
    resume: int | None = None
    """The stay that this browser had in the seat, to which a dropped connection returns."""
    claim: bool = False
    """Its person has been told whose invitation this is, and has answered that it is theirs."""
    insist: bool = False
    """Its person wants the seat even though another browser has claimed it."""
    others: tuple["Arrival", ...] = ()
    """The other links with which this browser has sat down, at any table."""

    @classmethod
    def of(cls, key: str) -> "Arrival":
        """Read a seat's key, which is `token`, `token.secret` or `token.secret.stay`."""
        token, _, rest = key.partition(".")
        secret, _, stay = rest.partition(".")
        resume = int(stay) if re.fullmatch("[0-9]{1,9}", stay) else None
        return cls(token, secret[:_SECRET_LENGTH], resume)


@dataclasses.dataclass(eq=False)
class Visit:
    """A visit is one connection to a seat, with how much it has been told."""

    seat: int
    game: Game | None
    """The round that it has been following."""
    told: int | None = None
    """How many of that round's events it has had; None before its first update."""
    news: asyncio.Event = dataclasses.field(default_factory=asyncio.Event)
    closed: Closed | None = None
    new_link: str | None = None
    """The seat's `next_token`, if it was this connection that asked. No other is told it."""

    def close(self, why: Closed) -> None:
        """Make the connection hang up, with this reason."""
        self.closed = why
        self.news.set()


@dataclasses.dataclass
class TableSeat:
    """This is a place at a table, for a person or an agent."""

    name: str
    is_person: bool
    bot: Player | None
    """Who plays it. In a person's seat, this is a stand-in."""
    allowance: Allowance
    token: str | None = None
    old_tokens: list[str] = dataclasses.field(default_factory=list)
    next_token: str | None = None
    """A new link for its player. It may never reach them, so `token` holds until it is used."""
    invited: bool = False
    """Whether a host has seen the token, so that it alone does not prove whose seat this is."""
    secret: str = ""
    """The secret of the browser that has claimed the seat."""
    stays: int = 0
    """How many times its link has been opened, not counting reconnections."""
    ready: bool = False
    dozing: bool = False
    """Whether its stand-in came while the page was open, so that a reconnection is no return."""
    absent_agent: AgentId | None = None
    """The agent whose seat this is, while a stand-in plays for it."""
    missed: Match | None = None
    """The match as it stood at a result that its person has yet to see."""
    missed_game: int | None = None
    """The number of that result's game among the table's records, counting from 1."""
    visit: Visit | None = None
    expected_until: float = 0
    """Until this `time.monotonic`, its player may be only reloading or reconnecting."""

    @property
    def present(self) -> bool:
        """This is true if its player is connected, or was so lately that they may be back."""
        return self.visit is not None or time.monotonic() < self.expected_until

    @property
    def has_stand_in(self) -> bool:
        """This is true if a bot plays in place of the seat's own person or agent."""
        return self.bot is not None and (self.is_person or self.absent_agent is not None)

    @property
    def tokens(self) -> list[str]:
        """These tokens lead to the seat, if only to be told that they have been replaced."""
        return [token for token in (*self.old_tokens, self.token, self.next_token) if token]

    def opens_with(self, token: str) -> bool:
        """Return whether a token is still good for this seat."""
        return token in (self.token, self.next_token)

    def set_link(self, token: str, invited: bool) -> None:
        """Replace the link. An invitation has yet to be claimed, and any other is the player's."""
        self.old_tokens = [old for old in self.tokens if old != token][-_OLD_LINKS_KEPT:]
        self.token = token
        self.next_token = None
        self.invited = invited
        if invited:
            self.vacate()

    def vacate(self) -> None:
        """Send away the browser that is in the seat. An invitation can then be claimed again."""
        if self.visit:
            self.visit.close(Closed.GIVEN_UP)
        self.visit = None
        self.expected_until = 0
        if self.invited:
            self.secret = ""
            self.stays = 0

    def knows(self, arrival: Arrival) -> bool:
        """Return whether this browser claimed the seat, or has been given its whole address."""
        same = secrets.compare_digest(arrival.secret.encode(), self.secret.encode())
        return not self.invited or (self.stays > 0 and same)

    def is_held_by(self, arrival: Arrival) -> bool:
        """Return whether this browser sat here, and no other has opened the seat since."""
        is_latest = arrival.resume == self.stays > 0
        return self.opens_with(arrival.token) and self.knows(arrival) and is_latest

    def refusal(self, arrival: Arrival) -> Closed | None:
        """Return why a browser may not sit here, if there is a reason.

        A page that opens an invitation must first ask its person whether it is theirs. Nothing else
        can tell a friend from the host, whose browser keeps what it knows of 127.0.0.1 from the
        pages of the server's other addresses.
        """
        if arrival.token == self.next_token:
            return None
        if arrival.token != self.token:
            return Closed.LINK_REPLACED
        if arrival.resume is not None and arrival.resume < self.stays:
            return Closed.OPENED_ELSEWHERE
        if self.knows(arrival) or arrival.insist or not arrival.secret:
            return None
        if self.stays:
            return Closed.TAKEN
        return None if arrival.claim else Closed.UNCLAIMED

    def admit(self, arrival: Arrival, visit: Visit) -> None:
        """Seat a browser in place of any other, so that a player can tell if their link is used."""
        returning = arrival.resume == self.stays > 0
        if self.visit:
            self.visit.close(Closed.COME_BACK if returning else Closed.OPENED_ELSEWHERE)
        self.visit = visit
        self.secret = arrival.secret
        if not returning:
            self.stays += 1
        if self.is_person and not (returning and self.dozing):
            self.bot = None
