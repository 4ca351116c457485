"""A table as it is stored. Give any new field a default, so that older files still open."""

import dataclasses
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from pydantic import BaseModel, ConfigDict

from gofish_agents.loading import upgraded_name
from gofish_app.table.attribution import Spell
from gofish_app.table.identity import AgentId
from gofish_app.table.match import Match
from gofish_app.table.players import Player
from gofish_app.web.guard import Allowance
from gofish_app.web.history import History
from gofish_app.web.seats import TableSeat
from gofish_app.web.settings import ServerSettings
from gofish_app.web.table import Table
from gofish_env import Game, Rules
from gofish_env.rules import changes_from, rules_from_table

_LEVELS_V1 = {
    "easy": "random-v0",
    "medium": "memory-v0",
    "hard": "champion-v1",
    "master": "search-v1",
}


class _Saved(BaseModel):
    # A field that a later release added must be refused, or saving again would lose it.
    model_config = ConfigDict(extra="forbid")


class SavedMatch(_Saved):
    """This is a match as it is stored: its score so far, and a round that can be replayed."""

    rules: dict[str, Any]
    """The options that differ from `classic`."""
    rounds: int
    decider: bool
    round: int
    earlier_wins: list[str]
    earlier_books: list[int]
    deck: list[int]
    dealer: int
    actions: list[int]
    stand_in_asks: list[int] = []

    @classmethod
    def of(cls, match: Match) -> "SavedMatch":
        """Return the stored form of a match."""
        return cls(
            rules=changes_from("classic", match.rules),
            rounds=match.rounds,
            decider=match.decider,
            round=match.round,
            earlier_wins=[str(won) for won in match.earlier_wins],
            earlier_books=match.earlier_books,
            deck=match.game.deck,
            dealer=match.game.dealer,
            actions=match.game.actions,
            stand_in_asks=match.stand_in_asks,
        )

    def checked_rules(self) -> Rules:
        """Return the rules, or raise `GoFishError` if this release does not know them."""
        return rules_from_table(self.rules)

    def restored(self) -> Match:
        """Return the match, or raise `GoFishError` if its round does not replay."""
        match = Match(self.checked_rules(), self.rounds, self.decider)
        match.round = self.round
        match.earlier_books = self.earlier_books
        match.earlier_wins = [Fraction(won) for won in self.earlier_wins]
        match.stand_in_asks[: len(self.stand_in_asks)] = self.stand_in_asks
        match.game = Game(match.rules, deck=self.deck, dealer=self.dealer)
        for action in self.actions:
            match.game.step(action)
        return match


class SavedSeat(_Saved):
    """This is a seat as it is stored. `TableSeat` explains the fields."""

    name: str
    is_person: bool
    agent: AgentId | None
    token: str | None
    old_tokens: list[str]
    invited: bool
    secret: str
    stays: int
    ready: bool
    next_token: str | None = None
    dozing: bool = False
    absent_agent: AgentId | None = None
    missed: SavedMatch | None = None
    missed_game: int | None = None

    @classmethod
    def of(cls, seat: TableSeat) -> "SavedSeat":
        """Return the stored form of a seat."""
        return cls(
            agent=seat.bot.id if seat.bot else None,
            missed=SavedMatch.of(seat.missed) if seat.missed else None,
            **_shared(seat, SavedSeat, "agent", "missed"),
        )

    @property
    def own_agent(self) -> AgentId | None:
        """This is the agent that should play the seat, if it can be had."""
        return self.absent_agent or self.agent

    def restored(self, settings: ServerSettings) -> TableSeat:
        """Return the seat, with no browser or bot in it yet."""
        return TableSeat(
            bot=None,
            allowance=Allowance(settings.messages),
            missed=self.missed.restored() if self.missed else None,
            **_shared(self, SavedSeat, "agent", "missed"),
        )


class SavedTable(_Saved):
    """This is a table as it is stored. `Table` explains the fields."""

    match: SavedMatch
    seats: list[SavedSeat]
    spells: list[Spell]
    rounds_finished: int
    id: str
    founder: int
    hints: bool
    notes: list[str]
    announcements: list[str]
    announced: int
    started: bool
    move: int
    active_at: float

    @classmethod
    def of(cls, table: Table) -> "SavedTable":
        """Return the stored form of a table."""
        return cls(
            match=SavedMatch.of(table.match),
            seats=[SavedSeat.of(seat) for seat in table.seats],
            spells=table.history.spells,
            rounds_finished=table.history.rounds,
            **_shared(table, SavedTable, *_PARTS),
        )

    @classmethod
    def from_v1(cls, state: str) -> "SavedTable":
        """Read a table of version 1, which named an agent by its level, or as it was typed."""
        saved = cls.model_validate_json(state)
        for seat in saved.seats:
            if seat.agent:
                given = seat.agent.source
                level = given if given in _LEVELS_V1 else None
                source = _LEVELS_V1.get(given) or upgraded_name(given)
                seat.agent = dataclasses.replace(seat.agent, source=source, level=level)
        return saved

    @property
    def tokens(self) -> set[str]:
        """These are the tokens of all the table's links, old and new."""
        links = ((seat.token, seat.next_token, *seat.old_tokens) for seat in self.seats)
        return {token for tokens in links for token in tokens if token}

    def note_asks(self, table: Table) -> "SavedTable":
        """Update this as `of` would, but far sooner, where nothing but asks has happened."""
        self.match.actions = table.match.game.actions
        self.spells = table.history.spells
        self.match.stand_in_asks = table.match.stand_in_asks
        self.move = table.move
        self.active_at = table.active_at
        return self

    def restored(
        self,
        agents: Sequence[Player | None],
        settings: ServerSettings,
        keep: Callable[[Table], None],
    ) -> Table:
        """Return the table. `agents` has each seat's `own_agent`, or None if it is not served."""
        match = self.match.restored()
        seats = [seat.restored(settings) for seat in self.seats]
        history = History(rounds=self.rounds_finished, spells=self.spells)
        table = Table(
            settings, keep, match, seats, history=history, **_shared(self, SavedTable, *_PARTS)
        )
        for seat, saved, agent in zip(seats, self.seats, agents, strict=True):
            if agent and saved.own_agent:
                table.seat_agent(seat, agent, saved.own_agent)
            elif saved.own_agent:
                table.replace_agent(seat, saved.own_agent, "is no longer on this server")
        return table


_PARTS = ("match", "seats", "spells", "rounds_finished")


def _shared(source: object, model: type[BaseModel], *but_for: str) -> dict[str, Any]:
    """Return the fields that a stored model and the live object hold alike."""
    return {name: getattr(source, name) for name in model.model_fields if name not in but_for}
