"""All the tables of one server. They live in memory, and end with it."""

import time

from gofish_app.table.match import Match
from gofish_app.table.players import LEVELS, Fitted, at_level, table_names
from gofish_app.web.messages import Setup
from gofish_app.web.settings import Settings
from gofish_app.web.table import Table
from gofish_app.web.threads import in_thread
from gofish_env import GoFishError, Rules
from gofish_env.errors import unknown
from gofish_env.rules import rules_from_table

PERSON = "person"


class BusyError(GoFishError):
    """A limit of the server's has been reached."""


class Hall:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._named = {f"agent-{index}": named for index, named in enumerate(settings.agents, 1)}
        self._seats: dict[str, tuple[Table, int]] = {}
        self.tables: set[Table] = set()
        self._being_set = 0

    def menu(self) -> dict[str, str]:
        """The only agents that a request can choose: each one's key, and its label."""
        levels = {level: f"{level.capitalize()} bot" for level in LEVELS}
        return levels | {key: named.tag for key, named in self._named.items()}

    async def agent(self, key: str, rules: Rules) -> Fitted:
        if key in LEVELS:
            return at_level(key, rules)
        if key not in self._named:
            raise unknown("player", key, self.menu())
        named = self._named[key]
        try:
            return await in_thread(
                lambda: named.for_another_thread().fit(rules), self._settings.agent_seconds
            )
        except GoFishError as error:  # a policy's name is a path, which browsers need not see
            raise GoFishError(str(error).replace(named.agent.name, named.tag)) from None

    async def open(self, setup: Setup) -> Table:
        if len(self.tables) + self._being_set >= self._settings.max_tables:
            raise BusyError("every table is taken: try again later")
        rules = rules_of(setup)
        match = Match(rules, setup.rounds, setup.decider, setup.dealer)
        names = table_names(
            [seat.name for seat in setup.seats], [seat.player != PERSON for seat in setup.seats]
        )
        self._being_set += 1
        try:
            agents = [
                None if seat.player == PERSON else await self.agent(seat.player, rules)
                for seat in setup.seats
            ]
        finally:
            self._being_set -= 1
        table = Table(self._settings, match, names, agents, setup.hints)
        self.tables.add(table)
        for number, seat in enumerate(table.seats):
            if seat.token:
                self._seats[seat.token] = table, number
        return table

    def find(self, token: str) -> tuple[Table, int] | None:
        """The table and the seat that a link is for."""
        return self._seats.get(token)

    def close_idle(self) -> None:
        cutoff = time.monotonic() - self._settings.idle_seconds
        for table in [table for table in self.tables if table.active_at < cutoff]:
            table.close()
            self.tables.remove(table)
            for seat in table.seats:
                if seat.token:
                    del self._seats[seat.token]


def rules_of(setup: Setup) -> Rules:
    return rules_from_table(setup.rules, players=len(setup.seats))
