"""A table as it is stored. Give any new field a default, so that older files still open."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from pydantic import BaseModel, ConfigDict

from gofish_app.table.match import Match
from gofish_app.table.players import seated
from gofish_app.web.guard import Allowance
from gofish_app.web.history import History, Spell
from gofish_app.web.menu import Menu
from gofish_app.web.seats import Seat
from gofish_app.web.settings import Settings
from gofish_app.web.table import Table
from gofish_env import Game
from gofish_env.rules import changes_from, rules_from_table


class _Saved(BaseModel):
    # A field that a later release added must be refused, or saving again would lose it.
    model_config = ConfigDict(extra="forbid")


class SavedAgent(_Saved):
    source: str
    tag: str


class SavedSeat(_Saved):
    name: str
    is_person: bool
    agent: SavedAgent | None
    token: str | None
    old_tokens: list[str]
    invited: bool
    secret: str
    stays: int
    ready: bool
    dozing: bool = False

    @classmethod
    def of(cls, seat: Seat) -> "SavedSeat":
        fitted = seat.bot.fitted if seat.bot else None
        agent = SavedAgent(source=fitted.source, tag=fitted.tag) if fitted else None
        return cls(agent=agent, **_shared(seat, cls, "agent"))


class SavedMatch(_Saved):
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

    @classmethod
    def of(cls, match: Match) -> "SavedMatch":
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
        )

    def restored(self) -> Match:
        """Raises `GoFishError` unless the round replays."""
        match = Match(rules_from_table(self.rules), self.rounds, self.decider)
        match.round, match.earlier_books = self.round, self.earlier_books
        match.earlier_wins = [Fraction(won) for won in self.earlier_wins]
        match.game = Game(match.rules, deck=self.deck, dealer=self.dealer)
        for action in self.actions:
            match.game.step(action)
        return match


class SavedTable(_Saved):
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
        return cls(
            match=SavedMatch.of(table.match),
            seats=[SavedSeat.of(seat) for seat in table.seats],
            spells=table.history.spells,
            rounds_finished=table.history.rounds,
            **_shared(table, SavedTable, *_PARTS),
        )

    def note_asks(self, table: Table) -> "SavedTable":
        """What `of` would give, far sooner, for a table where nothing but asks has happened."""
        self.match.actions, self.spells = table.match.game.actions, table.history.spells
        self.move, self.active_at = table.move, table.active_at
        return self

    def restored(
        self, records: list[str], settings: Settings, menu: Menu, keep: Callable[[Table], None]
    ) -> Table:
        match, history = self.match.restored(), History(rounds=self.rounds_finished)
        history.records += records
        history.spells += self.spells
        seats = [
            Seat(
                bot=None,
                allowance=Allowance(settings.messages),
                **_shared(seat, SavedSeat, "agent"),
            )
            for seat in self.seats
        ]
        table = Table(
            settings, keep, match, seats, history=history, **_shared(self, SavedTable, *_PARTS)
        )
        for seat, saved in zip(seats, self.seats, strict=True):
            if saved.agent and (fitted := menu.returning(saved.agent.source, match.rules)):
                seat.bot = seated(fitted)
            elif saved.agent:
                table.replace_agent(seat, f"{saved.agent.tag} is no longer on this server")
        return table


_PARTS = ("match", "seats", "spells", "rounds_finished")


def _shared(source: object, model: type[BaseModel], *apart: str) -> dict[str, Any]:
    """The fields that a stored model and its live twin hold alike."""
    return {name: getattr(source, name) for name in model.model_fields if name not in apart}
