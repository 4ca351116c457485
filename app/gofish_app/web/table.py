"""One table and its play: the asks, the deals and the bots. `seating` changes who sits where.

Only the event loop's thread touches a table. Each request is checked whole before anything
changes, and a refusal is a `GoFishError` whose message is for that player.
"""

import asyncio
import copy
import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Sequence

from gofish_app.table.identity import AgentId
from gofish_app.table.match import Match
from gofish_app.table.players import STAND_IN, Player, at_level
from gofish_app.table.wording import Narrator
from gofish_app.web.attendance import Attendance
from gofish_app.web.guard import Allowance
from gofish_app.web.history import History
from gofish_app.web.seats import Closed, TableSeat, new_token
from gofish_app.web.settings import ServerSettings
from gofish_app.web.threads import in_thread
from gofish_env import FORFEIT, Game, GoFishError, View
from gofish_env.text import why_not

_QUICK_MOVES_AT_ONCE = 8
"""How many moves the project's own bots make before browsers hear, and other tables get a turn."""
_ANNOUNCEMENTS_KEPT = 8

logger = logging.getLogger("gofish")


@dataclasses.dataclass(eq=False)
class Table:
    """A table holds a match and its seats, and plays the bots' turns."""

    settings: ServerSettings
    _keep: Callable[["Table"], None]
    """Stores the table, or raises `GoFishError`."""
    match: Match
    seats: list[TableSeat]
    founder: int
    """The first person's seat. With no people, the seat from which the founder watches."""
    hints: bool
    notes: list[str]
    id: str = dataclasses.field(default_factory=new_token)
    """The key to its finished rounds, and to nothing else."""
    history: History = dataclasses.field(default_factory=History)
    announcements: list[str] = dataclasses.field(default_factory=list)
    """The latest of the `announced` changes in who holds a seat."""
    announced: int = 0
    started: bool = False
    move: int = 0
    """Rises with each ask and each deal."""
    active_at: float = dataclasses.field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.attendance = Attendance(self.seats, self.founder, self.settings)
        self.only_asked = False
        """Whether its only changes since it was stored are asks that did not end the round."""
        self._changed = self._failing = self._closed = False
        self._bots_playing: asyncio.Task[None] | None = None
        self._alarm: asyncio.TimerHandle | None = None

    @classmethod
    def new(
        cls,
        settings: ServerSettings,
        keep: Callable[["Table"], None],
        match: Match,
        names: Sequence[str],
        agents: Sequence[Player | None],
        hints: bool,
    ) -> "Table":
        """Set a table. `agents` has None for each person."""
        seats = [
            TableSeat(name, agent is None, agent, Allowance(settings.messages))
            for name, agent in zip(names, agents, strict=True)
        ]
        founder = agents.index(None) if None in agents else 0
        for number, seat in enumerate(seats):
            if seat.is_person or number == founder:
                seat.set_link(new_token(), invited=number != founder)
        notes = list(dict.fromkeys(agent.note for agent in agents if agent and agent.note))
        table = cls(settings, keep, match, seats, founder, hints, notes)
        table._changed = True
        return table

    @property
    def names(self) -> list[str]:
        """These are the players' names, by seat."""
        return [seat.name for seat in self.seats]

    def narrator(self, seat: int) -> Narrator:
        """Return a narrator for the browser in this seat."""
        return Narrator(self.match.rules, self.names, seat if self.seats[seat].is_person else None)

    def close(self) -> None:
        """Stop the bots, and ask every browser to come back later."""
        self._closed = True
        for pending in (self._bots_playing, self._alarm):
            if pending:
                pending.cancel()
        for seat in self.seats:
            if seat.visit:
                seat.visit.close(Closed.COME_BACK)

    def store(self) -> bool:
        """Store any changes, and return whether that worked. No browser may hear of them before."""
        if self._changed and not self._closed:
            try:
                self._keep(self)
                self._changed = False
                self._failing = False
                self.only_asked = True
            except GoFishError as error:
                if not self._failing:
                    logger.error("%s", error)
                self._failing = True
        return not self._changed

    def has_turn(self, number: int) -> bool:
        """Return whether the table waits for the person in this seat to ask."""
        game = self.match.game
        return self.started and not self.seats[number].bot and not game.over and game.turn == number

    def view_to_ask(self, number: int, move: int) -> View:
        """Return the view of a person who has the turn, and whose page is up to date."""
        if not self.has_turn(number):
            raise GoFishError("It is not your turn.")
        self._check_move(move)
        return self.match.game.view(number)

    def game_with_ask(self, ask: int) -> Game:
        """Return a copy of the round in play, which must have had this ask, counting from 1."""
        if not (self.started and 1 <= ask <= len(self.match.game.actions)):
            raise GoFishError("This round has no such ask.")
        return self.match.game.clone()

    def _check_move(self, move: int) -> None:
        if move != self.move:
            raise GoFishError("The table has moved on since you chose that.")

    def ask(self, number: int, move: int, target: int, want: int) -> None:
        """Make a person's ask, and let the bots play on."""
        view = self.view_to_ask(number, move)
        if why := why_not(view, target, want, self.names):
            raise GoFishError(why)
        self._step(view.action(target, want))
        self._advance()

    def ready(self, number: int, move: int) -> None:
        """Mark a player as ready. The next round or match starts once all who are here are."""
        if move < self.move:  # it has started already
            return
        if not self.started or not self.match.game.over:
            raise GoFishError("This round is not over yet.")
        self._check_move(move)
        self.seats[number].ready = True
        self.carry_on()

    def seen(self, number: int) -> None:
        """Note that a player has seen the result that they had missed."""
        self.seats[number].missed = None
        self.carry_on()

    def seat_agent(self, seat: TableSeat, player: Player, stored: AgentId) -> None:
        """Give a restored table's seat back to its agent, and say so if that has changed."""
        if seat.absent_agent:
            self.announce(f"{stored.tag} is back, and plays for {seat.name} again.")
        if stored.fingerprint not in (None, player.id.fingerprint):
            self.announce(f"{stored.tag} has changed, and its new version plays for {seat.name}.")
        seat.bot = player
        seat.absent_agent = None

    def replace_agent(self, seat: TableSeat, agent: AgentId, why: str) -> None:
        """Seat the stand-in. The seat stays the agent's, for when the table is next restored."""
        if not seat.absent_agent:
            self.announce(f"{agent.tag} {why}, so the {STAND_IN} bot now plays for {seat.name}.")
        seat.bot = self.stand_in()
        seat.absent_agent = None if seat.is_person else agent

    def stand_in(self) -> Player:
        """Return a new bot to take over a seat."""
        return at_level(STAND_IN).player(self.match.rules)

    def announce(self, text: str) -> None:
        """Tell everyone at the table something, until they dismiss it."""
        self.announcements = [*self.announcements, text][-_ANNOUNCEMENTS_KEPT:]
        self.announced += 1
        self._note_change()

    def _note_change(self, mere_ask: bool = False) -> None:
        self.active_at = time.time()
        self._changed = True
        self.only_asked &= mere_ask

    def carry_on(self) -> None:
        """Go on after any change that a player makes, other than an ask."""
        self._note_change()
        self._advance()

    def _advance(self) -> None:
        """Deal if everyone is set, let the bots play, and tell the browsers."""
        if not self.started:
            self.started = all(seat.visit or seat.bot for seat in self.seats)
            if self.started:
                self._moved()
        elif any(seat.ready and seat.visit for seat in self.seats) and not self.attendance.awaited:
            self._deal()
        if self._bot_to_play() and not self._bots_playing:
            self._bots_playing = asyncio.create_task(self._play_bots())  # which tells them
        else:
            self._tell()

    def _deal(self) -> None:
        match = self.match
        for seat in self.seats:
            # A round's result does not displace a match's.
            outranked = seat.missed and seat.missed.over and not match.over
            if seat.is_person and not (seat.ready or outranked):
                seat.missed = copy.copy(match)
                seat.missed.stand_in_asks = [*match.stand_in_asks]
                seat.missed_game = self.history.rounds
        if match.over:
            self.match = Match(match.rules, match.rounds, match.decider, match.next_dealer)
        else:
            match.deal()
        for seat in self.seats:
            seat.ready = False
        self._moved()

    def _step(self, action: int) -> None:
        self.history.asking(self.match, self.seats)
        self.match.game.step(action)
        self._moved(mere_ask=not self.match.game.over)

    def _moved(self, mere_ask: bool = False) -> None:
        self.move += 1
        self._note_change(mere_ask)
        self.attendance.wait_afresh()
        if self.match.game.over:
            self.history.finish(self.match, self.seats)

    def _tell(self) -> None:
        self.store()
        for seat in self.seats:
            if seat.visit:
                seat.visit.news.set()
        if self._alarm:
            self._alarm.cancel()
        if not self._closed and (seconds := self.attendance.next_change()):
            self._alarm = asyncio.get_running_loop().call_later(seconds, self._advance)

    def _bot_to_play(self) -> Player | None:
        game = self.match.game
        return self.seats[game.turn].bot if self.started and not game.over else None

    async def _play_bots(self) -> None:
        try:
            first = self.move
            while bot := self._bot_to_play():
                await self._play_bot(bot)
                if (self.move - first) % _QUICK_MOVES_AT_ONCE == 0:
                    self._tell()
                    await asyncio.sleep(0)
        finally:
            self._bots_playing = None
            self._tell()

    async def _play_bot(self, bot: Player) -> None:
        game = self.match.game
        seat = self.seats[game.turn]
        if bot.quick:
            action = bot.choose(game)
        else:
            self._tell()
            try:
                thinking = functools.partial(bot.choose, game.clone())
                action = await in_thread(thinking, self.settings.agent_seconds)
            except Exception:
                # The reason may speak of the agent's cards, so it goes to the server's log alone.
                logger.exception("agent %s failed, and lost its seat", bot.id.tag)
                self.replace_agent(seat, bot.id, "failed or took too long")
                return
        if action is FORFEIT:  # this would end the round for the people too
            self.replace_agent(seat, bot.id, "has forfeited")
        else:
            self._step(action)
