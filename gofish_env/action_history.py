"""The actions of a batch's games so far, from which any of them can be played over.

They take two bytes a move, where a log of every event would take thirty and slow every step.
"""

import numpy as np
from numpy.typing import NDArray

from gofish_env.core import engine
from gofish_env.core.state import Records, copy_records
from gofish_env.jit.decorators import Array, jit
from gofish_env.positions import GameCopies


class ActionHistory:
    """An `ActionHistory` keeps every action since the deal of a batch's oldest game.

    Attributes:
        clock: a count that each step raises by one, and each reset by at least one.
        began: the clock at each game's deal.
    """

    def __init__(self, games: int) -> None:
        self.clock = 0
        self.began = np.zeros(games, np.int64)
        self._ring = np.zeros((16, games), np.int16)  # its length is always a power of two
        self._full_at = len(self._ring)

    def deal_all(self) -> None:
        """Forget every action, because every game is new."""
        self.clock += 1
        self.began[:] = self.clock
        self._full_at = self.clock + len(self._ring)

    def start_from(self, positions: GameCopies) -> None:
        """Hold the actions that led to these games, as if the batch had just played them."""
        longest = int(positions.asks.max())
        if longest > len(self._ring):
            self._ring = np.zeros((1 << longest.bit_length(), len(self.began)), np.int16)
        self.deal_all()
        self.clock += longest
        self.began[:] = self.clock - positions.asks
        positions.write_actions(self._ring, self.clock)

    def add(self, actions: NDArray[np.int64]) -> None:
        """Keep one step's actions, in the engine's numbers."""
        if self.clock == self._full_at:
            self._make_room()
        self._ring[self.clock % len(self._ring)] = actions
        self.clock += 1

    def _make_room(self) -> None:
        oldest = int(self.began.min())
        ring = self._ring
        if self.clock - oldest == len(ring):
            steps = np.arange(oldest, self.clock)
            self._ring = np.zeros((2 * len(ring), ring.shape[1]), np.int16)
            self._ring[steps % len(self._ring)] = ring[steps % len(ring)]
        self._full_at = oldest + len(self._ring)

    def replay(self, games: Records, first: int, logs: Records) -> Records:
        """Return copies of the games from `first` on, one for each log, which gets its events."""
        copies = copy_records(games[first : first + len(logs)])
        _replay(copies, logs, first, self.began, self.clock, self._ring)
        return copies


@jit
def _replay(games: Array, logs: Array, first: int, began: Array, clock: int, ring: Array) -> None:
    for index in range(len(games)):
        game, log = games[index], logs[index]
        engine.deal(game, log, game.public.dealer)
        for step in range(began[first + index], clock):
            if not game.public.over:
                engine.step(game, log, ring[step % len(ring), first + index])
