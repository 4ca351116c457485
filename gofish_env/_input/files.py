"""Reading the files that people write, and writing files that are never half there."""

import codecs
import contextlib
import io
import logging
import os
import re
import secrets
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from gofish_env._input.values import THOUSANDS_POINT, as_count
from gofish_env.errors import GoFishError, NewerFormatError, brief

StrPath = str | os.PathLike[str]

MAX_SETTINGS_BYTES = 2**20
SCRATCH = ".partial-"
"""How the name of a file starts until it is whole."""

_SLIPS = (
    ("[\xa0\u2000-\u200b\u202f\u3000\ufeff]", "Retype its spaces: one is not a plain space."),
    ("[\u2018\u2019\u201c\u201d]", "Use straight quotes."),
    (r'"[^"]*\\', "Put a path with backslashes in 'single quotes'."),
    (r"=\s*(True|TRUE|False|FALSE)\b", "Write true and false in lower case."),
    (r"=\s*(?!true\b|false\b)[A-Za-z]", 'Put words in "quotes".'),
    (r"^\s*[\w-]+\s*:", "Write name = value."),
)
"""Common slips in a line that is not TOML, and their cures."""


def as_path(path: object) -> Path:
    """A path, with `~` expanded: a shell leaves it alone in `--out=~/a`, and so does a file."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    with contextlib.suppress(UnicodeEncodeError):
        if isinstance(text, str) and text.strip() and b"\0" not in os.fsencode(text):
            return Path(os.path.expanduser(text))
    raise GoFishError(f"{brief(path)} is not a file's name")


@contextlib.contextmanager
def _reading(path: StrPath) -> Iterator[BinaryIO]:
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
    """A regular file's contents. Raises `GoFishError` if unreadable or over `limit` bytes."""
    with _reading(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise GoFishError(f"{path} is larger than the limit of {limit / 2**20:g} MiB")
        return file.read()


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def read_text(path: StrPath, limit: int) -> str:
    """A text file in UTF-8, UTF-16 or UTF-32, with any line endings."""
    data = read_bytes(path, limit)
    try:
        return data.decode(_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GoFishError(f"{path}, line {line}: not readable text; save it as UTF-8") from None


def read_lines(path: StrPath, limit: int) -> Iterator[tuple[int, str]]:
    """Numbered lines of a text file of any size, each of at most `limit` characters."""
    with _reading(path) as file:
        encoding = _encoding(file.read(4))
        file.seek(0)
        # Bad bytes become lone surrogates, so that the error can name the line that holds them.
        with io.TextIOWrapper(file, encoding, errors="surrogateescape") as text:
            try:
                for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                    if len(line.rstrip("\n")) > limit:
                        raise GoFishError(
                            f"{path}, line {number}: longer than the limit of {limit / 2**20:g} MiB"
                        )
                    if not line.isascii() and re.search("[\ud800-\udfff]", line):
                        raise GoFishError(
                            f"{path}, line {number}: not readable text; save it as UTF-8"
                        )
                    yield number, line
            except UnicodeError:
                raise GoFishError(f"{path} is not readable text; save it as UTF-8") from None


def clean_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def clean_keys(table: dict[str, Any]) -> dict[str, Any]:
    """`table` with its own keys in lower case. Nested tables may hold paths, so are left alone."""
    cleaned: dict[str, Any] = {}
    for key, value in table.items():
        if clean_key(key) in cleaned:
            raise GoFishError(f"{clean_key(key)} is set twice")
        cleaned[clean_key(key)] = value
    return cleaned


def read_settings(path: StrPath, version: int) -> dict[str, Any]:
    """A TOML file's table, less its optional `version` key, which may be at most `version`."""
    text = read_text(path, MAX_SETTINGS_BYTES)
    if not text.strip():  # what a failed save leaves, which must not pass for the defaults
        raise GoFishError(f"{path} is empty: write its settings as name = value, one a line")
    try:
        table = tomllib.loads(text, parse_float=toml_float)
    except (ValueError, RecursionError) as error:
        raise GoFishError(f"{path} is not valid TOML: {_with_line(error, text)}") from None
    with blaming(path):
        table = clean_keys(table)
        check_version(table.pop("version", 1), version)
    return table


def toml_value(text: str) -> Any:
    """A value as TOML reads it, or else the text itself, so that a word needs no quotes."""
    with contextlib.suppress(ValueError, RecursionError):
        table = tomllib.loads(f"value = {text}", parse_float=toml_float)
        if table.keys() == {"value"}:
            return table["value"]
    return text.strip()


def below_a_table(key: str, table: str) -> GoFishError:
    """The error for a setting of the whole file that was typed at its end."""
    return GoFishError(
        f"{key} does not belong to [{table}], as all that follows that line does: "
        f"move {key} to the top of the file"
    )


def toml_float(text: str) -> float | str:
    """`500.000` stays text, so that a count can refuse it: much of the world means 500,000."""
    return text if re.fullmatch(THOUSANDS_POINT, text) else float(text)


def _with_line(error: Exception, text: str) -> str:
    """The parser's complaint, with the line that it points at, which names the key."""
    place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
    cure = next((f". {cure}" for slip, cure in _SLIPS if re.search(slip, line)), "")
    return f"{error}: {line.strip()[:80]!r}{cure}"


def check_version(found: object, newest: int) -> None:
    if as_count("version", found, 1, 10**6) > newest:
        raise NewerFormatError(
            f"format version {found} is newer than this release reads ({newest}); "
            "upgrade gofish-env"
        )


@contextlib.contextmanager
def blaming(source: object) -> Iterator[None]:
    """Start the message of any `GoFishError` raised inside with the name of its source."""
    try:
        yield
    except GoFishError as error:
        raise type(error)(f"{source}: {error}") from error.__cause__


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path to write. It replaces `path` in one step, unless the block fails."""
    target = Path(os.path.realpath(as_path(path)))  # write through a symbolic link, not over it
    scratch = target.parent / f"{SCRATCH}{secrets.token_hex(4)}{target.suffix}"
    own_files = (None, *map(str, (target, scratch, *target.parents)))
    try:
        if os.fspath(path).endswith(os.sep) or (target.exists() and not target.is_file()):
            raise GoFishError(f"cannot write {path}: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.filename not in own_files:  # the block failed over some other file
            raise
        raise GoFishError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def write_atomically(path: StrPath, contents: bytes | str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(contents.encode() if isinstance(contents, str) else contents)


@contextlib.contextmanager
def best_effort() -> Iterator[None]:
    """For writing or removing a file that the work can go on without: a fault is only logged."""
    try:
        yield
    except (GoFishError, OSError) as error:
        logging.getLogger("gofish").warning(
            "Warning: %s. Going on, with that file as it was.", error
        )
