"""A run's TensorBoard log."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter


class Board:
    """A log that stops, with one warning, if it cannot be written. It never ends a run.

    Args:
        first_step: what an earlier log holds from this step on is hidden, since it is done again.
    """

    def __init__(self, folder: Path, first_step: int) -> None:
        self._folder = folder
        self._writer: SummaryWriter | None = None
        with self._stopping_at_a_fault():
            self._writer = SummaryWriter(folder, purge_step=first_step)

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        with self._stopping_at_a_fault():
            if self._writer:
                self._writer.add_scalar(tag, value, step)

    def flush(self) -> None:
        with self._stopping_at_a_fault():
            if self._writer:
                self._writer.flush()

    def close(self) -> None:
        with self._stopping_at_a_fault():
            if self._writer:
                self._writer.close()

    @contextlib.contextmanager
    def _stopping_at_a_fault(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._writer = None
            message = "Going on without a TensorBoard log: cannot write in %s: %s"
            logging.getLogger("gofish").warning(message, self._folder, error.strerror)
