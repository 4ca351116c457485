"""Standard output and error, which may be a closed pipe, a full disk or a narrow code page."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO


class StdoutError(Exception):
    """The results cannot be printed. Its cause is the system's error."""


class _Guarded:
    """A stream that goes to the null device after its first fault, so that none follows at exit."""

    def __init__(self, stream: TextIO, needed: bool) -> None:
        self._stream, self._needed = stream, needed

    def write(self, text: str) -> int:
        with self._guard():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guard():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._needed:
                raise StdoutError(f"cannot print the results: {error.strerror}") from error


def spell_with(handler: str) -> None:
    """Choose how standard output writes what its encoding lacks, by a `codecs` error handler."""
    with contextlib.suppress(AttributeError):  # a stream of text alone lacks nothing
        sys.stdout.reconfigure(errors=handler)  # type: ignore[union-attr]


@contextlib.contextmanager
def guarded_stderr() -> Iterator[None]:
    """Progress that cannot be shown is dropped, so that it ends no run."""
    stream: Any = _Guarded(sys.stderr or io.StringIO(), needed=False)
    with contextlib.redirect_stderr(stream):
        yield


@contextlib.contextmanager
def guarded_stdout() -> Iterator[None]:
    """Results that cannot be printed raise `StdoutError`, at the latest when the block ends."""
    stream: Any = _Guarded(sys.stdout or io.StringIO(), needed=True)
    with contextlib.redirect_stdout(stream):
        spell_with("backslashreplace")
        try:
            yield
        finally:
            stream.flush()


def note(text: str) -> None:
    """Print a message on standard error. The names in it are users' text."""
    from gofish_env.errors import visible

    print(*map(visible, text.split("\n")), sep="\n", file=sys.stderr, flush=True)
