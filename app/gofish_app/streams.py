"""Standard output and error, which may be a closed pipe, a full disk or a narrow code page."""

import contextlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import TextIO


def spell_with(handler: str) -> None:
    """Choose how standard output writes what its encoding lacks, by a `codecs` error handler."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=handler)


def discard(stream: TextIO) -> None:
    """Send a stream that has failed to the null device, or Python's flush at exit fails again."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def note(text: str) -> None:
    """Print a message on standard error. One that cannot be shown is dropped, and ends no run."""
    from gofish_env.errors import visible

    try:
        print(*map(visible, text.split("\n")), sep="\n", file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


@contextlib.contextmanager
def showing_notices(show: Callable[[str], None]) -> Iterator[None]:
    """Pass the library's log messages, and any warnings, to `show` as plain text."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            show(self.format(record))

    logger = logging.getLogger("gofish")
    logger.setLevel(logging.INFO)
    handler = Handler()
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: show(f"Warning: {text}")
            yield
    finally:
        logger.removeHandler(handler)
