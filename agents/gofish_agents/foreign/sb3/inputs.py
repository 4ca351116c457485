"""What wrappers do to an observation on its way to a network, for a batch of seats at once.

Every stage reads and gives flat rows. Its memory is a flat row too, which is zeros at the deal.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gofish_env import GoFishError

Rows = NDArray[Any]


class Stage:
    """A stage does to a batch of rows what one wrapper does."""

    memory = 0
    """A stage keeps this many numbers for each seat."""

    def __call__(self, rows: Rows, kept: Rows) -> tuple[Rows, Rows]:
        """Give the changed rows, and what to keep until each seat's next ask."""
        raise NotImplementedError


class Stack(Stage):
    """This stage gives a seat's latest observations, oldest first.

    Args:
        padding: the frame that stands for those before the deal, or `reset` for the first one.
    """

    def __init__(self, frames: int, size: int, padding: Rows | float | Literal["reset"]) -> None:
        self._frames = frames
        self._size = size
        self._padding = padding
        self.memory = (frames - 1) * size + 1  # the last number marks a game that has begun

    def __call__(self, rows: Rows, kept: Rows) -> tuple[Rows, Rows]:
        first = rows if isinstance(self._padding, str) else np.full_like(rows, self._padding)
        earlier = np.where(kept[:, -1:], kept[:, :-1], np.tile(first, self._frames - 1))
        stacked = np.hstack([earlier, rows])
        return stacked, np.hstack([stacked[:, self._size :], np.ones_like(kept[:, -1:])])


class Normalize(Stage):
    """This stage scales by running statistics as they stand now. Playing never updates them."""

    def __init__(self, statistics: Any, epsilon: float, clip: float = np.inf) -> None:
        self.mean = np.array(statistics.mean).ravel()
        self._clip = float(clip)
        with np.errstate(invalid="ignore"):
            self._deviation = np.sqrt(statistics.var + epsilon).reshape(self.mean.shape)
        if not (np.isfinite([self.mean, self._deviation]).all() and self._deviation.all()):
            raise GoFishError("its statistics hold a number that is not finite, or no variance")

    def __call__(self, rows: Rows, kept: Rows) -> tuple[Rows, Rows]:
        scaled = np.clip((rows - self.mean) / self._deviation, -self._clip, self._clip)
        return scaled.astype(np.float32), kept


@dataclasses.dataclass
class Transform(Stage):
    """This stage applies a function to each observation, which it gives this shape."""

    function: Callable[[Rows], Any]
    shape: tuple[int, ...]

    def __call__(self, rows: Rows, kept: Rows) -> tuple[Rows, Rows]:
        changed = [np.array(self.function(row.reshape(self.shape).copy())) for row in rows]
        return np.reshape(changed, (len(rows), -1)), kept
