"""Game records: JSON Lines, one game a line, which replay exactly."""

import contextlib
import dataclasses
import functools
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from gofish_env.errors import GoFishError, brief, unknown
from gofish_env.game import FORFEIT, Game, replay
from gofish_env.io.files import StrPath, as_path, check_version, open_text, prefix_errors, replacing
from gofish_env.io.values import as_count, as_flag
from gofish_env.rules import Rules, as_rules, changes_from, rules_from_table
from gofish_env.text.wording import seat_names

FORMAT = "gofish-game"
VERSION = 1
MAX_LINE_LENGTH = 2**23
"""The limit is in characters. The longest game that any rules allow takes under half of it."""

_REQUIRED = ("format", "version", "rules", "deck", "dealer", "actions", "books", "over")
_OPTIONAL = ("names", "about", "forfeited")
_KEYS = frozenset(_REQUIRED + _OPTIONAL)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ARRAY = re.compile(r"\[\s*($|[{\]])")


@dataclasses.dataclass(frozen=True)
class GameRecord:
    """A record holds one game, finished or not.

    It holds the whole deck, so keep it from the players until the game is over. Making one from
    its parts replays them, and raises `GoFishError` unless every action is legal.

    Example:
        ```python
        game = Game("classic", seed=0)
        game.step(game.legal_actions()[0])
        line = GameRecord.of(game).to_line()
        assert GameRecord.from_line(line).game().events == game.events
        ```
    """

    rules: Rules
    """These are the rules that the game was played by."""
    deck: tuple[int, ...]
    """The deck is listed as it was before the deal, top card first."""
    dealer: int
    """The dealer is the seat that dealt."""
    actions: tuple[int, ...]
    """The actions are those of every seat, in order."""
    names: tuple[str, ...] = ()
    """The names say who sat in each seat. By default they are `player_0` and up."""
    about: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    """This holds anything else that JSON can hold. Replaying ignores it."""
    forfeited: bool = False
    """This is true if the seat with the turn forfeited after the last action."""
    books: tuple[int, ...] = dataclasses.field(init=False)
    """The tuple holds each seat's number of books after the last action."""
    over: bool = dataclasses.field(init=False)
    """This is true if the game was finished."""

    def __post_init__(self) -> None:
        if self.deck is None or self.dealer is None:
            raise GoFishError("a record needs a deck and a dealer")
        if not isinstance(self.actions, list | tuple):
            raise GoFishError(f"actions must be a list of integers, not {brief(self.actions)}")
        vars(self)["rules"] = as_rules(self.rules)
        if self.forfeited is not False:
            vars(self)["forfeited"] = as_flag("forfeited", self.forfeited)
        self._copy_from(self.game(), self.names, self.about)

    def _copy_from(self, game: Game, names: object, about: object) -> None:
        """Set every field to plain values that agree with `game`."""
        vars(self).update(
            rules=game.rules,
            deck=tuple(game.deck),
            dealer=game.dealer,
            actions=tuple(game.actions),
            names=_as_names(game.rules, names),
            about=_as_about(about),
            forfeited=game.forfeited,
            books=tuple(game.books),
            over=game.over,
        )

    @classmethod
    def of(
        cls, game: Game, names: Sequence[str] | None = None, about: Mapping[str, Any] | None = None
    ) -> "GameRecord":
        """Return the record of a game so far."""
        record = cls.__new__(cls)  # a game's own actions are legal, so they need no replay
        record._copy_from(game, names or (), about or {})
        return record

    def game(self, moves: int | None = None) -> Game:
        """Return a new game, played for the first `moves` actions, or for them all."""
        played = len(self.actions)
        if moves is not None:
            played = as_count("moves", moves, 0, played)
        game = Game(self.rules, deck=self.deck, dealer=self.dealer)
        replay(game, self.actions[:played])
        if self.forfeited and played == len(self.actions):
            with prefix_errors("the forfeit does not replay"):
                game.step(FORFEIT)
        return game

    def to_line(self) -> str:
        """Return the record as one line of ASCII JSON, with no line ending."""
        fields = {"format": FORMAT, "version": VERSION, **vars(self)}
        fields["rules"] = _table_of(self.rules)
        for key in ("about", "forfeited"):
            if not fields[key]:
                del fields[key]
        line = _ENCODER.encode(fields)
        _check_length(line)
        return line

    @classmethod
    def from_line(cls, text: str) -> "GameRecord":
        """Read what `to_line` wrote. A damaged, foreign or newer record raises `GoFishError`."""
        fields = _parse(_trimmed(text))
        check_version(fields.get("version"), VERSION)
        for key in fields.keys() - _KEYS:
            raise unknown("key", key, _REQUIRED + _OPTIONAL)
        for key in _REQUIRED:
            if fields.get(key) is None:
                raise GoFishError(f"the record lacks {key!r}")
        rules = _rules_in(fields["rules"])
        optional = {key: fields[key] for key in _OPTIONAL if key in fields}
        record = cls(rules, fields["deck"], fields["dealer"], fields["actions"], **optional)
        for key, replayed in (("books", list(record.books)), ("over", record.over)):
            if fields[key] != replayed:
                raise GoFishError(
                    f"the record says {key} is {brief(fields[key])}, but its actions replay to "
                    f"{replayed}: it has been damaged or edited"
                )
        return record


