"""A table's finished rounds as game records, which say who made each ask."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from gofish_app.table.match import MAX_DECIDERS, MAX_ROUNDS, Match
from gofish_app.web.seats import TableSeat
from gofish_env import GameRecord

MOST_RECORDS = MAX_ROUNDS + MAX_DECIDERS


class Spell(NamedTuple):
    """From one ask on, a seat is played by an agent, or by its person if that is None."""

    seat: int
    from_action: int
    agent: str | None


@dataclasses.dataclass
class History:
    unsaved: list[str] = dataclasses.field(default_factory=list)
    """The finished rounds that the store does not have yet, a line each."""
    rounds: int = 0
    """How many have finished in all."""
    spells: list[Spell] = dataclasses.field(default_factory=list)
    """Those of the round in play."""

    def asking(self, match: Match, seats: Sequence[TableSeat]) -> None:
        """Note who is about to ask."""
        seat = match.game.turn
        agent = _agent_in(seats[seat])
        match.stand_in_asks[seat] += seats[seat].has_stand_in
        if [spell.agent for spell in self.spells if spell.seat == seat][-1:] != [agent]:
            self.spells.append(Spell(seat, len(match.game.actions), agent))

    def finish(self, match: Match, seats: Sequence[TableSeat]) -> None:
        firsts = {spell.seat: spell for spell in reversed(self.spells)}
        agents = [
            firsts[number].agent if number in firsts else _agent_in(seat)
            for number, seat in enumerate(seats)
        ]
        about: dict[str, object] = {"round": match.round, "agents": agents}
        if later := [spell._asdict() for spell in self.spells if spell != firsts[spell.seat]]:
            about["takeovers"] = later
        record = GameRecord.of(match.game, [seat.name for seat in seats], about)
        self.unsaved.append(record.to_line())
        self.rounds += 1
        self.spells = []


def _agent_in(seat: TableSeat) -> str | None:
    """A built-in agent's name with its version, but never the path of a host's policy."""
    if seat.bot is None:
        return None
    fitted = seat.bot.fitted
    return fitted.agent.name if fitted.quick or fitted.level else fitted.tag
