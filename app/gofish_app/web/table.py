"""One table: who sits where, and every change that they may make.

Only the event loop's thread touches a table. Each request is checked whole before anything
changes, and a refusal is a `GoFishError` whose message is for that player.
"""

import asyncio
import dataclasses
import enum
import functools
import logging
import secrets
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from gofish_app.table.match import MAX_DECIDERS, MAX_ROUNDS, Match
from gofish_app.table.players import Fitted, Player, as_name, at_level, table_names
from gofish_app.table.wording import Narrator
from gofish_app.web.guard import Allowance
from gofish_app.web.settings import Settings
from gofish_app.web.threads import in_thread
from gofish_env import Game, GoFishError, View

_STAND_IN = "medium"
_QUICK_MOVES_AT_ONCE = 8
"""How many moves the project's own bots make before browsers hear, and other tables get a turn."""

logger = logging.getLogger("gofish")


class Closed(enum.IntEnum):
    """Why the server hangs up, as WebSocket codes. The page does not reconnect after these."""

    NO_TABLE = 4404
    OPENED_ELSEWHERE = 4409


@dataclasses.dataclass(eq=False)
class Visit:
    """One browser's stay in a seat, and how much it has been told."""

    seat: int
    game: Game | None
    """The round that it has been following."""
    told: int | None = None
    """How many of that round's events it has had; None before its first update."""
    news: asyncio.Event = dataclasses.field(default_factory=asyncio.Event)
    closed: Closed | None = None

    def close(self, why: Closed) -> None:
        self.closed = why
        self.news.set()


@dataclasses.dataclass
class Seat:
    name: str
    is_person: bool
    bot: Player | None
    """Who plays it. In a person's seat, this is a stand-in."""
    allowance: Allowance
    token: str | None = None
    visit: Visit | None = None
    ready: bool = False


