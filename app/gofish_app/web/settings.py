"""What the server offers, and its limits."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from gofish_app.table.players import NamedAgent
from gofish_env import Rules


class Rate(NamedTuple):
    """A rate allows `burst` things at once, and `per_second` of them in the long run."""

    burst: int
    per_second: float


@dataclasses.dataclass(frozen=True)
class ServerSettings:
    """These are the options of `gofish serve`, and the limits that it has no option for."""

    host: str = "127.0.0.1"
    other_hosts: tuple[str, ...] = ()
    """Names that the `Host` header may carry, beside `host` and those of the loopback."""
    rules: Rules = Rules(players=3)  # noqa: RUF009
    """The one-click game, and what the set-up page starts from."""
    agents: tuple[NamedAgent, ...] = ()
    data: Path | None = None
    """The file that keeps the tables. With None, they end with the server."""
    max_tables: int = 500
    """The most tables in use at once. Idle ones do not count."""
    idle_seconds: float = 7200
    """How long after its last use a table with nobody at it leaves memory."""
    keep_seconds: float = 90 * 86_400
    """How long after its last use a table may be deleted."""
    max_message_bytes: int = 4096
    """The largest message or request, but for a record to replay."""
    requests: Rate = Rate(1000, 100)  # noqa: RUF009
    """The limit on the requests from each address."""
    messages: Rate = Rate(200, 20)  # noqa: RUF009
    """The limit on the messages from each seat."""
    agent_seconds: float = 60
    """How long an agent may think before it loses its seat, or a hint may take."""
    patience_seconds: float = 60
    """How long a player who is connected may keep the table waiting before others can act."""
    return_seconds: float = 10
    """How long after their last word a player counts as here, since they may be only reloading."""
    ping_seconds: float = 2
    """How often each end of a connection checks that the other still answers."""

    @property
    def pong_seconds(self) -> float:
        """Each end counts a connection as dead once a ping has had no answer for this long."""
        return 1.5 * self.ping_seconds
