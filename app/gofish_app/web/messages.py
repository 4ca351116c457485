"""All that a browser may say. Anything else is refused."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from gofish_app.table.match import MAX_ROUNDS
from gofish_env import GoFishError, Rules
from gofish_env.rules import MAX_PLAYERS, rules_from_table


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class SeatChoice(_Strict):
    """This says who plays one seat of a new table."""

    player: str
    """`person`, or a key of the server's own menu. It is never passed to the loader."""
    name: str = ""


class Setup(_Strict):
    """A set-up holds all the choices for a new table."""

    seats: Annotated[list[SeatChoice], Field(min_length=2, max_length=MAX_PLAYERS)]
    rules: dict[str, str | int | bool | None] = {}
    """Fields of `Rules`, and a `preset`. It is never read as a file's name."""
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 1
    decider: bool = False
    dealer: int | None = None
    hints: bool = True

    def checked_rules(self) -> Rules:
        """Return the table's rules, or raise `GoFishError` if they are impossible."""
        return rules_from_table(self.rules, players=len(self.seats))


class Position(_Strict):
    """A position is a place in a record, for the replay page."""

    record: str
    move: int = 0
    seat: int | None = None
    agent: str | None = None
    as_played: bool = False
    """Prefer the agent that the record names for this move, if it is on the menu."""


class Ask(_Strict):
    """This message makes an ask."""

    type: Literal["ask"]
    move: int
    """The table's `move` when the player chose, so that a repeat cannot count twice."""
    target: int
    want: int


class Request(_Strict):
    """This message asks for a hint, or says that its player is ready for the next round."""

    type: Literal["hint", "ready"]
    move: int


class SeatChange(_Strict):
    """This message lets a bot play a seat, or makes a new link for it."""

    type: Literal["hand_over", "new_link"]
    seat: int


class Earlier(_Strict):
    """This message asks for an earlier part of the log."""

    type: Literal["earlier"]
    before: int
    """The number of the first ask that the page's log has, counting from 1."""


class Rename(_Strict):
    """This message changes its player's name."""

    type: Literal["rename"]
    name: str


class Signal(_Strict):
    """This message takes a seat back, dismisses a missed result, or checks the connection."""

    type: Literal["take_back", "seen", "ping"]


Message = Ask | Request | SeatChange | Earlier | Rename | Signal

SETUP = TypeAdapter(Setup)
POSITION = TypeAdapter(Position)
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])

_Parsed = TypeVar("_Parsed")


def parse(kind: TypeAdapter[_Parsed], data: str | bytes) -> _Parsed:
    """Read a browser's JSON as one of these kinds, or raise `GoFishError`."""
    try:
        return kind.validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "message"
        raise GoFishError(f"malformed {where[:60]}: {problem['msg'][:120]}") from None