class Table:
    """`agents` has None for each person. The first is the host; with none, the host watches."""

    def __init__(
        self,
        settings: Settings,
        match: Match,
        names: Sequence[str],
        agents: Sequence[Fitted | None],
        hints: bool,
    ) -> None:
        self._settings, self.match, self.hints = settings, match, hints
        self.seats = [
            Seat(name, agent is None, agent and _player(agent), Allowance(settings.messages))
            for name, agent in zip(names, agents, strict=True)
        ]
        self.host = agents.index(None) if None in agents else 0
        for number, seat in enumerate(self.seats):
            if seat.is_person or number == self.host:
                seat.token = secrets.token_urlsafe(24)
        self.notes = list(dict.fromkeys(agent.note for agent in agents if agent and agent.note))
        self.started = False
        self.move = 0
        """Rises with each ask and each deal."""
        self.finished: deque[tuple[Game, list[str], dict[str, Any]]]
        self.finished = deque(maxlen=MAX_ROUNDS + MAX_DECIDERS)
        self.active_at = self._moved_at = time.monotonic()
        self._bots_playing: asyncio.Task[None] | None = None

    @property
    def names(self) -> list[str]:
        return [seat.name for seat in self.seats]

    def narrator(self, seat: int) -> Narrator:
        return Narrator(self.match.rules, self.names, seat if self.seats[seat].is_person else None)

    def join(self, number: int) -> Visit:
        """A seat has one browser at a time, so a player can tell if their link is used."""
        seat = self.seats[number]
        if seat.visit:
            seat.visit.close(Closed.OPENED_ELSEWHERE)
        seat.visit = Visit(number, self.match.game if self.started else None)
        if seat.is_person:
            seat.bot = None
        self._carry_on()
        return seat.visit

    def leave(self, visit: Visit) -> None:
        if self.seats[visit.seat].visit is visit and not visit.closed:
            self.seats[visit.seat].visit = None
            self._carry_on()

    def close(self) -> None:
        if self._bots_playing:
            self._bots_playing.cancel()
        for seat in self.seats:
            if seat.visit:
                seat.visit.close(Closed.NO_TABLE)

    def has_turn(self, number: int) -> bool:
        """Whether the table waits for the person in this seat to ask."""
        game = self.match.game
        return self.started and not self.seats[number].bot and not game.over and game.turn == number

    def view_to_ask(self, number: int, move: int) -> View:
        if not self.has_turn(number):
            raise GoFishError("It is not your turn.")
        self._check_move(move)
        return self.match.game.view(number)

    def _check_move(self, move: int) -> None:
        if move != self.move:
            raise GoFishError("The table has moved on since you chose that.")

    def ask(self, number: int, move: int, target: int, want: int) -> None:
        view = self.view_to_ask(number, move)
        if why := self.narrator(number).why_not(view, target, want):
            raise GoFishError(why)
        self.match.game.step(view.action(target, want))
        self._moved()
        self._carry_on()

    def ready(self, number: int, move: int) -> None:
        """The next round, or a new match, starts once everyone who is here is ready."""
        if not self.started or not self.match.game.over:
            raise GoFishError("This round is not over yet.")
        self._check_move(move)
        self.seats[number].ready = True
        self._carry_on()

    def rename(self, number: int, name: str) -> None:
        names = self.names
        names[number] = as_name(name)
        self.seats[number].name = table_names(names, [False] * len(names))[number]
        self._carry_on()

    def hand_over(self, number: int, other: int) -> None:
        """The host gives an abandoned seat to a bot, until its player comes back."""
        if number != self.host:
            raise GoFishError("Only the host can hand a seat to a bot.")
        if other == number or not 0 <= other < len(self.seats) or self.seats[other].bot:
            raise GoFishError("That is not another person's seat.")
        seat, patience = self.seats[other], self._settings.patience_seconds
        awaited = self.has_turn(other) or (self.started and self.match.game.over and not seat.ready)
        if seat.visit and not (awaited and time.monotonic() - self._moved_at >= patience):
            raise GoFishError(
                f"{seat.name} is still here. A bot can take over once they have left, or have kept "
                f"the table waiting for {patience:g} seconds."
            )
        seat.bot = _player(at_level(_STAND_IN, self.match.rules))
        self._carry_on()

    def take_back(self, number: int) -> None:
        if not (self.seats[number].is_person and self.seats[number].bot):
            raise GoFishError("No bot is standing in for you.")
        self.seats[number].bot = None
        self._moved_at = time.monotonic()
        self._carry_on()

    def _carry_on(self) -> None:
        """After any change: deal if everyone is set, let the bots play, and tell the browsers."""
        self.active_at = time.monotonic()
        if not self.started:
            self.started = all(seat.visit or seat.bot for seat in self.seats)
            if self.started:
                self._moved()
        elif any(seat.ready for seat in self.seats) and not self.awaited():
            self._deal()
        if self._bot_to_play() and not self._bots_playing:
            self._bots_playing = asyncio.create_task(self._play_bots())  # which tells them
        else:
            self._tell()

    def awaited(self) -> list[int]:
        """The people here who are not yet ready for the next round."""
        seats = enumerate(self.seats)
        return [number for number, seat in seats if seat.visit and not (seat.bot or seat.ready)]

    def _deal(self) -> None:
        match = self.match
        if match.over:
            self.match = Match(match.rules, match.rounds, match.decider, match.next_dealer)
        else:
            match.deal()
        for seat in self.seats:
            seat.ready = False
            if seat.bot:
                seat.bot.new_game()
        self._moved()

    def _moved(self) -> None:
        self.move += 1
        self.active_at = self._moved_at = time.monotonic()
        if self.match.game.over:
            agents = [seat.bot and _recorded_name(seat.bot.fitted) for seat in self.seats]
            about = {"round": self.match.round, "agents": agents}
            self.finished.append((self.match.game, self.names, about))

    def _tell(self) -> None:
        for seat in self.seats:
            if seat.visit:
                seat.visit.news.set()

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
        if bot.fitted.quick:
            action = bot.choose(game)
        else:
            self._tell()
            try:
                thinking = functools.partial(bot.choose, game.clone())
                action = await in_thread(thinking, self._settings.agent_seconds)
            except Exception:
                # The reason may speak of the agent's cards, so it goes to the server's log alone.
                logger.exception("agent %s failed, and lost its seat", bot.fitted.tag)
                seat.bot = _player(at_level(_STAND_IN, game.rules))
                self.notes.append(
                    f"{bot.fitted.tag} failed or took too long, so the {_STAND_IN} bot now plays "
                    f"for {seat.name}."
                )
                return
        game.step(action)
        self._moved()


def _recorded_name(fitted: Fitted) -> str:
    """A built-in agent's name with its version, but never the path of a host's policy."""
    return fitted.agent.name if fitted.quick else fitted.tag


def _player(fitted: Fitted) -> Player:
    return Player(fitted, np.random.default_rng())
