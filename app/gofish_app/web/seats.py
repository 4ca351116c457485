"""A seat at a table, the link that opens it, and the browser that is in it."""

import asyncio
import dataclasses
import enum
import secrets
import time
from typing import NamedTuple

from gofish_app.table.match import Match
from gofish_app.table.players import AgentId, Player
from gofish_app.web.guard import Allowance
from gofish_env import Game

_OLD_LINKS_KEPT = 8
_SECRET_LENGTH = 64


def new_token() -> str:
    return secrets.token_urlsafe(24)


class Closed(enum.IntEnum):
    """Why the server hangs up, as WebSocket codes. The page reconnects after the first alone."""

    COME_BACK = 1012
    TAKEN = 4403
    NO_TABLE = 4404
    OPENED_ELSEWHERE = 4409
    LINK_REPLACED = 4410
    SEATED = 4411


class Arrival(NamedTuple):
    """What a browser says as it connects to a seat."""

    token: str
    secret: str = ""
    """What the page has added to the link. A program may do without."""
    resume: int | None = None
    """The stay that a dropped connection is returning to."""
    insist: bool = False
    """Take the seat even if another browser has claimed it."""
    others: tuple["Arrival", ...] = ()
    """The other links with which this browser has sat down, at any table."""

    @classmethod
    def of(cls, key: str) -> "Arrival":
        """A seat's key is its token, which may be followed by a dot and a browser's secret."""
        token, _, secret = key.partition(".")
        return cls(token, secret[:_SECRET_LENGTH])


@dataclasses.dataclass(eq=False)
class Visit:
    """One connection to a seat, and how much it has been told."""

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
        self.closed = why
        self.news.set()


@dataclasses.dataclass
class Seat:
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
    """That of the browser which has claimed the seat."""
    stays: int = 0
    """How many times its link has been opened, not counting reconnections."""
    ready: bool = False
    dozing: bool = False
    """Whether its stand-in came while the page was open, so that a reconnection is no return."""
    absent_agent: AgentId | None = None
    """The agent whose seat this is, while a stand-in plays for it."""
    missed: Match | None = None
    """The match as it stood at a result that its person has yet to see."""
    visit: Visit | None = None
    expected_until: float = 0
    """Until this `time.monotonic`, its player may be only reloading or reconnecting."""

    @property
    def present(self) -> bool:
        return self.visit is not None or time.monotonic() < self.expected_until

    @property
    def has_stand_in(self) -> bool:
        return self.bot is not None and (self.is_person or self.absent_agent is not None)

    @property
    def tokens(self) -> list[str]:
        return [token for token in (*self.old_tokens, self.token, self.next_token) if token]

    def opens_with(self, token: str) -> bool:
        return token in (self.token, self.next_token)

    def set_link(self, token: str, invited: bool) -> None:
        """An invitation is for whoever opens it first. Any other link is for the player here."""
        self.old_tokens = [old for old in self.tokens if old != token][-_OLD_LINKS_KEPT:]
        self.token, self.next_token, self.invited = token, None, invited
        if invited:
            self.secret, self.stays, self.expected_until = "", 0, 0

    def knows(self, arrival: Arrival) -> bool:
        """Whether this is the browser that claimed the seat, or one with its whole address."""
        same = secrets.compare_digest(arrival.secret.encode(), self.secret.encode())
        return not self.invited or (self.stays > 0 and same)

    def is_held_by(self, arrival: Arrival) -> bool:
        return self.opens_with(arrival.token) and self.stays > 0 and self.knows(arrival)

    def refusal(self, arrival: Arrival) -> Closed | None:
        if arrival.token == self.next_token:
            return None
        if arrival.token != self.token:
            return Closed.LINK_REPLACED
        if arrival.resume is not None and arrival.resume < self.stays:
            return Closed.OPENED_ELSEWHERE
        if self.stays and arrival.secret and not (self.knows(arrival) or arrival.insist):
            return Closed.TAKEN
        return None

    def admit(self, arrival: Arrival, visit: Visit) -> None:
        """A seat has one browser at a time, so a player can tell if their link is used."""
        returning = arrival.resume == self.stays > 0
        if self.visit:
            self.visit.close(Closed.COME_BACK if returning else Closed.OPENED_ELSEWHERE)
        self.visit, self.secret = visit, arrival.secret
        self.stays += not returning
        if self.is_person and not (returning and self.dozing):
            self.bot = None
