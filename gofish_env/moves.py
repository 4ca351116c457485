"""The actions of a batch's games so far, from which any of them can be played over.

They take two bytes a move, where a log of every event would take thirty and slow every step.
"""

import numpy as np
from numpy.typing import NDArray

from gofish_env.core import engine
from gofish_env.core.state import Records, copy_records
from gofish_env.jit.decorators import Array, jit


class Moves:
    def __init__(self, games: int) -> None:
        self.clock = 0
        """How many steps and resets there have been."""
        self.began = np.zeros(games, np.int64)
        """The clock at each game's deal."""
        self._ring = np.zeros((16, games), np.int16)
        self._full_at = len(self._ring)

    def deal_all(self) -> None:
        self.clock += 1
        self.began[:], self._full_at = self.clock, self.clock + len(self._ring)

    def add(self, actions: NDArray[np.int64]) -> None:
        if self.clock == self._full_at:
            self._make_room()
        self._ring[self.clock % len(self._ring)] = actions
        self.clock += 1

    def _make_room(self) -> None:
        oldest, ring = int(self.began.min()), self._ring
        if self.clock - oldest == len(ring):
            steps = np.arange(oldest, self.clock)
            self._ring = np.zeros((2 * len(ring), ring.shape[1]), np.int16)
            self._ring[steps % len(self._ring)] = ring[steps % len(ring)]
        self._full_at = oldest + len(self._ring)

    def replay(self, games: Records, first: int, logs: Records) -> Records:
        """Copies of the games from `first` on, one for each log, which gets its events."""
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
