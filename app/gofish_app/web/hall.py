"""All the tables of one server."""

import logging
import time

from gofish_app.table.match import Match
from gofish_app.table.players import table_names
from gofish_app.web.menu import Menu
from gofish_app.web.messages import Setup
from gofish_app.web.seats import Closed
from gofish_app.web.settings import Settings
from gofish_app.web.store import Store
from gofish_app.web.table import Table
from gofish_env import GoFishError, Rules
from gofish_env.rules import rules_from_table

PERSON = "person"

logger = logging.getLogger("gofish")


class BusyError(GoFishError):
    """A limit of the server's has been reached."""


class Hall:
    """It starts with the stored tables that have not expired."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.menu = Menu(settings.agents, settings.agent_seconds)
        self._seats: dict[str, tuple[Table, int]] = {}
        self.tables: dict[str, Table] = {}
        self._being_set = 0
        self._store = Store(settings.data) if settings.data else None
        while self._store and self._store.found:
            saved, records = self._store.found.pop()
            if self._expired(saved.active_at):
                self._store.drop(saved.id)
            else:
                self._add(saved.restored(records, settings, self.menu, self._keep))
        for table in self.tables.values():
            table.expect_everyone()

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
                None if seat.player == PERSON else await self.menu.agent(seat.player, rules)
                for seat in setup.seats
            ]
        finally:
            self._being_set -= 1
        table = Table.new(self._settings, self._keep, match, names, agents, setup.hints)
        if not table.store():
            raise BusyError("the server cannot save a new table: its terminal says why")
        self._add(table)
        return table

    def find(self, token: str) -> tuple[Table, int] | None:
        """The table and the seat that a link is for, or was for until it was replaced."""
        return self._seats.get(token)

    def new_link(self, table: Table, number: int, other: int) -> None:
        before = _links(table)
        table.new_link(number, other)
        for token in before:
            del self._seats[token]
        self._add(table)

    def close_idle(self) -> None:
        for table in [table for table in self.tables.values() if self._expired(table.active_at)]:
            try:
                if self._store:
                    self._store.drop(table.id)
            except GoFishError as error:  # the next start drops it instead
                logger.error("%s", error)
            table.close(Closed.NO_TABLE)
            del self.tables[table.id]
            for token in _links(table):
                del self._seats[token]

    def close(self) -> None:
        """The server is stopping. Its tables stay in the store."""
        for table in self.tables.values():
            table.close(Closed.COME_BACK)
        if self._store:
            self._store.close()

    def _add(self, table: Table) -> None:
        self.tables[table.id] = table
        self._seats |= {token: (table, number) for token, number in _links(table).items()}

    def _keep(self, table: Table) -> None:
        if self._store:
            self._store.save(table)

    def _expired(self, active_at: float) -> bool:
        return active_at < time.time() - self._settings.idle_seconds


def _links(table: Table) -> dict[str, int]:
    seats = enumerate(table.seats)
    return {token: at for at, seat in seats for token in (seat.token, *seat.old_tokens) if token}


def rules_of(setup: Setup) -> Rules:
    return rules_from_table(setup.rules, players=len(setup.seats))
