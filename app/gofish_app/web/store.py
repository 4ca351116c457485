"""The SQLite file in which tables outlive their server.

`tables` has a row of JSON for each table, and `rounds` has its finished rounds as game records.
Each row carries a checksum, since SQLite checks only its own structure.
"""

import contextlib
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs
from pydantic import ValidationError

from gofish_app.web.history import MOST_RECORDS
from gofish_app.web.saved import SavedTable
from gofish_app.web.table import Table
from gofish_env import GoFishError
from gofish_env.io.files import blaming, check_version

APPLICATION_ID, VERSION = int.from_bytes(b"GoFi"), 1

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE IF NOT EXISTS tables (id TEXT PRIMARY KEY, state TEXT NOT NULL, crc32 INTEGER);
    CREATE TABLE IF NOT EXISTS rounds (
        id TEXT, number INTEGER, record TEXT NOT NULL, crc32 INTEGER, PRIMARY KEY (id, number)
    );
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {VERSION};
    COMMIT;
    -- A commit is then one write to the log. It outlives the process, and waits for no disk.
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    -- A checkpoint does wait for the disk, so it is left to a thread, unless that falls behind.
    PRAGMA wal_autocheckpoint = 10000;
"""
_CHECKPOINT_SECONDS = 2
_LOCK_SECONDS = 3
"""Long enough for a server that is stopping to let go."""
_OWNER_ONLY = 0o600


class InUseError(GoFishError):
    """Another server has the file."""


def default_path() -> Path:
    return platformdirs.user_data_path("gofish-env", appauthor=False) / "tables.sqlite3"


class Store:
    """Locks the file, and reads it whole into `found` before anything is written to it."""

    def __init__(self, path: Path) -> None:
        self.path = path = Path(os.path.realpath(path))
        with contextlib.ExitStack() as self._held, self._explained("cannot keep tables in"):
            if path.exists() and not path.is_file():
                raise GoFishError(f"{path} is not a regular file: give --data a file's name")
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._held.enter_context(_locked(path))
            with blaming(path):
                self.found = _read(path) if path.exists() and path.stat().st_size else []
            path.touch(_OWNER_ONLY)
            for part in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
                if part.exists():
                    part.chmod(_OWNER_ONLY)
            self._file = sqlite3.connect(
                path, timeout=0, isolation_level=None, check_same_thread=False
            )
            self._held.callback(self._file.close)
            self._file.executescript(_SCHEMA)
            self._held.enter_context(_checkpointing(path))
            self._held = self._held.pop_all()
        self._kept = {saved.id: saved for saved, _ in self.found}

    def close(self) -> None:
        self._held.close()

    def save(self, table: Table) -> None:
        """All of a table's changes are stored, or none. Raises `GoFishError` if it is none."""
        kept, history = self._kept.get(table.id), table.history
        saved = kept.note_asks(table) if kept and table.only_asked else SavedTable.of(table)
        state = saved.model_dump_json()
        unkept = min(history.rounds - (kept.rounds_finished if kept else 0), len(history.records))
        with self._explained("cannot write to"), self._file:
            if unkept:  # one statement alone is a transaction already, and a quicker one
                self._file.execute("BEGIN")
            self._file.execute(
                "INSERT INTO tables VALUES (?, ?, ?) ON CONFLICT (id) "
                "DO UPDATE SET state = excluded.state, crc32 = excluded.crc32",
                (table.id, state, _checksum(state)),
            )
            for back in range(-unkept, 0):
                number, record = history.rounds + back, history.records[back]
                row = (table.id, number, record, _checksum(record))
                self._file.execute("INSERT INTO rounds VALUES (?, ?, ?, ?)", row)
                oldest = (table.id, number - MOST_RECORDS)
                self._file.execute("DELETE FROM rounds WHERE id = ? AND number <= ?", oldest)
        self._kept[table.id] = saved

    def drop(self, table_id: str) -> None:
        with self._explained("cannot write to"), self._file:
            self._file.execute("BEGIN")
            self._file.execute("DELETE FROM tables WHERE id = ?", (table_id,))
            self._file.execute("DELETE FROM rounds WHERE id = ?", (table_id,))
        self._kept.pop(table_id, None)

    @contextlib.contextmanager
    def _explained(self, failure: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", None) or error
            raise GoFishError(f"{failure} {self.path}: {reason}") from None


def _locked(path: Path) -> contextlib.AbstractContextManager[object]:
    """The system frees the lock if this process is killed."""
    lock = filelock.FileLock(f"{path}.lock", mode=_OWNER_ONLY, thread_local=False)
    try:
        return lock.acquire(_LOCK_SECONDS)
    except filelock.Timeout:
        raise InUseError(
            f"another gofish serve keeps its tables in {path}: give this one its own --data PATH"
        ) from None


@contextlib.contextmanager
def _checkpointing(path: Path) -> Iterator[None]:
    """Keep moving the log onto the disk, which bounds what a power cut can undo."""
    stop = threading.Event()

    def run() -> None:
        while not stop.wait(_CHECKPOINT_SECONDS):
            with contextlib.suppress(sqlite3.Error):  # a failing disk fails `save` too, which tells
                file.execute("PRAGMA wal_checkpoint(PASSIVE)")

    with contextlib.closing(sqlite3.connect(path, check_same_thread=False)) as file:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _checksum(text: object) -> int:
    return zlib.crc32(str(text).encode())


def _unusable(what: str) -> GoFishError:
    return GoFishError(f"{what}. It is left as it is: move it away, or choose another --data")


def _read(path: Path) -> list[tuple[SavedTable, list[str]]]:
    """Each table with its records. Even reading must not fold the log into a refused file."""
    path.open("rb").close()  # SQLite would not say why it cannot
    untouched = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?{untouched}", uri=True)) as file:
            application, version = (
                file.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version")
            )
            if application != APPLICATION_ID:
                raise _unusable("the file holds no tables of gofish serve's")
            check_version(version, VERSION)
            if file.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")
            rows = file.execute("SELECT id, state, crc32 FROM tables").fetchall()
            return [_read_table(file, *row) for row in rows]
    except (sqlite3.Error, UnicodeError) as error:
        raise _unusable(f"the file is damaged, or holds no tables ({error})") from None


def _read_table(
    file: sqlite3.Connection, table_id: str, state: str, checksum: int
) -> tuple[SavedTable, list[str]]:
    query = "SELECT record, crc32 FROM rounds WHERE id = ? ORDER BY number"
    rounds = file.execute(query, (table_id,)).fetchall()
    if any(_checksum(text) != stated for text, stated in [(state, checksum), *rounds]):
        raise sqlite3.DatabaseError("a row does not match its checksum")
    try:
        saved = SavedTable.model_validate_json(state)
        saved.match.restored()
    except (ValidationError, GoFishError):
        raise _unusable(
            "a table has settings unknown to this release: upgrade gofish-env"
        ) from None
    if saved.id != table_id or len(rounds) != min(saved.rounds_finished, MOST_RECORDS):
        raise sqlite3.DatabaseError("a table has lost some of its rows")
    return saved, [record for record, _ in rounds]
