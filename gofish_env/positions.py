"""Copying a caller's games into an environment, which then plays on from where each one stands."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gofish_env.core import engine, rewards
from gofish_env.core.log import ASK, EVENT
from gofish_env.core.state import GAME, Records
from gofish_env.errors import GoFishError, brief
from gofish_env.game import Game
from gofish_env.jit.decorators import Array, jit
from gofish_env.rules import Rules


def as_games(games: object) -> list[Game]:
    """Return a caller's games as a list, which must hold at least one and nothing else."""
    if not isinstance(games, Iterable) or isinstance(games, str):
        raise GoFishError(f"games must be a list of Game objects, not {brief(games)}")
    listed = list(games)
    if not listed:
        raise GoFishError("games is empty: give at least one Game")
    for game in listed:
        if not isinstance(game, Game):
            raise GoFishError(
                f"a position must be a Game, such as env.game or record.game(), not {brief(game)}"
            )
    return listed


class GameCopies:
    """`GameCopies` holds checked copies of some games. The games themselves never change.

    Args:
        rules: the environment's rules, which every game must have.
        games: the games, in which one may appear many times.
        allow_finished: whether to accept a game that has been played to its end.

    Attributes:
        records: a `GAME` record for each game. The books of earlier asks count as paid for.
        asks: how many asks each game has had.
        most_events: the most events that any has had.
    """

    def __init__(self, rules: Rules, games: object, allow_finished: bool = False) -> None:
        listed = as_games(games)
        for index, game in enumerate(listed):
            if game.rules is not rules and game.rules != rules:
                raise GoFishError(
                    f"{_named(index, listed)} has the rules ({game.rules}), "
                    f"but this environment plays ({rules})"
                )
        self.records: Records = np.frombuffer(
            bytearray().join([one._bytes for one in listed]), GAME
        )
        public = self.records["public"]
        refused = public["forfeited"] if allow_finished else public["over"]
        if refused.any():
            index = int(refused.argmax())
            ending = "was forfeited" if public["forfeited"][index] else "is over"
            raise GoFishError(f"{_named(index, listed)} {ending}, so it has no ask to make")
        self.most_events = int(public["events"].max())
        self._events, self._starts = _joined_logs(listed)
        self.asks = np.empty(len(listed), np.int64)
        _take_over(self.records, self._events, self._starts, self.asks)

    def write_logs(self, logs: Records, rows: NDArray[np.intp] | None = None) -> None:
        """Copy each game's events to its row of `logs`. A short ring keeps the latest."""
        rows = np.arange(len(self.records)) if rows is None else np.asarray(rows, np.intp)
        assert rows.shape == self.records.shape
        _write_logs(self.records, self._events, self._starts, rows, logs)

    def write_actions(self, actions: NDArray[np.int16], ends_at: int) -> None:
        """Copy the games' actions to a ring [steps, games], so that all end before `ends_at`."""
        _write_actions(self.records, self._events, self._starts, ends_at - self.asks, actions)


def _named(index: int, games: list[Game]) -> str:
    return "that game" if len(games) == 1 else f"game {index}"


def _joined_logs(games: list[Game]) -> tuple[Records, NDArray[np.int64]]:
    """Return the logs end to end, and where each game's starts. A repeated game's is there once."""
    start_of: dict[int, int] = {}
    logs = bytearray()
    for game in games:
        if id(game) not in start_of:
            start_of[id(game)] = len(logs) // EVENT.itemsize
            logs += game._logs.tobytes()
    return np.frombuffer(logs, EVENT), np.array([start_of[id(game)] for game in games], np.int64)


@jit
def _take_over(games: Array, events: Array, starts: Array, asks: Array) -> None:
    """Count each game's asks, and mark its books as paid for.

    The books of a deal are paid for at the first ask, so a game with no ask is still owed them.
    """
    for index in range(len(games)):
        game = games[index]
        asks[index] = 0
        for number in range(game.public.events):
            asks[index] += events[starts[index] + number].kind == ASK
        for seat in range(game.public.players):
            game.paid_leads[seat] = rewards.lead(game.public, seat) if asks[index] else 0


@jit
def _write_logs(games: Array, events: Array, starts: Array, rows: Array, logs: Array) -> None:
    length = logs.shape[1]
    for index in range(len(games)):
        count = games[index].public.events
        for number in range(max(count - length, 0), count):
            logs[rows[index], number % length] = events[starts[index] + number]


@jit
def _write_actions(games: Array, events: Array, starts: Array, firsts: Array, ring: Array) -> None:
    for index in range(len(games)):
        public = games[index].public
        step = firsts[index]
        for number in range(public.events):
            event = events[starts[index] + number]
            if event.kind == ASK:
                action = engine.to_action(public, event.seat, event.target, event.want)
                ring[step & (len(ring) - 1), index] = action
                step += 1