@functools.lru_cache(maxsize=64)
def _table_of(rules: Rules) -> dict[str, Any]:
    return changes_from("classic", rules)


def _rules_in(table: object) -> Rules:
    """Return a record's rules. Checking them costs more than a replay, so they are remembered."""
    if isinstance(table, dict) and {*map(type, table.values())} <= {int, bool, str}:
        return _remembered_rules(**table)
    return rules_from_table(table)


@functools.lru_cache(maxsize=64, typed=True)
def _remembered_rules(**table: object) -> Rules:
    return rules_from_table(table)


def _check_length(line: str) -> None:
    if len(line) > MAX_LINE_LENGTH:
        raise GoFishError(f"a record is longer than the limit of {MAX_LINE_LENGTH / 2**20:g} MiB")


def _trimmed(line: str) -> str:
    """Return a line's JSON, which is empty if the line is blank."""
    if not isinstance(line, str):
        raise GoFishError(f"a record is a line of text, not {brief(line)}")
    text = line.lstrip("\ufeff").strip()  # files joined end to end keep their byte order marks
    if _ARRAY.match(text):
        raise GoFishError(
            "this is a JSON array, but records are JSON Lines: write each on a line of its own, "
            "as `jq -c '.[]'` does"
        )
    _check_length(line.removesuffix("\n"))
    return text


def _parse(text: str) -> dict[str, Any]:
    try:
        fields = _DECODER.decode(text)
    except GoFishError:
        raise
    except (ValueError, RecursionError) as error:
        raise GoFishError(
            f"not a whole line of JSON ({getattr(error, 'msg', 'too large a value')}): "
            "the file is cut short, spreads a record over several lines, or holds no game records"
        ) from None
    found = fields.get("format") if isinstance(fields, dict) else None
    if found != FORMAT:
        what = "it names no format" if found is None else f"its format is {brief(found)}"
        raise GoFishError(f"not a {FORMAT} record, such as `gofish eval --record` writes: {what}")
    return fields  # type: ignore[no-any-return]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise GoFishError(f"{brief(key)} is set twice")
    return fields


_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _as_names(rules: Rules, names: object) -> tuple[str, ...]:
    if isinstance(names, list | tuple):
        if not names:
            return tuple(seat_names(rules))
        plain = all(isinstance(name, str) and not _UNPRINTABLE.search(name) for name in names)
        if plain and len(names) == rules.players:
            return tuple(names)
    raise GoFishError(
        f"names must be a list of {rules.players} printable strings, one for each seat, "
        f"not {brief(names)}"
    )


def _as_about(about: object) -> dict[str, Any]:
    """Return a private copy, as it will read back."""
    if isinstance(about, dict) and not about:
        return {}
    if isinstance(about, Mapping):
        with contextlib.suppress(TypeError, ValueError, RecursionError):
            return dict(json.loads(json.dumps(dict(about), allow_nan=False)))
    raise GoFishError(f"about must be a dict that JSON can hold, not {brief(about)}")


def read_records(path: StrPath) -> Iterator[GameRecord]:
    """Yield a file's records one at a time, so that a file of any size can be read.

    Reaching a bad line raises `GoFishError`, which names it.
    """
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
            with prefix_errors(f"{path}, line {number}"):
                record = GameRecord.from_line(line) if _trimmed(line) else None
            if record:
                yield record


def is_taken(path: StrPath) -> bool:
    """Tell whether writing this file would lose anything."""
    return os.path.isfile(file := as_path(path)) and os.path.getsize(file) > 0


@contextlib.contextmanager
def recording(path: StrPath) -> Iterator[Callable[[GameRecord], object]]:
    """Yield a function that adds a record. `path` is replaced once the block succeeds."""

    def add(record: GameRecord) -> None:
        if not isinstance(record, GameRecord):
            raise GoFishError(f"{brief(record)} is not a record: use GameRecord.of(game)")
        try:
            file.write(record.to_line() + "\n")
        except OSError as error:
            raise GoFishError(f"cannot write {path}: {error.strerror or error}") from None

    # `replacing` would take any `OSError` for the file's, such as an agent's `ConnectionError`.
    callers_error = None
    try:
        with replacing(path) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
            try:
                yield add
            except OSError as error:
                callers_error = error
                raise
    except GoFishError:
        if callers_error is None:
            raise
    if callers_error is not None:
        raise callers_error


def write_records(path: StrPath, records: Iterable[GameRecord]) -> None:
    """Replace a file with these records, in one step. If anything fails, it is left as it was."""
    with recording(path) as add:
        for record in records:
            add(record)
