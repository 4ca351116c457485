"""Reading the files that people write, and writing files that are never half there."""

import contextlib
import io
import json
import logging
import os
import re
import secrets
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

from gofish_env.errors import GoFishError, NewerFormatError, brief
from gofish_env.io.values import THOUSANDS_POINT, as_count

StrPath = str | os.PathLike[str]

MAX_SETTINGS_BYTES, MAX_KEY_DOTS = 2**20, 16
SCRATCH = ".partial-"
"""The name of a file starts with this until the file is whole."""

_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?m)(?:^|[\[{{,])(?:[ \t]*+{_KEY_PART}[ \t]*+\.){{{MAX_KEY_DOTS + 1}}}")


class Ambiguous(str):
    """This marks a number such as `500.000`, by which much of the world means 500,000."""


def as_path(path: object) -> Path:
    """Check a path, and expand its `~`, which a shell leaves alone in `--out=~/a`."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    with contextlib.suppress(UnicodeEncodeError):
        if isinstance(text, str) and text.strip() and b"\0" not in os.fsencode(text):
            return Path(os.path.expanduser(text))
    raise GoFishError(f"{brief(path)} is not a file's name")


@contextlib.contextmanager
def reading(path: StrPath) -> Iterator[io.BufferedReader]:
    """Open a regular file to read its bytes. Raises `GoFishError` if that fails."""
    source = as_path(path)
    try:
        if not source.is_file():  # opening a pipe could wait for ever
            problem = "is not a regular file" if source.exists() else "does not exist"
            raise GoFishError(f"{path} {problem}")
        with source.open("rb") as file:
            yield file
    except OSError as error:
        raise GoFishError(f"cannot read {path}: {error.strerror}") from None


def read_bytes(path: StrPath, limit: int) -> bytes:
    """Read a regular file. Raise `GoFishError` if it is unreadable or over `limit` bytes."""
    with reading(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise GoFishError(f"{path} is larger than the limit of {limit / 2**20:g} MiB")
        return file.read()


def read_text(path: StrPath, limit: int) -> str:
    """Read a text file in UTF-8, UTF-16 or UTF-32, with any line endings."""
    data = read_bytes(path, limit)
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GoFishError(f"{path}, line {line}: not readable text; save it as UTF-8") from None


@contextlib.contextmanager
def open_text(path: StrPath) -> Iterator[TextIO]:
    """Open a text file of any size, in the encodings that `read_text` takes."""
    with reading(path) as file:
        try:
            yield io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))
        except UnicodeDecodeError:
            raise GoFishError(f"{path} is not readable text; save it as UTF-8") from None


def clean_key(key: str) -> str:
    """Spell a setting's name as the code does, in lower case and with underscores."""
    return key.strip().lower().replace("-", "_")


def clean_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Clean a table's own keys. Those of nested tables may be paths, so they are left alone."""
    cleaned: dict[str, Any] = {}
    for key, value in table.items():
        if clean_key(key) in cleaned:
            raise GoFishError(f"{clean_key(key)} is set twice")
        cleaned[clean_key(key)] = value
    return cleaned


def read_versioned(path: StrPath, newest: int) -> tuple[dict[str, Any], int]:
    """Read a TOML file's settings and its format's version, which is `newest` if it names none."""
    text = read_text(path, MAX_SETTINGS_BYTES)
    if not text.strip():  # what a failed save leaves, which must not pass for the defaults
        raise GoFishError(f"{path} is empty: write its settings as name = value, one a line")
    try:
        table = _parse_toml(text)
    except GoFishError as error:
        raise GoFishError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise GoFishError(f"{path} is not valid TOML: {_with_line(error, text)}") from None
    with prefix_errors(path):
        table = clean_keys(table)
        return table, check_version(table.pop("version", newest), newest)


def toml_value(text: str) -> Any:
    """Read a value as TOML does, or else keep the text, so that a word needs no quotes."""
    with contextlib.suppress(ValueError, RecursionError):
        table = _parse_toml(f"value = {text}")
        if table.keys() == {"value"}:
            return table["value"]
    return text.strip()


def below_a_table(key: str, table: str) -> GoFishError:
    """Make the error for a setting of the whole file that was typed below a table's heading."""
    return GoFishError(
        f"{key} does not belong to [{table}], as all that follows that line does: "
        f"move {key} to the top of the file"
    )


def _parse_toml(text: str) -> dict[str, Any]:
    def as_float(number: str) -> float | str:
        return Ambiguous(number) if re.fullmatch(THOUSANDS_POINT, number) else float(number)

    if deep := _DEEP_KEY.search(text):  # the parser's time is the square of a key's length
        raise GoFishError(f"a key may hold at most {MAX_KEY_DOTS} dots: {brief(deep[0])}")
    return tomllib.loads(text, parse_float=as_float)


def _with_line(error: Exception, text: str) -> str:
    """Add to the parser's complaint the line that it points at, which names the key."""
    place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
    return (
        f"{error}: {line.strip()[:80]!r}. Write name = value, with words and paths in straight "
        "'quotes', true and false in lower case, and no comma in a number"
    )


def check_version(found: object, newest: int) -> int:
    """Check a file's format version. Raise `NewerFormatError` if it is above `newest`."""
    if (version := as_count("version", found, 1, 10**6)) > newest:
        raise NewerFormatError(
            f"format version {found} is newer than this release reads ({newest}); "
            "upgrade gofish-env"
        )
    return version


@contextlib.contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Start the message of any `GoFishError` raised inside with the name of its source."""
    try:
        yield
    except GoFishError as error:
        raise type(error)(f"{source}: {error}") from error.__cause__


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path to write. It replaces `path` in one step, unless the block fails.

    The new file has the old one's permissions, and a read-only file is refused.
    """
    target = Path(os.path.realpath(as_path(path)))  # write through a symbolic link, not over it
    scratch = target.parent / f"{SCRATCH}{secrets.token_hex(4)}{target.suffix}"
    own_files = (None, *map(str, (target, scratch, *target.parents)))
    try:
        exists = target.exists()
        if os.fspath(path).endswith(os.sep) or (exists and not target.is_file()):
            raise GoFishError(f"cannot write {path}: it is not a regular file")
        if exists and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise GoFishError(f"cannot write {path}: it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            scratch.touch(0o600 if exists else 0o666)
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            with contextlib.suppress(OSError):  # there is no old file, or the disk has no modes
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        if error.filename not in own_files:  # the block failed over some other file
            raise
        raise GoFishError(f"cannot write {path}: {error.strerror or error}") from None


def write_atomically(path: StrPath, contents: bytes | str) -> None:
    """Write a file so that a reader, or a crash, finds either the old contents or the new."""
    with replacing(path) as scratch:
        scratch.write_bytes(contents.encode() if isinstance(contents, str) else contents)


def write_together(folder: Path, files: Mapping[str, bytes | str]) -> None:
    """Write a report's files, by name. None is replaced until all are whole on the disk."""
    stale = list(files)

    @contextlib.contextmanager
    def staged(name: str, contents: bytes | str) -> Iterator[None]:
        with replacing(folder / name) as scratch:
            scratch.write_bytes(contents.encode() if isinstance(contents, str) else contents)
            yield
        stale.remove(name)

    try:
        with contextlib.ExitStack() as stack:
            for file in files.items():
                stack.enter_context(staged(*file))
    except GoFishError as error:
        left = "The report's files are as they were"
        if len(stale) < len(files):
            left = f"Stale or missing: {', '.join(stale)}. The report's other files are new"
        raise GoFishError(f"{error}. {left}") from None


@contextlib.contextmanager
def best_effort() -> Iterator[None]:
    """Only log a fault in the block, which handles a file that the work can go on without."""
    try:
        yield
    except (GoFishError, OSError) as error:
        logging.getLogger("gofish").warning(
            "Warning: %s. Going on, with that file as it was.", error
        )
