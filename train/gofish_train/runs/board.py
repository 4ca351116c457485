"""A run's TensorBoard log."""

import logging
import os
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter


class Board:
    """A log that stops, with one warning, if it cannot be written. It never ends a run.

    Each event is written at once. TensorBoard's own writer has a thread, whose errors no caller
    can keep from printing a traceback.

    Args:
        first_step: what an earlier log holds from this step on is hidden, since it is done again.
    """

    def __init__(self, folder: Path, first_step: int) -> None:
        # TensorBoard reads a folder's files in the order of their names.
        name = f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
        self._path, self._stopped = folder / name, False
        self._write(file_version="brain.Event:2")
        self._write(step=first_step, session_log={"status": SessionLog.START})

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        self._write(step=step, summary={"value": [{"tag": tag, "simple_value": float(value)}]})

    def _write(self, **fields: Any) -> None:
        if self._stopped:
            return
        event = Event(wall_time=time.time(), **fields)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            self._stopped = True
            message = "Going on without a TensorBoard log: cannot write in %s: %s"
            logging.getLogger("gofish").warning(message, self._path.parent, error.strerror)
