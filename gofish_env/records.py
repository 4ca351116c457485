"""Game records: JSON Lines, one game a line, which replay exactly."""

import contextlib
import dataclasses
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from gofish_env.errors import GoFishError, brief, unknown
from gofish_env.game import Game
from gofish_env.io.files import StrPath, as_path, check_version, open_text, prefix_errors, replacing
from gofish_env.io.values import as_count
from gofish_env.rules import Rules, as_rules, changes_from, rules_from_table
from gofish_env.text.wording import seat_names

FORMAT, VERSION = "gofish-game", 1
MAX_LINE_LENGTH = 2**23
"""Characters. The longest game that any rules allow takes under half of this."""

_REQUIRED = ("format", "version", "rules", "deck", "dealer", "actions", "books", "over")
_OPTIONAL = ("names", "about")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclasses.dataclass(frozen=True)
class GameRecord:
    """One game, finished or not. It holds the whole deck, so keep it from the players until then.

    Making a record replays it, and raises `GoFishError` unless every action is legal.
    """

    rules: Rules
    deck: tuple[int, ...]
    """Top card first, before the deal."""
    dealer: int
    actions: tuple[int, ...]
    names: tuple[str, ...] = ()
    """Who sat in each seat: `player_0` and up by default."""
    about: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    """Anything else that JSON can hold. Replaying ignores it."""
    books: tuple[int, ...] = dataclasses.field(init=False)
    """Each seat's books after the last action."""
    over: bool = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        if self.deck is None or self.dealer is None:
            raise GoFishError("a record needs a deck and a dealer")
        if not isinstance(self.actions, list | tuple):
            raise GoFishError(f"actions must be a list of integers, not {brief(self.actions)}")
        rules = as_rules(self.rules)
        game = self.game()
        vars(self).update(
            rules=rules,
            deck=tuple(map(int, self.deck)),
            dealer=game.dealer,
            actions=tuple(map(int, self.actions)),
            names=_as_names(rules, self.names),
            about=_as_about(self.about),
            books=tuple(game.books),
            over=game.over,
        )

    @classmethod
    def of(
        cls, game: Game, names: Sequence[str] | None = None, about: Mapping[str, Any] | None = None
    ) -> "GameRecord":
        """The record of a game so far."""
        moves = (tuple(game.deck), game.dealer, tuple(game.actions))
        return cls(game.rules, *moves, names or (), about or {})  # type: ignore[arg-type]

    def game(self, moves: int | None = None) -> Game:
        """A new game, played for the first `moves` actions, or for them all."""
        count = None if moves is None else as_count("moves", moves, 0, len(self.actions))
        game = Game(self.rules, deck=self.deck, dealer=self.dealer)
        for index, action in enumerate(self.actions[:count]):
            try:
                game.step(action)
            except GoFishError as error:
                raise GoFishError(f"move {index + 1} does not replay: {error}") from None
        return game

    def to_line(self) -> str:
        """One line of ASCII JSON, with no line ending."""
        fields = {"format": FORMAT, "version": VERSION, **vars(self)}
        fields["rules"] = changes_from("classic", self.rules)
        if not self.about:
            del fields["about"]
        line = json.dumps(fields, separators=(",", ":"))
        _check_length(line)
        return line

    @classmethod
    def from_line(cls, text: str) -> "GameRecord":
        """The inverse of `to_line`. Raises `GoFishError` for a damaged, foreign or newer record."""
        fields = _parse(_trimmed(text))
        check_version(fields.get("version"), VERSION)
        for key in fields.keys() - {*_REQUIRED, *_OPTIONAL}:
            raise unknown("key", key, [*_REQUIRED, *_OPTIONAL])
        for key in _REQUIRED:
            if fields.get(key) is None:
                raise GoFishError(f"the record lacks {key!r}")
        record = cls(
            rules_from_table(fields["rules"]),
            *(fields[key] for key in ("deck", "dealer", "actions")),
            **{key: fields[key] for key in _OPTIONAL if key in fields},
        )
        for key, replayed in (("books", list(record.books)), ("over", record.over)):
            if fields[key] != replayed:
                raise GoFishError(
                    f"the record says {key} is {brief(fields[key])}, but its actions replay to "
                    f"{replayed}: it has been damaged or edited"
                )
        return record


def _check_length(line: str) -> None:
    if len(line) > MAX_LINE_LENGTH:
        raise GoFishError(f"a record is longer than the limit of {MAX_LINE_LENGTH / 2**20:g} MiB")


def _trimmed(line: str) -> str:
    """A line's JSON, which is empty if the line is blank."""
    if not isinstance(line, str):
        raise GoFishError(f"a record is a line of text, not {brief(line)}")
    text = line.lstrip("\ufeff").strip()  # files joined end to end keep their byte order marks
    if re.match(r"\[\s*($|[{\]])", text):
        raise GoFishError(
            "this is a JSON array, but records are JSON Lines: write each on a line of its own, "
            "as `jq -c '.[]'` does"
        )
    _check_length(line.removesuffix("\n"))
    return text


def _parse(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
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
    return dict(fields)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise GoFishError(f"{brief(key)} is set twice")
        fields[key] = value
    return fields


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
    """A private copy, as it will read back."""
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
    """Whether writing this file would lose anything."""
    return os.path.isfile(file := as_path(path)) and os.path.getsize(file) > 0


@contextlib.contextmanager
def recording(path: StrPath) -> Iterator[Callable[[GameRecord], object]]:
    """Yield a function that adds a record. `path` is replaced once the block succeeds."""
    with replacing(path) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:

        def add(record: GameRecord) -> None:
            if not isinstance(record, GameRecord):
                raise GoFishError(f"{brief(record)} is not a record: use GameRecord.of(game)")
            file.write(record.to_line() + "\n")

        yield add


def write_records(path: StrPath, records: Iterable[GameRecord]) -> None:
    """Replace a file with these records, in one step. If anything fails, it is left as it was."""
    with recording(path) as add:
        for record in records:
            add(record)
