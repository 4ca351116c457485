"""Files that are still being written, which must not outlive the attempt."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_writers: dict[Path, int] = {}
"""Each file's process, since a forked child inherits this table and the handler."""


@contextlib.contextmanager
def removed_afterwards(path: Path) -> Iterator[None]:
    """Remove `path` when the block ends, or when a signal ends the process without unwinding it.

    A program that handles those signals itself keeps its handlers.
    """
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [one for one in _ENDINGS if is_main and signal.getsignal(one) is signal.SIG_DFL]
    _writers[path] = os.getpid()
    try:
        for number in unhandled:
            signal.signal(number, _remove_all_and_end)
        yield
    finally:
        _remove(path)
        del _writers[path]
        for number in unhandled:
            if signal.getsignal(number) is _remove_all_and_end:
                signal.signal(number, signal.SIG_DFL)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _remove_all_and_end(number: int, _: object) -> None:
    for path, process in list(_writers.items()):
        if process == os.getpid():
            _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
