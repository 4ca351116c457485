"""The SQLite file in which tables outlive their server, and wait while they are idle.

SQLite checks only its own structure, so rows carry checksums, and `links` is checked against the
tables' states. A server has one connection at a time: up to SQLite 3.51.2, a checkpoint on one can
race with a write on another, and corrupt the file.
"""

import contextlib
import os
import sqlite3
import weakref
import zlib
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

import filelock
import platformdirs
from pydantic import ValidationError

from gofish_app.web.history import MOST_RECORDS
from gofish_app.web.saved import SavedTable
from gofish_app.web.table import Table
from gofish_env import GoFishError
from gofish_env.io import check_version, prefix_errors

APPLICATION_ID = int.from_bytes(b"GoFi")
VERSION = 3

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE IF NOT EXISTS tables (id TEXT PRIMARY KEY, state TEXT NOT NULL, crc32 INTEGER);
    CREATE TABLE IF NOT EXISTS rounds (
        id TEXT, number INTEGER, record TEXT NOT NULL, crc32 INTEGER, PRIMARY KEY (id, number)
    );
    CREATE TABLE IF NOT EXISTS links (token TEXT PRIMARY KEY, id TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS links_by_id ON links (id);
    CREATE TABLE IF NOT EXISTS labels (source TEXT PRIMARY KEY, label TEXT UNIQUE, crc32 INTEGER);
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {VERSION};
"""
"""It leaves its transaction open, so that an older file is upgraded whole or not at all."""
_LOCK_SECONDS = 3
"""Long enough for a server that is stopping to let go."""
_OWNER_ONLY = 0o600


def default_path() -> Path:
    """Return the file that keeps the tables unless `--data` names another."""
    return platformdirs.user_data_path("gofish-env", appauthor=False) / "tables.sqlite3"


class Store:
    """A store locks its file, and checks all of it before writing. With no path, it uses memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path = path and Path(os.path.realpath(path))
        self._saved = weakref.WeakKeyDictionary[Table, SavedTable]()
        with contextlib.ExitStack() as self._held, self._explained("cannot keep tables in"):
            version = self._claim(path) if path else VERSION
            self._file = sqlite3.connect(
                path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
            )
            self._held.callback(self._file.close)
            with self._file:
                self._file.executescript(_SCHEMA)
                if version == 1:
                    self._upgrade_from_v1()
            # A commit is then one write to the log. It outlives the process, and waits for no disk.
            self._file.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            self._held = self._held.pop_all()

    def _claim(self, path: Path) -> int:
        """Lock and check the file, and return its version."""
        if path.exists() and not path.is_file():
            raise GoFishError(f"{path} is not a regular file: give --data a file's name")
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._held.enter_context(_locked(path))
        with prefix_errors(path):
            version = _check(path) if path.exists() and path.stat().st_size else VERSION
        path.touch(_OWNER_ONLY)
        for part in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
            if part.exists():
                part.chmod(_OWNER_ONLY)
        return version

    def _upgrade_from_v1(self) -> None:
        for (state,) in self._file.execute("SELECT state FROM tables").fetchall():
            saved = SavedTable.from_v1(state)
            self._write_state(saved)
            self._write_links(saved)
            agents = (seat.agent for seat in saved.seats if seat.agent and not seat.agent.level)
            self.add_labels({agent.source: agent.tag for agent in agents})

    def close(self) -> None:
        """Close the file, and free its lock."""
        self._held.close()

    def table_of(self, token: str) -> str | None:
        """Return the id of the table that a link is for, or was for."""
        row = self._file.execute("SELECT id FROM links WHERE token = ?", (token,)).fetchone()
        return row[0] if row else None

    def load(self, table_id: str) -> SavedTable | None:
        """Return a stored table, if there is one with this id."""
        row = self._file.execute("SELECT state FROM tables WHERE id = ?", (table_id,)).fetchone()
        return SavedTable.model_validate_json(row[0]) if row else None

    def records(self, table_id: str) -> dict[int, str]:
        """Return a table's finished rounds in order, by their numbers from 0."""
        query = "SELECT number, record FROM rounds WHERE id = ? ORDER BY number"
        return dict(self._file.execute(query, (table_id,)))

    def labels(self) -> dict[str, str]:
        """Return the label of each agent that has been served from this file, by its source."""
        return dict(self._file.execute("SELECT source, label FROM labels"))

    def add_labels(self, labels: Mapping[str, str]) -> None:
        """Store labels by their agents' sources. Those that are stored already stay as they are."""
        rows = [(source, label, _checksum(source, label)) for source, label in labels.items()]
        with self._explained("cannot write to"):
            self._file.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", rows)

    def save(self, table: Table) -> None:
        """Store all of a table's changes, or store none and raise `GoFishError`."""
        history = table.history
        with self._explained("cannot write to"), self._file:
            if table.only_asked:
                self._write_state(self._saved[table].note_asks(table))
                return
            self._file.execute("BEGIN")
            self._saved[table] = saved = SavedTable.of(table)
            self._write_state(saved)
            self._write_links(saved)
            for number, record in enumerate(history.unsaved, history.rounds - len(history.unsaved)):
                row = (table.id, number, record, _checksum(record))
                self._file.execute("INSERT INTO rounds VALUES (?, ?, ?, ?)", row)
                oldest = (table.id, number - MOST_RECORDS)
                self._file.execute("DELETE FROM rounds WHERE id = ? AND number <= ?", oldest)
        history.unsaved.clear()

    def _write_state(self, saved: SavedTable) -> None:
        state = saved.model_dump_json()
        self._file.execute(
            "INSERT INTO tables VALUES (?, ?, ?) ON CONFLICT (id) "
            "DO UPDATE SET state = excluded.state, crc32 = excluded.crc32",
            (saved.id, state, _checksum(state)),
        )

    def _write_links(self, saved: SavedTable) -> None:
        if _links(self._file, saved.id) != saved.tokens:
            self._file.execute("DELETE FROM links WHERE id = ?", (saved.id,))
            rows = [(token, saved.id) for token in saved.tokens]
            self._file.executemany("INSERT INTO links VALUES (?, ?)", rows)

    def delete_unused(self, since: float, sparing: Container[str]) -> None:
        """Delete the tables at which nothing has happened since a `time.time`."""
        query = "SELECT id FROM tables WHERE json_extract(state, '$.active_at') < ?"
        with self._explained("cannot write to"), self._file:
            unused = [row for row in self._file.execute(query, (since,)) if row[0] not in sparing]
            self._file.execute("BEGIN")
            for part in ("tables", "rounds", "links"):
                self._file.executemany(f"DELETE FROM {part} WHERE id = ?", unused)

    def checkpoint(self) -> None:
        """Move the log onto the disk, which bounds what a power cut can undo."""
        with contextlib.suppress(sqlite3.Error):  # a failing disk fails `save` too, which tells
            self._file.execute("PRAGMA wal_checkpoint(PASSIVE)")

    @contextlib.contextmanager
    def _explained(self, failure: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", None) or error
            raise GoFishError(f"{failure} {self._path}: {reason}") from None


def _locked(path: Path) -> contextlib.AbstractContextManager[object]:
    """Take the file's lock, which the system frees if this process is killed."""
    lock = filelock.FileLock(f"{path}.lock", mode=_OWNER_ONLY, thread_local=False)
    try:
        return lock.acquire(_LOCK_SECONDS)
    except filelock.Timeout:
        raise GoFishError(
            f"another gofish serve keeps its tables in {path}: give this one its own --data PATH"
        ) from None


def _checksum(*texts: object) -> int:
    return zlib.crc32("\n".join(map(str, texts)).encode())


def _links(file: sqlite3.Connection, table_id: str) -> set[str]:
    return {token for (token,) in file.execute("SELECT token FROM links WHERE id = ?", (table_id,))}


def _unusable(what: str) -> GoFishError:
    return GoFishError(f"{what}. It is left as it is: move it away, or choose another --data")


def _check(path: Path) -> int:
    """Return the version of a sound file. Even reading must not fold the log into a refused one."""
    path.open("rb").close()  # SQLite would not say why it cannot
    untouched = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?{untouched}", uri=True)) as file:
            application, version = file.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if application != APPLICATION_ID:
                raise _unusable("the file holds no tables of gofish serve's")
            check_version(version, VERSION)
            if file.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")
            for row in file.execute("SELECT id, state, crc32 FROM tables"):
                _check_table(file, version, *row)
            if version > 1:
                _check_rows(file.execute("SELECT source, label, crc32 FROM labels").fetchall())
            return int(version)
    except (sqlite3.Error, UnicodeError) as error:
        raise _unusable(f"the file is damaged, or holds no tables ({error})") from None


def _check_rows(rows: list[tuple[object, ...]]) -> None:
    if any(_checksum(*texts) != stated for *texts, stated in rows):
        raise sqlite3.DatabaseError("a row does not match its checksum")


def _check_table(
    file: sqlite3.Connection, version: int, table_id: str, state: str, checksum: int
) -> None:
    rounds = file.execute("SELECT record, crc32 FROM rounds WHERE id = ?", (table_id,)).fetchall()
    _check_rows([(state, checksum), *rounds])
    try:
        saved = SavedTable.model_validate_json(state)
        saved.match.restored()
    except (ValidationError, GoFishError):
        raise _unusable(
            "a table has settings unknown to this release: upgrade gofish-env"
        ) from None
    linked = version == 1 or _links(file, table_id) == saved.tokens
    if (
        saved.id != table_id
        or len(rounds) != min(saved.rounds_finished, MOST_RECORDS)
        or not linked
    ):
        raise sqlite3.DatabaseError("a table has lost some of its rows")
