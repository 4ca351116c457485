"""All the tables of one server: those in use are in memory, and the idle ones only in the store."""

import asyncio
import logging
import time

from gofish_app.table.match import Match
from gofish_app.table.players import table_names
from gofish_app.web.menu import Menu, labels_for
from gofish_app.web.messages import Setup
from gofish_app.web.settings import ServerSettings
from gofish_app.web.store import Store
from gofish_app.web.table import Table
from gofish_env import GoFishError

PERSON = "person"
_TIDY_SECONDS = 5

logger = logging.getLogger("gofish")


class BusyError(GoFishError):
    """This error says that a limit of the server's has been reached."""


class Tables:
    """This opens, finds and tidies away the tables of one server."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._being_set = 0
        self.in_use: dict[str, Table] = {}
        self.store = Store(settings.data)
        labels = labels_for([named.id for named in settings.agents], self.store.labels())
        self.store.add_labels(labels)
        self.menu = Menu(settings.agents, labels, settings.agent_seconds)

    async def open(self, setup: Setup) -> Table:
        """Set a new table, and store it."""
        if len(self.in_use) + self._being_set >= self._settings.max_tables:
            raise BusyError("every table is taken: try again later")
        rules = setup.checked_rules()
        match = Match(rules, setup.rounds, setup.decider, setup.dealer)
        names = table_names(
            [seat.name for seat in setup.seats], [seat.player != PERSON for seat in setup.seats]
        )
        self._being_set += 1
        try:
            agents = [
                None if seat.player == PERSON else await self.menu.player(seat.player, rules)
                for seat in setup.seats
            ]
        finally:
            self._being_set -= 1
        table = Table.new(self._settings, self.store.save, match, names, agents, setup.hints)
        if not table.store():
            raise BusyError("the server cannot save a new table: its terminal says why")
        self.in_use[table.id] = table
        return table

    async def find(self, token: str) -> tuple[Table, int] | None:
        """Return the table and the seat that a link is for, or was for until it was replaced.

        An idle table is restored, even if the server is full.
        """
        if not (table_id := self.store.table_of(token)):
            return None
        table = self.in_use.get(table_id) or await self._restore(table_id)
        seats = enumerate(table.seats if table else ())
        return next(((table, at) for at, seat in seats if table and token in seat.tokens), None)

    async def _restore(self, table_id: str) -> Table | None:
        if saved := self.store.load(table_id):
            rules = saved.match.checked_rules()
            agents = [
                await self.menu.returning(seat.own_agent, rules) if seat.own_agent else None
                for seat in saved.seats
            ]
            # While the agents loaded, another request may have restored it, and even changed it.
            if table_id not in self.in_use and (saved := self.store.load(table_id)):
                self.in_use[table_id] = saved.restored(agents, self._settings, self.store.save)
        return self.in_use.get(table_id)

    async def keep_tidy(self) -> None:
        """Call `tidy` every few seconds, until this task is cancelled."""
        while True:
            await asyncio.sleep(min(_TIDY_SECONDS, self._settings.idle_seconds))
            try:
                self.tidy()
            except GoFishError as error:
                logger.error("%s", error)

    def tidy(self) -> None:
        """Free the memory of idle tables. Only then are any deleted, so a start deletes none."""
        now = time.time()
        settings = self._settings
        idle = [
            table
            for table in self.in_use.values()
            if table.active_at < now - settings.idle_seconds
            and not any(seat.visit for seat in table.seats)
            and table.store()
        ]
        for table in idle:
            self.in_use.pop(table.id).close()
        if idle:
            kept_seconds = max(settings.keep_seconds, settings.idle_seconds)
            self.store.delete_unused(now - kept_seconds, sparing=self.in_use)
        self.store.checkpoint()

    def close(self) -> None:
        """Close every table, as the server stops. They stay in the store."""
        for table in self.in_use.values():
            table.close()
        self.store.close()
