"""The facts of a game that every seat knows, which a `Game` and a `View` both offer."""

import sys
from typing import Any, ClassVar

import numpy as np

from gofish_env.core.state import PUBLIC
from gofish_env.rules import Rules


class PublicFacts:
    """This base class reads the `public` part of a record of the type `_RECORD`.

    It reads the record's bytes, because NumPy takes five times as long to read one field.
    """

    _RECORD: ClassVar[np.dtype[np.void]]
    _OFFSETS: ClassVar[dict[str, int]]

    rules: Rules
    """These are the rules that the game is played by."""
    _bytes: bytearray

    def __init_subclass__(cls) -> None:
        record: Any = cls._RECORD.fields
        public: Any = PUBLIC.fields
        cls._OFFSETS = {name: record["public"][1] + field[1] for name, field in public.items()}

    @property
    def turn(self) -> int:
        """The turn is the seat that asks next. After a forfeit, it is the seat that forfeited."""
        return self._bytes[self._OFFSETS["turn"]]

    @property
    def over(self) -> bool:
        """This is true once the game has ended."""
        return self._bytes[self._OFFSETS["over"]] != 0

    @property
    def forfeited(self) -> bool:
        """This is true if the seat with the turn gave up, or lost by an illegal action."""
        return self._bytes[self._OFFSETS["forfeited"]] != 0

    @property
    def dealer(self) -> int:
        """The dealer is the seat that dealt. The seat on its left asked first."""
        return self._bytes[self._OFFSETS["dealer"]]

    @property
    def stock_size(self) -> int:
        """This is the number of cards left to draw."""
        return self._bytes[self._OFFSETS["stock_size"]]

    def _of_each_seat(self, field: str) -> bytearray:
        start = self._OFFSETS[field]
        return self._bytes[start : start + self.rules.players]

    def _event_count(self) -> int:
        start = self._OFFSETS["events"]
        return int.from_bytes(self._bytes[start : start + _COUNT_SIZE], sys.byteorder)


_COUNT_SIZE = PUBLIC["events"].itemsize
