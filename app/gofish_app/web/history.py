"""A table's finished rounds as game records, which say who made each ask."""

import dataclasses
from collections.abc import Sequence

from gofish_app.table.attribution import Spell, about_round
from gofish_app.table.match import MAX_DECIDERS, MAX_ROUNDS, Match
from gofish_app.web.seats import TableSeat
from gofish_env import GameRecord

MOST_RECORDS = MAX_ROUNDS + MAX_DECIDERS


@dataclasses.dataclass
class History:
    """A history notes who plays each seat, and turns each finished round into a record."""

    unsaved: list[str] = dataclasses.field(default_factory=list)
    """The finished rounds that the store does not have yet, a line each."""
    rounds: int = 0
    """How many rounds have finished in all."""
    spells: list[Spell] = dataclasses.field(default_factory=list)
    """The spells of the round in play."""

    def asking(self, match: Match, seats: Sequence[TableSeat]) -> None:
        """Note who is about to ask."""
        number = match.game.turn
        match.stand_in_asks[number] += seats[number].has_stand_in
        now = _spell(seats[number], number, len(match.game.actions))
        players = [(each.agent, each.fingerprint) for each in self.spells if each.seat == number]
        if players[-1:] != [(now.agent, now.fingerprint)]:
            self.spells.append(now)

    def finish(self, match: Match, seats: Sequence[TableSeat]) -> None:
        """Record the round that has just ended."""
        asked = {spell.seat: spell for spell in reversed(self.spells)}
        firsts = [asked.get(number) or _spell(seat, number, 0) for number, seat in enumerate(seats)]
        later = [spell for spell in self.spells if spell not in firsts]
        about = about_round(match.round, firsts, later)
        record = GameRecord.of(match.game, [seat.name for seat in seats], about)
        self.unsaved.append(record.to_line())
        self.rounds += 1
        self.spells = []


def _spell(seat: TableSeat, number: int, from_action: int) -> Spell:
    """Name a level's agent with its version, and any other by its label, which guests may see."""
    if seat.bot is None:
        return Spell(number, from_action, None)
    played = seat.bot.id
    name = played.source if played.level else played.tag
    return Spell(number, from_action, name, played.fingerprint)
